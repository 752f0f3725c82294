"""A camera's angles, from where it shows the head and the feet of someone at known places.

It is a robust least-squares fit of the observed rays to those that the tape measurements predict.
Three angles cannot make up for a wrong measurement or lens, so the fit also detects such mistakes.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pedcue.geometry.lens import Lens
from pedcue.measurements import START_SCORE, Detection, DetectionCycle
from pedcue.records import Floats
from pedcue.settings import Camera
from pedcue.world.parameters import PARAMETERS

ANGLES = ("pitch_deg", "yaw_deg", "roll_deg")

# Standard deviations of a box's edge, of the walker's place, and of their typed height.
_BOX_SD_RAD, _PLACE_SD_M, _STATURE_SD_M = np.radians(0.3), 0.12, 0.03
_EDGE_SHARE = 0.02
_OUTLIER_SDS = 2.5
_MOST_DIRECTION_ERROR_RAD = np.radians(35)
_LEAST_ROLL_DEG = 2.0
_STEPS = 12
_LEAST_MARKS = 2
# A measurement is suspect if fitting it too lowers the cost by this much (the 99% point of
# chi-squared), and moves it by more than its tolerance.
_EXPLAINED_COST = 6.6
_TOLERANCES = {
    "height_m": {"rel_tol": 0.1},
    "hfov_deg": {"rel_tol": 0.1},
    "to_bumper_m": {"abs_tol": 0.5},
    "left_m": {"abs_tol": 0.3},
}


class MarkDetections(NamedTuple):
    """What one camera detected while someone stood at one place."""

    place_m: tuple[float, float]
    size_px: tuple[int, int]
    cycles: Sequence[DetectionCycle]


class ExtrinsicsFit(NamedTuple):
    camera: Camera
    """With the angles that were found."""
    suspect: tuple[str, float] | None
    """A setting that does not agree with the pictures, and the value that would."""


class _WalkerEnds(NamedTuple):
    at_mark: MarkDetections
    ends_px: Floats
    """[2, 2] the top of the head and the feet; NaN where the picture ends first."""


def fit_extrinsics(
    camera: Camera, at_marks: Sequence[MarkDetections], stature_m: float
) -> ExtrinsicsFit | None:
    """None if the camera has seen the walker at too few places."""
    fitted = replace(camera, pitch_deg=camera.pitch_deg or 0.0, yaw_deg=camera.yaw_deg or 0.0)
    for _ in range(2):  # with better angles, it is clearer which person is the walker
        walker = [*filter(None, (_walker_in(each, fitted, stature_m) for each in at_marks))]
        if len(walker) < _LEAST_MARKS:
            return None
        errors = partial(_errors_sds, walker=walker, stature_m=stature_m)
        fitted, cost = _fit(fitted, ANGLES, errors)
    # Roll is hard to measure through a narrow lens, so a small one is taken for noise.
    if abs(fitted.roll_deg - camera.roll_deg) < _LEAST_ROLL_DEG:
        fitted, _ = _fit(replace(fitted, roll_deg=camera.roll_deg), ANGLES[:2], errors)
    freed = {name: _fit(fitted, [*ANGLES, name], errors) for name in _TOLERANCES}
    name = min(freed, key=lambda name: freed[name][1])
    better, given = getattr(freed[name][0], name), getattr(camera, name)
    is_suspect = cost - freed[name][1] > _EXPLAINED_COST and not math.isclose(
        better, given, **_TOLERANCES[name]
    )
    found_deg = {angle: round((getattr(fitted, angle) + 180) % 360 - 180, 1) for angle in ANGLES}
    return ExtrinsicsFit(replace(camera, **found_deg), (name, better) if is_suspect else None)


def _walker_in(at_mark: MarkDetections, camera: Camera, stature_m: float) -> _WalkerEnds | None:
    """The median, over the cycles, of the box that best fits the walker's direction and size."""
    lens, expected = Lens(camera, at_mark.size_px), _unit(_ends_m(at_mark, camera, stature_m))
    chosen = []
    for cycle in at_mark.cycles:
        people = [each for each in cycle.detections if each.score >= START_SCORE]
        if not people:
            continue
        ends_px = np.array([_ends_px(each, at_mark.size_px, camera.bonnet) for each in people])
        off = _unit(lens.rays(ends_px)) - expected
        direction_error_rad = np.fmax.reduce(np.linalg.norm(off, axis=2), axis=1)
        size_error_rad = np.nan_to_num(np.linalg.norm(off[:, 0] - off[:, 1], axis=1))
        best = np.nan_to_num(direction_error_rad + 3 * size_error_rad, nan=np.inf).argmin()
        if direction_error_rad[best] < _MOST_DIRECTION_ERROR_RAD:
            chosen.append(ends_px[best])
    if 2 * len(chosen) < max(len(at_mark.cycles), 1):
        return None
    # NaN sorts last, so this median is NaN for an end that is cut off in half of the cycles.
    return _WalkerEnds(at_mark, np.sort(chosen, axis=0)[len(chosen) // 2])


def _ends_px(person: Detection, size_px: tuple[int, int], bonnet: float) -> Floats:
    left, top, right, bottom = person.box
    middle_px, edge_px = (left + right) / 2, _EDGE_SHARE * size_px[1]
    ends = person.sides[1::2] if person.sides else ((middle_px, y, False) for y in (top, bottom))
    return np.array(
        [
            (np.nan, np.nan)
            if is_cut or not edge_px < y < size_px[1] * (1 - bonnet) - edge_px
            else (x, y)
            for x, y, is_cut in ends
        ]
    )


def _ends_m(at_mark: MarkDetections, camera: Camera, stature_m: float) -> Floats:
    """[2, 3] the head and the nearer foot, in metres forward, left and down from the lens."""
    level_m = np.add(at_mark.place_m, (camera.to_bumper_m, -camera.left_m))
    feet_m = level_m * (1 - PARAMETERS.box.toes_m / np.linalg.norm(level_m))
    height_m = camera.height_m or 0.0
    return np.array([[*level_m, height_m - stature_m], [*feet_m, height_m]])


def _errors_sds(camera: Camera, walker: list[_WalkerEnds], stature_m: float) -> Floats:
    """The errors in azimuth and elevation of each visible head and foot, in deviations."""
    lens, errors = Lens(camera, walker[0].at_mark.size_px), []
    for at_mark, ends_px in walker:
        expected_m = _ends_m(at_mark, camera, stature_m)
        seen, expected = _angles_rad(lens.rays(ends_px)), _angles_rad(expected_m)
        range_m, sine = np.linalg.norm(expected_m, axis=1), np.sin(expected[1])
        off_rad = (seen - expected + np.pi) % (2 * np.pi) - np.pi
        off_rad[0] *= np.cos(expected[1])
        sds_m = [np.full(2, _PLACE_SD_M), np.hypot(_STATURE_SD_M, _PLACE_SD_M * sine)]
        errors.append(off_rad / np.hypot(_BOX_SD_RAD, sds_m / range_m))
    return np.nan_to_num(np.ravel(errors))


def _fit(
    start: Camera, names: Sequence[str], errors: Callable[[Camera], Floats]
) -> tuple[Camera, float]:
    """Fits the named settings, and gives the cost too.

    It is Gauss-Newton with Cauchy's loss, since feet that something hides are outliers.
    """
    values = np.array([getattr(start, name) for name in names], float)

    def with_values(values: Floats) -> Camera:
        return replace(start, **dict(zip(names, values.tolist(), strict=True)))

    camera, now = start, errors(start)
    for step in range(_STEPS):
        try:
            nudged = [errors(with_values(values + nudge)) for nudge in 1e-3 * np.eye(len(names))]
            slopes = (np.transpose(nudged) - now[:, None]) / 1e-3
            # In the first steps every error is large, so none is weighted down as an outlier.
            weights = (1 + (now / _OUTLIER_SDS) ** 2) ** (-0.5 if step > 2 else 0)
            change = np.linalg.lstsq(slopes * weights[:, None], -now * weights, rcond=1e-3)[0]
            camera = with_values(values := values + change)
        except ValueError:  # the step led to a lens that is not valid
            break
        now = errors(camera)
    return camera, float(_OUTLIER_SDS**2 * np.log1p((now / _OUTLIER_SDS) ** 2).sum())


def _angles_rad(rays: Floats) -> Floats:
    ahead, left, down = rays.T
    return np.array([np.arctan2(left, ahead), np.arctan2(down, np.hypot(ahead, left))])


def _unit(rays: Floats) -> Floats:
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)
