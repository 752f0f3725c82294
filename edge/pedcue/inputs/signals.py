"""The latest reading of each signal from each sender, and the motion that they add up to."""

import logging
import threading
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from pedcue.inputs.health import InputHealth, SignalHealth
from pedcue.inputs.indicator import LAMPS, HeldIndicator
from pedcue.inputs.readings import Dropped, Item, Items, Located, Reading, Signal, Source
from pedcue.inputs.yaw_bias import YawRateBias
from pedcue.records import (
    MAX_SPEED_MPS,
    MAX_YAW_RATE_DPS,
    ROLLING_BACK_MPS,
    Side,
    Stamp,
    VehicleMotion,
)

log = logging.getLogger(__name__)

VALID_S: dict[Source, float] = {
    "pins": 1.0,
    "can": 1.5,
    "serial": 1.0,
    "mqtt": 1.0,
    "gps": 2.5,
    "csv": 2.5,
}
"""How long a reading counts. Of two sources with fresh readings, the first here is used."""
_RANK = {source: rank for rank, source in enumerate(VALID_S)}

# Above this, a stuck gear signal or a wrong sign is likelier than reversing. Believing either would
# end all warnings.
MAX_REVERSE_MPS = 6.0
_RANGES: dict[Signal, tuple[float, float]] = {
    "speed_mps": (-MAX_REVERSE_MPS, MAX_SPEED_MPS),
    "yaw_rate_dps": (-MAX_YAW_RATE_DPS, MAX_YAW_RATE_DPS),
    "reverse": (0, 1),
    "course_deg": (0, 360),
    **dict.fromkeys(LAMPS.values(), (0, 1)),
}
# For these signals a bus's highest reading is used, as some control units send 0 for "not known".
_BY_SIZE = ("speed_mps", *LAMPS.values())
_MOST_CAUSES = 16


@dataclass(slots=True)
class _Series:
    """One sender's readings of one signal."""

    source: Source
    sender: str
    valid_s: float
    bias: YawRateBias | None
    value: float = 0.0
    is_withdrawn: bool = False
    times_s: deque[float] = field(default_factory=lambda: deque(maxlen=32))

    def is_fresh(self, t_s: float) -> bool:
        return not self.is_withdrawn and t_s - self.times_s[-1] < self.valid_s

    @property
    def corrected(self) -> float:
        return self.value - self.bias.bias_dps if self.bias else self.value

    @property
    def rate_hz(self) -> float:
        span_s = self.times_s[-1] - self.times_s[0]
        return (len(self.times_s) - 1) / span_s if span_s > 0 else 0.0


