"""All that cues are decided from, as plain data: a log of it replays a drive exactly.

The docstrings become the descriptions in the log's schema. A field's `name` is its key in a log.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from pedcue.geometry.angles import YAW_BINS
from pedcue.messages import PathUnreadable, Reason
from pedcue.records import MAX_CAMERAS, POSTURES, VehicleMotion

MAX_DETECTIONS = 1000
ROAD_STEPS = (-2.0, -1.2, -0.6, -0.25, 0.0, 0.25, 0.6, 1.2, 2.0)
"""Where the road is read: to the picture's right of someone's feet, in their own heights."""
START_SCORE, SURE_SCORE = 0.4, 0.55
"""A box that scores under START_SCORE can continue a track, but not start one. A box that scores
over SURE_SCORE may start one close beside another."""
BONNET_COLUMNS = 11
LYING_WIDTH_PER_HEIGHT = 1.25
"""A box that is wider than this is of someone lying, unless the body forest says otherwise."""
LEAST_PRESENCE = 0.5
"""Below this, the body forest takes a box for no person."""

_Count = Annotated[int, Meta(ge=0, lt=1 << 32)]
_Seconds = Annotated[float, Meta(ge=-1e10, le=1e10)]
_Side = Annotated[int, Meta(ge=1, le=1 << 16)]
_Pixels = Annotated[float, Meta(ge=-1e7, le=1e7)]
_BoxSide = tuple[_Pixels, _Pixels, bool]
_Widths = Annotated[float, Meta(ge=-1e3, le=1e3)]
_Spread = Annotated[float, Meta(ge=1e-7, le=1e3)]
_Angle = Annotated[float, Meta(ge=-225, le=225)]
_Probability = Annotated[float, Meta(ge=0, le=1)]
_Yaws = Annotated[list[_Probability], Meta(min_length=YAW_BINS, max_length=YAW_BINS)]
_Road = Annotated[list[_Probability], Meta(min_length=len(ROAD_STEPS), max_length=len(ROAD_STEPS))]
_Postures = Annotated[list[_Probability], Meta(min_length=len(POSTURES), max_length=len(POSTURES))]
_Bonnet = Annotated[list[_Probability], Meta(min_length=BONNET_COLUMNS, max_length=BONNET_COLUMNS)]


class Detection(Struct, frozen=True):
    """One box around a person. It has an id only if it came with one. What was not read is null.

    Body and head give the probability of each view yaw. Road is the probability of road at nine
    places level with the feet, from two body heights left of them to two right. Posture is the
    probability of being upright, low and lying. Someone found in a straightened picture leans in
    the camera's frame, so they also have sides: the middles of their own left, top, right and
    bottom, each as x, y and whether the picture ends there.
    """

    box: tuple[_Pixels, _Pixels, _Pixels, _Pixels]
    score: _Probability
    id: Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)] | None = None
    body: _Yaws | None = None
    head: _Yaws | None = None
    presence: _Probability | None = None
    riding: _Probability | None = None
    road: _Road | None = None
    posture: _Postures | None = None
    sides: tuple[_BoxSide, _BoxSide, _BoxSide, _BoxSide] | None = None


class Visibility(Struct, frozen=True):
    """For each column of the picture: the probability that someone on the road there would be
    found, and the likeliest cause of a miss."""

    found: Annotated[list[_Probability], Meta(min_length=1, max_length=1024)]
    cause: list[PathUnreadable]

    def __post_init__(self) -> None:
        if len(self.found) != len(self.cause):
            raise ValueError("found and cause differ in length")


class Flow(Struct, frozen=True):
    """How the still world moved through the picture in span_s. Lengths are in frame widths.

    Shift is the motion, right and down, that the camera's rotation caused. Growth is the road's
    relative expansion, for each width that it lies below the horizon. Focus is the focus of
    expansion: the point that everything streams away from.
    """

    span_s: Annotated[float, Meta(ge=1e-4, le=10)]
    shift: tuple[_Widths, _Widths]
    shift_sd: _Spread
    growth: _Widths
    growth_sd: _Spread
    focus: tuple[_Widths, _Widths] | None = None
    focus_sd: tuple[_Spread, _Spread] = (1.0, 1.0)


class DetectionCycle(Struct, frozen=True):
    """What one run of the networks found in a picture.

    Road is the probability that the vehicle is on a road. Horizon is a share of the frame's height.
    Cut says that the picture has nothing in common with that of the last cycle. Bonnet is the share
    of the frame's height that the vehicle hides in each column, once that has been learned.
    """

    detections: Annotated[list[Detection], Meta(max_length=MAX_DETECTIONS)] = field(name="people")
    flow: Flow | None = None
    road: _Probability = 0.0
    horizon: _Probability | None = None
    visibility: Visibility | None = field(default=None, name="sight")
    cut: bool = False
    bonnet: _Bonnet | None = None


class Mounting(Struct, frozen=True):
    """The camera's learned angles, down and to the left, and the bonnet in its picture."""

    pitch_deg: _Angle
    yaw_deg: _Angle
    bonnet: _Bonnet | None = None


class FurtherFrame(Struct, frozen=True):
    """The newest frame of a further camera, taken at t_s. If it has no size, it reports a fault."""

    camera: Annotated[str, Meta(max_length=16)]
    t_s: _Seconds
    troubles: tuple[Reason, ...] = ()
    size_px: tuple[_Side, _Side] | None = None
    cycle: DetectionCycle | None = None
    file: str | None = None
    file_frame: _Count | None = None
    file_fingerprint: _Count | None = None


class Measurements(Struct, frozen=True, kw_only=True):
    """One frame of the front camera, or a fault if it has no size. Some have a detection cycle.

    Troubles are the reasons that do not depend on the settings. Remembered is the mounting that an
    earlier drive learned. Further lists the other cameras that have a new frame or a fault. With
    neither a size nor a trouble, the front camera has no new frame.
    """

    frame: _Count | None
    t_s: _Seconds
    file: str | None = None
    file_frame: _Count | None = None
    file_fingerprint: _Count | None = None
    live: bool = False
    troubles: tuple[Reason, ...] = ()
    vehicle: VehicleMotion = VehicleMotion()
    size_px: tuple[_Side, _Side] | None = None
    cycle: DetectionCycle | None = field(default=None, name="look")
    remembered: Mounting | None = None
    further: Annotated[tuple[FurtherFrame, ...], Meta(max_length=MAX_CAMERAS - 1)] = ()
