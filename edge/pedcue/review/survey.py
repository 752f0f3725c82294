"""One pass over a drive's messages, and the comparison of two such passes."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pedcue.outputs.clip import AFTER_S
from pedcue.outputs.report import Report
from pedcue.records import Stamp
from pedcue.review.incidents import Incident, IncidentFinder
from pedcue.review.timeline import Timeline
from pedcue.service.replay import LoggedDrive

_MOVED_S = 0.1


@dataclass
class Played:
    """One file of footage, or all of a camera's drive."""

    start_s: float
    name: str | None
    clock: Stamp | None = None
    """The last that knew the time, which dates all of it."""


@dataclass
class Survey:
    timeline: Timeline = field(default_factory=Timeline)
    incidents: list[Incident] = field(default_factory=list)
    files: list[Played] = field(default_factory=list)
    calibrated: bool = True

    @classmethod
    def of(cls, drive: LoggedDrive, reports: Iterator[Report]) -> "Survey":
        survey, finder = cls(), IncidentFinder()
        for report in reports:
            survey.timeline.add(report.message)
            finder.add(report, drive.path.name)
            survey.calibrated &= report.message.calibrated
            if not survey.files or report.message.file not in (None, survey.files[-1].name):
                survey.files.append(Played(report.message.t, report.message.file))
            if report.stamp and report.stamp.utc_s is not None:
                survey.files[-1].clock = report.stamp
        finder.finish()
        survey.incidents = finder.found
        return survey

    def utc_s(self, t_s: float) -> float | None:
        index = max(bisect_right(self.files, t_s, key=lambda each: each.start_s) - 1, 0)
        clock = self.files[index].clock if self.files else None
        return None if clock is None or clock.utc_s is None else clock.utc_s + t_s - clock.t_s


class Change(NamedTuple):
    what: Literal["appears", "vanishes", "moves"]
    incident: Incident
    """Under the other settings, unless it vanishes."""
    moved_s: float | None = None


def changes(before: list[Incident], after: list[Incident]) -> list[Change]:
    """Both are in order of time. Two are the same incident if they overlap or nearly do."""
    found, old, new = [], before[::-1], after[::-1]
    while old and new:
        if old[-1].end_s + AFTER_S < new[-1].start_s:
            found.append(Change("vanishes", old.pop()))
        elif new[-1].end_s + AFTER_S < old[-1].start_s:
            found.append(Change("appears", new.pop()))
        else:
            incident = new.pop()
            if abs(moved_s := round(incident.start_s - old.pop().start_s, 3)) >= _MOVED_S:
                found.append(Change("moves", incident, moved_s))
    found += (Change("vanishes", each) for each in reversed(old))
    return found + [Change("appears", each) for each in reversed(new)]
