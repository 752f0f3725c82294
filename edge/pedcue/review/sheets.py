"""The incidents and the changes as CSV files."""

from collections.abc import Sequence
from pathlib import Path

from pedcue.review.reviewed import IncidentRow
from pedcue.storage.files import check_replaceable, has_mark, write_whole
from pedcue.storage.tables import as_text, encode_rows

INCIDENTS, CHANGES = "incidents.csv", "changes.csv"

_COLUMNS = (
    *("number", "drive", "t_s", "length_s", "file", "file_s", "file_frame", "utc"),
    *("latitude_deg", "longitude_deg", "kind", "why", "people", "speed_kmh"),
    *("least_ttc_s", "least_distance_m", "looked", "clip"),
)
_FIRST = {INCIDENTS: _COLUMNS, CHANGES: (*_COLUMNS, "change", "moved_s")}
# These come last, so that each column of 0.2.0 keeps its place.
_LAST = ("vehicle", "severity", "complete", "place", "dashcam_time", "link", "zone", "camera")


def check_sheets(folder: Path, *, with_changes: bool) -> None:
    """Refuses to overwrite a table to which someone has added a column."""
    for name in (INCIDENTS, CHANGES) if with_changes else (INCIDENTS,):
        check_replaceable(folder / name, _mark(name))


def write_sheets(
    folder: Path, page: str, incidents: Sequence[IncidentRow], changes: Sequence[IncidentRow] | None
) -> None:
    for name, entries in ((INCIDENTS, incidents), (CHANGES, changes)):
        if entries is not None:
            rows = (_row(number, entry, page) for number, entry in enumerate(entries, 1))
            cells = ([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
            write_whole(folder / name, encode_rows([_FIRST[name] + _LAST, *cells], "utf-8-sig"))
        elif has_mark(folder / name, _mark(name)):
            (folder / name).unlink()


def _mark(name: str) -> str:
    return rf"\A.{{3}}{','.join(_FIRST[name])}(,{','.join(_LAST)})?\r\n"


def _row(number: int, entry: IncidentRow, page: str) -> list[object]:
    def rounded(value: float | None, digits: int = 2) -> float | None:
        return None if value is None else round(value, digits)

    it, change, moment = entry.incident, entry.change, entry.moment
    times = {moment.is_utc: str(moment)} if moment else {}
    return [
        *(number, entry.drive.survey.logs, it.start_s, rounded(it.end_s - it.start_s)),
        *(it.file, rounded(it.file_s), it.file_frame, times.get(True)),
        *(entry.position_deg or (None, None)),
        *(it.kind, it.why, len(it.warned), rounded(it.speed_kmh, 1), it.least_ttc_s),
        *(rounded(it.least_distance_m), it.looked, entry.pictures and entry.pictures.clip),
        *((change.what, change.moved_s) if change else ()),
        *(entry.drive.vehicle, it.severity, "yes" if it.is_complete else "no", entry.place),
        *(times.get(False), f"{page}#{entry.anchor}", it.zone, it.camera),
    ]
