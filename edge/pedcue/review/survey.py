"""One pass over a drive's messages, and all that the page needs of it."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from pedcue.drivelog.reader import LoggedDrive
from pedcue.outputs.report import Report
from pedcue.records import Stamp
from pedcue.review.drawing import Strips
from pedcue.review.incidents import Incident, IncidentFinder
from pedcue.review.timeline import Blindness, Span, Timeline
from pedcue.sources.clip_names import named_moment_s
from pedcue.storage.files import printable


class Moment(NamedTuple):
    since_1970_s: float
    is_utc: bool
    """Otherwise it is by a dashcam's own clock, whose zone is not known."""

    def __str__(self) -> str:
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=self.since_1970_s)
        return f"{moment:%Y-%m-%d %H:%M:%S}"

    @property
    def day(self) -> str:
        return str(self).partition(" ")[0]


class Played(Struct, array_like=True):
    """One file of footage, or all of a camera's drive."""

    start_s: float
    name: str | None
    fingerprint: int | None
    clock: Stamp | None = None
    """The last stamp that has a time. It dates the whole file."""


class Versions(NamedTuple):
    program: str | None
    models: int
    settings: int | None
    """The version of the signed settings, if there are any."""


class Survey(Struct):
    id: str
    logs: str
    """The names of its files."""
    start_s: float
    end_s: float
    hours: dict[int, Span]
    strips: Strips
    longest_blindness: list[Blindness]
    incidents: list[Incident]
    files: list[Played]
    versions: Versions
    """As they were at the drive's end."""
    calibrated: bool
    cut_off: bool
    damage: list[str]
    unread: list[str]
    """Files of the footage that could not be read whole."""

    @classmethod
    def of(cls, drive: LoggedDrive, reports: Iterator[Report]) -> "Survey":
        timeline, finder, files = Timeline(), IncidentFinder(drive.id), list[Played]()
        calibrated, models, path, log_name = True, 0, None, ""
        for report in reports:
            message, measured = report.message, report.measured
            if drive.path is not path:
                path, log_name = drive.path, printable(drive.path.name)
            timeline.add(message)
            finder.add(report, log_name)
            if message.status != "fault":  # a unit starts before its signed settings are loaded
                calibrated, models = calibrated and message.calibrated, message.model
            if not files or message.file not in (None, files[-1].name):
                mark = measured.file_fingerprint if measured else None
                files.append(Played(message.t, message.file, mark))
            if report.stamp and report.stamp.utc_s is not None:
                files[-1].clock = report.stamp
        finder.finish(cut_off=drive.ends_abruptly)
        first, last = (printable(path.name) for path in (drive.paths[0], drive.paths[-1]))
        return cls(
            id=drive.id,
            logs=first if len(drive.paths) == 1 else f"{first} to {last}",
            start_s=timeline.start_s,
            end_s=timeline.end_s,
            hours=timeline.hours,
            strips=Strips.of(timeline),
            longest_blindness=timeline.longest_blindness,
            incidents=finder.found,
            files=files,
            versions=Versions(drive.header.pedcue, models, drive.header.settings_version),
            calibrated=calibrated,
            cut_off=bool(drive.cut_off),
            damage=[*map(printable, drive.damage)],
            unread=[*map(printable, drive.unread)],
        )

    @property
    def whole(self) -> Span:
        return sum(self.hours.values(), Span())

    def files_between(self, start_s: float, end_s: float) -> list[Played]:
        first, last = (
            bisect_right(self.files, t_s, key=lambda each: each.start_s) for t_s in (start_s, end_s)
        )
        return self.files[max(first - 1, 0) : max(last, 1)]

    def moment(self, t_s: float) -> Moment | None:
        """By the unit's clock or GPS, or else by the name of a dashcam's file."""
        for file in self.files_between(t_s, t_s):
            if file.clock and file.clock.utc_s is not None:
                return Moment(file.clock.utc_s + t_s - file.clock.t_s, is_utc=True)
            if file.name and (named_s := named_moment_s(Path(file.name))) is not None:
                return Moment(named_s + t_s - file.start_s, is_utc=False)
        return None
