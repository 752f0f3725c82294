"""The walk test: someone stands on each mark in turn, and the unit must find them there.

The detections are kept, and replayed through the world model with the angles that they give. So one
walk gives both the cameras' angles and what the unit will report with them.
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
from pedcue.setup.extrinsics import ANGLES, ExtrinsicsFit, MarkDetections, fit_extrinsics
from pedcue.setup.marks import Mark, gap_m, marks_of
from pedcue.tap.protocol import MeasurementWindow
from pedcue.world import World
from pedcue.world.parameters import ADULT_M

LEAST_S, LEAST_CYCLES = 2.0, 10

# Twice the usual error of the unit's distances.
_LEAST_TOLERANCE_M, _TOLERANCE_SHARE = 0.7, 0.15
_SAME_ANGLE_DEG = 0.5
_SUSPECT_TEXTS = {
    "height_m": "The pictures say that the {camera} camera is about {value:.1f} m above the road.",
    "hfov_deg": "The pictures say that the {camera} camera's lens is about {value:.0f}° across.",
    "to_bumper_m": "The pictures say that the {camera} camera is about {value:.1f} m behind the "
    "front bumper.",
    "left_m": "The pictures say that the {camera} camera is about {value:.1f} m {side} of the "
    "centre line.",
}


class MarkResult(Struct):
    x_m: float
    y_m: float
    where: str
    is_visited: bool = False
    has_passed: bool = False
    has_failed: bool = False
    text: str = ""
    found_m: tuple[float, float] | None = None


class WalkResult(Struct):
    marks: list[MarkResult]
    angles: dict[str, dict[str, float]]
    """The angles that were found, for each camera whose marks have all been visited."""
    has_new_angles: bool
    troubles: list[str]
    stature_m: float | None

    @property
    def has_passed(self) -> bool:
        """The walk itself has passed. Its angles may still need saving."""
        return not self.troubles and all(each.has_passed for each in self.marks)


class _Visit(NamedTuple):
    window: MeasurementWindow
    rotations: list[int]
    """How each camera's picture was turned at the time."""


class WalkTest:
    def __init__(self) -> None:
        self._visits: dict[Mark, _Visit] = {}
        self._stature_m: float | None = None

    def visit(
        self, mark: Mark, window: MeasurementWindow, stature_m: float, settings: Settings
    ) -> None:
        if window.is_moving:
            raise PedcueError("the vehicle moved; stand there again")
        self._visits[mark], self._stature_m = _Visit(window, _rotations(settings)), stature_m

    def result(self, settings: Settings) -> WalkResult:
        marks = marks_of(settings)
        windows = {
            mark: visit.window
            for mark, visit in self._visits.items()
            if mark in marks and visit.rotations == _rotations(settings)
        }
        fits, troubles = {}, list[str]()
        for name, camera in settings.all_cameras.items():
            own = [each for each in marks if each.face == face_of(camera, settings.vehicle)]
            if not (camera.is_calibrated and self._stature_m and windows.keys() >= set(own)):
                continue
            at_marks = [*filter(None, (_detections_at(name, each, windows[each]) for each in own))]
            if fit := fit_extrinsics(camera, at_marks, self._stature_m):
                fits[name] = fit
            troubles += _troubles_of(name, fit)
        fitted = _with_angles(settings, {name: fit.camera for name, fit in fits.items()})
        walked = {face_of(fit.camera, settings.vehicle) for fit in fits.values()}
        angles = {name: _angles_of(fit.camera) for name, fit in fits.items()}
        # The unit judges distance by size too, and does not know how tall the walker is.
        share = _TOLERANCE_SHARE + abs((self._stature_m or ADULT_M) / ADULT_M - 1)
        return WalkResult(
            [
                _judge(each, windows.get(each), fitted, share if each.face in walked else None)
                for each in marks
            ],
            angles,
            any(_differ(found, settings.all_cameras[name]) for name, found in angles.items()),
            troubles,
            self._stature_m,
        )


def _rotations(settings: Settings) -> list[int]:
    return [settings.capture_of(name).rotation_deg for name in settings.all_cameras]


def _detections_at(camera: str, mark: Mark, window: MeasurementWindow) -> MarkDetections | None:
    further = (each for m in window.measured for each in m.further if each.camera == camera)
    frames = window.measured if camera == FRONT else [*further]
    if not (sizes_px := [each.size_px for each in frames if each.size_px]):
        return None
    return MarkDetections((mark.x_m, mark.y_m), sizes_px[-1], [f.cycle for f in frames if f.cycle])


def _troubles_of(camera: str, fit: ExtrinsicsFit | None) -> Iterator[str]:
    if fit is None:
        yield (
            f"The {camera} camera did not find the walker. Check in its picture that it points "
            "there, and that its tilt under Measure is roughly right."
        )
    elif fit.suspect:
        name, value = fit.suspect
        side = "left" if value > 0 else "right"
        yield _SUSPECT_TEXTS[name].format(camera=camera, value=abs(value), side=side) + (
            " Check its lens, A, B, C and the bonnet under Measure, and the walker's height."
        )


def _angles_of(camera: Camera) -> dict[str, float]:
    return {angle: getattr(camera, angle) for angle in ANGLES}


def _differ(found: dict[str, float], camera: Camera) -> bool:
    return any(
        given is None or abs(math.remainder(found[angle] - given, 360)) > _SAME_ANGLE_DEG
        for angle, given in _angles_of(camera).items()
    )


def _with_angles(settings: Settings, cameras: dict[str, Camera]) -> Settings:
    further = {
        name: replace(each, **_angles_of(cameras[name])) if name in cameras else each
        for name, each in settings.cameras.items()
    }
    return replace(settings, camera=cameras.get(FRONT, settings.camera), cameras=further)


def _judge(
    mark: Mark, window: MeasurementWindow | None, settings: Settings, tolerance_share: float | None
) -> MarkResult:
    """`tolerance_share` is None until the camera's angles are found, and nothing passes then."""
    place_m = mark.x_m, mark.y_m
    result = MarkResult(*place_m, mark.where, is_visited=window is not None)
    if window is None:
        return result
    if not (found := _reported(place_m, window, settings)):
        return replace(result, has_failed=True, text="Nobody was found.")
    if tolerance_share is None:
        return replace(result, text="Someone was seen. The distance comes when this side is done.")
    found_m, camera = found
    range_m = math.dist(place_m, (-camera.to_bumper_m, camera.left_m))
    off_m = math.dist(found_m, place_m)
    limit_m = max(_LEAST_TOLERANCE_M, tolerance_share * range_m)
    text = (
        f"Found {gap_m(*found_m, settings.vehicle):.1f} m from the vehicle, and {off_m:.1f} m from "
        f"the mark; {limit_m:.1f} m is allowed."
    )
    return replace(
        result, has_passed=off_m <= limit_m, has_failed=off_m > limit_m, text=text, found_m=found_m
    )


def _reported(
    place_m: tuple[float, float], window: MeasurementWindow, settings: Settings
) -> tuple[tuple[float, float], Camera] | None:
    """The median place of the person nearest the mark, in the second half of the window.

    It also gives the camera that saw them. None unless most of those frames report someone.
    """
    world, places_m, camera = World(settings, window.models), [], FRONT
    messages = [world.step(each).message for each in window.measured][len(window.measured) // 2 :]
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
