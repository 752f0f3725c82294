"""The camera's pitch and yaw, from a short drive.

Once the camera's own small rotations are taken out, everything that stands still streams away from
one point: the direction of travel. That point is on the horizon, and straight ahead.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pedcue.errors import PedcueError
from pedcue.lens import Lens
from pedcue.perception.corners import CLEAR_STRENGTH, find_corners, follow, pyramid
from pedcue.records import Flags, Floats, Frame
from pedcue.settings.scene import Camera

MAX_DRIVE_S = 120.0

_WIDTH_PX = 640
_PAIR_GAP_S = 0.06
_MIN_PAIRS, _MAX_PAIRS = 20, 300
_POINTS = 100
_MIN_POINTS = 25
_MAX_TURN_DPS = 2.0
_MAX_DOUBT_DEG = 1.0
_MAX_ANGLE_DEG = 30.0


@dataclass(frozen=True)
class MountingFit:
    pitch_deg: float
    yaw_deg: float
    doubt_deg: float
    """By how much the two halves of the drive differ from the whole."""
    pairs: int


def find_mounting(frames: Iterable[Frame], camera: Camera, origin: str) -> MountingFit:
    pairs = np.array(list(islice(_moving_pairs(frames, camera), _MAX_PAIRS)))
    if len(pairs) >= _MIN_PAIRS:
        # In a bend the camera travels a little sideways, which would pass for yaw.
        _, turns_dps, outward = _fit(pairs, _search(pairs))
        pairs = pairs[(np.abs(turns_dps) < _MAX_TURN_DPS) & outward]
    if len(pairs) < _MIN_PAIRS:
        raise PedcueError(
            f"{origin}: too little straight driving; record ten seconds or more by day, "
            "on a straight street with things beside it"
        )
    whole, *halves = (_angles_deg(_search(part)) for part in (pairs, *np.array_split(pairs, 2)))
    doubt_deg = float(np.abs(np.array(halves) - whole).max())
    if doubt_deg > _MAX_DOUBT_DEG:
        raise PedcueError(
            f"{origin}: the two halves of the drive disagree by {2 * doubt_deg:.1f} degrees; "
            "record a longer one, with less traffic"
        )
    if np.abs(whole).max() > _MAX_ANGLE_DEG:
        raise PedcueError(
            f"{origin}: the camera points over {_MAX_ANGLE_DEG:.0f} degrees off ahead"
        )
    return MountingFit(float(whole[0]), float(whole[1]), doubt_deg, len(pairs))


def _angles_deg(focus: Floats) -> Floats:
    """The pitch and yaw at which straight ahead appears at `focus`."""
    pitch = math.atan(-focus[1])
    return np.degrees([pitch, math.atan(focus[0] * math.cos(pitch))])


def _moving_pairs(frames: Iterable[Frame], camera: Camera) -> Iterator[Floats]:
    """[_POINTS, 6] for each pair of frames: x and y in an ideal lens, their rates, the least rate
    that counts as movement, and 1 for a point or 0 for padding."""
    last = lens = None
    for frame in frames:
        if frame.t_s > MAX_DRIVE_S:
            return
        if lens is None or lens.size_px != frame.size_px:
            lens, last = Lens(camera, frame.size_px), None
        if last is not None and frame.t_s - last[0] < _PAIR_GAP_S:
            continue
        levels = pyramid(frame.image, _WIDTH_PX)
        if last is not None:
            gap_s = frame.t_s - last[0]
            corners, strength = find_corners(last[1])
            corners = corners[strength > CLEAR_STRENGTH]
            ends, found = follow(last[1], levels, corners)
            start, end = (lens.undistort(at[found] * frame.size_px) for at in (corners, ends))
            half_pixel = frame.size_px[0] / _WIDTH_PX / lens.focal_px / 2
            # The bonnet, reflections and the car in front all stay put.
            moving = np.flatnonzero(np.hypot(*(end - start).T) > half_pixel)
            if len(moving) >= _MIN_POINTS:
                moving = moving[
                    np.linspace(0, len(moving) - 1, min(len(moving), _POINTS), dtype=int)
                ]
                pair = np.zeros((_POINTS, 6))
                pair[: len(moving), :4] = np.hstack([(start + end) / 2, (end - start) / gap_s])[
                    moving
                ]
                pair[:, 4], pair[: len(moving), 5] = half_pixel / gap_s, 1
                yield pair
        last = frame.t_s, levels


def _search(pairs: Floats) -> Floats:
    """The focus of expansion that fits best, on ever finer grids."""
    focus = np.zeros(2)
    for step in 0.2 / 2.0 ** np.arange(10):
        reach = 2 if step == 0.2 else 1
        grid = focus + step * np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
        focus = min(grid, key=lambda candidate: _fit(pairs, candidate)[0])
    return focus


def _fit(pairs: Floats, focus: Floats) -> tuple[float, Floats, Flags]:
    """The misfit of a focus; and for each pair its rate of turn, and whether it drives forward."""
    x, y, vx, vy, least, real = np.moveaxis(pairs, 2, 0)
    away_x, away_y = x - focus[0], y - focus[1]
    length = np.hypot(away_x, away_y) + 1e-3
    away_x, away_y = away_x / length, away_y / length
    # How a rotation about each axis moves a point.
    turn_x, turn_y = np.stack([1 + x * x, x * y, -y], 2), np.stack([x * y, 1 + y * y, x], 2)
    design = turn_x * away_y[..., None] - turn_y * away_x[..., None]
    across = vx * away_y - vy * away_x

    weights = real
    for _ in range(4):
        weighted = (design * weights[..., None]).transpose(0, 2, 1)
        rotation = np.linalg.solve(
            weighted @ design + 1e-6 * np.eye(3), weighted @ across[..., None]
        )
        misfit = ((across - (design @ rotation)[..., 0]) / (least / 2)) ** 2
        weights = real / (1 + misfit)
    along = (vx - (turn_x @ rotation)[..., 0]) * away_x + (
        vy - (turn_y @ rotation)[..., 0]
    ) * away_y
    outward = (real * (along > least)).sum(axis=1) > 0.6 * real.sum(axis=1)
    return float((real * np.log1p(misfit)).sum()), np.degrees(rotation[:, 0, 0]), outward
