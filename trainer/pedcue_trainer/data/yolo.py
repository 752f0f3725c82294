"""Label files in YOLO's text format: a class, then a box's middle and size, or a polygon."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Boxes

_SLACK = 0.5  # a box may reach out of its picture


def read_boxes(path: Path, classes: Collection[int]) -> Boxes:
    """The boxes of these classes, as shares of the picture's width and height."""
    boxes = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (words := line.split()):
            continue
        try:
            kind, points = int(words[0]), np.array(words[1:], np.float32).reshape(-1, 2)
            if len(points) < 2 or not (np.abs(points - 0.5) <= 0.5 + _SLACK).all():
                raise ValueError
        except ValueError:
            raise PedcueError(
                f"{path}, line {number}: needs a class, then a box's middle and size or a "
                "polygon's corners, as shares of the picture from 0 to 1"
            ) from None
        if len(points) == 2:
            points = points[0] + np.outer([-0.5, 0.5], points[1])
        if kind in classes:
            boxes.append([*points.min(axis=0), *points.max(axis=0)])
    return np.array(boxes, np.float32).reshape(-1, 4).clip(0, 1)
