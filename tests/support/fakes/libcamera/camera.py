"""A strict stand-in for a Pi's camera, at the level of libcamera's CameraManager.

It has cropped sensor modes, padded rows, noise and silent stalls, and blackens a buffer as soon as
it is given back. The folder in $FAKE_CAMERA steers it:

    scene.npy    what the whole sensor sees, as RGB; replace the file to change it
    board        "pi4" or "pi5"
    module       "imx219" or "imx708"
    condition    "well", "absent", "busy", "stalled", "frozen", "frozen_with_clock", "black" or
                 "hangs_on_close"
    dma_heap     the kernel's heap of buffers; remove it to have the heap refused
    started      made here when the camera starts
    violations   written here, one a line
    port0/       a second camera, with its own scene.npy, module, condition and started
"""

import os
import sys
import threading
import time
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from . import _libcamera as libcamera
from . import isp
from ._libcamera import controls, properties

FOLDER = Path(os.environ["FAKE_CAMERA"])

# Format, size, highest frame rate, and the part of the sensor that the mode shows.
_MODES = {
    "imx219": [
        ("SRGGB10_CSI2P", (640, 480), 206.65, (1000, 752, 1280, 960)),
        ("SRGGB10_CSI2P", (1640, 1232), 41.85, (0, 0, 3280, 2464)),
        ("SRGGB10_CSI2P", (1920, 1080), 47.57, (680, 692, 1920, 1080)),
        ("SRGGB10_CSI2P", (3280, 2464), 21.19, (0, 0, 3280, 2464)),
        ("SRGGB8", (1640, 1232), 83.7, (0, 0, 3280, 2464)),
    ],
    "imx708": [
        ("SRGGB10_CSI2P", (1536, 864), 120.13, (768, 432, 3072, 1728)),
        ("SRGGB10_CSI2P", (2304, 1296), 56.03, (0, 0, 4608, 2592)),
        ("SRGGB10_CSI2P", (4608, 2592), 14.35, (0, 0, 4608, 2592)),
    ],
}
_EXPOSURE_AGE_NS = 20_000_000


def _setting(name, folder=FOLDER):
    return (folder / name).read_text()


def _require(holds, text):
    if not holds:
        with (FOLDER / "violations").open("a") as file:
            print(text, file=file)
        raise RuntimeError(text)


def _stand_in_for_the_kernel():
    """The board that picamera2 looks for under /dev, and its dma-heap, whose buffers are memfds."""
    picamera2 = sys.modules["picamera2"]
    board = picamera2.Platform.PISP if _setting("board") == "pi5" else picamera2.Platform.VC4
    picamera2.platform._platform = picamera2.Picamera2.platform = board

    def ioctl(fd, request, argument):
        os.fstat(fd)
        if request == picamera2.dma_heap.DMA_HEAP_IOCTL_ALLOC:
            argument.fd = os.memfd_create("dma-buf")
            os.ftruncate(argument.fd, argument.len)
        return 0

    picamera2.dma_heap.heapNames = [FOLDER / "dma_heap"]
    picamera2.dma_heap.fcntl = SimpleNamespace(ioctl=ioctl)
    picamera2.allocators.dmaallocator.fcntl = picamera2.dma_heap.fcntl


class CameraManager:
    _instance = None

    @classmethod
    def singleton(cls):
        cls._instance = cls._instance or cls()
        return cls._instance

    def __init__(self):
        _stand_in_for_the_kernel()
        self.event_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_SEMAPHORE)
        self.camera = Camera(self._complete, FOLDER, port=1)
        second = [Camera(self._complete, folder, port=0) for folder in FOLDER.glob("port0")]
        self._cameras = [self.camera, *second]
        self._ready = deque()

    @property
    def cameras(self):
        return [each for each in self._cameras if each.condition != "absent"]

    def get_ready_requests(self):
        ready = []
        try:
            while os.eventfd_read(self.event_fd):
                ready.append(self._ready.popleft())
        except BlockingIOError:
            return ready

    def _complete(self, request):
        self._ready.append(request)
        os.eventfd_write(self.event_fd, 1)


class FrameBuffer:
    Plane = SimpleNamespace

    def __init__(self, planes):
        self.planes = planes
        self.metadata = SimpleNamespace(status=libcamera.FrameMetadata.Status.Success)

    def fill(self, parts):
        """In small parts, since a whole picture more would count as the service's memory."""
        offset = 0
        for part in parts:
            offset += os.pwrite(self.planes[0].fd, part, offset)


class Request:
    def __init__(self, cookie):
        self.cookie, self.buffers = cookie, {}
        self.reuse()

    def add_buffer(self, stream, buffer):
        self.buffers[stream] = buffer

    def reuse(self):
        self.status, self.metadata = libcamera.Request.Status.Pending, {}


