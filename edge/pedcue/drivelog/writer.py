"""Writes a log, in chunks that can each be read without the rest."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from mcap.data_stream import RecordBuilder
from mcap.records import Channel, DataEnd, Footer, Schema, Statistics
from mcap.writer import MCAP0_MAGIC, Writer
from msgspec.structs import replace

from pedcue import __version__
from pedcue.drivelog.topics import (
    FORMAT,
    LEVELS,
    TOPICS,
    DriveHeader,
    Unread,
    schema_name,
    schema_of,
)
from pedcue.errors import PedcueError, UnreadFootage
from pedcue.outputs.report import Report
from pedcue.records import Stamp
from pedcue.storage.files import has_content, open_private
from pedcue.world.parameters import PARAMETERS

# Each flush ends a chunk, so a power cut costs this much.
_FLUSH_EVERY_S = 1.0


class DriveLog:
    """An old file is kept until the first frame comes, and faults before that are then not logged.

    With `durable`, each flush also waits for the disk. `label` goes into the file's header.
    """

    def __init__(self, path: Path, *, durable: bool, label: str = "") -> None:
        self._path, self._durable, self._label = path, durable, label
        self._file: _McapFile | None = None
        self._context: tuple[Any, ...] = ()
        self._copies_due = 0
        self._stamp: Stamp | None = None
        self._last_ns = self._last_seq = 0
        self._flushed_s, self._chunk_has_context = -math.inf, False

    @property
    def size_bytes(self) -> int:
        return self._file.size_bytes if self._file else 0

    def send(self, report: Report) -> None:
        message, measured = report.message, report.measured
        if measured is None or (
            not self._file and message.frame is None and has_content(self._path)
        ):
            return
        records = self._context_due(report)
        if report.stamp is not self._stamp:
            self._stamp = report.stamp
            records.append(report.stamp)
        if not self._file and report.mounting:  # a replay may have to start from here
            measured = replace(measured, remembered=measured.remembered or report.mounting)
        self._last_ns, self._last_seq = max(0, round(measured.t_s * 1e9)), message.seq
        with self._naming_the_file():
            file = self._file = self._file or _McapFile(self._path, self._label)
            for record in filter(None, (*records, measured, message, LEVELS[message.cue])):
                file.add(record, self._last_ns, self._last_seq)
            if abs(measured.t_s - self._flushed_s) >= _FLUSH_EVERY_S:
                self._flushed_s, self._chunk_has_context = measured.t_s, False
                file.flush(durable=self._durable)

    def note_ending(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """For `ExitStack.push`. Footage that is missing must not pass for a quiet drive."""
        if self._file and isinstance(error, UnreadFootage):
            with self._naming_the_file():
                self._file.add(Unread(error.names), self._last_ns, self._last_seq)

    def close(self) -> None:
        if self._file:
            with self._naming_the_file():
                self._file.close()

    def _context_due(self, report: Report) -> list[Any]:
        """Settings and models go into two chunks, so that they outlast the loss of either."""
        context = settings, version, models = report.settings, report.status.settings, report.models
        if context != self._context:
            self._context, self._copies_due, self._chunk_has_context = context, 2, False
        if self._chunk_has_context or not (self._copies_due and settings):
            return []
        self._copies_due, self._chunk_has_context = self._copies_due - 1, True
        sections = settings.camera, settings.vehicle, settings.cues
        boot = report.message.boot
        cameras = {name: each.geometry for name, each in settings.cameras.items()}
        return [
            DriveHeader(FORMAT, __version__, boot, *sections, PARAMETERS, version, cameras),
            models,
        ]

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PedcueError(f"{self._path}: {error.strerror}") from None


class _McapFile:
    """After each flush it is a whole MCAP file, since some viewers refuse one with no summary.

    That summary has no index, so it does not grow. The next chunk takes its place.
    """

    def __init__(self, path: Path, label: str) -> None:
        self._file = open_private(path)
        self._writer = writer = Writer(self._file)
        writer.start(library=f"pedcue {__version__} {label}".strip())
        self._channels: dict[type, int] = {}
        self._counts: Counter[int] = Counter()
        self._chunks = 0
        self._times_ns: tuple[int, int] | None = None
        schemas, channels = RecordBuilder(), RecordBuilder()
        for kind, topic in TOPICS.items():
            name, schema = schema_name(kind), schema_of(kind)
            schema_id = writer.register_schema(name, "jsonschema", schema)
            self._channels[kind] = writer.register_channel(topic, "json", schema_id)
            Schema(schema_id, schema, "jsonschema", name).write(schemas)
            Channel(self._channels[kind], topic, "json", {}, schema_id).write(channels)
        self._definitions = schemas.end() + channels.end()

    @property
    def size_bytes(self) -> int:
        return self._file.tell()

    def add(self, record: Any, time_ns: int, sequence: int) -> None:
        channel, data = self._channels[type(record)], msgspec.json.encode(record)
        self._writer.add_message(channel, time_ns, data, time_ns, sequence % (1 << 32))
        self._counts[channel] += 1
        first_ns, last_ns = self._times_ns or (time_ns, time_ns)
        self._times_ns = min(first_ns, time_ns), max(last_ns, time_ns)

    def flush(self, *, durable: bool) -> None:
        self._writer.flush()
        self._chunks += 1
        data_end = self._file.tell()
        self._file.write(self._summary(data_end))
        self._file.flush()
        self._file.seek(data_end)
        if durable:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._writer.finish()

    def _summary(self, data_end: int) -> bytes:
        records, (first_ns, last_ns) = RecordBuilder(), self._times_ns or (0, 0)
        DataEnd(data_section_crc=0).write(records)
        summary_start = data_end + records.count
        records.write(self._definitions)
        Statistics(
            attachment_count=0,
            channel_count=len(TOPICS),
            channel_message_counts=self._counts,
            chunk_count=self._chunks,
            message_count=self._counts.total(),
            message_end_time=last_ns,
            message_start_time=first_ns,
            metadata_count=0,
            schema_count=len(TOPICS),
        ).write(records)
        # Only a log that was closed has summary offsets, by which a reader tells the two apart.
        Footer(summary_start, summary_offset_start=0, summary_crc=0).write(records)
        return bytes(records.end() + MCAP0_MAGIC)
