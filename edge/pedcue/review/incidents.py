"""An incident is a warning, with any others that follow within a few seconds."""

import math
from collections import deque
from typing import Literal, NamedTuple

from msgspec import Struct

from pedcue.geometry.lens import Lens
from pedcue.messages import FrameMessage, Pedestrian, Zone
from pedcue.outputs.clip import AFTER_S, BEFORE_S, LONGEST_S
from pedcue.outputs.mosaic import has_failed
from pedcue.outputs.report import Report
from pedcue.records import FRONT, Stamp
from pedcue.settings import Settings, Vehicle
from pedcue.world.parameters import ADULT_M

_STEP_S = 0.09
_SHOWN_BEFORE_S = 2.0

_SEVERE_S, _SEVERE_M, _SERIOUS_S = 1.0, 1.0, 2.0

Looked = Literal["yes", "no", "unknown"]
Severity = Literal["high", "medium", "low"]


class Place(NamedTuple):
    """Seen from above at the first warning: the bumper is at 0, and drives along x."""

    t_s: float
    """From the first warning."""
    x_m: float
    y_m: float


class Warned(NamedTuple):
    """One person, from their first warning in an incident to their last."""

    person: int
    start_s: float
    end_s: float


class Incident(Struct, frozen=True):
    """It describes the warned person with the least time to contact. None is unknown."""

    id: str
    """The drive's id and the time of the first warning, which no other log changes."""
    start_s: float
    end_s: float
    is_complete: bool
    """False if frames are missing during it, so that it may have been worse."""
    file: str
    file_s: float
    file_frame: int | None
    stamp: Stamp | None
    warned: list[Warned]
    kind: str
    why: str
    speed_kmh: float | None
    least_ttc_s: float | None
    least_distance_m: float | None
    looked: Looked
    vehicle_width_m: float
    vehicle_path: list[Place]
    person_path: list[Place]
    zone: Zone
    camera: str | None
    """Both are the person's at their first warning. A unit with one camera names none."""
    vehicle_length_m: float
    axle_path: list[Place]
    nearest_body: list[Place]
    """For someone beside or behind: the rear axle's way, and the corners when they were nearest."""

    @property
    def severity(self) -> Severity:
        ttc_s, distance_m = self.rank
        is_severe = ttc_s <= _SEVERE_S or (self.least_ttc_s is None and distance_m <= _SEVERE_M)
        return "high" if is_severe else "medium" if ttc_s <= _SERIOUS_S else "low"

    @property
    def rank(self) -> tuple[float, float]:
        """The worst sorts first."""
        ttc_s, distance_m = self.least_ttc_s, self.least_distance_m
        return math.inf if ttc_s is None else ttc_s, math.inf if distance_m is None else distance_m


class _Sample(NamedTuple):
    message: FrameMessage
    size_px: tuple[int, int]
    bumper_m: complex
    heading: complex
    """A unit vector. Both come from dead reckoning since the drive's start."""


