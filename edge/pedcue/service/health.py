"""Whether a live unit is keeping up, and keeping cool."""

import math
from collections import deque

from pedcue.messages import Reason
from pedcue.settings.device import Runtime
from pedcue.system import board

_WINDOW_S = 1.0
_THERMOMETER_S = 1.0
# Hysteresis, so that a state does not flicker.
_COOLER_BY_C = 3.0
_FASTER_BY = 1.1


class HealthMonitor:
    def __init__(self, settings: Runtime) -> None:
        self._settings = settings
        self._times_s: deque[float] = deque(maxlen=256)
        self._measured_s = -math.inf
        self._slow = self._hot = False

    def check(self, t_s: float) -> list[Reason]:
        """Called once for each frame that is processed."""
        times = self._times_s
        times.append(t_s)
        while len(times) > 2 and t_s - times[1] >= _WINDOW_S:
            times.popleft()
        if (span_s := t_s - times[0]) >= _WINDOW_S:
            needed_fps = self._settings.min_fps * (_FASTER_BY if self._slow else 1)
            self._slow = (len(times) - 1) / span_s < needed_fps
        if t_s - self._measured_s >= _THERMOMETER_S:
            self._measured_s = t_s
            limit_c = self._settings.hot_c - (_COOLER_BY_C if self._hot else 0)
            self._hot = (board.temperature_c() or 0) >= limit_c
        troubles: dict[Reason, bool] = {"hot": self._hot, "slow": self._slow}
        return [reason for reason, holds in troubles.items() if holds]
