"""A camera's angles, from where it shows the head and the feet of someone at known places.

It is a robust least-squares fit of the rays that are seen to those that the tape gives. Three
angles cannot make up for a wrong tape measurement or lens, so the fit also finds those out.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pedcue.geometry.lens import Lens
from pedcue.measurements import START_SCORE, Detection, DetectionCycle
from pedcue.records import Floats
from pedcue.settings import Camera
from pedcue.world.parameters import PARAMETERS

# How exactly a box fits a person, and a person stands on a mark.
_BOX_SD_RAD, _PLACE_SD_M, _STATURE_SD_M = np.radians(0.3), 0.12, 0.03
_EDGE_SHARE = 0.02
_OUTLIER_SDS = 2.5
_MOST_OFF_AIM_RAD = np.radians(35)
_LEAST_ROLL_DEG = 2.0
_STEPS = 12
_LEAST_STATIONS = 2
# A measurement is doubted if freeing it explains this much, and it then moves by more than this.
_EXPLAINED_COST = 6.6
_TOLERANCES = {
    "height_m": {"rel_tol": 0.1},
    "hfov_deg": {"rel_tol": 0.1},
    "to_bumper_m": {"abs_tol": 0.5},
    "left_m": {"abs_tol": 0.3},
}


class Sample(NamedTuple):
    """What one camera detected while someone stood at one place."""

    place_m: tuple[float, float]
    size_px: tuple[int, int]
    cycles: Sequence[DetectionCycle]


class AimFit(NamedTuple):
    camera: Camera
    """With the angles that were found."""
    doubted: tuple[str, float] | None
    """A setting that does not agree with the pictures, and the value that would."""


class _Sighted(NamedTuple):
    sample: Sample
    ends_px: Floats
    """[2, 2] the top of the head and the feet; NaN where the picture ends first."""


def fit_aim(camera: Camera, samples: Sequence[Sample], stature_m: float) -> AimFit | None:
    """None if the camera has seen the walker at too few places."""
    fitted = replace(camera, pitch_deg=camera.pitch_deg or 0.0, yaw_deg=camera.yaw_deg or 0.0)
    for _ in range(2):  # with a better aim, the walker is told from others more surely
        sighted = [*filter(None, (_walker_in(each, fitted, stature_m) for each in samples))]
        if len(sighted) < _LEAST_STATIONS:
            return None

        def errors(trial: Camera, sighted: list[_Sighted] = sighted) -> Floats:
            return _errors_sds(trial, sighted, stature_m)

        angles = ["pitch_deg", "yaw_deg", "roll_deg"]
        fitted, cost = _fit(fitted, angles, errors)
    # A narrow lens shows little of its roll, so a small one is more likely an error of the fit.
    if abs(fitted.roll_deg - camera.roll_deg) < _LEAST_ROLL_DEG:
        fitted, _ = _fit(replace(fitted, roll_deg=camera.roll_deg), angles[:2], errors)
    freed = {name: _fit(fitted, [*angles, name], errors) for name in _TOLERANCES}
    name = min(freed, key=lambda name: freed[name][1])
    better, given = getattr(freed[name][0], name), getattr(camera, name)
    is_doubted = cost - freed[name][1] > _EXPLAINED_COST and not math.isclose(
        better, given, **_TOLERANCES[name]
    )
    found_deg = {angle: round((getattr(fitted, angle) + 180) % 360 - 180, 1) for angle in angles}
    return AimFit(replace(camera, **found_deg), (name, better) if is_doubted else None)


def _walker_in(sample: Sample, camera: Camera, stature_m: float) -> _Sighted | None:
    """In each cycle, the box that is most like them in direction and size; then the median."""
    lens, expected = Lens(camera, sample.size_px), _unit(_ends_m(sample, camera, stature_m))
    chosen = []
    for cycle in sample.cycles:
        people = [each for each in cycle.detections if each.score >= START_SCORE]
        ends_px = np.array([_ends_px(each, sample.size_px, camera.bonnet) for each in people])
        if not people:
            continue
        off = _unit(lens.rays(ends_px)) - expected
        off_rad = np.fmax.reduce(np.linalg.norm(off, axis=2), axis=1)
        misfit_rad = np.nan_to_num(np.linalg.norm(off[:, 0] - off[:, 1], axis=1))
        if (
            off_rad[best := np.nan_to_num(off_rad + 3 * misfit_rad, nan=np.inf).argmin()]
            < _MOST_OFF_AIM_RAD
        ):
            chosen.append(ends_px[best])
    if 2 * len(chosen) < max(len(sample.cycles), 1):
        return None
    # An end that is cut in half of the cycles sorts to NaN here too.
    return _Sighted(sample, np.sort(chosen, axis=0)[len(chosen) // 2])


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


def _ends_m(sample: Sample, camera: Camera, stature_m: float) -> Floats:
    """[2, 3] forward, left and down from the lens. A box ends at the nearer foot."""
    level_m = np.add(sample.place_m, (camera.to_bumper_m, -camera.left_m))
    feet_m = level_m * (1 - PARAMETERS.box.toes_m / np.linalg.norm(level_m))
    height_m = camera.height_m or 0.0
    return np.array([[*level_m, height_m - stature_m], [*feet_m, height_m]])


def _errors_sds(camera: Camera, sighted: list[_Sighted], stature_m: float) -> Floats:
    """For each end that shows, its error in azimuth and in elevation."""
    lens, errors = Lens(camera, sighted[0].sample.size_px), []
    for sample, ends_px in sighted:
        expected_m = _ends_m(sample, camera, stature_m)
        seen, expected = _angles_rad(lens.rays(ends_px)), _angles_rad(expected_m)
        range_m, sine = np.linalg.norm(expected_m, axis=1), np.sin(expected[1])
        off_rad = (seen - expected + np.pi) % (2 * np.pi) - np.pi
        off_rad[0] *= np.cos(expected[1])
        sds_m = [np.full(2, _PLACE_SD_M), np.hypot(_STATURE_SD_M, _PLACE_SD_M * sine)]
        errors.append(off_rad / np.hypot(_BOX_SD_RAD, sds_m / range_m))
    return np.nan_to_num(np.ravel(errors))


def _fit(
    start: Camera, names: list[str], errors: Callable[[Camera], Floats]
) -> tuple[Camera, float]:
    """Gauss-Newton under Cauchy's loss, for feet that something hides. Gives the cost too."""
    values = np.array([getattr(start, name) for name in names], float)

    def with_values(values: Floats) -> Camera:
        return replace(start, **dict(zip(names, values.tolist(), strict=True)))

    camera, now = start, errors(start)
    for step in range(_STEPS):
        try:
            nudged = [errors(with_values(values + nudge)) for nudge in 1e-3 * np.eye(len(names))]
            slopes = (np.transpose(nudged) - now[:, None]) / 1e-3
            # At first every error is large, and none is an outlier.
            weights = (1 + (now / _OUTLIER_SDS) ** 2) ** (-0.5 if step > 2 else 0)
            change = np.linalg.lstsq(slopes * weights[:, None], -now * weights, rcond=1e-3)[0]
            camera = with_values(values := values + change)
        except ValueError:  # no such lens can be
            break
        now = errors(camera)
    return camera, float(_OUTLIER_SDS**2 * np.log1p((now / _OUTLIER_SDS) ** 2).sum())


def _angles_rad(rays: Floats) -> Floats:
    ahead, left, down = rays.T
    return np.array([np.arctan2(left, ahead), np.arctan2(down, np.hypot(ahead, left))])


def _unit(rays: Floats) -> Floats:
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)
