"""The messages in an MCAP file that may be damaged anywhere.

The `mcap` package stops at the first bad length. This finds the next whole chunk and goes on.
"""

import contextlib
import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import zstandard
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from pedcue.drivelog.topics import TOPICS

MAX_CHUNK_BYTES = 64 << 20

_RECORD = struct.Struct("<BQ")  # opcode, length
_CHUNK = struct.Struct("<BQ16xQI8sQ")  # those, and unpacked size, CRC, compression, packed size
_MESSAGE = struct.Struct("<HIQ8x")  # channel, sequence, time
_CHANNEL = struct.Struct("<H2xI")  # id, length of the topic
_FOOTER = struct.Struct("<Q4x8s")  # where the summary's offsets start, magic
_ZSTD, _ZSTD_AT = b"\x04\0\0\0zstd", _CHUNK.size - 16
_SEARCH_BYTES = 1 << 20
_READ = (Opcode.CHANNEL, Opcode.MESSAGE)
_SKIPPED = (Opcode.HEADER, Opcode.SCHEMA, Opcode.MESSAGE_INDEX, Opcode.METADATA, Opcode.ATTACHMENT)


class Message(NamedTuple):
    topic: str | None
    sequence: int
    time_ns: int
    data: memoryview


def read_messages(file: BinaryIO) -> Iterator[Message | None]:
    """None stands for a part that cannot be read."""
    topics = dict(enumerate(TOPICS.values(), 1))
    for records in _whole_parts(file):
        try:
            yield from [None] if records is None else _messages_in(memoryview(records), topics)
        except struct.error:
            yield None


def was_closed(file: BinaryIO) -> bool:
    """False for one that a power cut ended, or that is still being written."""
    file.seek(max(file.seek(0, os.SEEK_END) - _FOOTER.size, 0))
    offsets_at, magic = _FOOTER.unpack(file.read().ljust(_FOOTER.size))
    return offsets_at > 0 and magic == MCAP0_MAGIC


def written_by(file: BinaryIO) -> str | None:
    """The library that the file's header names. None unless it has a header with no profile."""
    header = struct.Struct("<8sB8xII")
    file.seek(0)
    *start, length = header.unpack(file.read(header.size).ljust(header.size))
    if start != [MCAP0_MAGIC, Opcode.HEADER, 0]:
        return None
    return file.read(min(length, 100)).decode(errors="replace")


def _messages_in(records: memoryview, topics: dict[int, str]) -> Iterator[Message]:
    end = 0
    while end < len(records):
        opcode, length = _RECORD.unpack_from(records, end)
        start, end = end + _RECORD.size, end + _RECORD.size + length
        if opcode == Opcode.MESSAGE:
            channel, sequence, time_ns = _MESSAGE.unpack_from(records, start)
            data = records[start + _MESSAGE.size : end]
            yield Message(topics.get(channel), sequence, time_ns, data)
        elif opcode == Opcode.CHANNEL:
            channel, length = _CHANNEL.unpack_from(records, start)
            topics[channel] = str(records[start + _CHANNEL.size :][:length], errors="replace")


def _whole_parts(file: BinaryIO) -> Iterator[bytes | None]:
    """The records of each chunk, and each one that stands outside a chunk."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    # Another kind of file is not searched to its end.
    if not (start := file.read(len(MCAP0_MAGIC))) or (
        start != MCAP0_MAGIC and _ZSTD not in file.read(_SEARCH_BYTES)
    ):
        return
    at = unsearched = len(MCAP0_MAGIC)
    while True:
        file.seek(at)
        head = file.read(_CHUNK.size).ljust(_CHUNK.size, b"\0")
        opcode, length, unpacked_bytes, crc, compression, packed_bytes = _CHUNK.unpack(head)
        end = at + _RECORD.size + length
        # One flipped bit turns a chunk's opcode into an index's, so it is known by its compression.
        if compression == _ZSTD:
            # The CRC does not cover the chunk's two lengths, so each is checked by the other.
            agree = end == at + _CHUNK.size + packed_bytes
            if agree and (records := _unpacked(file, packed_bytes, unpacked_bytes, crc)):
                at = unsearched = end
                yield records
                continue
        elif (opcode, length) == (Opcode.DATA_END, 4):
            return
        elif opcode in (*_READ, *_SKIPPED) and end <= size and length <= MAX_CHUNK_BYTES:
            file.seek(at)
            record = file.read(end - at + _ZSTD_AT + len(_ZSTD) - 1)
            # A damaged length may reach over the start of a chunk, and end at what looks sound.
            if _ZSTD not in record:
                yield from [record[: end - at]] if opcode in _READ else []
                at = end
                continue
        yield None
        if (found := _find(file, _ZSTD, unsearched + _ZSTD_AT)) is None:
            return
        at, unsearched = found - _ZSTD_AT, found - _ZSTD_AT + 1


def _unpacked(file: BinaryIO, packed_bytes: int, unpacked_bytes: int, crc: int) -> bytes | None:
    if max(packed_bytes, unpacked_bytes) <= MAX_CHUNK_BYTES:
        with contextlib.suppress(zstandard.ZstdError):
            reader = zstandard.ZstdDecompressor().stream_reader(file.read(packed_bytes))
            records = reader.read(unpacked_bytes)
            return records if crc in (0, zlib.crc32(records)) else None
    return None


def _find(file: BinaryIO, marker: bytes, start: int) -> int | None:
    size_bytes = 4096
    while file.seek(start) and len(block := file.read(size_bytes)) >= len(marker):
        if (found := block.find(marker)) >= 0:
            return start + found
        start, size_bytes = start + len(block) - len(marker) + 1, min(2 * size_bytes, _SEARCH_BYTES)
    return None
