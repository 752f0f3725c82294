"""A log's records on the footage's clock, read only as far as they are needed."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from pedcue.errors import PedcueError
from pedcue.inputs.indicator import LAMPS
from pedcue.inputs.logs.kinds import SignalLog
from pedcue.inputs.readings import Dropped, Item, Reading

_JITTER_S = 0.1  # between the frames of two buses in one log
_CHECKED_RECORDS = 5000
_MOTION = ("speed_mps", "yaw_rate_dps", *LAMPS.values())


class Playback:
    def __init__(self, log: SignalLog) -> None:
        self._records = _timed(log)
        self._next = next(self._records, None)
        self.reached_s = -math.inf
        """The time of the last record that was given."""

    @property
    def has_ended(self) -> bool:
        return self._next is None

    def until(self, t_s: float) -> Iterator[tuple[float, list[Item]]]:
        while self._next and self._next[0] <= t_s:
            record, self._next = self._next, next(self._records, None)
            self.reached_s = record[0]
            if record[1]:
                yield record


def first_reading_s(log: SignalLog) -> float:
    """Refuses a log with no reading, or with a mistake in its start, before any frame is played."""
    records, dropped = _timed(log), Counter[str]()
    for t_s, heard in records:
        if any(map(_is_motion, heard)):
            for _ in islice(records, _CHECKED_RECORDS):
                pass
            return t_s
        dropped.update(item.cause for item in heard if isinstance(item, Dropped))
    causes = "".join(f"; dropped {count}: {cause}" for cause, count in dropped.most_common(3))
    raise PedcueError(f"{log.file.path}: holds no speed or yaw rate{log.remedy}{causes}")


def _timed(log: SignalLog) -> Iterator[tuple[float, list[Item]]]:
    """The records, timed from the first. Only those with items must be in order of time, since
    each bus in a log may have its own clock."""
    first_s = None if log.is_by_the_clock else 0.0
    last_s = allowed_s = -math.inf
    has_read = False
    for t_s, heard in log.records():
        if t_s is not None:
            first_s = t_s if first_s is None else first_s
            t_s = round(t_s - first_s, 6)  # a float holds a time since 1970 to about 1 µs
            if heard and last_s - t_s > _JITTER_S:
                advice = ", or choose one bus with can.channel" if log.source == "can" else ""
                raise log.file.refuse(
                    f"time goes back by {last_s - t_s:g} s; give one drive, oldest first{advice}"
                )
            last_s = max(last_s, t_s) if heard else last_s
            has_read = has_read or any(map(_is_motion, heard))
            if has_read and t_s >= allowed_s + 1:
                allowed_s = t_s
                log.file.allow_more()
        yield last_s if heard or t_s is None else t_s, list(heard)


def _is_motion(item: Item) -> bool:
    return isinstance(item, Reading) and item.signal in _MOTION
