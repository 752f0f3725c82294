"""Writes the page and its tables."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from pedcue import __version__
from pedcue.review.drawing import FromAbove
from pedcue.review.fleet import fleet_rows
from pedcue.review.places import SAME_PLACE_M, with_places
from pedcue.review.reviewed import IncidentRow, Reviewed
from pedcue.review.sheets import check_sheets, write_sheets
from pedcue.review.timeline import Span
from pedcue.storage.files import check_replaceable, write_whole

PAGE = "index.html"

_MARK = '<meta name="generator" content="pedcue review'
# A rate by the hour from less driving than this would mislead.
_RATED_FROM_S = 600
_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Notes:
    """What the page says beside the drives."""

    against: str | None
    troubles: Sequence[str]
    without_logs: Sequence[str]
    blurred: bool
    sharp_clips: int


def check_outputs(folder: Path, *, with_changes: bool) -> None:
    check_replaceable(folder / PAGE, _MARK)
    check_sheets(folder, with_changes=with_changes)


def write(folder: Path, drives: Sequence[Reviewed], notes: Notes) -> None:
    found = (
        IncidentRow(drive, incident) for drive in drives for incident in drive.survey.incidents
    )
    incidents, places = with_places(sorted(found, key=lambda entry: entry.incident.rank))
    compared = [(d, d.comparison) for d in drives if d.comparison and notes.against]
    changes = [IncidentRow(drive, c.incident, c) for drive, each in compared for c in each.changes]
    changes.sort(
        key=lambda entry: (entry.change and entry.change.what == "moves", entry.incident.rank)
    )
    replays = zip(*(each.replays for _, each in compared), strict=True)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": _clock, "duration": _duration}
    environment.globals["FromAbove"] = FromAbove
    script = (_TEMPLATES / "page.js").read_text(encoding="utf-8")
    page = environment.get_template("page.html").render(
        version=__version__,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        notes=notes,
        fleet=(fleet := fleet_rows(drives, notes.without_logs)),
        whole=sum((row.whole for row in fleet), Span()),
        drives=sorted(drives, key=lambda drive: drive.age, reverse=True),
        incidents=incidents,
        places=places,
        same_place_m=SAME_PLACE_M,
        rated_from_s=_RATED_FROM_S,
        changes=changes,
        replays=[sum(each, Span()) for each in replays],
    )
    write_whole(folder / PAGE, page.encode(errors="replace"))
    write_sheets(folder, PAGE, incidents, changes if notes.against else None)


def _clock(t_s: float) -> str:
    minutes, seconds = divmod(max(int(t_s), 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _duration(length_s: float) -> str:
    if length_s < 120:
        return f"{length_s:.1f} s" if length_s < 10 else f"{length_s:.0f} s"
    hours, minutes = divmod(round(length_s / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
