"""An RTSP camera and standard input, as live sources."""

import shutil
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue import LiveCamera, default_bundle, load_settings
from pedcue.sources.camera import shown_name
from pedcue.sources.stream import SenderClock
from support import rig
from support.rtsp import PASSWORD, as_a_camera_encodes, playing


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    small = tmp_path_factory.mktemp("stream") / "small.mp4"
    demo = default_bundle().parent / "demo.mp4"
    subprocess.run(["ffmpeg", "-v", "error", "-i", demo, "-s", "640x360", small], check=True)
    return as_a_camera_encodes(small, small.with_name("camera.mp4"))


def test_an_rtsp_camera_may_be_late_stall_and_go_away_and_its_password_is_never_told(
    rtsp, drive, start, unit
):
    status = unit.folder / "status"
    options = [*unit.options, f"--set=runtime.status_file={status}"]
    service = start(rtsp.url, *options, "--log", unit.folder / "drive.mcap")
    service.next_with(reason="no_camera", cue="unknown")
    rtsp.start(drive)
    service.next_with(cue="warning")

    rtsp.camera.send_signal(signal.SIGSTOP)
    service.next_with(status="fault", cue="unknown")
    rtsp.camera.send_signal(signal.SIGCONT)
    service.next_with(reason="uncalibrated")
    rtsp.stop()
    service.next_with(reason="no_camera")
    said = status.read_text()
    rtsp.start(drive)
    service.next_with(reason="uncalibrated")
    assert service.stop() == 0

    assert f"rtsp://127.0.0.1:{rtsp.port}: " in service.log()
    rtsp.stop()
    for command in (
        ["doctor", f"--set=capture.source={rtsp.url}"],
        ["record", unit.folder / "a.mp4", "--source", rtsp.url],
        ["run", rtsp.url, f"--camera=rear={rtsp.url}"],
    ):
        result = rig.pedcue(*command)
        assert result.returncode == 1
        said += result.stdout + result.stderr
    kept = [
        path.read_bytes()
        for path in unit.folder.rglob("*")
        if path.is_file() and path.suffix != ".yml"
    ]
    assert not any(b"s3cret" in each for each in (said.encode(), *kept))


def test_the_password_may_lie_in_a_file_and_a_slow_reader_gets_the_newest_frame(
    rtsp, drive, tmp_path
):
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    settings = load_settings([], f"capture.password_file={tmp_path / 'password'}")
    with LiveCamera(f"rtsp://van@127.0.0.1:{rtsp.start(drive).port}/live", settings) as camera:
        first = rig.wait_for(camera.read, "a frame")
        rig.wait_for(lambda: time.sleep(1) or camera.read(), "a frame")
        later = rig.wait_for(camera.read, "a frame")
        assert later.index > first.index + 2 and first.t_s + 0.5 < later.t_s <= time.monotonic()
        assert first.image.shape == (360, 640, 3)


def test_a_wrong_password_is_named_as_such(rtsp, drive):
    wrong = f"--set=capture.source=rtsp://van:guess@127.0.0.1:{rtsp.start(drive).port}/live"
    said = rig.pedcue("doctor", wrong).stdout
    assert "refuses the user or the password" in said and "guess" not in said


def test_a_still_scene_is_not_frozen_until_its_key_frames_repeat(rtsp, clip, start, tmp_path):
    noisy = ["-vf", "loop=-1:1,noise=alls=9:allf=t,fps=1,fps=30", "-t", "20", "-qp", "20"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", clip, *noisy, tmp_path / "still.mp4"], check=True
    )
    rtsp.start(as_a_camera_encodes(tmp_path / "still.mp4", tmp_path / "live.mp4", 30))
    service = start(rtsp.url)
    rig.wait_for(lambda: sum(m["frame"] is not None for m in service.messages()) > 75, "frames")
    assert "frozen" not in {message["reason"] for message in service.messages()}
    rtsp.stop()
    rtsp.start(as_a_camera_encodes(clip, tmp_path / "frozen.mp4", 30))
    service.next_with(reason="frozen")


