"""Corners followed from one picture to the next, by Lucas and Kanade's method on a pyramid."""

import numpy as np
from numpy.typing import NDArray

from pedcue.perception import _native
from pedcue.records import Flags, Floats, Image

Pyramid = list[NDArray[np.float32]]

CLEAR_STRENGTH = 3.0
"""Squared grey levels a pixel. Weaker corners are mostly cloud, noise or bare asphalt."""

_LEVELS = 4
_CELLS_ACROSS = 24
_MAX_UNEXPLAINED = 0.45


def pyramid(image: Image, width_px: int) -> Pyramid:
    """Grey pictures, the first `width_px` wide and each of the others half the last."""
    height, width = image.shape[:2]
    height_px = min(max(round(height * width_px / width), width_px // 8), 2 * width_px)
    columns = image[:, :: max(width // width_px // 2, 1)]
    levels = [_native.smoothed(_native.reduced_green(columns, height_px, width_px), False)]
    while len(levels) < _LEVELS:
        levels.append(_native.smoothed(levels[-1], True))
    return levels


def find_corners(levels: Pyramid) -> tuple[Floats, Floats]:
    """The best of each cell of a grid: [N, 2] shares of the width and height, and strengths."""
    wide = levels[0].shape[1] // 2 // _CELLS_ACROSS
    corners = _native.best_corners(levels[0], wide, wide // 2)
    return (corners[:, :2] + 0.5) / levels[0].shape[::-1], corners[:, 2]


def follow(before: Pyramid, after: Pyramid, corners: Floats) -> tuple[Floats, Flags]:
    """Where each corner has gone, and whether it was found there."""
    size_px = np.array(before[0].shape[::-1])
    points = np.ascontiguousarray(corners * size_px - 0.5, np.float32)
    moves = np.zeros(points.shape, np.float32)
    for level in reversed(range(_LEVELS)):
        unexplained = _native.refine(before[level], after[level], points, moves, 0.5**level)
    end = corners + moves / size_px
    inside = np.abs(end - 0.5) < 0.49
    return end, inside[:, 0] & inside[:, 1] & (unexplained < _MAX_UNEXPLAINED)
