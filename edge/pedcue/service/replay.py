"""Plays a drive log through the world again, under its own settings or others."""

import contextlib
import logging
import os
import re
import struct
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import zstandard
from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, Footer, McapRecord, Message
from mcap.stream_reader import CRCValidationError, StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC

from pedcue.errors import PedcueError
from pedcue.files import has_content
from pedcue.measurements import Measurements
from pedcue.messages import FrameMessage, StatusMessage
from pedcue.outputs.drive_log import FORMAT, TOPICS, Drive
from pedcue.outputs.report import Output, Report
from pedcue.records import Stamp
from pedcue.settings.layers import Layer, Layers
from pedcue.world import Models, World
from pedcue.world.parameters import changed_since

log = logging.getLogger(__name__)

MAX_CHUNK_BYTES = 64 << 20
_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(dict if kind is Drive else kind) for kind in TOPICS
}
_ONLINE = StatusMessage(online=True)
# The reader leaves a short read or a wrong length to whatever trips over it.
_UNREADABLE = (
    McapError,
    CRCValidationError,
    zstandard.ZstdError,
    struct.error,
    ValueError,
    OverflowError,
    MemoryError,
)


class LoggedDrive:
    """One start of pedcue: one log, or the recorder's pieces of it in order."""

    def __init__(self, *paths: Path) -> None:
        self.paths, self.path = paths, paths[0]
        """`path` is the one that is being read."""
        self.cut_off: list[str] = []
        self.damage: list[str] = []
        """Of the last reading: the pieces that have no ending, and those that make no sense."""
        topic, first = next(self._read(self.path), (None, None))
        if topic != TOPICS[Drive] or first is None:
            raise PedcueError(f"{self.path}: not a drive log of pedcue's")
        self.boot, self.settings = self._heading(first)
        """As the drive began, for others to be laid over."""
        self.start_ns = first.log_time
        self._parameters = self._decode(_DECODERS[Drive], first).get("parameters")

    def measurements(self) -> Iterator[Measurements]:
        """A log that is not whole ends in an error."""
        yield from (each for _, each in self._records(Measurements))
        self._check_whole()

    def as_given(self) -> Iterator[Report]:
        """What was said on the drive."""
        settings, stamp, measured = None, None, None
        for _, record in self._records(Drive, Stamp, Measurements, FrameMessage):
            if isinstance(record, FrameMessage):
                yield Report(record, [], _ONLINE, None, measured, None, settings, None, stamp)
            elif isinstance(record, Measurements):
                measured = record
            elif isinstance(record, Stamp):
                stamp = record
            else:
                settings = Layers().settings(record)

    def replayed(self, layers: Layers) -> Iterator[Report]:
        """What is said now, with `layers` over the drive's own settings."""
        world, stamp, last = World(layers.settings(self.settings)), None, None
        for sequence, record in self._records(Drive, Stamp, Models, Measurements):
            if isinstance(record, Measurements):
                if record.size_px and not world.models:
                    self.damage.append(f"{self.path}: damaged: a frame comes before any models")
                    return
                world.skip(0 if last is None else max(sequence - last - 1, 0))
                last, began_s = sequence, time.perf_counter()
                step = world.step(record)
                step.message.latency_ms = round((time.perf_counter() - began_s) * 1000, 2)
                yield Report.of(step, record, world, stamp=stamp)
            elif isinstance(record, Models):
                world.use(record)
            elif isinstance(record, Stamp):
                stamp = record
            else:
                world.configure(layers.settings(record))

    def reports(self, layers: Layers) -> Iterator[Report]:
        """As `replayed`, but what may change the cues is named, and damage ends in an error."""
        if changed := changed_since(self._parameters):
            text = "%s: cues may differ, since these constants have changed: %s"
            log.warning(text, self.path, ", ".join(changed))
        expected = 0
        for report in self.replayed(layers):
            if missing := report.message.seq - expected:
                text = "%s: %d frames before %.1f s were not logged, so cues may differ"
                log.warning(text, self.path, missing, report.message.t)
            expected = report.message.seq + 1
            yield report
        self._check_whole()

    def _check_whole(self) -> None:
        if troubles := self.damage + self.cut_off:
            raise PedcueError("\n".join(troubles))

    def _records(self, *kinds: type) -> Iterator[tuple[int, Any]]:
        """With each one's sequence number. A Drive comes as the layer of its settings."""
        self.cut_off, self.damage = [], []
        wanted = {TOPICS[kind]: kind for kind in kinds}
        for path in self.paths:
            self.path = path
            try:
                for topic, message in self._read(path):
                    if (kind := wanted.get(topic or "")) is Drive:
                        yield message.sequence, self._heading(message)[1]
                    elif kind:
                        yield message.sequence, self._decode(_DECODERS[kind], message)
            except (PedcueError, OSError) as error:
                self.damage.append(str(error))

    def _heading(self, message: Message) -> tuple[str, Layer]:
        drive = self._decode(_DECODERS[Drive], message)
        if (found := drive.get("format")) != FORMAT:
            raise PedcueError(
                f"{self.path}: log format {found!r:.20}, but this pedcue reads {FORMAT}"
            )
        if not re.fullmatch("[0-9a-f]{8}", boot := str(drive.get("boot"))):  # it names files
            raise PedcueError(f"{self.path}: damaged: it names no boot")
        layer = str(self.path), {key: drive.get(key, {}) for key in ("camera", "vehicle", "cues")}
        Layers().settings(layer)
        return boot, layer

    def _decode(self, decoder: msgspec.json.Decoder[Any], message: Message) -> Any:
        try:
            return decoder.decode(message.data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise PedcueError(
                f"{self.path}: damaged at {message.log_time / 1e9:.1f} s: {error}"
            ) from None

    def _read(self, path: Path) -> Iterator[tuple[str | None, Message]]:
        """A damaged chunk is passed over. Only a log that has no ending is taken to be cut off."""
        topics, last_s, bad_after_s = {}, None, None
        with path.open("rb") as file:
            reader = StreamReader(file, emit_chunks=True, record_size_limit=MAX_CHUNK_BYTES)
            with contextlib.suppress(*_UNREADABLE):
                for outer in reader.records:
                    if (records := _unpacked(outer)) is None:
                        bad_after_s = (last_s or 0.0) if bad_after_s is None else bad_after_s
                    elif bad_after_s is not None and isinstance(outer, Chunk | Footer):
                        self.damage.append(f"{path}: a part after {bad_after_s:.1f} s is damaged")
                        bad_after_s = None
                    for record in records or ():
                        if isinstance(record, Channel):
                            topics[record.id] = record.topic
                        elif isinstance(record, Message):
                            last_s = record.log_time / 1e9
                            yield topics.get(record.channel_id), record
                        elif isinstance(record, Footer):
                            return
            if last_s is not None:
                file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
                troubles = self.damage if file.read() == MCAP0_MAGIC else self.cut_off
                troubles.append(f"{path}: cut off or damaged after {last_s:.1f} s")


def find_drives(sources: Iterable[Path]) -> tuple[list[LoggedDrive], list[str]]:
    """From logs and folders of them; also what is wrong with those that cannot be read."""
    paths: dict[Path, Path] = {}
    for source in sources:
        logs = sorted(source.rglob("*.[mM][cC][aA][pP]")) if source.is_dir() else [source]
        # A power cut may leave a piece empty, and macOS puts a shadow beside each file on a stick.
        logs = [p for p in logs if p is source or (has_content(p) and p.name[0] != ".")]
        if not logs:
            raise PedcueError(f"{source}: no drive log (.mcap) in it")
        paths |= {path.resolve(): path for path in logs}
    pieces: dict[str, dict[int, Path]] = {}
    troubles = []
    for path in paths.values():
        try:
            piece = LoggedDrive(path)
        except (PedcueError, OSError) as error:
            troubles.append(str(error))
            continue
        same_boot = pieces.setdefault(piece.boot, {})
        # A piece that was copied off twice counts once.
        copies = path, same_boot.get(piece.start_ns, path)
        same_boot[piece.start_ns] = max(copies, key=lambda each: each.stat().st_size)
    if not pieces:
        raise PedcueError("\n".join(troubles))
    return [LoggedDrive(*map(each.__getitem__, sorted(each))) for each in pieces.values()], troubles


def _unpacked(record: McapRecord) -> list[McapRecord] | None:
    if not isinstance(record, Chunk):
        return [record]
    with contextlib.suppress(*_UNREADABLE):
        stated = zstandard.frame_content_size(record.data) if record.compression == "zstd" else -1
        if 0 <= stated <= MAX_CHUNK_BYTES:
            return breakup_chunk(record, validate_crc=True)
    return None


def play(
    reports: Iterator[Report], outputs: Sequence[Output], stop: threading.Event, *, realtime: bool
) -> None:
    started_s = None
    for report in reports:
        if started_s is None:
            started_s = time.monotonic() - report.message.t
        if stop.wait(started_s + report.message.t - time.monotonic() if realtime else 0):
            return
        for output in outputs:
            output.send(report)
