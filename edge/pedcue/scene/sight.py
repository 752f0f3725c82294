"""Whether the part of the picture that holds the path can be read, and if not, why."""

import math
from itertools import pairwise

from pedcue.measurements import Sight
from pedcue.messages import PathUnreadable

# Of the frame's width, to each side of straight ahead: the path, and who is a step from it.
_PATH_HALF_WIDTH = 0.2
# Of the people whom a clear day would show. Night cannot be wiped off, so more of it is borne.
_BLIND_BELOW, _BLIND_IN_THE_DARK_BELOW = 0.75, 0.5
_HYSTERESIS = 0.12
_MEMORY_S = 0.25
_HOLD_S = 0.5
_CAUSE_MEMORY_S = 2.0
_CAUSE_OUSTED_BY = 2.0


class SightMonitor:
    """Steadies the verdict of single looks, so that neither it nor its cause flickers."""

    def __init__(self) -> None:
        self.trouble: PathUnreadable | None = None
        self._t_s = self._blind_s = -math.inf
        self._found = 1.0
        self._blame: dict[PathUnreadable, float] = {}

    def update(self, t_s: float, sight: Sight, ahead: float) -> None:
        """`ahead` is where the vehicle is heading, as a share of the frame's width."""
        count = len(sight.found)
        middle, reach = min(max(ahead, 0), 1) * count, max(_PATH_HALF_WIDTH * count, 0.5)
        path = [each for each in range(count) if abs(each + 0.5 - middle) <= reach]
        # The path is as readable as its worst two columns together, the width of someone near.
        stretches = pairwise(path * 2 if len(path) == 1 else path)
        found = min(sight.found[one] + sight.found[other] for one, other in stretches) / 2

        gap_s, self._t_s = abs(t_s - self._t_s), t_s
        self._found = found + (self._found - found) * math.exp(-gap_s / _MEMORY_S)
        fading = math.exp(-gap_s / _CAUSE_MEMORY_S)
        blame = self._blame = {cause: fading * each for cause, each in self._blame.items()}
        for column in path:
            cause = sight.cause[column]
            blame[cause] = blame.get(cause, 0) + 1 - sight.found[column]

        cause = max(
            blame, key=lambda each: blame[each] * _CAUSE_OUSTED_BY ** (each == self.trouble)
        )
        limit = _BLIND_IN_THE_DARK_BELOW if cause == "dark" else _BLIND_BELOW
        if self._found < limit + (_HYSTERESIS if self.trouble else 0):
            self.trouble, self._blind_s = cause, t_s
        elif not 0 <= t_s - self._blind_s < _HOLD_S:
            self.trouble = None
