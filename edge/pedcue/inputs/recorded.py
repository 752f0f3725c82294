"""A log of signals that goes with the whole of the footage."""

import logging
from pathlib import Path

from pedcue.inputs.health import InputHealth
from pedcue.inputs.logs.kinds import open_log
from pedcue.inputs.logs.playback import Playback, first_reading_s
from pedcue.inputs.readings import Dropped
from pedcue.inputs.signals import VALID_S, Signals
from pedcue.records import Stamp, VehicleMotion
from pedcue.settings.wiring import Can

log = logging.getLogger(__name__)


class RecordedInputs:
    def __init__(self, path: Path, settings: Can) -> None:
        self._path, self._log = path, open_log(path, settings)
        if (first_s := first_reading_s(self._log)) > VALID_S[self._log.source]:
            log.warning("%s: its first reading is at %.1f s of the footage", path, first_s)
        self._playback, self._signals, self._t_s = Playback(self._log), Signals(), 0.0
        self._has_ended = self._has_looped = False
        self.is_by_the_clock = self._log.is_by_the_clock
        """Whether the log's times run on through the pauses between the trips on a card."""

    def motion(self, t_s: float) -> VehicleMotion:
        """The motion by what was logged up to `t_s`. When time goes back, the log starts again."""
        source = self._log.source
        if t_s < self._t_s:
            self._playback, self._signals, self._has_looped = Playback(self._log), Signals(), True
        for heard_s, heard in self._playback.until(t_s):
            if self._has_looped:  # each cause was logged the first time round
                heard = [item for item in heard if not isinstance(item, Dropped) or item.withdraws]
            self._signals.hear(source, heard_s, heard)
        end_s, self._t_s = self._playback.reached_s, t_s
        if self._playback.has_ended and t_s > end_s + VALID_S[source] and not self._has_ended:
            self._has_ended = True
            log.warning("%s: ends after %.1f s, before the footage does", self._path, end_s)
        return self._signals.motion(t_s)

    def stamp(self, frame_s: float) -> Stamp:
        """The time and place at the last call of `motion`."""
        return self._signals.stamp(self._t_s, frame_s)

    def health(self) -> list[InputHealth]:
        return [self._signals.health(self._log.source, str(self._path), None, self._t_s)]
