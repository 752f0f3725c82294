"""Settings of the camera's geometry, the vehicle and the cues."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from pedcue.errors import PedcueError
from pedcue.records import Floats
from pedcue.settings.toml import read_toml

Seconds = Annotated[float, Meta(ge=0, le=30)]
Metres = Annotated[float, Meta(ge=0, le=10)]
Speed = Annotated[float, Meta(ge=0, le=10)]
Probability = Annotated[float, Meta(gt=0, le=1)]
Angle = Annotated[float, Meta(ge=-180, le=180)]
Share = Annotated[float, Meta(ge=0.2, le=0.8)]
Coefficient = Annotated[float, Meta(ge=-1e4, le=1e4)]
LensModel = Literal["standard", "fisheye"]

# Slopes from the optical axis out to these angles cover a frame's corners.
_WIDEST_DEG = {"standard": 76.0, "fisheye": 89.0}

WIDEST_STANDARD_DEG = 150
PROFILES = Path(__file__).with_name("profiles.toml")
LENS_KEYS = {"profile", "hfov_deg", "lens_model", "distortion", "centre"}
"""These describe one lens together, so those of two layers are never mixed."""


class Camera(Struct, frozen=True, forbid_unknown_fields=True):
    hfov_deg: Annotated[float, Meta(ge=10, le=175)] | None = None
    """The angle that the frame's whole width covers."""
    lens_model: LensModel = "standard"
    distortion: Annotated[tuple[Coefficient, ...], Meta(max_length=8)] = ()
    """OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or a fisheye's k1 to k4; those left out are 0."""
    centre: tuple[Share, Share] = (0.5, 0.5)
    """The optical centre, as shares of the frame's width and height."""
    height_m: Annotated[float, Meta(ge=0.1, le=5)] | None = None
    pitch_deg: Annotated[float, Meta(ge=-90, le=90)] | None = None
    """Positive looks down. Both angles are learned while driving, from these if given."""
    yaw_deg: Angle | None = None
    """Positive looks left of straight ahead."""
    roll_deg: Angle = 0.0
    """Positive lowers the camera's right side."""
    left_m: Annotated[float, Meta(ge=-3, le=3)] = 0.0
    """From the vehicle's centre line to the camera."""
    to_bumper_m: Annotated[float, Meta(ge=-1, le=25)] = 0.0
    """From the camera forward to the front bumper."""
    bonnet: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    """The share of the frame's height, from the bottom, that the vehicle hides. 0: learned."""
    fps: Annotated[float, Meta(ge=1, le=240)] | None = None
    """The rate at which footage was taken. Left out: what the file states, or else 30."""

    @property
    def bends(self) -> bool:
        return self.lens_model == "fisheye" or any(self.distortion)

    @property
    def is_calibrated(self) -> bool:
        return None not in (self.hfov_deg, self.height_m)

    @property
    def looks_ahead(self) -> bool:
        return abs(self.yaw_deg or 0) <= 45

    def __post_init__(self) -> None:
        if self.lens_model == "standard" and (self.hfov_deg or 0) > WIDEST_STANDARD_DEG:
            raise ValueError(f"hfov_deg over {WIDEST_STANDARD_DEG} needs lens_model = 'fisheye'")
        if not self.bends:
            return
        if self.hfov_deg is None:
            raise ValueError("distortion, like a fisheye, needs hfov_deg")
        if self.lens_model == "fisheye" and len(self.distortion) > 4:
            raise ValueError("a fisheye's distortion has four numbers")
        radii, _ = rising_radii(self.lens_model, self.distortion)
        if radii.max(initial=0) < np.tan(np.radians(self.hfov_deg / 2)):
            raise ValueError("this distortion folds the picture over within hfov_deg")


class FurtherCamera(Camera, frozen=True):
    source: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None
    rotation_deg: Literal[0, 180] = 0
    """180 for a live camera that hangs upside down."""

    @property
    def geometry(self) -> Camera:
        """The camera without its source, which may name a place or hold a password."""
        return Camera(*(getattr(self, name) for name in Camera.__struct_fields__))


