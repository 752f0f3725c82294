"""What is published. The docstrings become the descriptions in the JSON Schema."""

from typing import Literal, get_args

import msgspec
from msgspec import Struct

from pedcue import __version__
from pedcue.geometry.angles import View
from pedcue.records import FRONT, MotionSource, Number, Posture, Side, Whole

Cue = Literal["none", "watch", "caution", "warning"]
CUES: tuple[Cue, ...] = ("none", "watch", "caution", "warning")
ALERTS = CUES[2:]
"""The cues that ask something of the driver."""
Why = Literal[
    "collision",  # expected in the path when the vehicle gets there
    "in_path",
    "entering",  # their way reaches the path soon
    "crossing",  # they cross the road, or are about to
    "below_picture",  # they may be in the path, where the camera cannot see
    "near_path",  # they are near the path, and face or approach it
    "beside",  # they are alongside the vehicle, or coming up to it
]
Zone = Literal["ahead", "close", "left", "right", "behind"]
ZONES: tuple[Zone, ...] = get_args(Zone)
SpeedSource = Literal[MotionSource, "camera"]
Status = Literal["ok", "degraded", "fault"]

# Together, these list the reasons in their order of severity, the worst first.
SeesNothing = Literal[
    "starting",  # no frame has come yet
    "no_camera",  # the camera is absent or will not open
    "stalled",  # the camera has stopped giving frames
    "frozen",  # the camera gives the same picture again and again
    "black",  # the picture is black
    "covered",  # the picture has no detail: something is over the lens
    "stopped",  # the service is shutting down
]
PathUnreadable = Literal[
    "misaimed",  # the camera is turned, or points at the bonnet or the sky
    "obstructed",  # something hides the path from the lens
    "dark",
    "washed_out",  # glare, fog or a misted windscreen
    "raindrops",
    "blurred",  # a smear, or a lens out of focus
    "compressed",  # the video's encoding has ruined its detail
]
MayMissPeople = Literal[
    PathUnreadable,
    "crowded",  # more people than the limit; the most urgent are kept
    "reversing",  # the vehicle is reversing, and no camera shows what is behind it
    "blind_zone",  # a standing adult could be unseen where the vehicle is about to go
    "unsearched",  # no detection cycle has run lately
]
LateOrInexact = Literal[
    "zone_unseen",  # a camera cannot watch its zone, which the vehicle is not heading for
    "speed_disputed",  # the reported speed and the picture disagree
    "yaw_rate_disputed",  # the reported yaw rate and the picture disagree
    "camera_moved",  # the camera no longer points where it did
    "hot",  # the processor is at the temperature where it slows down
    "slow",  # too few frames a second
    "uncalibrated",  # a live camera whose field of view or height is not set
]
Reason = Literal[SeesNothing, MayMissPeople, LateOrInexact]
REASONS: tuple[Reason, ...] = get_args(Reason)
BLINDING: tuple[Reason, ...] = get_args(Literal[SeesNothing, MayMissPeople])
"""With one of these, seeing nobody does not mean that nobody is there."""
UNSEEING: tuple[Reason, ...] = get_args(Literal[SeesNothing, PathUnreadable])
"""Those of BLINDING whose cause is one camera or its picture."""

Ending = Literal[
    "switch_off",  # the service was told to stop
    "error",  # it stopped by itself
    "loss",  # it was killed, or lost its power or its network
]

UpdateState = Literal["trial", "committed", "rolled_back", "refused"]

Refusal = Literal[
    "no_key",
    "unsigned",
    "wrong_key",
    "altered",
    "malformed",
    "incompatible",
    "older",
    "failed_before",
    "too_large",
    "unsafe_path",
    "unreadable",
    "disk_full",
    "volatile_state",
    "self_test",
    "bad_settings",
]


class Orientation(Struct):
    """Which way a body or a head faces."""

    view: View
    view_yaw_deg: int
    yaw_deg: int | None
    confidence: float


class Pedestrian(Struct):
    """One person in one frame. What is not known is null."""

    id: int
    box: tuple[Whole, Whole, Whole, Whole]
    score: Number
    body: Orientation | None
    head: Orientation | None
    looking: Number | None
    crossing: Number | None
    x_m: Number | None
    y_m: Number | None
    vy_mps: Number | None
    ttc_s: Number | None
    cue: Cue
    kind: Literal["pedestrian", "cyclist"] = "pedestrian"
    on_road: Number | None = None
    why: Why | None = None
    posture: Posture = "upright"
    camera: str = FRONT
    zone: Zone = "ahead"
    vx_mps: Number | None = None
    x_sd_m: Number | None = None
    y_sd_m: Number | None = None


