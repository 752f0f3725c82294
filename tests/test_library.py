"""pedcue as a robot's program uses it, with nothing but `import pedcue`."""

import re
import subprocess
import sys
import time

import numpy as np
import pytest

import pedcue
from pedcue.outputs.mp4 import Mp4Writer
from pedcue_trainer.simulate.scenario import Actor
from support import rig, walker
from support.rtsp import as_a_camera_encodes
from support.stories import MODELS, drive

IMAGE = rig.street()
CALIBRATED = ["camera.hfov_deg=66", "camera.height_m=1.3"]
BOX, SCORE = np.array([[145, 60, 175, 140]], np.float32), np.ones(1)


@pytest.fixture(scope="module")
def bundle():
    return pedcue.Bundle.load()


@pytest.fixture
def pipeline(bundle):
    return pedcue.Pipeline(
        pedcue.load_settings([], [*CALIBRATED, "cameras.rear.height_m=1"]), bundle
    )


def test_every_public_name_is_there_and_in_the_manual_and_so_are_modules():
    manual = (rig.REPO / "docs/reference/python.md").read_text()
    assert not [name for name in pedcue.__all__ if not (getattr(pedcue, name) and name in manual)]
    program = "import pedcue; pedcue.settings.layers; pedcue.sources.video; pedcue.nothing"
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert said.endswith("module 'pedcue' has no attribute 'nothing'\n")


