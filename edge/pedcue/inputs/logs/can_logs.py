"""Logs of a CAN bus, through python-can. It lacks SavvyCAN's form and most of candump's."""

import re
import struct
import zlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import can
from can.io.blf import BLFParseError

from pedcue.inputs.can_decoders import choose_decoders
from pedcue.inputs.can_frames import EXACT_MASK, FrameReader
from pedcue.inputs.logs.source import LogSource
from pedcue.inputs.readings import Dropped, Record
from pedcue.settings.wiring import Can

Frames = Callable[[LogSource], Iterator[can.Message | None]]
"""None is a line that is not a frame."""

_SNIFFED_FRAMES = 200
# As `candump -l` writes it, or as it is printed with -ta, -tA or -tz, and with -x.
_CANDUMP = re.compile(
    r"\s*\((?P<t>\d{1,12}\.\d+|[\d-]{10} [\d:]{8}\.\d+)\)\s+(?P<channel>\S+)\s+(?:[RT]X \S \S\s+)?"
    r"(?P<id>[0-9A-F]{8}|[0-9A-F]{3})(?:#(?:#[0-9A-F])?|\s+\[\d+\])(?P<data>(?: *[0-9A-F]{2})*)",
    re.ASCII | re.IGNORECASE,
)
_SAVVYCAN = re.compile(
    r"(?P<t>\d{1,20}),(?P<id>[0-9A-F]{1,8}),(?P<extended>true|false),(?:[RT]x,)?(?P<channel>\d+),"
    r"(?P<length>\d{1,2})(?P<data>(?:,[0-9A-F]{2})*)",
    re.ASCII | re.IGNORECASE,
)
# python-can has no error of its own for a bad line, and may raise any of these.
_UNREADABLE = (ValueError, LookupError, NotImplementedError, OverflowError, struct.error)


def reader_of(start: bytes) -> Frames | None:
    text = start.decode("utf-8-sig", "replace")
    if start.startswith(b"LOGG"):
        return _blf
    if re.match(r"\s*time ?stamp,id,extended,", text, re.IGNORECASE):
        return _savvycan
    if text.startswith("timestamp,arbitration_id,"):
        return lambda source: _read(source, can.CSVReader)
    if re.match(r"\s*;(\$FILEVERSION|#{20})", text):
        return lambda source: _read(source, can.TRCReader)
    if re.search(r"^base (hex|dec) +timestamps", text, re.MULTILINE):
        return _asc
    if any(map(_CANDUMP.match, text.splitlines())):
        return _candump
    return None


def read_can_log(source: LogSource, frames: Frames, settings: Can) -> Iterator[Record]:
    """Reads only the bus `settings.channel` if the log has it, and otherwise all of its buses."""
    channels = {str(frame.channel) for frame in islice(frames(source), _SNIFFED_FRAMES) if frame}
    only = settings.channel if settings.channel in channels else None
    reader = FrameReader(choose_decoders(settings))
    for frame in frames(source):
        if frame is None:
            yield Record(None, [Dropped("a line is not a CAN frame")])
        elif only in (None, str(frame.channel)):
            yield Record(frame.timestamp, reader.read(frame))


def _from_candump(line: str) -> can.Message | None:
    if not (found := _CANDUMP.match(line)):
        return None
    t, channel, id, data = found.group("t", "channel", "id", "data")
    t_s = datetime.fromisoformat(t).replace(tzinfo=UTC).timestamp() if " " in t else float(t)
    return _frame(t_s, channel, int(id, 16), len(id) > 3, data)


def _from_savvycan(line: str) -> can.Message | None:
    if not (found := _SAVVYCAN.match(line)):
        return None
    id, data = int(found["id"], 16), found["data"].replace(",", "")[: 2 * int(found["length"])]
    is_extended = found["extended"].lower() == "true" or id > 0xFFF
    return _frame(int(found["t"]) / 1e6, found["channel"], id, is_extended, data)


def _frame(t_s: float, channel: str, id: int, is_extended: bool, data: str) -> can.Message:
    return can.Message(
        t_s,
        id & EXACT_MASK,
        is_extended,
        is_error_frame=id > EXACT_MASK,
        channel=channel,
        data=bytearray.fromhex(data),
    )


def _candump(source: LogSource) -> Iterator[can.Message | None]:
    return _read(source, lambda lines: map(_from_candump, filter(str.strip, lines)))


def _savvycan(source: LogSource) -> Iterator[can.Message | None]:
    def is_frame(line: str) -> bool:
        return bool(line.strip()) and not line.lower().startswith("time")

    return _read(source, lambda lines: map(_from_savvycan, filter(is_frame, lines)))


def _read(source: LogSource, parse: Callable[[Any], Any]) -> Iterator[can.Message]:
    try:
        yield from parse(source.lines())
    except _UNREADABLE as error:
        raise source.refuse(f"cannot be read as a CAN frame: {str(error)[:80]!a}") from None


def _asc(source: LogSource) -> Iterator[can.Message]:
    if re.search(rb"timestamps +relative", source.start):  # python-can does not add them up
        raise source.refuse("its times count from line to line; export it with absolute ones")
    return map(_counted_from_one, _read(source, can.ASCReader))


def _blf(source: LogSource) -> Iterator[can.Message]:
    source.line = 0
    with source.opened() as file:
        try:
            for frame in can.BLFReader(file):  # type: ignore[arg-type]
                source.count()
                yield _counted_from_one(frame)
        except (*_UNREADABLE, BLFParseError, zlib.error, MemoryError):
            raise source.refuse("this BLF file is damaged") from None


def _counted_from_one(frame: can.Message) -> can.Message:
    """Vector's tools number their buses from 1, and python-can from 0."""
    frame.channel = frame.channel + 1 if isinstance(frame.channel, int) else frame.channel
    return frame