class Zones(Struct, frozen=True):
    """The highest cue in each zone. It is unknown where nobody has a cue and no camera can see."""

    ahead: Cue | Literal["unknown"] = "unknown"
    close: Cue | Literal["unknown"] = "unknown"
    left: Cue | Literal["unknown"] = "unknown"
    right: Cue | Literal["unknown"] = "unknown"
    behind: Cue | Literal["unknown"] = "unknown"


class Motion(Struct, frozen=True):
    """The vehicle's own motion that the cues were decided with, and where it came from."""

    speed_mps: Number | None = None
    yaw_rate_dps: Number | None = None
    source: SpeedSource | None = None
    indicator: Side | None = None


class FrameMessage(Struct, kw_only=True):
    """The result of one frame, or a fault that is sent when there is no frame.

    If no newer message has come after valid_ms, take the cue to be unknown.
    """

    schema: int = 1
    boot: str
    seq: int
    frame: int | None
    t: Number
    file: str | None = None
    file_frame: Whole | None = None
    latency_ms: Number
    age_ms: int | None = None
    valid_ms: int = 300
    status: Status
    reason: Reason | None = None
    reasons: tuple[Reason, ...] = ()
    model: int
    calibrated: bool
    vehicle: Motion = Motion()
    cue: Cue | Literal["unknown"]
    pedestrians: list[Pedestrian]  # the most urgent first; every output keeps this order
    zones: Zones = Zones()
    cameras: dict[str, tuple[Reason, ...]] = {}  # each one's own reasons, if there are several

    @property
    def is_blind(self) -> bool:
        """Someone could be in the vehicle's way and not be listed, whatever the cue of the rest."""
        return self.cue == "unknown" or any(reason in BLINDING for reason in self.reasons)


class CueMessage(Struct, kw_only=True):
    """The cue alone, sent at each change and a few times a second. It holds for valid_ms."""

    schema: int = 1
    boot: str
    seq: int
    clock_ms: int
    valid_ms: int
    cue: Cue | Literal["unknown"]
    zones: Zones = Zones()


class CueChange(Struct):
    """One person's cue began, changed or ended."""

    event: Literal["begin", "change", "end"]
    id: int
    cue: Cue | Literal["unknown"]
    previous: Cue
    cause: Literal["cleared", "lost", "fault"] | None = None
    zone: Zone = "ahead"


class EventMessage(Struct, kw_only=True):
    """One person's cue began, changed or ended in the frame message of the same boot and seq."""

    schema: int = 1
    boot: str
    seq: int
    frame: int | None
    t: float
    event: Literal["begin", "change", "end"]
    id: int
    cue: Cue | Literal["unknown"]
    previous: Cue
    cause: Literal["cleared", "lost", "fault"] | None = None
    zone: Zone = "ahead"


class UpdateOutcome(Struct, frozen=True):
    """What became of the latest update."""

    state: UpdateState
    version: int | None = None
    refusal: Refusal | None = None
    detail: str = ""

    def describe(self) -> str:
        version = "" if self.version is None else f"version {self.version} "
        state = {"trial": "on trial", "rolled_back": "rolled back"}.get(self.state, self.state)
        refusal = f" ({self.refusal})" if self.refusal else ""
        return version + state + refusal + (f": {self.detail}" if self.detail else "")


class StatusMessage(Struct, frozen=True, kw_only=True):
    """The unit's health, sent when it changes. It never carries a cue.

    When it is not online, ended_by says why, and the versions are the last that were known.
    """

    schema: int = 1
    online: bool
    boot: str | None = None
    status: Status = "fault"
    reason: Reason | None = None
    reasons: tuple[Reason, ...] = ()
    model: int | None = None
    update: UpdateOutcome | None = None
    version: str = msgspec.field(default_factory=lambda: __version__)
    settings: int | None = None
    fps: float | None = None
    temperature_c: float | None = None
    speed_source: SpeedSource | None = None
    name: str | None = None
    utc_s: int | None = None
    ended_by: Ending | None = None
    cameras: dict[str, tuple[Reason, ...]] = {}

    def differs_from(self, other: "StatusMessage | None") -> bool:
        """Once the frame rate and the temperature are known, a change in them does not count."""
        if other is None or other.fps is None:
            return self != other
        return other != msgspec.structs.replace(
            self, fps=other.fps, temperature_c=other.temperature_c
        )

    def describe(self) -> str:
        settings = f", settings {self.settings}" if self.settings else ""
        speed = f", speed from {self.speed_source}" if self.speed_source else ""
        return f"{describe_health(self)}, model {self.model}{settings}{speed}"


def describe_health(message: FrameMessage | StatusMessage) -> str:
    return message.status + (f" ({', '.join(message.reasons)})" if message.reasons else "")
