"""A Raspberry Pi camera through picamera2. Frames are views of the camera's own buffers."""

import atexit
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Frame, Image
from pedcue.settings.device import Capture

_WAIT_S = 0.5
_FIRST_WAIT_S = 3.0
# libcamera names formats by a little-endian word, so this is R, G, B in memory.
_RGB = "BGR888"
# The I2C bus of each port, on a Pi 5 and on a Compute Module 4.
_PORTS = ("/i2c@88000/", "i2c0mux/i2c@0/"), ("/i2c@80000/", "i2c0mux/i2c@1/")
_OPENING = threading.Lock()  # picamera2's cameras share one manager


class PiCamera:
    def __init__(self, settings: Capture, port: int | None = None) -> None:
        """With no `port`, the first camera that is found."""
        os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
        try:
            import libcamera
            import picamera2
        # A ValueError is simplejpeg meeting a NumPy that it was not built for.
        except (ImportError, ValueError) as error:
            raise PedcueError(f"picamera2 cannot be imported ({error})") from None
        self._mapped_array = picamera2.MappedArray
        self._to_rgb = _yuv_to_rgb() if picamera2.get_platform() == picamera2.Platform.VC4 else None
        self._wait_s = _FIRST_WAIT_S
        with _OPENING:
            number = _number_of(picamera2.Picamera2.global_camera_info(), port)
            self._camera = picamera2.Picamera2(number)
        # picamera2 closes the camera at exit, which would wait for ever if it has stalled.
        atexit.unregister(self._camera.close)
        try:
            self._camera.configure(self._configuration(settings, libcamera))
            self._camera.start()
        except BaseException:
            self._camera.close()
            raise

    def read(self) -> Frame:
        try:
            request = self._camera.capture_request(wait=self._wait_s)
        except TimeoutError:
            raise PedcueError("the camera has stopped giving frames") from None
        self._wait_s = _WAIT_S
        with ExitStack() as held:
            held.callback(request.release)
            image, small = (
                held.enter_context(self._mapped_array(request, stream, write=False)).array
                for stream in ("main", "lores")
            )
            if self._to_rgb:
                small = self._to_rgb(small)[:, : request.config["lores"]["size"][0]]
            exposed_s = request.get_metadata()["SensorTimestamp"] / 1e9
            return Frame(0, exposed_s, image, small, exposed_s, held.pop_all().close)

    def close(self) -> None:
        # A capture that timed out is still queued, and stopping would wait behind it for ever.
        self._camera.cancel_all_and_flush()
        allocator = self._camera.allocator
        self._camera.close()
        # picamera2 would unmap its buffers now, which fails while any frame still shows one. Left
        # alone, each is unmapped when its last view goes.
        allocator.mapped_buffers.clear()

    def _configuration(self, settings: Capture, libcamera: Any) -> dict[str, Any]:
        mode = _whole_view_mode(self._camera.sensor_modes, settings)
        _, _, view_width, view_height = mode["crop_limits"]
        width = settings.width_px
        # A taller picture than the sensor's shape would be made by cutting off its sides.
        height = width * view_height // view_width // 2 * 2
        height = min(height, settings.height_px or height)
        small_width = min(settings.small_width_px, width)
        # PyAV 14, which Trixie has, misreads YUV unless its height is a multiple of 4.
        small_height = small_width * height // width // 4 * 4

        frame_us = round(1e6 / min(settings.fps, mode["fps"]))
        controls: dict[str, Any] = {"FrameDurationLimits": (frame_us, frame_us)}
        if settings.exposure == "short":
            controls["AeExposureMode"] = libcamera.controls.AeExposureModeEnum.Short
        if "AfMode" in self._camera.camera_controls:  # or it would focus on the rain
            controls |= {"AfMode": libcamera.controls.AfModeEnum.Manual, "LensPosition": 0.0}
        turned = settings.rotation_deg == 180
        return self._camera.create_video_configuration(
            main={"format": _RGB, "size": (width, height)},
            lores={
                "format": "YUV420" if self._to_rgb else _RGB,
                "size": (small_width, small_height),
            },
            sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
            transform=libcamera.Transform(hflip=turned, vflip=turned),
            colour_space=libcamera.ColorSpace.Smpte170m(),  # what _yuv_to_rgb assumes
            controls=controls,
            queue=False,  # or picamera2 keeps one of the six buffers, with an old frame in it
        )


def _number_of(cameras: list[dict[str, Any]], port: int | None) -> int:
    """picamera2 counts only those that answer, so its numbers shift when a cable comes loose."""
    for number, path in enumerate(camera["Id"] for camera in cameras):
        if "/usb" not in path and (port is None or any(bus in path for bus in _PORTS[port])):
            return number
    raise PedcueError("no Pi camera is connected" + f" to port {port}" * (port is not None))


def _yuv_to_rgb() -> Callable[[Image], Image]:
    """Before the Pi 5 the second stream can only be YUV. Its padding is converted with it."""
    import av.video.reformatter  # now, since a slow import would make a read look hung

    converter = av.video.reformatter.VideoReformatter()

    def convert(yuv420: Image) -> Image:
        picture = av.VideoFrame.from_numpy_buffer(yuv420, "yuv420p")
        return converter.reformat(picture, format="rgb24").to_ndarray().view(np.uint8)

    return convert


def _whole_view_mode(modes: list[dict[str, Any]], settings: Capture) -> dict[str, Any]:
    """A mode that shows the whole sensor. picamera2's own choice would show only the middle."""

    def view_area(mode: dict[str, Any]) -> int:
        return mode["crop_limits"][2] * mode["crop_limits"][3]

    def shortfall(mode: dict[str, Any]) -> tuple[float, ...]:
        width = mode["size"][0]
        too_slow, too_small = settings.fps - mode["fps"], settings.width_px - width
        return max(too_slow, 0), max(too_small, 0), width, -mode["bit_depth"]

    whole = max(map(view_area, modes))
    return min((mode for mode in modes if view_area(mode) >= 0.99 * whole), key=shortfall)