@pytest.mark.parametrize("form", ["-c copy -f mpegts", "-c:v mjpeg -f mjpeg", "-f yuv4mpegpipe"])
def test_standard_input_outlasts_a_stall_and_the_run_ends_with_it(form, drive, start):
    sender = playing(drive, *form.split(), "-", stdout=subprocess.PIPE)
    service = start("-", stdin=sender.stdout)
    service.next_with(reason="uncalibrated")
    sender.send_signal(signal.SIGSTOP)
    service.next_with(reason="stalled", cue="unknown")
    time.sleep(2)
    sender.send_signal(signal.SIGCONT)
    service.next_with(reason="uncalibrated")
    sender.kill()
    sender.communicate()
    assert service.process.wait(rig.PATIENCE_S) == 0
    assert service.messages()[-1]["reason"] == "stopped"


TURNING = """
import threading
from pedcue.errors import Unplugged
from pedcue.settings.device import Capture
from pedcue.sources.camera import open_camera

for rotation_deg in (0, 180):
    camera, image = open_camera("-", Capture(rotation_deg=rotation_deg)), None
    while image is None:
        try:
            image = camera.read().image
        except Unplugged:
            pass
    print(image[0].mean() > image[-1].mean())
print([each.name for each in threading.enumerate()].count("standard input"))
"""


def test_standard_input_keeps_its_one_reader_when_the_rotation_changes(drive):
    white_top = "drawbox=h=20:c=white:t=fill,drawbox=y=ih-20:c=black:t=fill"
    sender = playing(drive, "-vf", white_top, "-f", "yuv4mpegpipe", "-", stdout=subprocess.PIPE)
    try:
        said = subprocess.check_output(
            [sys.executable, "-c", TURNING], stdin=sender.stdout, timeout=rig.PATIENCE_S
        )
    finally:
        sender.kill()
        sender.communicate()
    assert said.split() == [b"True", b"False", b"1"]


def test_what_is_not_live_video_on_standard_input_is_refused(drive):
    recording = subprocess.check_output(
        ["ffmpeg", "-v", "error", "-i", drive, "-c", "copy", "-f", "mpegts", "-"]
    )
    for data, words in (
        (recording, b"ffmpeg -re"),
        (b"words\n" * 9, b"not video"),
        (b"", b"not video"),
    ):
        result = subprocess.run(
            [*rig.PEDCUE, "run", "-"], input=data, capture_output=True, timeout=60
        )
        assert (
            result.returncode == 1 and words in result.stderr and b"Traceback" not in result.stderr
        )
    with drive.open("rb") as file:
        assert "name that as SOURCE" in rig.pedcue("run", "-", stdin=file).stderr


def test_frames_are_timed_by_their_sender_and_a_backlog_shows_as_age():
    clock, delays_s = SenderClock(), [0.5, 0.4, 0.3, 0.2, 0.1, 0.1, 0.14, 0.1, 0.9, 0.8]
    taken_s = [clock.taken_s(50 + n / 10, n / 10 + delay_s) for n, delay_s in enumerate(delays_s)]
    assert taken_s[:5] == [None] * 5
    assert taken_s[5:] == pytest.approx([0.6, 0.7, 0.8, 0.9, 1.0], abs=1e-3)


@given(
    st.sampled_from(
        ["u:{}@cam:554/a", "u:1{}@cam", "cam/user=u&password={}", "cam:554/a?pw={}", "cam?pw={}"]
    ),
    st.lists(st.text("@/:#?%[] x9", max_size=3), min_size=3, max_size=3).map("SECRET".join),
)
def test_no_part_of_a_password_is_shown_wherever_it_stands(form, password):
    assert "SECRET" not in shown_name(f"rtsp://{form.format(password)}")
