"""Speed, yaw rate and the indicator from a CSV file, as spreadsheets and loggers save it."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from pedcue.errors import PedcueError
from pedcue.inputs.indicator import LAMPS, read_word
from pedcue.inputs.logs.source import LogSource
from pedcue.inputs.readings import (
    MPS_PER_KMH,
    MPS_PER_MPH,
    Dropped,
    Item,
    Reading,
    Record,
    Signal,
    on_its_day,
)
from pedcue.records import Side
from pedcue.storage.tables import Row, rows_in

_NEEDED = "t_s, and speed_mps or yaw_rate_dps"
# Headings are matched by their letters alone, so that "Speed (m/s)" is speed_mps.
_SECONDS, _CLOCKS = ("ts", "times"), ("devicetime",)
_SIGNALS: dict[str, tuple[Signal, float]] = {
    "speedmps": ("speed_mps", 1.0),
    "speedms": ("speed_mps", 1.0),
    "speedkmh": ("speed_mps", MPS_PER_KMH),
    "speedkph": ("speed_mps", MPS_PER_KMH),
    "speedmph": ("speed_mps", MPS_PER_MPH),
    "yawratedps": ("yaw_rate_dps", 1.0),
    "yawratedegs": ("yaw_rate_dps", 1.0),
    "yawraterads": ("yaw_rate_dps", math.degrees(1)),
}
# The headings of the app Torque. The vehicle's own speed is preferred to that of GPS.
_LOGGERS_SPEEDS = {
    "speedobdkmh": MPS_PER_KMH,
    "speedobdmph": MPS_PER_MPH,
    "speedgpskmh": MPS_PER_KMH,
    "speedgpsmph": MPS_PER_MPH,
    "gpsspeedmeterssecond": 1.0,
}
_INDICATOR = re.compile(
    "(left|right)?(?:(?:turn|direction)?indicator|turnsignal|blinker)s?(?:state)?(left|right)?"
)
_LIT, _DARK = {"1", "1.0", "true", "on", "yes"}, {"0", "0.0", "false", "off", "no", ""}
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d{1,9})?) ?([AP](?=M))?", re.IGNORECASE)
_SINCE_1970_S = 1e8
_MOST_TITLE_ROWS = 1000
_NO_VALUE = {"", "-", "\N{INFINITY}", "na", "n/a", "#n/a", "nan", "null", "none"}
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)")  # but not a spreadsheet's #REF!


class SignalTable:
    def __init__(self, file: LogSource) -> None:
        self._file = file
        rows = self._rows()
        header = next(filter(_is_header, islice(rows, _MOST_TITLE_ROWS)), None)
        if header is None:
            raise PedcueError(f"{file.path}: not a CAN log, an NMEA log, or CSV headed {_NEEDED}")
        self._header, headings = header, _headings(header)
        (name, *_) = (each for each in (*_SECONDS, *_CLOCKS) if each in headings)
        self._time_column, self._has_clock = headings.index(name), name in _CLOCKS
        self._columns, self._indicators = _columns(header), _indicator_columns(headings)
        # The indicator alone is refused beside an unknown column, which may be a misnamed speed.
        if not (self._columns or 0 < len(self._indicators) == sum(map(bool, headings)) - 1):
            raise header.refuse(f"the headings must include {_NEEDED}")
        first_s = next((record.t_s for record in self.records()), None)
        self.is_by_the_clock = self._has_clock or (first_s or 0) > _SINCE_1970_S

    def records(self) -> Iterator[Record]:
        header, t_s = self._header, 0.0
        for row in self._rows():
            is_units = row.line == header.line + 1 and not re.search(r"\d", "".join(row.cells))
            if row.line <= header.line or is_units or _COMMENT.match(row.cells[0]):
                continue
            if not row.cells[0][:1].isdigit() and _is_header(row):  # joined files repeat it
                continue
            if any(row.cells[len(header.cells) :]):
                raise row.refuse("more cells than headings; with decimal commas, separate by ';'")
            values = {
                signal: row.number(column, signal) * scale
                for column, signal, scale in reversed(self._columns)
                if column < len(row.cells) and row.cells[column].lower() not in _NO_VALUE
            }
            t_s = self._time_s(row, t_s)
            heard: list[Item] = [Reading(*each) for each in sorted(values.items())]
            for column, side in self._indicators.items():
                heard += _read_indicator(row, column, side)
            yield Record(t_s, heard)

    def _rows(self) -> Iterator[Row]:
        start = self._file.start.decode(errors="replace")
        return rows_in(self._file.lines(), start, self._file.path)

    def _time_s(self, row: Row, last_s: float) -> float:
        """Of a clock only the time of day is read, since dates are written in too many ways."""
        if not self._has_clock:
            return row.number(self._time_column, "t_s")
        cell = "".join(row.cells[self._time_column : self._time_column + 1])
        if not (found := _TIME_OF_DAY.search(cell)):
            raise row.refuse(f"the time must be as in 08:15:00.250, not {cell!r}")
        hours, minutes, seconds = (float(each.replace(",", ".")) for each in found.groups()[:3])
        hours = hours % 12 + 12 * (found[4].upper() == "P") if found[4] else hours
        time_of_day_s = 3600 * hours + 60 * minutes + seconds
        return on_its_day(time_of_day_s, last_s or time_of_day_s)


def _headings(row: Row) -> list[str]:
    return [re.sub("[^a-z]", "", cell.lower().replace("°", "deg")) for cell in row.cells]


def _is_header(row: Row) -> bool:
    return any(heading in _SECONDS or heading in _CLOCKS for heading in _headings(row))


def _columns(header: Row) -> list[tuple[int, Signal, float]]:
    """Each signal's column and scale. If two have a value for one signal, the first is used."""
    headings = _headings(header)
    columns = [(at, *_SIGNALS[name]) for at, name in enumerate(headings) if name in _SIGNALS]
    signals: list[str] = [signal for _, signal, _ in columns]
    if "speed_mps" not in signals:
        logged = [
            (headings.index(n), scale) for n, scale in _LOGGERS_SPEEDS.items() if n in headings
        ]
        columns += [(at, "speed_mps", scale) for at, scale in logged]
        signals += ["speed_mps"] * bool(logged)
    for signal, word in (("speed_mps", "speed"), ("yaw_rate_dps", "yawrate")):
        if any(word in name for name in headings) and signals.count(signal) != 1:
            raise header.refuse(f"cannot tell the unit or the column: head just one {signal}")
    return columns


def _indicator_columns(headings: list[str]) -> dict[int, Side | None]:
    """A column that names the side, or one for each lamp."""
    sides: dict[str | None, Side] = {side: side for side in LAMPS}
    matches = ((at, _INDICATOR.fullmatch(name)) for at, name in enumerate(headings))
    return {at: sides.get(found[1] or found[2]) for at, found in matches if found}


def _read_indicator(row: Row, column: int, side: Side | None) -> list[Item]:
    """An empty cell is a dark lamp. An unknown word is dropped, as cues need no indicator."""
    word = "".join(row.cells[column : column + 1]).lower()
    word = "" if word in _NO_VALUE else word
    if side is None:
        return read_word(word)
    if word in _LIT | _DARK:
        return [Reading(LAMPS[side], float(word in _LIT))]
    return [Dropped(f"{LAMPS[side]} must be 1 or 0, not {word[:20]!a}")]
