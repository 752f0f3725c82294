"""What every reader of this package gives."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pedcue.records import MotionSource

Source = Literal[MotionSource, "pins"]
Signal = Literal[
    "speed_mps", "yaw_rate_dps", "reverse", "course_deg", "indicator_left", "indicator_right"
]

MPS_PER_KMH = 1 / 3.6
MPS_PER_MPH = 0.44704
_DAY_S = 86_400


class Reading(NamedTuple):
    signal: Signal
    value: float
    sender: str = ""
    """Which of an input's senders it came from, such as a control unit on a bus."""
    valid_s: float | None = None
    """How long it stays valid. None takes the usual time for its source."""


class Dropped(NamedTuple):
    cause: str
    """Drops are counted by this text, so it must not vary from message to message."""
    withdraws: tuple[Signal, str] | None = None
    """A signal and its sender, whose last reading no longer counts."""


class Located(NamedTuple):
    """A GPS fix's time and position. It is no `Reading`, since the status file shows those."""

    utc_s: float
    latitude_deg: float
    longitude_deg: float


Item = Reading | Dropped | Located
Items = Iterable[Item]


class Record(NamedTuple):
    """One line of a log."""

    t_s: float | None
    heard: Sequence[Item]


def on_its_day(time_of_day_s: float, near_s: float) -> float:
    """A drive may cross midnight, so a time of day belongs to the day that puts it nearest."""
    return time_of_day_s + _DAY_S * round((near_s - time_of_day_s) / _DAY_S)
