"""The real picamera2 over a fake camera, and the USB camera against a recorded stream."""

import ctypes
import gc
import io
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from pedcue.errors import PedcueError
from pedcue.service.health import HealthMonitor
from pedcue.settings.device import Capture, Runtime
from pedcue.sources import camera_feed
from pedcue.sources.camera import open_camera
from pedcue.sources.camera_feed import CameraFeed
from pedcue.system import board
from support.rig import blocks, street, wait_for

pytestmark = pytest.mark.filterwarnings(
    "error::pytest.PytestUnraisableExceptionWarning", "ignore:setDaemon:DeprecationWarning"
)

SMALL = Capture(width_px=320, small_width_px=160)
RED, GREEN, GREY = (220, 30, 30), (30, 200, 60), (120, 120, 120)


@pytest.mark.parametrize(("module", "height"), [("imx219", 240), ("imx708", 180)])
@pytest.mark.parametrize(("pi", "rotation_deg"), [("pi4", 0), ("pi5", 180)])
def test_both_pictures_are_upright_rgb_with_the_whole_view(
    camera, module, height, pi, rotation_deg
):
    scene = np.full((height, 320, 3), GREY, np.uint8)
    scene[:20, :20], scene[-20:, -20:] = RED, GREEN
    np.save(camera.folder / "scene.npy", np.rot90(scene, rotation_deg // 90))
    camera.set(board=pi, module=module)
    settings = Capture(width_px=320, small_width_px=160, rotation_deg=rotation_deg)
    before_s = time.monotonic()  # the sensor runs from when it is opened
    with closing(open_camera("picamera", settings)) as source:
        frame = source.read()
        assert (frame.image.shape, frame.small.shape) == (
            (height, 320, 3),
            (height // 8 * 4, 160, 3),
        )
        for image in (frame.image, frame.small):
            found = [image[4, 4], image[-4, -4], image[height // 4, 80]]
            assert np.abs(np.array(found, int) - [RED, GREEN, GREY]).max() <= 4
        assert before_s - 0.021 < frame.exposed_s < time.monotonic() - 0.019
        frame.release()
        assert not frame.image.any(), "the frame was a copy, not a view of the camera's buffer"


def test_exposure_is_short_and_focus_is_fixed_far(camera):
    with closing(open_camera("picamera", SMALL)):
        import libcamera

        controls = libcamera.CameraManager.singleton().camera.started_with
    assert (controls["AeExposureMode"].name, controls["AfMode"].name) == ("Short", "Manual")
    assert (controls["LensPosition"], controls["FrameDurationLimits"]) == (0, (33333, 33333))


@pytest.mark.parametrize("released_first", [True, False])
def test_a_frame_may_outlive_its_camera_and_then_leaves_no_buffer_behind(camera, released_first):
    def buffers():
        gc.collect()
        return sum("dma-buf" in str(fd.resolve()) for fd in Path("/proc/self/fd").iterdir())

    before = buffers()
    with closing(open_camera("picamera", SMALL)) as source:
        frame = source.read()
        if released_first:
            frame.release()
    if not released_first:
        assert np.abs(frame.image.astype(int) - street()).mean() < 12
        frame.release()
    assert buffers() > before
    del frame, source
    assert buffers() <= before


@pytest.fixture
def feed(camera):
    feed = CameraFeed("picamera", lambda: open_camera("picamera", SMALL))
    yield feed
    feed.close()
    feed._worker.stop(
        0 if camera.folder.joinpath("condition").read_text() == "hangs_on_close" else 10
    )


def test_a_slow_loop_gets_the_newest_frame_and_leaks_no_buffer(feed):
    feed.start()
    first = wait_for(lambda: feed.take(0.1))
    first.release()
    wait_for(lambda: feed._count > first.index + 12)
    assert feed.take(10).index >= first.index + 12


@pytest.mark.parametrize("condition", ["absent", "busy"])
def test_a_camera_that_will_not_open_is_tried_until_it_does(camera, feed, condition):
    camera.set(condition=condition)
    feed.start()
    wait_for(lambda: feed.trouble() == "no_camera")
    camera.set(condition="well")
    wait_for(lambda: feed.take(0.1))


def test_a_driver_that_hangs_on_closing_ends_the_process(camera, feed, monkeypatch):
    feed.start()
    wait_for(lambda: feed.take(0.1)).release()
    monkeypatch.setattr(camera_feed, "STUCK_S", 1.0)
    camera.set(condition="hangs_on_close")
    with pytest.raises(PedcueError, match="driver has hung"):
        wait_for(lambda: feed.trouble() == "never")


def test_time_in_which_every_thread_stands_still_is_no_hung_driver(monkeypatch):
    reading, done = threading.Event(), threading.Event()
    waiting = SimpleNamespace(read=lambda: reading.set() or done.wait(), close=lambda: None)
    monkeypatch.setattr(camera_feed, "STUCK_S", 0.5)
    with closing(CameraFeed("camera", lambda: waiting)) as feed:
        feed.start()
        reading.wait()
        ctypes.PyDLL(None).sleep(1)  # holds the GIL
        assert feed.trouble() == "starting"
    done.set()


def test_an_unplugged_usb_camera_is_waited_for_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(camera_feed, "REOPEN_S", 0.001)
    tries = []
    path = str(tmp_path / "video0")
    with closing(CameraFeed(path, lambda: tries.append(1) or open_camera(path, SMALL))) as feed:
        feed.start()
        wait_for(lambda: len(tries) > 2 * camera_feed.FRUITLESS_TRIES)
        assert feed.trouble() == "no_camera"


def test_a_usb_camera_is_asked_for_mjpeg_first_and_its_end_is_an_error(clip, monkeypatch):
    asked, really_open = [], av.open

    def open_device(device, format, container_options):
        asked.append((device, format, container_options))
        if "input_format" in container_options:
            raise av.FFmpegError(22, "Invalid argument")
        return really_open(clip)

    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.setattr(time, "monotonic", lambda: 5000.0)
    wish = {"video_size": "1280x720", "framerate": "30"}
    with closing(open_camera("/dev/video3", Capture(rotation_deg=180))) as source:
        assert asked == [
            ("/dev/video3", "v4l2", wish | {"input_format": "mjpeg"}),
            ("/dev/video3", "v4l2", wish),
        ]
        assert np.abs(source.read().image.astype(int) - street()[::-1, ::-1]).mean() < 12
        # The clip's stamps now look like the monotonic clock's: all but the last few are a backlog.
        monkeypatch.setattr(time, "monotonic", lambda: 1.0)
        with pytest.raises(PedcueError, match="stopped giving frames"):
            while True:
                assert source.read().exposed_s >= 0.8


def test_empty_and_broken_usb_frames_are_passed_over(tmp_path, monkeypatch):
    def jpeg(seed):
        Image.fromarray(blocks(seed=seed)).save(file := io.BytesIO(), "jpeg", quality=95)
        return file.getvalue()

    (tmp_path / "one.mjpeg").write_bytes(jpeg(0))
    packets = [av.Packet(data) for data in (jpeg(1), 0, jpeg(2)[:100], 0, jpeg(3))]
    with av.open(tmp_path / "one.mjpeg") as real:
        for packet in packets:
            packet.stream, packet.time_base = real.streams[0], real.streams[0].time_base
        coming = iter(packets)
        device = SimpleNamespace(streams=real.streams, demux=lambda video: coming)
        monkeypatch.setattr(av, "open", lambda *_, **__: device)
        source = open_camera("/dev/video0", Capture())
        for seed in (1, 3):
            assert np.abs(source.read().image.astype(int) - blocks(seed=seed)).mean() < 12


def test_a_missing_usb_device_is_named_by_the_real_driver(tmp_path):
    with pytest.raises(PedcueError, match="No such file"):
        open_camera(str(tmp_path / "video0"), Capture())


def test_heat_and_a_low_frame_rate_come_and_go_without_flicker(tmp_path, monkeypatch):
    monkeypatch.setattr(board, "THERMAL_ZONE", tmp_path / "temp")
    strain, t_s = HealthMonitor(Runtime()), 0.0

    def drive(fps, celsius):
        nonlocal t_s
        (tmp_path / "temp").write_text(f"{celsius * 1000}\n")
        return [strain.check(t_s := t_s + 1 / fps) for _ in range(round(3 * fps))][-1]

    rates = [drive(fps, 50) for fps in (30, 8.4, 5, 8.4, 10)]
    assert rates == [[], [], ["slow"], ["slow"], []]
    assert [drive(30, celsius) for celsius in (79, 81, 79, 70)] == [[], ["hot"], ["hot"], []]
    assert drive(5, 81) == ["hot", "slow"]