class Configuration(list):
    at = list.__getitem__

    def validate(self):
        for each in self:
            each.stride, each.frame_size = isp.layout(each)
        return libcamera.CameraConfiguration.Status.Valid


class Camera:
    def __init__(self, complete, folder, port):
        self.id = f"/base/soc/i2c0mux/i2c@{port}/sensor@10"
        self._complete, self._folder = complete, folder
        self._module = _setting("module", folder)
        self._modes = _MODES[self._module]
        self._mode = self._modes[0]
        self._acquired = False
        self._queued = deque()
        self._stopping = threading.Event()
        self._count = 0
        self.properties = {
            properties.Model: self._module,
            properties.draft.ColorFilterArrangement: 0,
        }

    @property
    def condition(self):
        return _setting("condition", self._folder)

    @property
    def controls(self):
        _, _, fps, view = self._mode
        limits = {
            controls.AeExposureMode: (0, 3),
            controls.ExposureTime: (26, 1_000_000),
            controls.FrameDurationLimits: (round(1e6 / fps), 1_000_000),
            controls.ScalerCrop: (libcamera.Rectangle(0, 0, 64, 64), libcamera.Rectangle(*view)),
        }
        if self._module == "imx708":
            limits |= {controls.AfMode: (0, 2), controls.LensPosition: (0.0, 32.0)}
        return {
            control: SimpleNamespace(min=low, max=high, default=None)
            for control, (low, high) in limits.items()
        }

    def acquire(self):
        if self._acquired or self.condition == "busy":
            raise RuntimeError("Failed to acquire camera: Device or resource busy")
        self._acquired = True

    def release(self):
        self._acquired = False

    def generate_configuration(self, roles):
        formats = SimpleNamespace(
            pixel_formats=list(dict.fromkeys(mode[0] for mode in self._modes)),
            sizes=lambda name: [libcamera.Size(*m[1]) for m in self._modes if m[0] == name],
        )
        return Configuration(
            SimpleNamespace(role=role, formats=formats, stream=object()) for role in roles
        )

    def configure(self, configuration):
        _require(self._acquired, "a camera was configured without being acquired")
        sensor = configuration.sensor_config
        (self._mode,) = (
            mode
            for mode in self._modes
            if mode[0].startswith(f"SRGGB{sensor.bit_depth}")
            and mode[1] == sensor.output_size.to_tuple()
        )
        self._configuration = configuration

    def create_request(self, cookie):
        return Request(cookie)

    def queue_request(self, request):
        _require(request.status == libcamera.Request.Status.Pending, "a request was not reused")
        for stream, picture in self._pictures.items():
            request.buffers[stream].fill(map(np.zeros_like, isp.parts(picture)))
        self._queued.append(request)

    def start(self, settings):
        self.started_with = {control.name: value for control, value in settings.items()}
        self._render_scene()
        frame_s = max(self.started_with["FrameDurationLimits"][0] / 1e6, 1 / self._mode[2])
        self._stopping.clear()
        self._sensor = threading.Thread(target=self._expose, args=[frame_s], daemon=True)
        self._sensor.start()
        (self._folder / "started").touch()

    def stop(self):
        if self.condition == "hangs_on_close":
            threading.Event().wait()
        self._stopping.set()
        self._sensor.join()
        self._queued.clear()

    def _render_scene(self):
        self._scene_inode = (self._folder / "scene.npy").stat().st_ino
        scene = np.load(self._folder / "scene.npy")
        scale = scene.shape[1] / max(mode[1][0] for mode in self._modes)
        view = [side * scale for side in self._mode[3]]
        turned = self._configuration.orientation == libcamera.Orientation.Rotate180
        self._pictures = {
            each.stream: isp.render(scene, view, each, turned)
            for each in self._configuration
            if each.role != libcamera.StreamRole.Raw
        }

    def _expose(self, frame_s):
        while not self._stopping.wait(frame_s - time.monotonic() % frame_s):
            condition = self.condition
            if condition in ("absent", "stalled", "hangs_on_close"):
                return  # and stays so until it is started anew
            if not self._queued:
                continue
            if (self._folder / "scene.npy").stat().st_ino != self._scene_inode:
                self._render_scene()
            request, now_ns = self._queued.popleft(), time.monotonic_ns()
            self._count += not condition.startswith("frozen")
            for stream, picture in self._pictures.items():
                if condition == "frozen_with_clock":
                    picture = picture.copy()
                    picture[4:16, 12 : picture.shape[1] // 4] = now_ns // 1_000_000 % 251
                if condition != "black":
                    request.buffers[stream].fill(isp.with_noise(picture, self._count))
            request.status = libcamera.Request.Status.Complete
            request.metadata = {controls.SensorTimestamp: now_ns - _EXPOSURE_AGE_NS}
            self._complete(request)