class IncidentFinder:
    def __init__(self, drive_id: str) -> None:
        self._drive_id = drive_id
        self.found: list[Incident] = []
        self._samples: deque[_Sample] = deque()
        self._bumper_m, self._heading, self._last_s = 0j, 1 + 0j, -math.inf
        self._warned_s, self._file_s = -math.inf, 0.0
        self._first: tuple[_Sample, Report, str] | None = None
        self._file_began: FrameMessage | None = None
        self._warned: dict[int, Warned] = {}
        self._last: FrameMessage | None = None
        self._is_complete = True
        self._size_px = 1, 1

    def add(self, report: Report, log_name: str) -> None:
        message, t_s = report.message, report.message.t
        last, self._last = self._last, message
        follows = last is None or last.seq + 1 == message.seq
        self._is_complete &= follows and not (last and _loses_the_warned(last, message))
        if self._first and (
            t_s - self._warned_s > AFTER_S or t_s - self._first[0].message.t > LONGEST_S
        ):
            self._close()
        self._drive(message, report.settings.vehicle.axle_m if report.settings else 0.0)
        began = self._file_began
        if not began or began.file != message.file or not message.file_frame:
            self._file_began = message
        self._size_px = (report.measured and report.measured.size_px) or self._size_px
        sample = _Sample(message, self._size_px, self._bumper_m, self._heading)
        begins = message.cue == "warning" and not self._first
        if begins or not self._samples or t_s - self._samples[-1].message.t >= _STEP_S:
            self._samples.append(sample)
        while not self._first and t_s - self._samples[0].message.t > BEFORE_S:
            self._samples.popleft()
        if message.cue == "warning":
            self._warned_s = t_s
            for id in (person.id for person in message.pedestrians if person.cue == "warning"):
                self._warned[id] = self._warned.get(id, Warned(id, t_s, t_s))._replace(end_s=t_s)
        if begins:
            self._is_complete = follows
            self._first, self._file_s = (sample, report, log_name), self._time_in_file(message)

    def finish(self, *, cut_off: bool) -> None:
        """The log has ended, perhaps in the middle of an incident."""
        self._is_complete &= not (cut_off or (self._last and self._last.cue == "warning"))
        self._close()

    def _close(self) -> None:
        if self._first:
            self.found.append(self._describe(*self._first))
            self._first, self._warned = None, {}

    def _drive(self, message: FrameMessage, axle_m: float) -> None:
        """The rear axle goes where the vehicle points, and the bumper swings about it."""
        dt_s, self._last_s = message.t - self._last_s, message.t
        if 0 < dt_s < AFTER_S:
            turn = math.radians(message.vehicle.yaw_rate_dps or 0) * dt_s
            self._bumper_m -= self._heading * axle_m
            self._heading *= complex(math.cos(turn), math.sin(turn))
            self._bumper_m += self._heading * (axle_m + (message.vehicle.speed_mps or 0) * dt_s)

    def _time_in_file(self, message: FrameMessage) -> float:
        """A clip's first frames may have been left out, as repeats of the clip before."""
        began = self._file_began or message
        frame, first = message.file_frame, began.file_frame or 0
        if frame is None:
            return message.t
        return (message.t - began.t) * frame / max(frame - first, 1)

    def _describe(self, first: _Sample, report: Report, log_name: str) -> Incident:
        settings, start_s = report.settings or Settings(), first.message.t
        everyone = [(m, person) for m in self._samples for person in m.message.pedestrians]
        warned = [p for m, p in everyone if p.cue == "warning" and m.message.t >= start_s]
        worst = min(warned, key=_ttc_s)
        track = [(sample, person) for sample, person in everyone if person.id == worst.id]
        at_first, vehicle = next(p for p in warned if p.id == worst.id), settings.vehicle
        gaps_m = [
            (_gap_m(p.x_m, p.y_m, vehicle), sample)
            for sample, p in track
            if p.cue != "none" and p.x_m is not None and p.y_m is not None
        ]
        least_m, nearest = min(gaps_m, key=lambda gap: gap[0], default=(None, first))

        def place(sample: _Sample, ahead_m: complex) -> Place:
            at_m = sample.bumper_m + sample.heading * ahead_m
            at_m = (at_m - first.bumper_m) / first.heading
            return Place(*(round(x, 2) for x in (sample.message.t - start_s, at_m.real, at_m.imag)))

        shown_s, speed_mps = start_s - _SHOWN_BEFORE_S, first.message.vehicle.speed_mps
        last_s = max(sample.message.t for sample, _ in track)
        sizes_px = {sample.size_px for sample, _ in track}
        focal_px = {size_px: Lens(settings.camera, size_px).focal_px for size_px in sizes_px}
        driven = [sample for sample in self._samples if shown_s <= sample.message.t <= last_s]
        in_front = at_first.zone in ("ahead", "close")
        return Incident(
            id=f"{self._drive_id}-{max(round(start_s * 1000), 0)}",
            start_s=start_s,
            end_s=self._warned_s,
            is_complete=self._is_complete,
            file=first.message.file or log_name,
            file_s=self._file_s,
            file_frame=first.message.file_frame,
            stamp=report.stamp,
            warned=list(self._warned.values()),
            kind=worst.kind,
            why=worst.why or "",
            speed_kmh=None if speed_mps is None else 3.6 * speed_mps,
            least_ttc_s=worst.ttc_s,
            least_distance_m=least_m,
            looked=_looked([p for m, p in track if m.message.t <= start_s], settings),
            vehicle_width_m=vehicle.width_m,
            vehicle_path=[place(m, 0) for m in driven],
            person_path=[
                place(m, _ahead_m(p, focal_px[m.size_px]))
                for m, p in track
                if m.message.t >= shown_s and (p.x_m is not None or p.camera == FRONT)
            ],
            zone=at_first.zone,
            camera=at_first.camera if first.message.cameras else None,
            vehicle_length_m=vehicle.tail_m,
            axle_path=[] if in_front else [place(m, -vehicle.axle_m) for m in driven],
            nearest_body=[] if in_front else [place(nearest, at) for at in _corners_m(vehicle)],
        )


def _loses_the_warned(last: FrameMessage, message: FrameMessage) -> bool:
    warned = (person for person in last.pedestrians if person.cue == "warning")
    return any(
        message.status == "fault" or has_failed(message.cameras.get(person.camera, ()))
        for person in warned
    )


def _gap_m(x_m: float, y_m: float, vehicle: Vehicle) -> float:
    """To the nearest point of the vehicle's body."""
    return math.hypot(max(x_m, -x_m - vehicle.tail_m, 0), max(abs(y_m) - vehicle.width_m / 2, 0))


def _corners_m(vehicle: Vehicle) -> list[complex]:
    left_m = 0.5j * vehicle.width_m
    return [left_m, -left_m, -left_m - vehicle.tail_m, left_m - vehicle.tail_m]


def _ttc_s(person: Pedestrian) -> float:
    return math.inf if person.ttc_s is None else person.ttc_s


def _looked(before: list[Pedestrian], settings: Settings) -> Looked:
    if not (read := [person.looking for person in before if person.looking is not None]):
        return "unknown"
    return "yes" if max(read) >= settings.cues.look_probability else "no"


def _ahead_m(person: Pedestrian, focal_px: float) -> complex:
    """With no lens set, a distance is guessed as the cues guess it."""
    x_m = person.x_m
    if x_m is None:
        x_m = focal_px * ADULT_M / max(person.box[3] - person.box[1], 1)
    return complex(x_m, person.y_m or 0)
