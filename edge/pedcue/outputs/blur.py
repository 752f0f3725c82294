"""Blurs heads. In a view where people lean, as a fisheye's, it blurs the whole person."""

from functools import cached_property

import numpy as np
import PIL.Image

from pedcue.bundle import default_bundle
from pedcue.geometry.boxes import areas, intersections, iou
from pedcue.measurements import START_SCORE
from pedcue.perception.detector import Detector, load_detector
from pedcue.records import Floats, Image

_FAINTEST_SCORE = 0.15
_PART_SHARE, _SAME_IOU = 0.7, 0.4
# A head's depth, in its box's heights and widths. A box that the picture's floor cuts may hold no
# more than a head and shoulders.
_HEIGHTS, _WIDTHS, _CUT_WIDTHS = 0.19, 0.3, 0.6
_FLOOR = 0.98
_CELLS = 3
# Cells along a whole person. A face is then one cell, or three in a box of head and shoulders.
_BODY_CELLS = 7
# Margins, as shares of a box's longer side: for a tight box, and for a missed person's movement.
_LOOSE, _MOVED = 0.12, 0.6


class HeadBlur:
    """People are rows of a box and its score. Boxes are in shares of the width and height.

    With `searches` it also runs the detector, for pictures whose boxes may leave someone out.
    """

    def __init__(self, *, searches: bool) -> None:
        self._searches = searches

    def people(self, image: Image, known: Floats, *, leans: bool = False) -> Floats:
        """Everyone who may be there. A weak box on someone's legs or coat is not another person."""
        people = known
        if self._searches:
            found = self._detector.detect(image)
            boxes = found.boxes / np.tile(image.shape[1::-1], 2)
            people = np.vstack([people, np.column_stack([boxes, found.scores])])
        people = people[people[:, 4] >= _FAINTEST_SCORE]
        if leans:  # the weak box may be the one that holds the head
            return people
        boxes, is_weak = people[:, :4], people[:, 4] < START_SCORE
        inside = intersections(boxes, boxes[~is_weak]) > _PART_SHARE * areas(boxes)[:, None]
        return people[~(is_weak & inside.any(axis=1))]

    def apply(self, canvas: PIL.Image.Image, people: Floats, around: Floats) -> None:
        """`around` are the people of the pictures before and after, in case this one missed any."""
        # The surest come last, so that no seam runs through a head that is really there.
        for box in np.vstack([_missed(people, around), people[people[:, 4].argsort()]])[:, :4]:
            _blur_head(canvas, box * np.tile(canvas.size, 2), is_cut=box[3] > _FLOOR)

    @cached_property
    def _detector(self) -> Detector:
        return load_detector(default_bundle() / "detector.tflite", threads=1)


def blur_whole_people(canvas: PIL.Image.Image, people: Floats, around: Floats) -> None:
    """As `HeadBlur.apply`, for a view in which a head may be anywhere in its box."""
    size_px, sharp = np.tile(canvas.size, 2), canvas.copy()
    patches = [(box, _LOOSE) for box in people[:, :4] * size_px]
    patches += [
        (box, _MOVED) for box in np.unique(_missed(people, around), axis=0)[:, :4] * size_px
    ]
    # The largest come last, so that no near face is left in the fine cells of someone far away.
    for box_px, margin in sorted(patches, key=lambda patch: _long_side(patch[0])):
        long_px = max(_long_side(box_px), 2 * _BODY_CELLS)
        corners = box_px + np.array([-1, -1, 1, 1]) * margin * long_px
        x0, y0, x1, y1 = np.clip(corners, 0, size_px).round().astype(int).tolist()
        if x1 > x0 and y1 > y0:
            across, down = (max(round(n * _BODY_CELLS / long_px), 1) for n in (x1 - x0, y1 - y0))
            cells = sharp.resize((across, down), PIL.Image.Resampling.BOX, (x0, y0, x1, y1))
            canvas.paste(cells.resize((x1 - x0, y1 - y0), PIL.Image.Resampling.BILINEAR), (x0, y0))


def _long_side(box: Floats) -> float:
    return float(max(box[2:] - box[:2]))


def _missed(people: Floats, around: Floats) -> Floats:
    return around[iou(around[:, :4], people[:, :4]).max(axis=1, initial=0) < _SAME_IOU]


def _blur_head(canvas: PIL.Image.Image, box_px: Floats, *, is_cut: bool) -> None:
    left, top, right, bottom = box_px
    depth = max(_HEIGHTS * (bottom - top), (_CUT_WIDTHS if is_cut else _WIDTHS) * (right - left))
    corners = np.array([left, top, right, top + depth]) + np.array([-1, -1, 1, 0]) * (1 + depth / 8)
    x0, y0, x1, y1 = np.clip(corners, 0, np.tile(canvas.size, 2)).round().astype(int).tolist()
    if x1 > x0 and y1 > y0:
        cells = canvas.resize((_CELLS,) * 2, PIL.Image.Resampling.BOX, (x0, y0, x1, y1))
        canvas.paste(cells.resize((x1 - x0, y1 - y0), PIL.Image.Resampling.BILINEAR), (x0, y0))
