"""`pedcue run` and `coverage` with several cameras, on the footage of the demo's truck."""

from itertools import islice

import PIL.Image
import pytest

from pedcue.cli.demo import TRUCK_CLIP
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.settings.layers import load_settings
from pedcue.sources.video import read_video
from pedcue_trainer.simulate.around import FITTINGS, TURNING_ACROSS
from support.rig import REPO, json_lines, pedcue

RIGHT_CLIP = TRUCK_CLIP.with_stem("demo-truck-right")
TRUCK = "--config", TRUCK_CLIP.with_suffix(".toml")
REAR = ["hfov_deg=160", "lens_model=fisheye", "height_m=2.2", "pitch_deg=30"]
WITH_REAR = [word for each in REAR for word in ("--set", f"cameras.rear.{each}")]


def copy_start(source, path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with Mp4Writer(path, fps=15, crf=18) as writer:
        for frame in islice(read_video(source), frames):
            writer.write(frame.image, frame.t_s)
    return path


def decided(message):
    return {key: value for key, value in message.items() if key not in ("boot", "latency_ms")}


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    return copy_start(TRUCK_CLIP, tmp_path_factory.mktemp("front") / "front.mp4", 30)


def test_the_demos_truck_lights_its_side_then_warns_and_its_log_replays_exactly(tmp_path):
    done = pedcue("demo", "truck", "--jsonl", "-", cwd=tmp_path)
    messages = json_lines(done.stdout)
    right = [each["zones"]["right"] for each in messages]
    assert 0 < right.index("caution") < right.index("warning") - 30
    turned = next(i for i, each in enumerate(messages) if abs(each["vehicle"]["yaw_rate_dps"]) > 1)
    assert turned <= right.index("warning")
    assert {each["zones"][zone] for each in messages for zone in ("left", "behind")} == {"unknown"}
    warned = [p for each in messages for p in each["pedestrians"] if p["cue"] == "warning"]
    assert len({each["id"] for each in warned}) == 1
    assert (warned[0]["camera"], warned[0]["zone"]) == ("right", "right")
    page = (tmp_path / "pedcue-demo/index.html").read_text()
    assert "seen by the camera" in page and "front camera alone" not in page
    clip = next(read_video(next(tmp_path.glob("pedcue-demo/clips/*.mp4")))).image
    assert clip[100:250, 20:460].std() > 10 and clip[100:250, 500:940].std() > 10

    replayed = pedcue("replay", tmp_path / "pedcue-demo/drive.mcap", "--jsonl", "-")
    assert list(map(decided, json_lines(replayed.stdout))) == list(map(decided, messages))


def test_footage_that_ends_early_leaves_only_its_own_zone_unknown(front, tmp_path):
    right = copy_start(RIGHT_CLIP, tmp_path / "right.mp4", 10)
    done = pedcue("run", front, *TRUCK, "--camera", f"right={right}", "--jsonl", "-")
    messages = json_lines(done.stdout)
    assert len(messages) == 30
    assert messages[5]["zones"]["right"] != "unknown"
    last = messages[-1]
    assert (last["status"], last["reason"]) == ("degraded", "zone_unseen")
    assert last["cameras"] == {"front": [], "right": ["no_camera"]}
    assert (last["zones"]["right"], last["zones"]["ahead"]) == ("unknown", "none")


def test_a_cards_rear_clips_go_with_the_front_ones_of_their_time(front, tmp_path):
    """The second front clip has lost its twin."""
    for name in ("081500_001F", "081500_001R", "081600_002F", "081700_003F", "081700_003R"):
        copy_start(front, tmp_path / f"DCIM/2024_0612_{name}.MP4", 12)
    fisheye = [word for each in REAR for word in ("--set", f"camera.{each}")]
    done = pedcue("run", tmp_path, *fisheye, *WITH_REAR, "--jsonl", "-")
    assert "passing over" not in done.stderr
    watched = {}
    for each in json_lines(done.stdout):
        watched.setdefault(each["file"][-8:-4], []).append(each["zones"]["behind"] != "unknown")
    assert all(watched["001F"]) and all(watched["003F"]) and not any(watched["002F"])


def test_a_camera_with_no_footage_is_named_and_its_zone_is_unknown(front):
    done = pedcue("run", front, *TRUCK, "--jsonl", "-")
    assert "--camera right=FILE" in done.stderr
    assert {each["zones"]["right"] for each in json_lines(done.stdout)} == {"unknown"}


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        (["right"], "NAME=SOURCE"),
        (["right=missing.mp4"], "missing.mp4"),
        (["right=notes.mp4"], "notes.mp4"),
        (["front=a.mp4"], "[camera]"),
        (["mirror=a.mp4"], "which way it looks"),
        (["left=a.mp4", "rear=a.mp4"], "3 cameras at most"),
        (["right=a.mp4", "right=b.mp4"], "twice"),
    ],
)
def test_a_camera_that_makes_no_sense_is_refused_by_name(front, tmp_path, cameras, cause):
    (tmp_path / "notes.mp4").write_text("no video")
    options = [word for each in cameras for word in ("--camera", each)]
    done = pedcue("run", front, *TRUCK, *options, cwd=tmp_path)
    assert done.returncode and cause in done.stderr


def test_no_output_replaces_a_further_cameras_footage(front, tmp_path):
    right = copy_start(RIGHT_CLIP, tmp_path / "right.mp4", 2)
    before = right.read_bytes()
    done = pedcue("run", front, *TRUCK, "--camera", f"right={right}", "--video", right, "--force")
    assert done.returncode and right.read_bytes() == before


def test_coverage_says_which_zones_a_fitting_covers_and_draws_it(tmp_path):
    def uncovered(*arguments):
        lines = pedcue("coverage", *TRUCK, *arguments).stdout.splitlines()
        return [line.split()[0] for line in lines if "not covered" in line]

    assert uncovered("--picture", tmp_path / "map.png") == ["left", "behind"]
    assert uncovered(*WITH_REAR) == ["left"]
    assert uncovered("--set", "cameras.right.hfov_deg=90") == ["left", "right", "behind"]
    assert len(PIL.Image.open(tmp_path / "map.png").getcolors(10_000)) > 4
    assert "needs height_m" in pedcue("coverage", "--set", "camera.hfov_deg=90").stderr


def test_the_manuals_settings_and_table_are_the_fittings_that_are_scored(tmp_path):
    page = (REPO / "docs/reference/cameras.md").read_text()
    (tmp_path / "truck.toml").write_text(page.partition("```toml")[2].partition("```")[0])
    scored = TURNING_ACROSS.scenario("truck", 0).settings.all_cameras
    assert load_settings([tmp_path / "truck.toml"], ["camera.fps=10"]).all_cameras == scored
    for camera in (each for fitting in FITTINGS.values() for each in fitting.values()):
        assert "| {hfov_deg} | {height_m} | {pitch_deg} | {yaw_deg} |".format(**camera) in page
