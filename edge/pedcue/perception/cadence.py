"""Which frames get a detection cycle."""

import math
from typing import NamedTuple

# Long enough for the tracker to tell how fast someone walks.
_HURRY_S = 0.25


class Pace(NamedTuple):
    """The longest gaps between two detection cycles."""

    usual_s: float
    hurried_s: float
    """Just after someone has come into view who could be in danger."""

    @property
    def can_hurry(self) -> bool:
        return self.hurried_s < self.usual_s

    def no_faster_than(self, gap_s: float) -> "Pace":
        return Pace(max(self.usual_s, gap_s), max(self.hurried_s, gap_s))


FULL_PACE = Pace(0.105, 0.085)
"""At 30 frames a second, every third frame and every second."""
EVERY_FRAME = Pace(0.0, 0.0)


class Cadence:
    def __init__(self) -> None:
        self._frame_s = self._cycle_s = self._hurried_s = -math.inf
        self._frame_gap_s = math.inf
        self.follows_newcomer = False
        """Most warnings wait for a second box, so this frame should have an extra cycle."""

    def is_due(self, t_s: float, pace: Pace = FULL_PACE) -> bool:
        """Asked once a frame: would waiting for the next leave the road unseen for too long?"""
        self.pass_over(t_s)
        if is_due := self._frame_gap_s <= 0 or self._is_too_late(1, pace):
            self._cycle_s = t_s
        return is_due

    def pass_over(self, t_s: float) -> None:
        """For a frame that can have no cycle."""
        self.follows_newcomer = self._hurried_s == self._frame_s > -math.inf
        self._frame_gap_s, self._frame_s = t_s - self._frame_s, t_s

    def is_due_next(self, pace: Pace) -> bool:
        """If the frames go on as they came."""
        return self._is_too_late(2, pace)

    def hurry(self) -> None:
        """This frame has shown a newcomer."""
        self._hurried_s = self._frame_s

    def _is_too_late(self, frames_on: int, pace: Pace) -> bool:
        hurries = 0 <= self._frame_s - self._hurried_s < _HURRY_S
        gap_s = pace.hurried_s if hurries else pace.usual_s
        return self._frame_s + frames_on * self._frame_gap_s - self._cycle_s > gap_s
