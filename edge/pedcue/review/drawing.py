"""The numbers behind the page's two kinds of drawing."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from msgspec import Struct

from pedcue.messages import CUES
from pedcue.review.incidents import Incident, Place
from pedcue.review.timeline import Span, Timeline

_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
_MOST_TICKS, _MOST_PINS = 6, 8
_LEAST_VIEW_M = 14.0

Value = TypeVar("Value")


class Strips(Struct, frozen=True):
    """A timeline as SVG paths, in a box that is `spans` wide and 100 high."""

    start_s: float
    length_s: float
    spans: int
    cues: dict[str, str]
    """A line along the strip for each cue."""
    blind: str
    """An area, as high as the share of the time that was blind."""
    speed: str
    """Broken where the speed is not known."""
    top_kmh: int

    @classmethod
    def of(cls, timeline: Timeline) -> "Strips":
        spans = timeline.spans or [Span()]
        top_kmh = max(math.ceil(max(span.speed_kmh or 0 for span in spans) / 10), 1) * 10
        cues: dict[str, str] = {}
        for cue, start, length in _runs(map(_cue_of, spans)):
            cues[cue] = cues.get(cue, "") + f"M{start} 50h{length}"
        tops = (round(100 - 100 * span.blind_share) for span in spans)
        blind = "".join(f"V{top}h{length}" for top, _, length in _runs(tops))
        speed, pen = "", "M"
        for index, speed_kmh in enumerate(span.speed_kmh for span in spans):
            if speed_kmh is not None:
                speed += f"{pen}{index} {100 - 100 * speed_kmh / top_kmh:.0f}"
            pen = "M" if speed_kmh is None else "L"
        length_s = len(spans) * timeline.span_s
        return cls(
            timeline.start_s, length_s, len(spans), cues, f"M0 100{blind}V100", speed, top_kmh
        )

    def place(self, t_s: float) -> float:
        """In per cent of the width."""
        return round(100 * (t_s - self.start_s) / self.length_s, 1)

    @property
    def ticks_s(self) -> list[int]:
        wanted_s = self.length_s / _MOST_TICKS
        step_s = next((s for s in _TICKS_S if s >= wanted_s), math.ceil(wanted_s))
        first_s = math.ceil(self.start_s / step_s - 0.1) * step_s
        return list(range(first_s, math.ceil(self.start_s + 0.88 * self.length_s), step_s))

    def pins(self, incidents: list[Incident]) -> Iterator[tuple[float, int, Incident]]:
        """Incidents that are near each other share a pin: its place, their count, and the worst."""
        slots = groupby(incidents, lambda each: self.place(each.start_s) * _MOST_PINS // 100.1)
        for slot, together in ((slot, list(each)) for slot, each in slots):
            worst = min(together, key=lambda each: each.rank)
            yield round((slot + 0.5) * 100 / _MOST_PINS, 1), len(together), worst


def _runs(values: Iterable[Value]) -> Iterator[tuple[Value, int, int]]:
    """Each run of equal values, with its start and its length."""
    start = 0
    for value, run in groupby(values):
        yield value, start, (length := len(list(run)))
        start += length


def _cue_of(span: Span) -> str:
    if not (span.recorded_s or span.level):
        return "unrecorded"
    return "unknown" if span.blind_share > 0.5 and not span.level else CUES[span.level]


class FromAbove:
    """In metres, as SVG has them: the vehicle drives up the picture, and y runs down."""

    def __init__(self, incident: Incident) -> None:
        self.vehicle, self.person = (
            _points(_thinned(incident.vehicle_path)),
            _points(incident.person_path),
        )
        self.vehicle_marks = list(_each_second(incident.vehicle_path))
        self.person_marks = list(_each_second(incident.person_path))
        self.width_m, self.length_m = incident.vehicle_width_m, incident.vehicle_length_m
        self.axle, self.body = _points(_thinned(incident.axle_path)), _points(incident.nearest_body)
        # The drawing may cut off the vehicle's approach, but not the place where the two meet.
        shown = [*incident.person_path, *(p for p in incident.vehicle_path if p.t_s >= 0)]
        shown += incident.nearest_body
        xs, ys = zip(*map(_drawn, shown), (0.0, self.length_m), strict=True)
        self.side_m = side_m = 1.2 * max(max(xs) - min(xs), max(ys) - min(ys), _LEAST_VIEW_M)
        self.left_m, self.top_m = ((max(each) + min(each) - side_m) / 2 for each in (xs, ys))
        self.scale_m = 5 if side_m < 60 else 20


def _drawn(place: Place) -> tuple[float, float]:
    return round(-place.y_m, 1), round(-place.x_m, 1)


def _thinned(path: list[Place]) -> list[Place]:
    return [*path[:-1:4], *path[-1:]]


def _points(path: list[Place]) -> str:
    return " ".join("{},{}".format(*_drawn(place)) for place in path)


def _each_second(path: list[Place]) -> Iterator[tuple[int, float, float]]:
    for second, places in groupby(path, lambda place: math.floor(place.t_s + 1e-6)):
        if (first := next(places)).t_s - second < 0.25:
            yield second, *_drawn(first)
