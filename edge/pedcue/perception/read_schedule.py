"""Which boxes the forests read, and when. The others keep what was last read in their place.

A detection cycle reads whoever is new or in doubt. Those who are only due for a fresh reading wait
for the next frame, if that has no cycle of its own. So no cue waits for them, and the work is
spread over the frames.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pedcue.geometry.boxes import iou
from pedcue.measurements import LEAST_PRESENCE, ROAD_STEPS, START_SCORE
from pedcue.records import Boxes, Floats

# A weak box can only keep a track going, and the weakest are not worth the forests' time.
_WORTH_READING_SCORE = 0.2
# Someone is minor if their box is weak, or they are distant and more than a stride off the road.
_DISTANT_HEIGHT_SHARE = 0.12
_STRIDE = [index for index, step in enumerate(ROAD_STEPS) if abs(step) <= 0.6]
_NEW_EVERY_S, _EVERY_S, _MINOR_EVERY_S, _STALE_S = 0.03, 0.15, 0.27, 0.38
_NEW_S = 0.35
_SAVED_S = 0.07
_SAME_PLACE_IOU = 0.4
# Keeps only the sideways move of a box's middle. The rest of its change is mostly jitter.
_SIDEWAYS = np.outer([0.5, 0, 0.5, 0], [1, 0, 1, 0])


class Attributes(NamedTuple):
    """What the forests read of one box. The fields are those of a Detection."""

    body: list[float] | None = None
    head: list[float] | None = None
    presence: float | None = None
    riding: float | None = None
    posture: list[float] | None = None


_UNREAD = Attributes()


class _Held(NamedTuple):
    since_s: float
    reading: Attributes = _UNREAD
    sure: bool = False
    """The box was strong, and the forests saw a person. Anything less may be a pole, from behind
    which someone is about to step."""
    first_s: float = math.inf
    """When it became sure. A doubt clears this, unless the box is still new."""


class ReadSchedule:
    """Call `choose` in a detection cycle and `catch_up` in other frames, and then `keep`."""

    def __init__(self) -> None:
        self._cycle_s = self._chosen_s = self._caught_up_s = -math.inf
        self._boxes = self._drifts = np.zeros((0, 4), np.float32)
        self._scores: list[float] = []
        self._periods_s: list[float] = []
        self._held: list[_Held] = []
        self._credit = 0.0

    def choose(
        self,
        t_s: float,
        boxes: Boxes,
        scores: Floats,
        road: Floats,
        frame_height_px: int,
        reads_per_s: float,
    ) -> list[int]:
        """The rows to read now. A strong box with no fresh and sure reading is read whatever
        that costs. `road` is as in a Detection."""
        has_spare_frames = self._cycle_s < self._caught_up_s < t_s
        self._follow(t_s, boxes)
        self._scores = scores.tolist()
        heights = ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) / frame_height_px).tolist()
        ages_s = (t_s - each.first_s for each in self._held)
        self._periods_s = [*map(_period_s, self._scores, heights, road.tolist(), ages_s)]
        needed, others = [], []
        for row, held in enumerate(self._held):
            if self._scores[row] >= START_SCORE and not held.sure:
                needed.append(row)
            elif held.reading is _UNREAD or not has_spare_frames:
                others.append(row)
        return needed + self._most_overdue(t_s, reads_per_s, others, len(needed))

    def catch_up(self, t_s: float, reads_per_s: float) -> tuple[list[int], Boxes]:
        """Rows of the last cycle to read now, and where their boxes are. Once after each cycle."""
        is_first = self._caught_up_s < self._cycle_s < t_s < self._cycle_s + _STALE_S
        rows = self._most_overdue(t_s, reads_per_s, range(len(self._held))) if is_first else []
        self._caught_up_s = t_s
        return rows, self._boxes[rows] + self._drifts[rows] * (t_s - self._cycle_s)

    def keep(self, t_s: float, rows: list[int], readings: list[Attributes]) -> list[Attributes]:
        """Takes the readings of the chosen rows, and gives one for each box."""
        for row, reading in zip(rows, readings, strict=True):
            doubted = reading.presence is not None and reading.presence < LEAST_PRESENCE
            sure = self._scores[row] >= START_SCORE and not doubted
            first_s = min(self._held[row].first_s, t_s if sure else math.inf)
            is_new = t_s - first_s < _NEW_S
            self._held[row] = _Held(t_s, reading, sure, first_s if sure or is_new else math.inf)
        return [each.reading for each in self._held]

    def _most_overdue(
        self, t_s: float, reads_per_s: float, rows: Iterable[int], spent: int = 0
    ) -> list[int]:
        """Reads that one frame leaves unused are saved for the next, but no longer."""
        span_s = min(t_s - self._chosen_s, _STALE_S) if t_s > self._chosen_s else _STALE_S
        earned = reads_per_s * span_s
        credit = min(self._credit + earned, max(earned, reads_per_s * _SAVED_S)) - spent
        waits = {row: (t_s - self._held[row].since_s) / self._periods_s[row] for row in rows}
        due = sorted((row for row in waits if waits[row] >= 1), key=lambda row: -waits[row])
        chosen = due[: max(round(credit), 0)]
        self._chosen_s, self._credit = t_s, max(credit - len(chosen), 0)
        return chosen

    def _follow(self, t_s: float, boxes: Boxes) -> None:
        """Passes each reading on to the new box that is its old box's best match, and the reverse.
        A stale reading is dropped, but its box keeps its place in the queue."""
        held, drifts = [_Held(t_s - _STALE_S)] * len(boxes), np.zeros_like(boxes)
        if 0 < (span_s := t_s - self._cycle_s) < _STALE_S and self._held and held:
            overlap = iou(boxes, self._boxes + self._drifts * span_s)
            heirs, matches = overlap.argmax(axis=0).tolist(), overlap.argmax(axis=1)
            drifts = (boxes - self._boxes[matches]) @ (_SIDEWAYS / span_s)
            for row, match in enumerate(matches.tolist()):
                if heirs[match] == row and overlap[row, match] > _SAME_PLACE_IOU:
                    old = self._held[match]
                    held[row] = old if t_s - old.since_s < _STALE_S else _Held(old.since_s)
                else:
                    drifts[row] = 0
        self._cycle_s, self._caught_up_s = t_s, -math.inf
        self._boxes, self._drifts, self._held = boxes, drifts, held


def _period_s(score: float, height_share: float, road: list[float], age_s: float) -> float:
    if score < _WORTH_READING_SCORE:
        return math.inf
    aside = height_share < _DISTANT_HEIGHT_SHARE and max(road[step] for step in _STRIDE) < 0.5
    # A newcomer is about to be confirmed, which must not rest on a single reading.
    if 0 <= age_s < _NEW_S and not aside:
        return _NEW_EVERY_S
    return _MINOR_EVERY_S if aside or score < START_SCORE else _EVERY_S
