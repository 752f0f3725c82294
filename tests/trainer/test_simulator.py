import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from pedcue.errors import PedcueError
from pedcue.geometry.boxes import iou
from pedcue.settings.layers import load_settings
from pedcue.sources.mot import MotTracks
from pedcue.sources.video import read_video
from pedcue_trainer.cli import group
from pedcue_trainer.evaluate.scenarios import run
from pedcue_trainer.simulate import suite
from pedcue_trainer.simulate.measuring import observe
from pedcue_trainer.simulate.render.figure import Figure
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.render.portraits import portraits
from pedcue_trainer.simulate.scenario import Actor, load_scenario
from pedcue_trainer.simulate.simulation import play
from pedcue_trainer.simulate.truth import true_boxes
from support.rig import json_lines, pedcue
from support.stories import MODELS, drive, mounted

SCENARIO = """
duration_s = 1.5
size_px = [480, 270]
camera = { profile = "pi2", height_m = 1.3, fps = 10 }
drive = { speed_kmh = 36 }
people = [{ x_m = 12, y_m = -1.5, heading_deg = 90, speed_kmh = 3.6 }]
"""


def runs(kinds, seeds):
    for kind in kinds:
        for seed, speed_kmh in enumerate(suite.SPEEDS_KMH * seeds):
            world = play(kind.scenario(speed_kmh, "pi3", 10, seed))
            yield run(world, observe(world), MODELS)


@pytest.mark.parametrize("speed_kmh", [10, 50])
def test_every_danger_ends_in_an_impact_and_no_harmless_case_does(speed_kmh):
    for kind in suite.DANGERS:
        world = play(kind.scenario(speed_kmh, "pi3", 30, 0))
        assert world.impact_s(0) == pytest.approx(suite.MEET_S, abs=0.02), kind.name
    for kind in (*suite.HARMLESS, suite.STOPS_AT_KERB):
        assert play(kind.scenario(speed_kmh, "pi3", 30, 0)).impact_s(0) is None, kind.name


def test_the_child_is_hidden_until_about_a_second_and_a_half_before_impact():
    world = play(suite.DANGERS[2].scenario(30, "pi3", 30, 0))
    assert 1.2 < suite.MEET_S - run(world, observe(world), MODELS).in_view_s < 1.7


@pytest.fixture(scope="module")
def in_time_share():
    return np.mean([each.in_time for each in runs(suite.DANGERS, seeds=10)])


@pytest.mark.xfail(strict=True, reason="a known miss: see docs/reference/figures.md")
def test_96_per_cent_of_dangers_are_warned_of_in_time_from_the_camera_alone(in_time_share):
    assert in_time_share >= 0.96


def test_that_share_does_not_fall_further(in_time_share):
    assert in_time_share >= 0.94


@pytest.mark.slow
def test_the_harmless_cases_stay_quiet():
    # It takes this many runs to tell 2% from 1%.
    assert np.mean([each.warned_s is not None for each in runs(suite.HARMLESS, seeds=30)]) <= 0.02


def test_the_same_seed_gives_the_same_tracks():
    def boxes(seed):
        return list(observe(drive(Actor(20, 1), kmh=0, seed=seed)))

    assert boxes(1) == boxes(1) != boxes(2)


@pytest.mark.parametrize("distortion", [(), (-0.2, 0.04)])
def test_people_are_drawn_where_the_labels_put_them(distortion):
    camera = mounted(hfov_deg=90, distortion=distortion, pitch_deg=3, yaw_deg=4)
    worlds = [
        drive(*people, seconds=0.5, camera=camera, size_px=(640, 360))
        for people in ([Actor(3, -3)], [])
    ]
    (with_person, boxes), (without, _) = (next(film(world)) for world in worlds)
    rows, columns = np.nonzero(np.abs(with_person.image - without.image.astype(int)).max(2) > 25)
    left, top, right, bottom = boxes[0]
    assert rows.min() == pytest.approx(top, abs=2)
    body = columns[rows < bottom - 12]  # above their shadow
    assert (body.min(), body.max()) == pytest.approx((left, right), abs=3)
    assert iou(boxes, true_boxes(worlds[0]).boxes[0])[0, 0] > 0.6


