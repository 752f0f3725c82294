"""The walk test: is someone who stands at each station found there?

The detections are kept, and replayed through the world model with the angles that they give. So one
walk both aims the cameras and shows what the unit will then report.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pedcue.errors import PedcueError
from pedcue.records import FRONT
from pedcue.settings import Camera, Settings
from pedcue.settings.cameras import face_of
from pedcue.setup.aiming import AimFit, Sample, fit_aim
from pedcue.setup.stations import Station, gap_m, stations_of
from pedcue.tap.protocol import Stretch
from pedcue.world import World
from pedcue.world.parameters import ADULT_M

ANGLES = ("pitch_deg", "yaw_deg", "roll_deg")
LEAST_S, LEAST_CYCLES = 2.0, 10

# Twice the usual error of the unit's distances.
_LEAST_TOLERANCE_M, _TOLERANCE_SHARE = 0.7, 0.15
_SAME_AIM_DEG = 0.5
_DOUBTS = {
    "height_m": "The pictures say that the {camera} camera is about {value:.1f} m above the road.",
    "hfov_deg": "The pictures say that the {camera} camera's lens is about {value:.0f}° across.",
    "to_bumper_m": "The pictures say that the {camera} camera is about {value:.1f} m behind the "
    "front bumper.",
    "left_m": "The pictures say that the {camera} camera is about {value:.1f} m {side} of the "
    "centre line.",
}


class StationResult(Struct):
    x_m: float
    y_m: float
    where: str
    is_visited: bool = False
    has_passed: bool = False
    has_failed: bool = False
    text: str = ""
    found_m: tuple[float, float] | None = None


class WalkResult(Struct):
    stations: list[StationResult]
    angles: dict[str, dict[str, float]]
    """Of each camera that has been walked round, as found."""
    has_new_angles: bool
    troubles: list[str]
    stature_m: float | None

    @property
    def is_sound(self) -> bool:
        """Nothing is wrong but, perhaps, that its angles are not in use yet."""
        return not self.troubles and all(each.has_passed for each in self.stations)


class _Visit(NamedTuple):
    stretch: Stretch
    rotations: list[int]
    """How each camera's picture was turned at the time."""


class WalkTest:
    def __init__(self) -> None:
        self._visits: dict[Station, _Visit] = {}
        self._stature_m: float | None = None

    def visit(
        self, station: Station, stretch: Stretch, stature_m: float, settings: Settings
    ) -> None:
        if stretch.is_moving:
            raise PedcueError("the vehicle moved; stand there again")
        self._visits[station], self._stature_m = _Visit(stretch, _rotations(settings)), stature_m

    def result(self, settings: Settings) -> WalkResult:
        stations = stations_of(settings)
        stretches = {
            station: visit.stretch
            for station, visit in self._visits.items()
            if station in stations and visit.rotations == _rotations(settings)
        }
        fits, troubles = {}, list[str]()
        for name, camera in settings.all_cameras.items():
            own = [each for each in stations if each.face == face_of(camera, settings.vehicle)]
            if not (camera.is_calibrated and self._stature_m and stretches.keys() >= set(own)):
                continue
            samples = [*filter(None, (_sample(name, each, stretches[each]) for each in own))]
            if fit := fit_aim(camera, samples, self._stature_m):
                fits[name] = fit
            troubles += _troubles_of(name, fit)
        aimed = _aimed(settings, {name: fit.camera for name, fit in fits.items()})
        walked = {face_of(fit.camera, settings.vehicle) for fit in fits.values()}
        angles = {name: _angles_of(fit.camera) for name, fit in fits.items()}
        # The unit judges distance by size too, and does not know how tall the walker is.
        share = _TOLERANCE_SHARE + abs((self._stature_m or ADULT_M) / ADULT_M - 1)
        return WalkResult(
            [
                _judge(each, stretches.get(each), aimed, share if each.face in walked else None)
                for each in stations
            ],
            angles,
            any(_differ(found, settings.all_cameras[name]) for name, found in angles.items()),
            troubles,
            self._stature_m,
        )


