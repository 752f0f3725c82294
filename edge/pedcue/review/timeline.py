"""A drive's cues, speed and blindness over time, in memory that does not grow with its length."""

import heapq
import math
from typing import NamedTuple, TypeVar

from msgspec import Struct

from pedcue.messages import ALERTS, BLINDING, CUES, FrameMessage, Reason
from pedcue.outputs.clip import AFTER_S

MOST_SPANS = 240
_LONGEST_KEPT = 10
_HOUR_S = 3600

Key = TypeVar("Key")


class Span(Struct):
    """What a stretch of time held. Where nothing was recorded, `recorded_s` is 0."""

    recorded_s: float = 0.0
    level: int = 0
    """The highest cue, as an index into CUES."""
    blind_s: dict[Reason, float] = {}
    """The time spent blind, counted under each frame's worst reason."""
    troubled_s: dict[Reason, float] = {}
    """The time for which each reason was given."""
    rises: dict[str, float] = {}
    """How often the frame's cue rose to each."""
    driven_m: float = 0.0
    speed_known_s: float = 0.0
    speed_reported_s: float = 0.0
    cameras_blind_s: dict[str, dict[Reason, float]] = {}
    """As `blind_s`, for each of several cameras."""

    def __add__(self, other: "Span") -> "Span":
        return Span(
            self.recorded_s + other.recorded_s,
            max(self.level, other.level),
            _summed(self.blind_s, other.blind_s),
            _summed(self.troubled_s, other.troubled_s),
            _summed(self.rises, other.rises),
            self.driven_m + other.driven_m,
            self.speed_known_s + other.speed_known_s,
            self.speed_reported_s + other.speed_reported_s,
            {
                name: _summed(*(span.cameras_blind_s.get(name, {}) for span in (self, other)))
                for name in self.cameras_blind_s | other.cameras_blind_s
            },
        )

    def count(self, cue: str) -> int:
        return round(self.rises.get(cue, 0))

    @property
    def blind_share(self) -> float:
        return sum(self.blind_s.values()) / self.recorded_s if self.recorded_s else 0.0

    @property
    def reasons(self) -> list[Reason]:
        """The reasons for blindness, the longest first."""
        return sorted(self.blind_s, key=self.blind_s.__getitem__, reverse=True)

    @property
    def speed_kmh(self) -> float | None:
        return 3.6 * self.driven_m / self.speed_known_s if self.speed_known_s else None

    def an_hour(self, cue: str) -> float:
        return self.count(cue) * _HOUR_S / self.recorded_s if self.recorded_s else 0.0


def _summed(one: dict[Key, float], other: dict[Key, float]) -> dict[Key, float]:
    return {key: one.get(key, 0) + other.get(key, 0) for key in one | other}


class Blindness(NamedTuple):
    length_s: float
    start_s: float
    reason: Reason


class Timeline:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        """Each is `span_s` long. That doubles whenever there would be too many."""
        self.hours: dict[int, Span] = {}
        self.span_s, self.start_s, self.end_s = 0.25, 0.0, 0.0
        self._longest: list[Blindness] = []
        self._blind: Blindness | None = None
        self._seq: int | None = None
        self._cued_s = dict.fromkeys(ALERTS, -math.inf)

    @property
    def longest_blindness(self) -> list[Blindness]:
        return heapq.nlargest(_LONGEST_KEPT, [*self._longest, *filter(None, [self._blind])])

    def add(self, message: FrameMessage) -> None:
        if self._seq is None:
            self.start_s = self.end_s = message.t
        t_s, follows = max(message.t, self.end_s), self._seq == message.seq - 1
        dt_s, self.end_s, self._seq = (t_s - self.end_s) * follows, t_s, message.seq
        level = 0 if message.cue == "unknown" else CUES.index(message.cue)
        reason = message.reason if message.reason in BLINDING else None
        risen = [cue for cue in CUES[2 : level + 1] if t_s - self._cued_s[cue] > AFTER_S]
        self._cued_s |= dict.fromkeys(CUES[2 : level + 1], t_s)
        is_reported = message.vehicle.source != "camera" or "speed_disputed" in message.reasons
        hour = self.hours.setdefault(int((t_s - self.start_s) // _HOUR_S), Span())
        for name, own in message.cameras.items():
            if own and own[0] in BLINDING:
                blind_s = hour.cameras_blind_s.setdefault(name, {})
                blind_s[own[0]] = blind_s.get(own[0], 0) + dt_s
        for span in (self._span_at(t_s, dt_s), hour):
            span.recorded_s += dt_s
            span.level = max(span.level, level)
            for cue in risen:
                span.rises[cue] = span.rises.get(cue, 0) + 1
            if reason and dt_s:
                span.blind_s[reason] = span.blind_s.get(reason, 0) + dt_s
            for each in message.reasons:
                span.troubled_s[each] = span.troubled_s.get(each, 0) + dt_s
            if (speed_mps := message.vehicle.speed_mps) is not None:
                span.driven_m += abs(speed_mps) * dt_s
                span.speed_known_s += dt_s
                span.speed_reported_s += dt_s * is_reported
        self._follow_blindness(reason if follows else None, t_s, dt_s)

    def _span_at(self, t_s: float, dt_s: float) -> Span:
        """A span is never shorter than the time between two frames."""
        while t_s - self.start_s >= MOST_SPANS * self.span_s or self.span_s < min(dt_s, 1):
            pairs = (self.spans[i : i + 2] for i in range(0, len(self.spans), 2))
            self.spans, self.span_s = [sum(pair, Span()) for pair in pairs], 2 * self.span_s
        index = int((t_s - self.start_s) / self.span_s)
        self.spans += (Span() for _ in range(len(self.spans), index + 1))
        return self.spans[index]

    def _follow_blindness(self, reason: Reason | None, t_s: float, dt_s: float) -> None:
        if self._blind and self._blind.reason != reason:
            self._longest, self._blind = self.longest_blindness, None
        if reason:
            start_s = self._blind.start_s if self._blind else t_s - dt_s
            self._blind = Blindness(t_s - start_s, start_s, reason)