class Signals:
    """It reads no clock of its own, and may be called from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._series: dict[Signal, dict[tuple[Source, str], _Series]] = {
            signal: {} for signal in _RANGES
        }
        self._dropped: defaultdict[Source, Counter[str]] = defaultdict(Counter)
        self._located: tuple[float, Located] | None = None
        self._indicator = HeldIndicator()

    def hear(self, source: Source, t_s: float, heard: Items) -> None:
        items = list(heard)
        with self._lock:
            # A lamp counts as lit until the reading that says it is dark.
            if any(isinstance(item, Reading) and item.signal in LAMPS.values() for item in items):
                self._indicator.note(t_s, self._lit(t_s))
            causes = [self._take(source, t_s, item) for item in items]
        for cause in filter(None, causes):  # outside the lock: a full log must not hold up a frame
            log.warning("%s input: dropped: %s", source, cause)

    def motion(self, t_s: float) -> VehicleMotion:
        with self._lock:
            speed, yaw_rate = self._best("speed_mps", t_s), self._best("yaw_rate_dps", t_s)
            speed_mps, reversing = self._travel(t_s)
            first = speed or yaw_rate
            return VehicleMotion(
                speed_mps,
                yaw_rate.corrected if yaw_rate else None,
                first.source if first and first.source != "pins" else None,
                reversing,
                self._indicator.side(t_s, self._lit(t_s)),
            )

    def stamp(self, t_s: float, frame_s: float) -> Stamp:
        """UTC is counted on from the last GPS fix. The position is given only while it is fresh."""
        if not self._located:
            return Stamp(frame_s)
        heard_s, (utc_s, *position) = self._located
        is_fresh = t_s - heard_s < VALID_S["gps"]
        latitude, longitude = (round(each, 6) if is_fresh else None for each in position)
        return Stamp(frame_s, round(utc_s + t_s - heard_s, 2), "gps", latitude, longitude)

    def health(self, source: Source, name: str, problem: str | None, t_s: float) -> InputHealth:
        with self._lock:
            signals = [
                self._health(signal, series, t_s)
                for signal, senders in self._series.items()
                for series in senders.values()
                if series.source == source
            ]
            return InputHealth(source, name, problem, signals, dict(self._dropped[source]))

    def _take(self, source: Source, t_s: float, item: Item) -> str | None:
        """Stores one item. If it is dropped for a new cause, gives that cause to be logged."""
        if isinstance(item, Located):
            self._located = t_s, item
            return None
        dropped = self._keep(source, t_s, item) if isinstance(item, Reading) else item
        if dropped and dropped.withdraws:
            signal, sender = dropped.withdraws
            if series := self._series[signal].get((source, sender)):
                series.is_withdrawn = True
        return self._count(source, dropped.cause) if dropped else None

    def _keep(self, source: Source, t_s: float, reading: Reading) -> Dropped | None:
        signal, value, sender, valid_s = reading
        lowest, highest = _RANGES[signal]
        if not lowest <= value <= highest:  # which also shuts out NaN
            return Dropped(f"{signal} is outside {lowest:g} to {highest:g}")
        if not (series := self._series[signal].get((source, sender))):
            bias = YawRateBias() if signal == "yaw_rate_dps" else None
            series = _Series(source, sender, valid_s or VALID_S[source], bias)
            self._series[signal][source, sender] = series
        if series.bias and series.times_s:
            series.bias.advance(max(t_s - series.times_s[-1], 0.0), value, self._travel(t_s)[0])
        series.value, series.is_withdrawn = value, False
        series.times_s.append(t_s)
        if signal == "course_deg" and (gyro := self._best("yaw_rate_dps", t_s)) and gyro.bias:
            gyro.bias.observe_course(value)
        if signal == "reverse" and value and not self._travel(t_s)[1]:
            return Dropped(f"reverse is signalled at more than {MAX_REVERSE_MPS:g} m/s")
        return None

    def _travel(self, t_s: float) -> tuple[float | None, bool]:
        """The speed with its sign, and whether the vehicle is reversing."""
        speed, gear = self._best("speed_mps", t_s), self._best("reverse", t_s)
        in_reverse = bool(gear and gear.value)
        if speed is None:
            return None, in_reverse
        if in_reverse and speed.value <= MAX_REVERSE_MPS:
            return -abs(speed.value) or 0.0, True
        return speed.value, speed.value < -ROLLING_BACK_MPS

    def _lit(self, t_s: float) -> list[Side]:
        lamps = ((side, self._best(signal, t_s)) for side, signal in LAMPS.items())
        return [side for side, lamp in lamps if lamp and lamp.value]

    def _best(self, signal: Signal, t_s: float) -> _Series | None:
        def order(series: _Series) -> tuple[int, float, str]:
            size = abs(series.value) if signal in _BY_SIZE else 0.0
            return _RANK[series.source], -size, series.sender

        fresh = (series for series in self._series[signal].values() if series.is_fresh(t_s))
        return min(fresh, key=order, default=None)

    def _count(self, source: Source, cause: str) -> str | None:
        """Counts a drop, and gives its cause if that is new."""
        counts = self._dropped[source]
        if cause not in counts and len(counts) >= _MOST_CAUSES:
            cause = "for further causes"
        counts[cause] += 1
        return cause if counts[cause] == 1 else None

    def _health(self, signal: Signal, series: _Series, t_s: float) -> SignalHealth:
        unused = "spare" if series.is_fresh(t_s) else "stale"
        return SignalHealth(
            signal,
            series.sender,
            round(series.value, 2),
            round(series.rate_hz, 1),
            round(max(t_s - series.times_s[-1], 0.0), 2),
            "in use" if series is self._best(signal, t_s) else unused,
            round(series.bias.bias_dps, 2) if series.bias else None,
        )
