"""One request and one reply for each connection, as MessagePack. Pictures follow as raw RGB."""

from pathlib import Path

from msgspec import Struct

from pedcue.measurements import Measurements
from pedcue.messages import FrameMessage
from pedcue.records import FRONT
from pedcue.settings import Settings
from pedcue.world import Models

OPEN_SETUP = "open-setup"
"""Beside the status file. pedcue-setup.path opens the page when this file is written."""


def socket_beside(status_file: Path) -> Path:
    return status_file.with_name(f"{status_file.name}.tap")


class Peek(Struct, tag=True):
    """For a `Glimpse`, with the pictures of these cameras."""

    cameras: tuple[str, ...] = ()


class Collect(Struct, tag=True):
    """For a `Stretch` of at least this long, and with this many cycles of each working camera."""

    least_s: float
    least_cycles: int = 0


class TryOutput(Struct, tag=True):
    name: str


class FindBitrate(Struct, tag=True):
    pass


Request = Peek | Collect | TryOutput | FindBitrate


class Aim(Struct):
    """A camera's angles and height as the cues take them: as set, or as learned."""

    pitch_deg: float
    yaw_deg: float
    height_m: float


class Glimpse(Struct):
    message: FrameMessage
    settings: Settings
    aims: dict[str, Aim]
    sizes_px: dict[str, tuple[int, int]]
    """Of each camera that has a picture."""
    is_live: bool
    is_moving: bool
    button_presses: int

    @property
    def size_px(self) -> tuple[int, int]:
        """Of the front camera's frames, or as they are meant to be."""
        return self.sizes_px.get(FRONT, self.settings.capture.size_px)


class Stretch(Struct):
    """Some seconds of the service's work, with no pictures."""

    measured: list[Measurements]
    stages_ms: list[dict[str, float]]
    ages_ms: list[int]
    models: Models | None
    is_moving: bool
    peak_memory_mb: int