def rising_radii(model: LensModel, distortion: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Distances from the optical axis before and after the lens, for as far as both rise."""
    radii = np.tan(np.radians(np.linspace(1e-4, _WIDEST_DEG[model], 4096)))
    bent = radii * radial_gain(model, distortion, radii**2)
    rising = np.logical_and.accumulate(np.diff(bent, prepend=0.0) > 0)
    return radii[rising], bent[rising]


def radial_gain(model: LensModel, distortion: tuple[float, ...], radius_squared: Floats) -> Floats:
    """By how much OpenCV's lens models scale a point's distance from the optical axis."""
    if model == "fisheye":
        radius = np.sqrt(np.maximum(radius_squared, 1e-18))
        angle = np.arctan(radius)
        return angle / radius * np.polyval([*reversed(distortion), 1.0], angle**2)
    k1, k2, _, _, k3, k4, k5, k6 = (*distortion, *[0.0] * 8)[:8]
    r2 = radius_squared
    return (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))


class Vehicle(Struct, frozen=True, forbid_unknown_fields=True):
    name: str | None = None
    """The vehicle's name in its fleet."""
    width_m: Annotated[float, Meta(ge=0.2, le=5)] = 1.8
    length_m: Annotated[float, Meta(ge=0.2, le=25)] = 4.5
    wheelbase_m: Annotated[float, Meta(ge=0.1, le=15)] | None = None
    """Left out: three fifths of the length."""
    bumper_to_rear_axle_m: Annotated[float, Meta(ge=0, le=15)] | None = None
    """Left out: as if the vehicle overhung both axles equally."""
    keeps: Literal["right", "left"] = "right"
    """The side of the road that traffic keeps to, where the kerb is near."""

    @property
    def axle_m(self) -> float:
        """From the front bumper back to the rear axle, about which the vehicle turns."""
        if self.bumper_to_rear_axle_m is not None:
            return self.bumper_to_rear_axle_m
        return round((self.length_m + (self.wheelbase_m or 0.6 * self.length_m)) / 2, 3)

    @property
    def tail_m(self) -> float:
        """From the front bumper back to the rear one."""
        return max(self.length_m, self.axle_m, self.wheelbase_m or 0)

    def __post_init__(self) -> None:
        name = self.name
        if name is not None and not (name.strip() and name.isprintable() and len(name) <= 64):
            raise ValueError("name must be one line of 1 to 64 characters")


class Cues(Struct, frozen=True, forbid_unknown_fields=True):
    warn_ttc_s: Annotated[float, Meta(gt=0, le=15)] = 3.0
    urgent_ttc_s: Annotated[float, Meta(gt=0, le=15)] = 2.0
    """Takes the place of warn_ttc_s, if shorter, for someone who has lately looked."""
    warn_probability: Probability = 0.6
    """A warning needs this probability of a collision within warn_ttc_s."""
    urgent_probability: Probability = 0.3
    """Within urgent_ttc_s there is no time to make sure, so this probability is enough."""
    caution_probability: Probability = 0.5
    """`caution` needs this probability of being in the path now or soon. `watch` uses it too."""
    look_memory_s: Seconds = 2.0
    look_probability: Probability = 0.7
    path_margin_m: Metres = 0.3
    """Added to each side of the vehicle: half a body's width."""
    watch_margin_m: Metres = 3.0
    """How far from the path's edge counts as near."""
    range_m: Annotated[float, Meta(ge=1, le=200)] = 60.0
    expect_s: Seconds = 1.5
    """Someone whose walk reaches the path within this time is expected in it."""
    crossing_probability: Probability = 0.2
    """`caution` is also given at this probability of meaning to cross and reaching the path."""
    standstill_mps: Speed = 0.3
    """A vehicle that is slower than this is stopped, and gets no warning."""
    hold_s: Seconds = 0.6
    """How long a cue outlasts its cause."""
    hidden_hold_s: Seconds = 1.0
    trust_kerbs: bool = True
    """False for a vehicle that is not on a road, so that nobody is safe behind a kerb."""


def with_profiles(table: dict[str, Any], origin: str) -> dict[str, Any]:
    """Replaces each camera's and the vehicle's `profile` by what it stands for. Other keys win."""
    table = dict(table)
    for kind in ("camera", "vehicle"):
        table = _with_profile(table, kind, f"{origin}: {kind}")
    if isinstance(further := table.get("cameras"), dict):
        table["cameras"] = {
            name: _with_profile({"camera": own}, "camera", f"{origin}: cameras.{name}")["camera"]
            for name, own in further.items()
        }
    return table


def _with_profile(table: dict[str, Any], kind: str, blamed: str) -> dict[str, Any]:
    if not isinstance(own := table.get(kind), dict) or "profile" not in own:
        return table
    known, name = read_toml(PROFILES)[kind], str(own["profile"]).strip().lower()
    if name not in known:
        raise PedcueError(
            f"{blamed}.profile must be one of {', '.join(known)}, not {own['profile']!r}"
        )
    table = table | {kind: {key: value for key, value in own.items() if key != "profile"}}
    for section, values in known[name].items():
        if isinstance(given := table.get(section, {}), dict):
            table[section] = values | given
    return table
