"""A file of signals: a candump log, an NMEA log or CSV, told apart by what it holds."""

import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from pedcue.errors import PedcueError
from pedcue.inputs.can_decoders import choose_decoders
from pedcue.inputs.can_frames import EXACT_MASK, read_frame
from pedcue.inputs.readings import Dropped, Located, Reading, Record
from pedcue.inputs.signal_table import read_table
from pedcue.records import LONGEST_PAUSE_S, MotionSource
from pedcue.settings.wiring import Can

MAX_LOG_BYTES = 1 << 30
_LONGEST_LINE = 4096
_SNIFFED_LINES = 200
_DAY_S = 86_400
_LONGEST_REPEAT_S = 5.0  # where the logs of a dashcam's clips have been joined
_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".xz": lzma.open}
# As `candump -l` writes it, or as `candump -ta` prints it.
_CAN_FRAME = re.compile(
    r"\s*\((?P<t>\d{1,12}\.\d+)\)\s+(?P<channel>\S+)\s+(?P<id>[0-9A-F]{8}|[0-9A-F]{3})"
    r"(?:#(?:#[0-9A-F])?|\s+\[\d+\])(?P<data>(?: *[0-9A-F]{2})*)",
    re.ASCII | re.IGNORECASE,
)
_NMEA = re.compile(r"\$[A-Z]{5},")


def read_log(path: Path, settings: Can) -> tuple[MotionSource, Iterator[Record]]:
    if not path.is_file():
        raise PedcueError(f"{path}: not a plain file, which it must be as it is read twice")
    start = [line for _, line in islice(_lines(path), _SNIFFED_LINES)]
    if channels := {found["channel"] for found in map(_CAN_FRAME.match, start) if found}:
        only = settings.channel if settings.channel in channels else None
        return "can", _read_candump(path, settings, only)
    if any(map(_NMEA.search, start)):
        return "gps", _read_nmea(path)
    return "csv", read_table(path)


def _read_candump(path: Path, settings: Can, channel: str | None) -> Iterator[Record]:
    decoders = choose_decoders(settings)
    for number, line in _lines(path):
        if found := _CAN_FRAME.match(line):
            can_id, data = int(found["id"], 16), bytes.fromhex(found["data"])
            wanted = can_id <= EXACT_MASK and channel in (None, found["channel"])  # no error frame
            heard = read_frame(decoders, can_id, len(found["id"]) > 3, data) if wanted else ()
            yield Record(number, float(found["t"]), list(heard))
        elif line.strip():
            yield Record(number, None, [Dropped("a line is not a CAN frame")])


def _read_nmea(path: Path) -> Iterator[Record]:
    from pedcue.inputs.nmea import read_sentence

    last_s = utc_offset_s = None
    for number, line in _lines(path):
        t_s, heard = read_sentence(line)
        utc_s = next((each.utc_s for each in heard if isinstance(each, Located)), None)
        if t_s is not None and last_s is not None:
            dated_s = utc_s - utc_offset_s if utc_s and utc_offset_s else last_s
            t_s = _on_its_day(t_s, last_s, dated_s)
            has_fix = any(isinstance(each, Reading) for each in heard)
            if t_s < last_s and (not has_fix or last_s - t_s <= _LONGEST_REPEAT_S):
                continue
        if t_s is not None:
            last_s = t_s
            if utc_s:  # a date that lags at midnight must not make the next look like a pause
                utc_offset_s = max(utc_s - t_s, utc_offset_s or 0)
        yield Record(number, t_s, list(heard))


def _on_its_day(time_of_day_s: float, last_s: float, dated_s: float) -> float:
    """The day nearest the last record, since a drive may cross midnight, or else a later date."""
    near_s = dated_s if 0 < dated_s - last_s <= LONGEST_PAUSE_S else last_s
    return time_of_day_s + _DAY_S * round((near_s - time_of_day_s) / _DAY_S)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered from 1. Bytes that are not text are noise on the line, and end nothing."""
    size, unpacked, number = path.stat().st_size, 0, 0
    try:
        opener = _OPENERS.get(path.suffix.lower(), open)
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            while line := file.readline(_LONGEST_LINE):
                number, unpacked = number + 1, unpacked + len(line)
                if max(size, unpacked) > MAX_LOG_BYTES:
                    raise PedcueError(f"{path}: larger than the limit of {MAX_LOG_BYTES >> 30} GB")
                yield number, line
    except (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error) as error:
        raise PedcueError(f"{path}: cannot be unpacked: {error}") from None