@pytest.mark.parametrize("per_s", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("since_s", [0, 1.8e9])
def test_a_time_in_another_unit_is_refused_by_the_second_frame(pipeline, per_s, since_s):
    with pytest.raises(pedcue.PedcueError, match="in seconds"):
        for index in range(2):
            pipeline.step(pedcue.Frame(index, (since_s + index / 30) * per_s, IMAGE))


def test_seconds_since_1970_a_pause_and_numpys_numbers_are_taken(pipeline):
    for index, t_s in enumerate(1.8e9 + np.array([0, 0.1, 600, 600.1])):
        motion = pedcue.VehicleMotion(np.float32(1), np.float64("nan"))
        message, _ = pipeline.step(pedcue.Frame(np.int64(index), t_s, IMAGE), vehicle=motion)
    assert message.vehicle.speed_mps == 1
    assert pipeline.step(pedcue.Frame(4, t_s + 0.1, IMAGE), vehicle=None).message.status != "fault"


def test_a_negative_speed_is_reversing(bundle):
    pipeline, backward = pedcue.Pipeline(bundle=bundle), pedcue.VehicleMotion(-1.0)
    message, _ = pipeline.step(pedcue.Frame(0, 0, IMAGE), vehicle=backward)
    assert "reversing" in message.reasons and message.cue == "unknown" and message.is_blind


@pytest.mark.parametrize(
    ("frame", "more", "words"),
    [
        (IMAGE, {}, "must be a Frame"),
        (pedcue.Frame(0, 0, IMAGE / 255), {}, "not float64 [180, 320, 3]"),
        (pedcue.Frame(0, 0, IMAGE[..., 0]), {}, "not uint8 [180, 320]"),
        (pedcue.Frame(0, 0, IMAGE.transpose(2, 0, 1)), {}, "[height, width, 3]"),
        (pedcue.Frame(0, 0, None), {}, "not NoneType"),
        (pedcue.Frame(0, 0, IMAGE[:4]), {}, "from 16 to 8192"),
        (pedcue.Frame(0.5, 0, IMAGE), {}, "whole number"),
        (pedcue.Frame(0, float("nan"), IMAGE), {}, "in seconds"),
        (None, {"vehicle": (1.0, 0.0)}, "must be a VehicleMotion"),
        (None, {"vehicle": pedcue.VehicleMotion(1400)}, "metres a second"),
        (None, {"vehicle": pedcue.VehicleMotion("1.4")}, "metres a second"),
        (None, {"vehicle": pedcue.VehicleMotion(indicator="L")}, "left, right or None"),
        (None, {"cameras": {"rear": IMAGE}}, "the rear camera's frame must be a Frame"),
        (None, {"cameras": {"rear": pedcue.Frame(0, 900, IMAGE)}}, "one clock"),
        (None, {"cameras": {"roof": pedcue.Frame(0, 0, IMAGE)}}, "no [cameras.roof]"),
        (None, {"detections": pedcue.Detections(BOX[0], SCORE)}, "[N, 4]"),
        (None, {"detections": pedcue.Detections(BOX[:, [2, 3, 0, 1]], SCORE)}, "width and height"),
        (None, {"detections": pedcue.Detections(BOX / 320, SCORE)}, "in pixels"),
        (None, {"detections": pedcue.Detections(BOX, 90 * SCORE)}, "from 0 to 1"),
        (None, {"tracks": pedcue.Tracks(np.ones(2, int), BOX, SCORE, SCORE > 0)}, "ids"),
        (None, {"tracks": pedcue.Tracks(np.ones(1, int), BOX, SCORE, SCORE)}, "of bool"),
    ],
)
def test_a_wrong_shape_or_unit_is_named(pipeline, frame, more, words):
    with pytest.raises(pedcue.PedcueError, match=re.escape(words)):
        pipeline.step(pedcue.Frame(0, 0, IMAGE) if frame is None else frame, **more)


def test_other_mistakes_are_named(pipeline, bundle):
    for words, call in {
        "'network' is no reason": lambda: pipeline.fault("network", 0),
        "times_s must rise": lambda: pipeline.predicted_paths([500, 1000]),
        "needs camera.height_m": pedcue.Pipeline(bundle=bundle).predicted_paths,
        "camera.height_m: must be at most 5": lambda: pedcue.Pipeline(
            pedcue.Settings(pedcue.settings.Camera(height_m=60))
        ),
        "nowhere.toml: No such file": lambda: pedcue.load_settings("nowhere.toml"),
        "not a camera": lambda: pedcue.LiveCamera("drive.mp4"),
    }.items():
        with pytest.raises(pedcue.PedcueError, match=words):
            call()


def test_the_rear_camera_goes_on_while_the_front_one_is_lost(pipeline):
    message, _ = pipeline.fault("stalled", 0, cameras={"rear": pedcue.Frame(0, 0, IMAGE)})
    assert message.cameras["front"] == ("stalled",) and message.status == "degraded"


def test_a_predicted_path_follows_the_walk_on_the_ground_and_leaves_the_tracker_alone():
    from pedcue.world import World
    from pedcue_trainer.simulate import measuring

    world = drive(Actor(x_m=9, y_m=-3.5, heading_deg=90, speed_kmh=4), kmh=5, seconds=4)
    asked, left_alone = (World(world.scenario.settings, MODELS) for _ in range(2))
    now = len(world.t_s) // 2
    for measured in list(measuring.with_signals(world, measuring.observe(world)))[: now + 1]:
        people = asked.step(measured).message.pedestrians
        assert people == left_alone.step(measured).message.pedestrians
        paths = asked.predicted_paths([0, 1, 2])
    (person,) = people
    path = paths[person.id]
    assert path.places_m[0] == pytest.approx((person.x_m, person.y_m), abs=0.1)
    # They go left at 1.1 m/s, and the vehicle's own driving is no part of it.
    assert path.places_m[1] - path.places_m[0] == pytest.approx((0, 1.1), abs=0.35)
    assert (np.diff(np.linalg.det(path.covariances_m2)) > 0).all()


def test_the_example_planner_drives_slows_for_someone_and_stops_when_blind(rtsp, tmp_path):
    robot = pedcue.load_settings(
        [], ["vehicle.profile=robot", "camera.profile=pi3-wide", "camera.height_m=0.6"]
    )
    scenes = [
        walker.pictures(robot, place_m, size_px=(640, 360))["front"]
        for place_m in ((-30, 0), (1.6, 0))
    ]
    rng = np.random.default_rng(0)
    with Mp4Writer(tmp_path / "yard.mp4", crf=12) as writer:
        for index in range(60):
            scene = scenes[index // 30]
            writer.write(scene - scene % 8 + rng.integers(0, 8, scene.shape, np.uint8), index / 10)
    rtsp.start(as_a_camera_encodes(tmp_path / "yard.mp4", tmp_path / "camera.mp4", 5))
    with (tmp_path / "said").open("w") as said:
        planner = subprocess.Popen(
            [sys.executable, rig.REPO / "examples/planner.py", rtsp.url], stdout=said
        )

    def says(pattern):
        seen = len((tmp_path / "said").read_text())
        rig.wait_for(lambda: re.search(pattern, (tmp_path / "said").read_text()[seen:]), pattern)

    try:
        says(r"1\.4 m/s: \w+, 0 people")
        says(r"0\.\d m/s: \w+, 1 people")
        rtsp.stop()
        says(r"0\.0 m/s: (stalled|no_camera), 0 people")
        time.sleep(0.2)
        assert planner.poll() is None
    finally:
        planner.kill()
        planner.wait()


@pytest.mark.parametrize(("arguments", "words"), [([], "SOURCE"), (["a.mp4"], "not a camera")])
def test_the_example_planner_says_what_it_needs(arguments, words):
    command = [sys.executable, rig.REPO / "examples/planner.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr
