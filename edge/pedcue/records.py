"""What the stages hand to each other. People are rows of arrays, not objects."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

MAX_PEOPLE = 100
"""The most people in one message. Past this the most urgent are kept, and it is `crowded`."""

FRONT = "front"
"""The name of a unit's first camera."""
MAX_CAMERAS = 3

MIN_SIDE_PX, MAX_SIDE_PX = 16, 8192

ROLLING_BACK_MPS = 0.1
MAX_SPEED_MPS = 70.0
MAX_YAW_RATE_DPS = 90.0

LONGEST_PAUSE_S = 21 * 86_400
"""The longest gap between trips on a card. A longer one is taken for an error of the clock."""
USUAL_FPS = 30.0
"""The frame rate that is assumed for footage that states none."""

Number = Annotated[float, Meta(ge=-1e10, le=1e10)]
Whole = Annotated[int, Meta(ge=-(1 << 40), le=1 << 40)]
"""These bounds are far beyond any real value. They catch damaged numbers in a log."""

Image = NDArray[np.uint8]
"""[height, width, 3] RGB; rows and pixels may be padded."""

Boxes = NDArray[np.float32]
"""[N, 4] left, top, right, bottom, in the pixels of the upright source frame."""

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]

Posture = Literal["upright", "low", "lying"]
"""Low is crouching, sitting or in a wheelchair."""
POSTURES: tuple[Posture, ...] = get_args(Posture)
Side = Literal["left", "right"]
MotionSource = Literal["can", "serial", "mqtt", "gps", "csv"]


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture, borrowed from its source until `release` is called."""

    index: int
    t_s: float
    image: Image
    small: Image | None = None
    """The same view scaled down by the camera's hardware, for the detector."""
    exposed_s: float | None = None
    """Time of exposure on the monotonic clock; live cameras only."""
    release: Callable[[], None] = lambda: None
    file: str | None = None
    file_frame: int | None = None
    file_fingerprint: int | None = None
    """These three say where it comes from, in a drive of several files."""
    is_predicted: bool = False
    """A stream's encoder made it from other frames, so a still scene repeats exactly."""

    @property
    def size_px(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[1], self.image.shape[0]


@dataclass(frozen=True, slots=True)
class Detections:
    boxes: Boxes
    scores: Floats

    def where(self, chosen: Flags) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen])

    @property
    def heights_px(self) -> Floats:
        return self.boxes[:, 3] - self.boxes[:, 1]

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(
            np.concatenate([np.zeros((0, 4), np.float32), *(each.boxes for each in parts)]),
            np.concatenate([np.zeros(0, np.float32), *(each.scores for each in parts)]),
        )


@dataclass(frozen=True, slots=True)
class StreetMaps:
    """Grids of probabilities, each of which covers the whole frame."""

    road: Floats
    horizon: float
    """The horizon's distance from the top, as a share of the frame's height."""
    visibility: Floats
    """The probability that a person at each cell would be detected."""
    street_level: Floats
    """On the same grid, the probability that people on the road ahead would appear there."""
    causes: Floats
    """On the same grid, the probability that each of `street.CAUSES_OF_BLINDNESS` is at fault."""


@dataclass(frozen=True, slots=True)
class Tracks:
    """Boxes with ids, from a tracker or labels outside pedcue."""

    ids: NDArray[np.int64]
    boxes: Boxes
    scores: Floats
    seen: Flags
    """False while a person is hidden and their box is only predicted."""


@dataclass(frozen=True, slots=True)
class Readings:
    """What one frame's crops say of each box, before any fusion over time."""

    body: Floats
    """[N, YAW_BINS] probability of each view yaw."""
    head: Floats
    body_read: Flags
    """False where the crop was hidden, too small or too dark: that row says nothing."""
    head_read: Flags
    presence: Floats
    """[N] probability that the box holds a person; NaN where the crop or model cannot say."""
    riding: Floats
    """[N] probability that they ride two wheels, or NaN."""
    posture: Floats
    """[N, len(POSTURES)] probability of each posture, or NaN."""


@dataclass(frozen=True, slots=True)
class VehicleMotion:
    """The signals that the vehicle reports. One that is missing or stale is None."""

    speed_mps: float | None = None
    """Negative when moving backwards."""
    yaw_rate_dps: float | None = None
    """Positive when turning left."""
    source: MotionSource | None = None
    """Where the speed came from, or the yaw rate if there is no speed."""
    reversing: bool = False
    """In reverse gear, or moving backwards: the path is then behind the vehicle."""
    indicator: Side | None = None
    """The side that the driver signals to, steadily through the lamp's blinks."""


@dataclass(frozen=True, slots=True)
class Stamp:
    """When and where the vehicle was at the time t_s of its frames. Null is unknown."""

    t_s: Number
    utc_s: Annotated[float, Meta(ge=0, le=1e11)] | None = None
    """Since 1970."""
    clock: Literal["system", "gps"] | None = None
    latitude_deg: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude_deg: Annotated[float, Meta(ge=-180, le=180)] | None = None


def names_a_person(label: str) -> bool:
    """Whether a class name in someone else's model or labels means a person."""
    return bool(re.search(r"person|people|\bped|cyclist|rider|human|child|adult", label.lower()))
