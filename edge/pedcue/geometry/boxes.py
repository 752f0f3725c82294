"""Arithmetic on boxes: rows of left, top, right, bottom."""

import numpy as np

from pedcue.records import Boxes, Floats


def areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(boxes: Floats, others: Floats) -> Floats:
    """[len(boxes), len(others)] the area that each pair shares."""
    left, top, right, bottom = boxes.T[:, :, None]
    width = np.minimum(right, others[:, 2]) - np.maximum(left, others[:, 0])
    height = np.minimum(bottom, others[:, 3]) - np.maximum(top, others[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(boxes: Floats, others: Floats) -> Floats:
    """[len(boxes), len(others)] intersection over union."""
    shared = intersections(boxes, others)
    return shared / np.maximum(areas(boxes)[:, None] + areas(others) - shared, 1e-12)


def no_boxes() -> Boxes:
    return np.zeros((0, 4), np.float32)


def mirrored(boxes: Boxes, width_px: float) -> Boxes:
    flipped = boxes[:, [2, 1, 0, 3]]
    flipped[:, ::2] = width_px - flipped[:, ::2]
    return flipped
