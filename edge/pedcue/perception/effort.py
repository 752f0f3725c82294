"""How much work perception does, and how a board that is short of time sheds some."""

import math
from typing import NamedTuple


class Effort(NamedTuple):
    reads_per_s: float
    """Boxes that the forests read; more only if a strong one would otherwise go unread."""
    look_gap_s: float
    """The longest that the road may go unseen."""


# The first gap is below 100 ms by enough that an uneven frame rate cannot stretch it past that.
# The last lets a camera at 30 frames a second be looked at in every third.
EFFORTS = Effort(75, 0.085), Effort(30, 0.085), Effort(30, 0.11)
FULL_EFFORT = EFFORTS[0]

_WINDOW_S = 0.5
# Shares of the busiest thread's time. Resuming adds up to half again, which must still fit.
_SHED_ABOVE, _RESUME_BELOW = 0.85, 0.5
_RESUME_AFTER_S = 5.0


class LoadShedder:
    """For a live camera. A file gets full effort, so its cues do not depend on the computer."""

    def __init__(self) -> None:
        self._level = 0
        self._since_s = self._pressed_s = -math.inf
        self._busy_s: list[float] = []

    def effort(self, t_s: float, *busy_s: float) -> Effort:
        """Called for each frame, with the time that each thread spent on it."""
        if (span_s := t_s - self._since_s) >= _WINDOW_S:
            load = max(self._busy_s, default=0) / span_s
            if load > _SHED_ABOVE:
                self._level = min(self._level + 1, len(EFFORTS) - 1)
            if load > _RESUME_BELOW:
                self._pressed_s = t_s
            elif t_s - self._pressed_s >= _RESUME_AFTER_S:
                self._level, self._pressed_s = max(self._level - 1, 0), t_s
            self._since_s, self._busy_s = t_s, [0.0] * len(busy_s)
        self._busy_s = [sum(each) for each in zip(self._busy_s, busy_s, strict=True)]
        return EFFORTS[self._level]
