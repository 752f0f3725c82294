"""Readings of the road map: at points, beside people's feet, and ahead of the vehicle."""

import numpy as np

from pedcue.geometry.lens import Lens
from pedcue.measurements import ROAD_STEPS
from pedcue.perception._native import interpolated
from pedcue.records import Boxes, Floats

_JUST_AHEAD = np.array([[(x, y, 1.0) for y in (-0.6, 0.0, 0.6)] for x in (3.5, 5.0, 7.0, 10.0)])
"""Points of the ground, in camera heights."""


def road_at(road: Floats, places: Floats) -> Floats:
    """The map between its cells, at [..., 2] shares of the frame's width and height."""
    return interpolated(road, places.reshape(-1, 2)).reshape(places.shape[:-1])


def road_at_feet(road: Floats, boxes: Boxes, size_px: tuple[int, int]) -> Floats:
    """[N, len(ROAD_STEPS)]"""
    height_px = boxes[:, 3:] - boxes[:, 1:2]
    places = np.empty((len(boxes), len(ROAD_STEPS), 2))
    places[..., 0] = (boxes[:, :1] + boxes[:, 2:3]) / 2 + ROAD_STEPS * height_px
    places[..., 1] = boxes[:, 3:]
    return road_at(road, places / size_px)


def road_ahead(road: Floats, lens: Lens) -> float:
    """Of the stretch just ahead, the part that is most clearly road."""
    rows: list[list[float]] = road_at(road, lens.pixels(_JUST_AHEAD) / lens.size_px).tolist()
    return max(sum(row) / len(row) for row in rows)
