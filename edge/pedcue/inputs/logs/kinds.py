"""Which kind of signals a file holds. That is told by its content, not its name."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pedcue.errors import PedcueError
from pedcue.inputs.logs import can_logs, nmea_logs, table
from pedcue.inputs.logs.source import LogSource
from pedcue.inputs.readings import Record
from pedcue.records import MotionSource
from pedcue.settings.wiring import Can

_VIDEO = re.compile(rb"....(ftyp|moov|mdat|free)|\x1a\x45\xdf\xa3|RIFF|G.{187}G.{187}G", re.DOTALL)
_UNTIMED_CANDUMP = re.compile(rb"\s*\w+ +[0-9A-F]{3,8} +\[\d+\] ")
_OWN_FORMAT = (
    "a dashcam maker's own format is not read, so export its GPS as NMEA or CSV with that "
    "maker's player or with ExifTool"
)


class SignalLog(NamedTuple):
    file: LogSource
    source: MotionSource
    records: Callable[[], Iterator[Record]]
    remedy: str
    """The end of the error message for a log that holds no reading."""
    is_by_the_clock: bool = True
    """If so, its first record goes with the first frame. If not, its times are the footage's."""


def open_log(path: Path, settings: Can) -> SignalLog:
    file = LogSource(path)
    if _VIDEO.match(start := file.start):
        remedy = f" as NMEA in a subtitle track; {_OWN_FORMAT}"
        return SignalLog(file, "gps", lambda: nmea_logs.read_nmea_subtitles(path), remedy)
    if frames := can_logs.reader_of(start):
        remedy = " in J1939, OBD-II or the signals that can.dbc, can.speed and can.yaw_rate name"
        return SignalLog(file, "can", lambda: can_logs.read_can_log(file, frames, settings), remedy)
    if nmea_logs.is_nmea(start):
        remedy = " in RMC sentences with a fix"
        return SignalLog(file, "gps", lambda: nmea_logs.read_nmea_log(file), remedy)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise PedcueError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'")
    if b"\0" in start:
        raise PedcueError(f"{path}: not text, nor a BLF log or a video; {_OWN_FORMAT}")
    if _UNTIMED_CANDUMP.match(start):
        raise PedcueError(f"{path}: its CAN frames have no times; log them with `candump -l`")
    signals = table.SignalTable(file)
    return SignalLog(file, "csv", signals.records, "", signals.is_by_the_clock)
