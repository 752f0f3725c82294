"""One request and one reply for each connection, as MessagePack. Pictures follow as raw RGB."""

from pathlib import Path

from msgspec import Struct

from pedcue.measurements import Measurements
from pedcue.messages import FrameMessage
from pedcue.records import FRONT
from pedcue.settings import Settings
from pedcue.world import Models

OPEN_SETUP = "open-setup"
"""A file beside the status file. When it is written, pedcue-setup.path opens the page."""


def socket_beside(status_file: Path) -> Path:
    return status_file.with_name(f"{status_file.name}.tap")


class GetLiveState(Struct, tag=True):
    """Asks for a `LiveState`, and for the pictures of these cameras."""

    cameras: tuple[str, ...] = ()


class CollectWindow(Struct, tag=True):
    """Asks for a `MeasurementWindow`."""

    least_s: float
    least_cycles: int = 0
    """How many detection cycles each working camera must have had."""


class TryOutput(Struct, tag=True):
    name: str


class FindBitrate(Struct, tag=True):
    pass


Request = GetLiveState | CollectWindow | TryOutput | FindBitrate


class CameraPose(Struct):
    """The angles and height that the cues use for a camera, whether set or learned."""

    pitch_deg: float
    yaw_deg: float
    height_m: float


class LiveState(Struct):
    """The service as it is at one frame."""

    message: FrameMessage
    settings: Settings
    poses: dict[str, CameraPose]
    sizes_px: dict[str, tuple[int, int]]
    """The picture size of each camera that has a picture."""
    is_live: bool
    """False while the service plays recorded footage."""
    is_moving: bool
    button_presses: int

    @property
    def size_px(self) -> tuple[int, int]:
        """The front camera's picture size. While it has no picture, the size in the settings."""
        return self.sizes_px.get(FRONT, self.settings.capture.size_px)


class MeasurementWindow(Struct):
    """What the service measured over some seconds, and how long it took. It has no pictures."""

    measured: list[Measurements]
    stages_ms: list[dict[str, float]]
    ages_ms: list[int]
    models: Models | None
    is_moving: bool
    peak_memory_mb: int
