"""Whether the part of the picture that holds the path can be read, and if not, why."""

import math
from collections import deque
from statistics import median

from pedcue.measurements import Visibility
from pedcue.messages import PathUnreadable, Reason
from pedcue.world.parameters import PARAMETERS

P = PARAMETERS.visibility


def unreadable_below(cause: Reason | None, is_reported: bool) -> float:
    """The visibility below which this cause is reported. Ending a report takes a little more."""
    lasts = cause in ("raindrops", "dark")
    limit = P.lastingly_blind_below_probability if lasts else P.blind_below_probability
    return limit + P.hysteresis_probability * is_reported


class VisibilityMonitor:
    """Smooths the visibility of single cycles, so that neither trouble nor its cause flickers."""

    def __init__(self, *, is_panorama: bool = False, is_all_path: bool = False) -> None:
        """In a panorama a near person is twice as wide. To a side, more columns count as path."""
        self._columns_a_person = 4 if is_panorama else 2
        self._half_width_share = P.path_half_width_share * (2 if is_all_path else 1)
        self.trouble: PathUnreadable | None = None
        self._t_s = self._blind_s = -math.inf
        self._found = 1.0
        self._recent: deque[tuple[float, list[float]]] = deque(maxlen=64)
        self._cause_weights: dict[PathUnreadable, float] = {}

    def update(self, t_s: float, visibility: Visibility, ahead_share: float) -> None:
        """`ahead_share` is where in the frame's width the vehicle is heading."""
        columns, count = visibility.found, len(visibility.found)
        middle = min(max(ahead_share, 0), 1) * count
        reach = max(self._half_width_share * count, 0.5)
        path = [each for each in range(count) if abs(each + 0.5 - middle) <= reach]
        # A wiper hides each column only for a moment, so each counts at its recent best.
        self._recent.append((t_s, columns))
        recent = [
            each
            for at_s, each in self._recent
            if 0 <= t_s - at_s <= P.lapse_s and len(each) == count
        ]
        best = [max(each[column] for each in recent) for column in path]
        # The path is as readable as its worst stretch of the width of someone near.
        wide = min(self._columns_a_person, len(path))
        found = min(sum(best[at : at + wide]) for at in range(len(path) - wide + 1)) / wide
        found = min(found, median(columns[each] for each in path))

        gap_s, self._t_s = abs(t_s - self._t_s), t_s
        self._found = found + (self._found - found) * math.exp(-gap_s / P.lapse_s)
        fading = math.exp(-gap_s / P.cause_memory_s)
        weights = self._cause_weights = {
            cause: fading * each for cause, each in self._cause_weights.items()
        }
        for column in path:
            cause = visibility.cause[column]
            weights[cause] = weights.get(cause, 0) + 1 - columns[column]

        cause = max(
            weights,
            key=lambda each: weights[each] * P.cause_ousted_factor ** (each == self.trouble),
        )
        if self._found < unreadable_below(cause, self.trouble is not None):
            self.trouble, self._blind_s = cause, t_s
        elif not 0 <= t_s - self._blind_s < P.hold_s:
            self.trouble = None
