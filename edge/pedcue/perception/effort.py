"""How much work perception does, and how a board that is short of time sheds some."""

import math
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from pedcue.perception.cadence import FULL_PACE


class Effort(NamedTuple):
    reads_per_s: float
    """Boxes that the forests read; more only if a strong one would otherwise go unread."""
    least_gap_s: float
    """No camera's detection cycles come closer together than this."""


class Work(NamedTuple):
    """Time spent, by what it grows with."""

    network_s: float = 0.0
    """On its own thread; with a single thread it is part of `other_s`."""
    reading_s: float = 0.0
    other_s: float = 0.0


EFFORTS = tuple(Effort(reads, gap_s) for gap_s in reversed(FULL_PACE) for reads in (45, 20))
"""From most work to least. The forests' reads are shed before the extra cycles for a newcomer."""
FULL_EFFORT = EFFORTS[0]

_WINDOW_S = 1.0
# Shares of the busier thread's time.
_SHED_ABOVE, _RESUME_BELOW = 0.9, 0.8
_RESUME_AFTER_S = 5.0


class LoadShedder:
    """For a live camera. A file gets full effort, so its cues do not depend on the computer."""

    def __init__(self) -> None:
        self._level = 0
        self._pressed_s = -math.inf
        self._times_s: list[float] = []
        self._work = Work()

    def effort(self, t_s: float, work: Work) -> Effort:
        """Called for each frame."""
        self._times_s.append(t_s)
        if (span_s := t_s - self._times_s[0]) >= _WINDOW_S:
            frame_s = median(after - before for before, after in pairwise(self._times_s))
            loads = [self._busy_s(each, max(frame_s, 1e-3)) / span_s for each in EFFORTS]
            easy = _first_below(_RESUME_BELOW, loads)
            if loads[self._level] > _SHED_ABOVE:
                self._level, self._pressed_s = _first_below(_SHED_ABOVE, loads), t_s
            elif easy >= self._level:
                self._pressed_s = t_s
            elif t_s - self._pressed_s >= _RESUME_AFTER_S:
                self._level, self._pressed_s = easy, t_s
            self._times_s, self._work = [t_s], Work()
        self._work = Work(*map(sum, zip(self._work, work, strict=True)))
        return EFFORTS[self._level]

    def _busy_s(self, effort: Effort, frame_s: float) -> float:
        """How long the last window's work would have kept the busier thread at this effort."""
        now, work = EFFORTS[self._level], self._work
        cycles = max(now.least_gap_s // frame_s, 1) / max(effort.least_gap_s // frame_s, 1)
        reads = effort.reads_per_s / now.reads_per_s
        return max(cycles * work.network_s, cycles * work.other_s + reads * work.reading_s)


def _first_below(limit: float, loads: list[float]) -> int:
    return next((level for level, load in enumerate(loads) if load <= limit), len(loads) - 1)