def _rotations(settings: Settings) -> list[int]:
    return [settings.capture_of(name).rotation_deg for name in settings.all_cameras]


def _sample(camera: str, station: Station, stretch: Stretch) -> Sample | None:
    further = (each for m in stretch.measured for each in m.further if each.camera == camera)
    frames = stretch.measured if camera == FRONT else [*further]
    if not (sizes_px := [each.size_px for each in frames if each.size_px]):
        return None
    return Sample((station.x_m, station.y_m), sizes_px[-1], [f.cycle for f in frames if f.cycle])


def _troubles_of(camera: str, fit: AimFit | None) -> Iterator[str]:
    if fit is None:
        yield (
            f"The {camera} camera did not find the walker. Check in its picture that it points "
            "there, and that its tilt under Measure is roughly right."
        )
    elif fit.doubted:
        name, value = fit.doubted
        side = "left" if value > 0 else "right"
        yield _DOUBTS[name].format(camera=camera, value=abs(value), side=side) + (
            " Check its lens, A, B, C and the bonnet under Measure, and the walker's height."
        )


def _angles_of(camera: Camera) -> dict[str, float]:
    return {angle: getattr(camera, angle) for angle in ANGLES}


def _differ(found: dict[str, float], camera: Camera) -> bool:
    return any(
        given is None or abs(math.remainder(found[angle] - given, 360)) > _SAME_AIM_DEG
        for angle, given in _angles_of(camera).items()
    )


def _aimed(settings: Settings, cameras: dict[str, Camera]) -> Settings:
    further = {
        name: replace(each, **_angles_of(cameras[name])) if name in cameras else each
        for name, each in settings.cameras.items()
    }
    return replace(settings, camera=cameras.get(FRONT, settings.camera), cameras=further)


def _judge(
    station: Station, stretch: Stretch | None, settings: Settings, tolerance_share: float | None
) -> StationResult:
    """There is no tolerance, and no verdict, until the station's camera has been aimed."""
    place_m = station.x_m, station.y_m
    result = StationResult(*place_m, station.where, is_visited=stretch is not None)
    if stretch is None:
        return result
    if not (found := _reported(place_m, stretch, settings)):
        return replace(result, has_failed=True, text="Nobody was found.")
    if tolerance_share is None:
        return replace(result, text="Someone was seen. The distance comes when this side is done.")
    found_m, camera = found
    range_m = math.dist(place_m, (-camera.to_bumper_m, camera.left_m))
    off_m, limit_m = (
        math.dist(found_m, place_m),
        max(_LEAST_TOLERANCE_M, tolerance_share * range_m),
    )
    text = (
        f"Found {gap_m(*found_m, settings.vehicle):.1f} m from the vehicle, and {off_m:.1f} m from "
        f"the mark; {limit_m:.1f} m is allowed."
    )
    return replace(
        result, has_passed=off_m <= limit_m, has_failed=off_m > limit_m, text=text, found_m=found_m
    )


def _reported(
    place_m: tuple[float, float], stretch: Stretch, settings: Settings
) -> tuple[tuple[float, float], Camera] | None:
    """Where the nearest person is, in the second half of the stretch, if mostly there is one."""
    world, places_m, camera = World(settings, stretch.models), [], FRONT
    messages = [world.step(each).message for each in stretch.measured][len(stretch.measured) // 2 :]
    for message in messages:
        people = {(p.x_m, p.y_m): p.camera for p in message.pedestrians}
        known = [(x_m, y_m) for x_m, y_m in people if x_m is not None and y_m is not None]
        if known:
            places_m.append(min(known, key=lambda each: math.dist(each, place_m)))
            camera = people[places_m[-1]]
    if 2 * len(places_m) <= len(messages):
        return None
    x_m, y_m = np.median(places_m, axis=0).round(2).tolist()
    return (x_m, y_m), settings.all_cameras[camera]
