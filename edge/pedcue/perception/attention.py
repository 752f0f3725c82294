"""Which boxes the forests read at this look. The others keep what was last read in their place."""

import math
from typing import Generic, TypeVar

from pedcue.boxes import iou
from pedcue.measurements import ROAD_STEPS
from pedcue.records import Boxes, Floats

_Reading = TypeVar("_Reading")

# A weak box can only keep a track going, and the weakest are not worth the forests' time.
_WORTH_READING_SCORE, _STRONG_SCORE = 0.2, 0.4
# Someone is minor if their box is weak, or they are distant and more than a stride off the road.
_DISTANT_HEIGHT_SHARE = 0.12
_STRIDE = [index for index, step in enumerate(ROAD_STEPS) if abs(step) <= 0.6]
_EVERY_S, _MINOR_EVERY_S, _STALE_S = 0.05, 0.25, 0.38
_SAME_PLACE_IOU = 0.5


class Attention(Generic[_Reading]):
    """`choose`, then `keep`, once for each look."""

    def __init__(self) -> None:
        self._t_s = -math.inf
        self._boxes: Boxes | None = None
        self._held: list[tuple[float, _Reading | None]] = []

    def choose(
        self,
        t_s: float,
        boxes: Boxes,
        scores: Floats,
        road: Floats,
        frame_height_px: int,
        reads_per_s: float,
    ) -> list[int]:
        """The most overdue, as far as `reads_per_s` allows. A strong box with no fresh reading is
        read whatever that costs. `road` is as in a Sighting."""
        span_s = t_s - self._t_s if t_s > self._t_s else math.inf
        held = self._held if span_s < _STALE_S else []
        self._t_s, self._held = t_s, [(-math.inf, None)] * len(boxes)
        if held and self._boxes is not None:
            overlap = iou(boxes, self._boxes)
            for row, before in enumerate(overlap.argmax(axis=1).tolist()):
                if overlap[row, before] > _SAME_PLACE_IOU and t_s - held[before][0] < _STALE_S:
                    self._held[row] = held[before]
        self._boxes = boxes

        needed, overdue = [], []
        rows = zip(boxes.tolist(), scores.tolist(), road.tolist(), self._held, strict=True)
        for row, ((_, top, _, bottom), score, beside, (read_s, reading)) in enumerate(rows):
            if score >= _STRONG_SCORE and reading is None:
                needed.append(row)
            elif score >= _WORTH_READING_SCORE:
                distant = bottom - top < _DISTANT_HEIGHT_SHARE * frame_height_px
                aside = distant and max(beside[step] for step in _STRIDE) < 0.5
                every_s = _MINOR_EVERY_S if aside or score < _STRONG_SCORE else _EVERY_S
                if (periods := min(t_s - read_s, _STALE_S) / every_s) >= 1:
                    overdue.append((-periods, row))
        spare = round(reads_per_s * min(span_s, _STALE_S)) - len(needed)
        return needed + [row for _, row in sorted(overdue)[: max(spare, 0)]]

    def keep(self, rows: list[int], readings: list[_Reading]) -> list[_Reading | None]:
        """Takes the readings of the chosen rows, and gives one for each box that has any."""
        for row, reading in zip(rows, readings, strict=True):
            self._held[row] = self._t_s, reading
        return [reading for _, reading in self._held]
