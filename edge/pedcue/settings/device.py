"""Settings of the computer in the vehicle: capture, outputs, health and updates."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

SidePx = Annotated[int, Meta(ge=64, le=4096, multiple_of=2)]
Text = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"\A[^\x00]*\Z")]
# msgspec's garbage collection crashes on a union of a list and a text that has a pattern.
TextOrList = Annotated[str, Meta(min_length=1, max_length=4096)] | tuple[Text, ...]
NetworkSize = Literal["full", "slim"]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Capture(Section, frozen=True):
    source: Text = "picamera"
    """What `pedcue run` reads when it is given no source."""
    width_px: SidePx = 1280
    height_px: SidePx | None = None
    """Left out: the shape of a Pi camera's sensor, or 16:9 for a USB camera."""
    small_width_px: SidePx = 896
    """The second, smaller picture that a Pi's hardware makes for the detector."""
    fps: Annotated[float, Meta(ge=5, le=120)] = 30.0
    rotation_deg: Literal[0, 180] = 0
    exposure: Literal["short", "normal"] = "short"
    password_file: Text | None = None
    """The password of an RTSP address that names a user. Everyone can read the settings."""

    @property
    def size_px(self) -> tuple[int, int]:
        """A sensor of another shape than 16:9 is taller, and sees more of the ground."""
        return self.width_px, self.height_px or self.width_px * 9 // 16


class Mqtt(Section, frozen=True):
    url: Text | None = None
    unit: Text | None = None
    """One level of the topics. Left out: the Pi's serial number, or else the host name."""
    username: Text | None = None
    password_file: Text | None = None
    """The password has a file of its own, since everyone can read the settings."""
    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None
    frames: bool = True
    """False sends only the cue, events and the status."""

    def __post_init__(self) -> None:
        if self.unit and not re.fullmatch(r"[\w.-]{1,64}", self.unit):
            raise ValueError("unit may have up to 64 letters, digits, dots and dashes")


class Serial(Section, frozen=True):
    port: Text | None = None
    baud: Annotated[int, Meta(ge=9600, le=4_000_000)] = 115_200


class Runtime(Section, frozen=True):
    threads: Annotated[int, Meta(ge=1, le=64)] = 1
    network: NetworkSize = "full"
    """The slim street network needs about half of the arithmetic, and finds fewer people."""
    min_fps: Annotated[float, Meta(ge=0.1, le=120)] = 8.0
    hot_c: Annotated[float, Meta(ge=30, le=120)] = 80.0
    """A Pi starts to slow itself down at 80 degrees."""
    status_file: Text | None = None


class Recorder(Section, frozen=True):
    folder: Text | None = None
    max_mb: Annotated[int, Meta(ge=32, le=1_000_000)] = 4096
    clips: bool = False
    blur_heads: bool = True
    overwrite_incidents: bool = False
    """When incidents alone fill the space: true drops the oldest, and false stops recording."""

    def __post_init__(self) -> None:
        if self.clips and not self.folder:
            raise ValueError("clips need a folder")


class Update(Section, frozen=True):
    state_dir: Text = "/var/lib/pedcue"
    public_key: TextOrList = "/etc/pedcue/signing.pub"
    trial_frames: Annotated[int, Meta(ge=1)] = 900
    """Healthy frames that a new model must run before it is kept."""
    trial_starts: Annotated[int, Meta(ge=1, le=100)] = 5
    """How many starts may end in a crash or a power cut before a new model is rolled back."""
