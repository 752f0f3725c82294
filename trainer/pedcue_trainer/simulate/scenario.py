"""What a scenario file holds.

Places are in the street's own axes: `x_m` along the vehicle's lane from where its bumper starts,
`y_m` to the left of the lane's middle. In a bend these axes bend with the street.
"""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from pedcue.records import USUAL_FPS, Posture
from pedcue.settings import Settings
from pedcue.settings.scene import Camera, FurtherCamera, Vehicle, with_profiles
from pedcue.settings.scene import Cues as CueSettings
from pedcue.settings.toml import convert, read_toml

MAX_DURATION_S = 120.0

Time = Annotated[float, Meta(ge=0, le=MAX_DURATION_S)]
Along = Annotated[float, Meta(ge=-100, le=5000)]
Across = Annotated[float, Meta(ge=-50, le=50)]
Heading = Annotated[float, Meta(ge=-360, le=360)]
Size = Annotated[float, Meta(ge=0.2, le=20)]
Pixels = Annotated[int, Meta(ge=64, le=4096)]
Seed = Annotated[int, Meta(ge=0)]
Pose = Literal["standing", "crouching", "sitting", "wheelchair", "lying"]
POSTURE_OF: dict[Pose, Posture] = {
    "standing": "upright",
    "crouching": "low",
    "sitting": "low",
    "wheelchair": "low",
    "lying": "lying",
}


class Move(Struct, frozen=True, forbid_unknown_fields=True):
    """From `at_s` on, turn to a heading and speed up or slow down to a pace."""

    at_s: Time
    speed_kmh: Annotated[float, Meta(ge=0, le=30)]
    heading_deg: Heading | None = None
    acceleration_mps2: Annotated[float, Meta(ge=0.1, le=10)] = 1.5


class Actor(Struct, frozen=True, forbid_unknown_fields=True):
    x_m: Along
    y_m: Across
    heading_deg: Heading = 0.0
    """0 is the way the vehicle drives, +90 its left."""
    speed_kmh: Annotated[float, Meta(ge=0, le=30)] = 0.0
    stature_m: Annotated[float, Meta(ge=0.8, le=2.2)] = 1.72
    rides: bool = False
    """They ride a bicycle."""
    pose: Pose = "standing"
    """Someone who sits or lies does so on the ground, along their heading."""
    moves: Annotated[tuple[Move, ...], Meta(max_length=100)] = ()
    glances_s: Annotated[tuple[tuple[Time, Time], ...], Meta(max_length=100)] = ()
    """From when to when they look at the vehicle."""
    looks: Seed | None = None
    """Picks build, skin, hair and clothes; left out, the scenario's seed does."""


class Parked(Struct, frozen=True, forbid_unknown_fields=True):
    x_m: Along
    y_m: Across
    length_m: Size = 4.4
    width_m: Size = 1.8
    height_m: Size = 1.5


class Post(Struct, frozen=True, forbid_unknown_fields=True):
    x_m: Along
    y_m: Across
    kind: Literal["cone", "bollard", "sign"] = "cone"


class Turn(Struct, frozen=True, forbid_unknown_fields=True):
    """A quarter turn into a side street, which is drawn where the turn ends."""

    after_m: Annotated[float, Meta(ge=0, le=5000)]
    """The distance that is driven before the driver starts to steer."""
    radius_m: Annotated[float, Meta(ge=-100, le=100)]
    """The radius of the rear axle's path. Positive turns left."""
    steering_s: Annotated[float, Meta(ge=0.1, le=10)] = 3.0
    """The time that it takes to steer into the turn, and again to steer out of it."""
    indicator_at_s: Time | None = None

    def __post_init__(self) -> None:
        if abs(self.radius_m) < 3:
            raise ValueError("a turn needs a radius of 3 m or more")


class Driving(Struct, frozen=True, forbid_unknown_fields=True):
    speed_kmh: Annotated[float, Meta(ge=0, le=130)] = 30.0
    move_off_at_s: Time | None = None
    """The vehicle stands until this time."""
    acceleration_mps2: Annotated[float, Meta(ge=0.1, le=6)] = 1.0
    brake_at_s: Time | None = None
    braking_mps2: Annotated[float, Meta(ge=0.1, le=12)] = 4.0
    shake_deg: Annotated[float, Meta(ge=0, le=2)] = 0.15
    """How much the camera nods and weaves while the vehicle moves."""
    reverse: bool = False
    turn: Turn | None = None


class Street(Struct, frozen=True, forbid_unknown_fields=True):
    left_kerb_m: Annotated[float, Meta(ge=1, le=20)] = 5.3
    right_kerb_m: Annotated[float, Meta(ge=-20, le=-1)] = -2.0
    bend_radius_m: Annotated[float, Meta(ge=-1e5, le=1e5)] | None = None
    """Positive bends left."""
    bend_from_m: Along | None = None
    """Where the bend begins. If left out, the whole street bends."""

    def __post_init__(self) -> None:
        if self.bend_radius_m is not None and abs(self.bend_radius_m) < 15:
            raise ValueError("a bend needs a radius of 15 m or more")


class Scenario(Struct, frozen=True, forbid_unknown_fields=True):
    duration_s: Annotated[float, Meta(ge=0.5, le=MAX_DURATION_S)]
    camera: Camera
    vehicle: Vehicle = field(default_factory=Vehicle)
    cues: CueSettings = field(default_factory=CueSettings)
    size_px: tuple[Pixels, Pixels] = (1280, 720)
    seed: Seed = 0
    drive: Driving = field(default_factory=Driving)
    street: Street = field(default_factory=Street)
    people: Annotated[tuple[Actor, ...], Meta(max_length=50)] = ()
    parked: Annotated[tuple[Parked, ...], Meta(max_length=50)] = ()
    posts: Annotated[tuple[Post, ...], Meta(max_length=100)] = ()
    cameras: dict[str, FurtherCamera] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not all(camera.is_calibrated for camera in self.settings.all_cameras.values()):
            raise ValueError("each camera needs height_m, and hfov_deg or a profile")
        if self.drive.turn and (self.drive.reverse or self.street.bend_radius_m):
            raise ValueError("a turn is driven forward, from a straight street")

    @property
    def fps(self) -> float:
        return self.camera.fps or USUAL_FPS

    @property
    def settings(self) -> Settings:
        """The settings of a unit that is calibrated to this scenario's cameras."""
        return Settings(
            camera=self.camera, vehicle=self.vehicle, cues=self.cues, cameras=self.cameras
        )


def load_scenario(path: Path) -> Scenario:
    return convert(with_profiles(read_toml(path), str(path)), Scenario, str(path))
