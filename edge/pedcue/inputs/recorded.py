"""A log of signals, played on the footage's clock. Its first record is at the first frame."""

import logging
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.input_health import InputHealth
from pedcue.inputs.log_files import read_log
from pedcue.inputs.readings import Dropped, Item, Reading
from pedcue.inputs.signals import VALID_S, Signals
from pedcue.records import MotionSource, Stamp, VehicleMotion
from pedcue.settings.wiring import Can

log = logging.getLogger(__name__)

_JITTER_S = 0.1  # between the frames of two buses in one log
_REMEDIES: dict[MotionSource, str] = {
    "can": " in J1939, OBD-II or the signals that can.dbc, can.speed and can.yaw_rate name",
    "gps": " in RMC sentences with a fix",
}


class RecordedInputs:
    def __init__(self, path: Path, settings: Can) -> None:
        self._path = path
        self._source, self._timeline = _read_timeline(path, settings)
        self._signals = Signals()
        self._played = 0
        self._t_s = 0.0
        self._has_ended = self._has_looped = False

    @property
    def is_by_the_clock(self) -> bool:
        """A table is timed as the footage is; a bus's or a receiver's log has its own clock."""
        return self._source != "csv"

    def motion(self, t_s: float) -> VehicleMotion:
        """From what was logged up to that time. When time goes back, the log starts again."""
        if t_s < self._t_s:
            self._signals, self._played, self._has_looped = Signals(), 0, True
        while self._played < len(self._timeline) and self._timeline[self._played][0] <= t_s:
            heard_s, item = self._timeline[self._played]
            if not (isinstance(item, Dropped) and self._has_looped):
                self._signals.hear(self._source, heard_s, [item])
            self._played += 1
        end_s, self._t_s = self._timeline[-1][0], t_s
        if t_s > end_s + VALID_S[self._source] and not self._has_ended:
            self._has_ended = True
            log.warning("%s: ends after %.1f s, before the footage does", self._path, end_s)
        return self._signals.motion(t_s)

    def stamp(self, frame_s: float) -> Stamp:
        """At the time that `motion` was last asked for."""
        return self._signals.stamp(self._t_s, frame_s)

    def health(self) -> list[InputHealth]:
        return [self._signals.health(self._source, str(self._path), None, self._t_s)]


def _read_timeline(path: Path, settings: Can) -> tuple[MotionSource, list[tuple[float, Item]]]:
    source, records = read_log(path, settings)
    timeline: list[tuple[float, Item]] = []
    first_s, last_s = None, 0.0
    for line, t_s, heard in records:
        if t_s is not None:
            first_s = t_s if first_s is None else first_s
            if (back_s := last_s - (t_s - first_s)) > _JITTER_S:
                raise PedcueError(
                    f"{path}, line {line}: time goes back by {back_s:g} s; "
                    "give one drive, oldest first"
                )
            last_s = max(last_s, t_s - first_s)
        timeline += ((last_s, item) for item in heard)
    if not any(isinstance(item, Reading) and item.signal != "reverse" for _, item in timeline):
        raise PedcueError(f"{path}: holds no speed or yaw rate{_REMEDIES.get(source, '')}")
    return source, timeline
