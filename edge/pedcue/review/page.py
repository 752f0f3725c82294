"""Writes the page and its tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import jinja2

from pedcue import __version__
from pedcue.files import check_replaceable, write_whole
from pedcue.review.drawing import FromAbove, Strips
from pedcue.review.incidents import Incident
from pedcue.review.pictures import Pictures
from pedcue.review.survey import Change, Survey
from pedcue.review.timeline import Span
from pedcue.tables import as_text, encode_rows

PAGE, INCIDENTS, CHANGES = "index.html", "incidents.csv", "changes.csv"

_MARK = '<meta name="generator" content="pedcue review'
_COLUMNS = (
    *("number", "drive", "t_s", "length_s", "file", "file_s", "file_frame", "utc"),
    *("latitude_deg", "longitude_deg", "kind", "why", "people", "speed_kmh"),
    *("least_ttc_s", "least_distance_m", "looked", "clip"),
)
_HEADINGS = {INCIDENTS: _COLUMNS, CHANGES: (*_COLUMNS, "change", "moved_s")}


@dataclass
class Reviewed:
    """One drive."""

    name: str
    survey: Survey
    cut_off: bool = False
    pictures: dict[float, Pictures] = field(default_factory=dict)
    replays: tuple[Span, Span] | None = None
    """All of it under its own settings, and under the others."""
    changes: list[Change] = field(default_factory=list)


class Entry(NamedTuple):
    number: int
    drive: Reviewed
    incident: Incident
    change: Change | None = None

    @property
    def pictures(self) -> Pictures | None:
        return self.drive.pictures.get(self.incident.start_s)

    @property
    def utc(self) -> str | None:
        return _utc(self.drive.survey.utc_s(self.incident.start_s))


def check_outputs(folder: Path) -> None:
    """A table to which someone has added a column is theirs."""
    check_replaceable(folder / PAGE, _MARK)
    for name, heading in _HEADINGS.items():
        check_replaceable(folder / name, rf"\A.{{3}}{','.join(heading)}\r\n")


def write(
    folder: Path, drives: Sequence[Reviewed], against: str | None, troubles: Sequence[str]
) -> None:
    found = [(drive, incident) for drive in drives for incident in drive.survey.incidents]
    found.sort(key=lambda pair: pair[1].severity)
    incidents = [Entry(number, *pair) for number, pair in enumerate(found, 1)]
    changed = [(drive, change) for drive in drives for change in drive.changes]
    changed.sort(key=lambda pair: (pair[1].what == "moves", pair[1].incident.severity))
    changes = [Entry(n, drive, c.incident, c) for n, (drive, c) in enumerate(changed, 1)]

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": _clock, "duration": _duration, "utc": _utc}
    replays = [drive.replays for drive in drives if drive.replays]
    page = environment.get_template("page.html").render(
        version=__version__,
        drives=drives,
        whole=sum((drive.survey.timeline.whole for drive in drives), Span()),
        incidents=incidents,
        against=against,
        changes=changes,
        replays=[sum(each, Span()) for each in zip(*replays, strict=True)],
        troubles=troubles,
        Strips=Strips,
        FromAbove=FromAbove,
    )
    write_whole(folder / PAGE, page.encode(errors="replace"))
    _write_entries(folder / INCIDENTS, incidents)
    if against:
        _write_entries(folder / CHANGES, changes)
    else:
        (folder / CHANGES).unlink(missing_ok=True)


def _write_entries(path: Path, entries: Iterable[Entry]) -> None:
    rows = ([as_text(c) if isinstance(c, str) else c for c in _row(entry)] for entry in entries)
    write_whole(path, encode_rows([_HEADINGS[path.name], *rows], "utf-8-sig"))


def _row(entry: Entry) -> list[object]:
    def rounded(value: float | None, digits: int = 2) -> float | None:
        return None if value is None else round(value, digits)

    it, stamp, change = entry.incident, entry.incident.stamp, entry.change
    return [
        *(entry.number, entry.drive.name, it.start_s, rounded(it.end_s - it.start_s)),
        *(it.file, rounded(it.file_s), it.file_frame, entry.utc),
        *(stamp and stamp.latitude_deg, stamp and stamp.longitude_deg),
        *(it.kind, it.why, it.people, rounded(it.speed_kmh, 1), it.least_ttc_s),
        *(rounded(it.least_distance_m), it.looked, entry.pictures and entry.pictures.clip),
        *((change.what, change.moved_s) if change else ()),
    ]


def _clock(t_s: float) -> str:
    minutes, seconds = divmod(max(int(t_s), 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _duration(length_s: float) -> str:
    if length_s < 120:
        return f"{length_s:.1f} s" if length_s < 10 else f"{length_s:.0f} s"
    hours, minutes = divmod(round(length_s / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _utc(utc_s: float | None) -> str | None:
    return None if utc_s is None else f"{datetime.fromtimestamp(utc_s, UTC):%Y-%m-%d %H:%M:%S}"