def test_a_riders_bicycle_stands_on_the_ground_under_their_feet_and_points_their_way():
    rng = np.random.default_rng(0)
    meshes = Figure(1.75, rng).on_bicycle(np.zeros(3), np.pi / 2, np.pi / 2, rng)
    rider, bicycle = (mesh.vertices[:, :3] for mesh in meshes)
    assert bicycle[:, 2].min() == pytest.approx(0, abs=0.05)
    assert 0.05 < rider[:, 2].min() < 0.3
    width_m, length_m, _ = np.ptp(bicycle, axis=0)
    assert width_m < 0.8 < 1.4 < length_m < 2


def test_a_portraits_head_is_at_the_top_of_its_box():
    for portrait in portraits(people=2, views=2, riding_share=0.5):
        _, top, _, bottom = portrait.box
        assert portrait.head_box[1] == pytest.approx(top, abs=2)
        assert 0.1 < (portrait.head_box[3] - top) / (bottom - top) < 0.25
        assert portrait.image.std() > 10


def test_simulate_writes_files_that_pedcue_reads(tmp_path):
    (tmp_path / "street.toml").write_text(SCENARIO)
    arguments = ["simulate", str(tmp_path / "street.toml"), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(group, arguments)
    assert "warning at" in result.stdout and "impact at 1.2 s" in result.stdout

    labels = list(map(json.loads, (tmp_path / "out/labels.jsonl").read_text().splitlines()))
    (person,) = labels[5]["people"]
    assert (person["x_m"], person["y_m"], person["looking"]) == (7.0, -1.0, False)
    assert len(list(read_video(tmp_path / "out/video.mp4"))) == len(labels) == 15
    assert iou(MotTracks(tmp_path / "out/tracks.txt").at(5).boxes, np.array([person["box"]])) > 0.5
    assert load_settings([tmp_path / "out/settings.toml"]).camera.hfov_deg == 62.2


def test_a_further_camera_gets_a_video_and_reversing_is_in_the_signals(tmp_path):
    rear = "cameras.rear = { hfov_deg = 120, height_m = 1, pitch_deg = 10 }"
    (tmp_path / "back.toml").write_text(
        SCENARIO.replace("= 36 }", f"= 5, reverse = true }}\n{rear}")
    )
    CliRunner().invoke(group, ["simulate", str(tmp_path / "back.toml"), "--out", str(tmp_path)])
    given = "--config", "settings.toml", "--signals", "signals.csv", "--jsonl", "-"
    done = pedcue("run", "video.mp4", "--camera", "rear=video-rear.mp4", *given, cwd=tmp_path)
    last = json_lines(done.stdout)[-1]
    assert last["vehicle"]["speed_mps"] == pytest.approx(-5 / 3.6, abs=0.1)
    assert list(last["cameras"]) == ["front", "rear"] and "no_camera" not in last["cameras"]["rear"]


def test_an_empty_street_can_be_simulated(tmp_path):
    (tmp_path / "street.toml").write_text(SCENARIO.partition("people")[0])
    arguments = ["simulate", str(tmp_path / "street.toml"), "--out", str(tmp_path), "--no-video"]
    assert CliRunner().invoke(group, arguments).exit_code == 0
    assert (tmp_path / "tracks.txt").read_text() == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1.5\n", "1e9\n", "duration_s"),
        ("height_m = 1.3, ", "", "needs height_m"),
        ("speed_kmh = 3.6", "speed = 3.6", "unknown"),
    ],
)
def test_a_faulty_scenario_is_refused_by_name(tmp_path, old, new, cause):
    (tmp_path / "street.toml").write_text(SCENARIO.replace(old, new))
    with pytest.raises(PedcueError, match=rf"street\.toml.*{cause}"):
        load_scenario(tmp_path / "street.toml")


def test_evaluate_scenarios_prints_its_tables_and_draws_timelines(tmp_path):
    plot = Path(tmp_path / "timeline.png")
    arguments = ["evaluate", "scenarios", "--runs", "1", "--fps", "10", "--plot", str(plot)]
    result = CliRunner().invoke(group, arguments)
    assert "Simulated, as noisy tracks: 92 runs" in result.stdout
    assert "apart: walks to the kerb and stops" in result.stdout
    assert plot.stat().st_size > 10_000


def test_crowds_before_a_van_leave_no_phantom():
    assert not any(each.has_phantom for each in runs([suite.CROWD_AT_THE_BUMPER], seeds=6))
