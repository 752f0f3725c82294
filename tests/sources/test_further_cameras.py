"""Two live cameras on a Pi's two ports, each of which may fail."""

import pytest

from pedcue.cli.demo import TRUCK_CLIP
from pedcue.errors import PedcueError
from pedcue.sources.camera import with_distinct_sources
from pedcue.sources.video import read_video
from support.rig import json_lines, pedcue, wait_for

SMALL = ["capture.width_px=480", "capture.fps=10", "runtime.min_fps=0.1"]
PORTS = ["capture.source=picamera:1", "cameras.right.source=picamera:0"]
TRUCK = ["--config", TRUCK_CLIP.with_suffix(".toml")]
TRUCK += [word for each in SMALL + PORTS for word in ("--set", each)]


@pytest.fixture
def cameras(camera):
    front, right = (
        next(read_video(TRUCK_CLIP.with_stem(stem))).image
        for stem in ("demo-truck", "demo-truck-right")
    )
    return camera.showing(front), camera.on_port_0().showing(right)


def next_with(running, **cameras):
    wanted = {"front": [], "right": []} | {name: [each] for name, each in cameras.items()}
    return running.next_with(cameras=wanted)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_camera_that_fails_takes_only_its_own_zones_and_comes_back(
    cameras, start, tmp_path, threads
):
    front, right = cameras
    running = start(*TRUCK, "--set", f"runtime.threads={threads}", "--log", tmp_path / "d.mcap")
    assert "unknown" not in [next_with(running)["zones"][zone] for zone in ("ahead", "right")]

    for condition, reason in (("absent", "no_camera"), ("black", "black")):
        right.set(condition=condition)
        message = next_with(running, right=reason)
        assert (message["status"], message["reason"]) == ("degraded", "zone_unseen")
        assert (message["zones"]["ahead"], message["zones"]["right"]) == ("none", "unknown")
        right.set(condition="well")
        next_with(running)

    # The side camera is now the only one that picamera2 counts, and must not pass for the front.
    front.set(condition="absent")
    message = next_with(running, front="no_camera")
    assert (message["status"], message["reason"]) == ("degraded", "no_camera")
    assert message["cue"] != "none"
    assert message["zones"]["ahead"] == "unknown" != message["zones"]["right"]
    right.set(condition="absent")
    assert next_with(running, front="no_camera", right="no_camera")["status"] == "fault"
    for each in cameras:
        each.set(condition="well")
    next_with(running)

    assert running.stop() == 0
    messages = running.messages()
    assert [each["t"] for each in messages] == sorted(each["t"] for each in messages)
    assert set(messages[-1]["zones"].values()) == {"unknown"}
    replayed = json_lines(pedcue("replay", tmp_path / "d.mcap", "--jsonl", "-").stdout)
    timings = dict.fromkeys(["boot", "latency_ms", "age_ms"])
    assert [each | timings for each in replayed] == [each | timings for each in messages]


def test_doctor_tries_every_camera_and_names_the_one_that_fails(cameras, start, tmp_path):
    settings = *TRUCK, "--set", f"runtime.status_file={tmp_path}/status.json"
    sound = pedcue("doctor", *settings).stdout
    assert "front: picamera:1, 480x270" in sound and "right: picamera:0, 480x270" in sound
    assert "and the zone right" in sound

    cameras[1].set(condition="absent")
    assert "right: picamera:0: no Pi camera is connected" in pedcue("doctor", *settings).stdout
    next_with(start(*settings), right="no_camera")
    wait_for(lambda: "service reports: right no_camera" in pedcue("doctor", *settings).stdout)


def test_two_cameras_are_never_one_device():
    assert (
        with_distinct_sources({"front": "picamera", "rear": "picamera:0"})["front"] == "picamera:1"
    )
    for same in ("picamera", "/dev/video0"):
        with pytest.raises(PedcueError, match="front and rear cannot both be"):
            with_distinct_sources({"front": same, "rear": same})
