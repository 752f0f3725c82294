"""Which boxes the forests read at this look. The others keep what was last read in their place."""

import math
from typing import NamedTuple

from pedcue.boxes import iou
from pedcue.measurements import ROAD_STEPS
from pedcue.records import Boxes, Floats

# A weak box can only keep a track going, and the weakest are not worth the forests' time.
_WORTH_READING_SCORE, _STRONG_SCORE = 0.2, 0.4
# Someone is minor if their box is weak, or they are distant and more than a stride off the road.
_DISTANT_HEIGHT_SHARE = 0.12
_STRIDE = [index for index, step in enumerate(ROAD_STEPS) if abs(step) <= 0.6]
_EVERY_S, _MINOR_EVERY_S, _STALE_S = 0.05, 0.25, 0.38
_SAME_PLACE_IOU = 0.5


class Reading(NamedTuple):
    """As a Sighting has them."""

    body: list[float] | None = None
    head: list[float] | None = None
    presence: float | None = None
    riding: float | None = None


class _Held(NamedTuple):
    since_s: float
    reading: Reading = Reading()
    sure: bool = False
    """The box was strong, and the forests saw a person. Anything less may be a pole, from behind
    which someone is about to step."""


class Attention:
    """`choose`, then `keep`, once for each look."""

    def __init__(self) -> None:
        self._t_s = -math.inf
        self._boxes: Boxes | None = None
        self._scores: list[float] = []
        self._held: list[_Held] = []

    def choose(
        self,
        t_s: float,
        boxes: Boxes,
        scores: Floats,
        road: Floats,
        frame_height_px: int,
        reads_per_s: float,
    ) -> list[int]:
        """The most overdue, as far as `reads_per_s` allows. A strong box with no fresh and sure
        reading is read whatever that costs. `road` is as in a Sighting."""
        span_s = t_s - self._t_s if t_s > self._t_s else math.inf
        self._held = self._inherited(t_s, boxes, self._held if span_s < _STALE_S else [])
        self._t_s, self._boxes, self._scores = t_s, boxes, scores.tolist()

        needed, overdue = [], []
        rows = zip(boxes.tolist(), self._scores, road.tolist(), self._held, strict=True)
        for row, ((_, top, _, bottom), score, beside, held) in enumerate(rows):
            if score >= _STRONG_SCORE and not held.sure:
                needed.append(row)
            elif score >= _WORTH_READING_SCORE:
                distant = bottom - top < _DISTANT_HEIGHT_SHARE * frame_height_px
                aside = distant and max(beside[step] for step in _STRIDE) < 0.5
                every_s = _MINOR_EVERY_S if aside or score < _STRONG_SCORE else _EVERY_S
                if (periods := (t_s - held.since_s) / every_s) >= 1:
                    overdue.append((-periods, row))
        spare = round(reads_per_s * min(span_s, _STALE_S)) - len(needed)
        return needed + [row for _, row in sorted(overdue)[: max(spare, 0)]]

    def keep(self, rows: list[int], readings: list[Reading]) -> list[Reading]:
        """Takes the readings of the chosen rows, and gives one for each box."""
        for row, reading in zip(rows, readings, strict=True):
            doubted = reading.presence is not None and reading.presence < 0.5
            sure = self._scores[row] >= _STRONG_SCORE and not doubted
            self._held[row] = _Held(self._t_s, reading, sure)
        return [each.reading for each in self._held]

    def _inherited(self, t_s: float, boxes: Boxes, before: list[_Held]) -> list[_Held]:
        """A reading passes only between two boxes that are each other's best match. A stale one
        is dropped, but not how long its box has waited."""
        held = [_Held(t_s - _STALE_S)] * len(boxes)
        if before and self._boxes is not None:
            overlap = iou(boxes, self._boxes)
            heirs = overlap.argmax(axis=0).tolist()
            for row, match in enumerate(overlap.argmax(axis=1).tolist()):
                if heirs[match] == row and overlap[row, match] > _SAME_PLACE_IOU:
                    old = before[match]
                    held[row] = old if t_s - old.since_s < _STALE_S else _Held(old.since_s)
        return held
