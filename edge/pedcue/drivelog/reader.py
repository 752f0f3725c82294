"""Reads a log: its messages as they were published, or played through the world again."""

import logging
import re
import time
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from pedcue.drivelog.container import Message, read_messages, was_closed
from pedcue.drivelog.topics import FORMAT, TOPICS, DriveHeader, Unread
from pedcue.errors import PedcueError
from pedcue.measurements import Measurements
from pedcue.messages import FrameMessage, StatusMessage
from pedcue.outputs.report import Report
from pedcue.records import Stamp
from pedcue.settings import Settings
from pedcue.settings.layers import Layer, Layers
from pedcue.world import Models, World
from pedcue.world.parameters import changed_since

log = logging.getLogger(__name__)

# After damage at a log's start, its header or at least its boot comes within this many messages.
_OPENING_MESSAGES = 1000
_MOST_DAMAGE_NAMED = 3
_ONLINE = StatusMessage(online=True)


class StoredHeader(Struct):
    """`topics.DriveHeader` as any release wrote it."""

    format: Any = None
    boot: Any = None
    pedcue: Annotated[str, Meta(max_length=40)] | None = None
    settings_version: int | None = None
    camera: Any = {}
    vehicle: Any = {}
    cues: Any = {}
    cameras: Any = {}
    parameters: Any = None


class Opening(Struct, frozen=True):
    """What the start of one file says."""

    boot: str
    start_ns: int
    vehicle: str | None = None


_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(StoredHeader if kind is DriveHeader else kind) for kind in TOPICS
}


def read_opening(path: Path) -> tuple[Opening, StoredHeader | None]:
    """The header is None if it lay only in a part that is damaged."""
    first, boot, follows_damage = None, None, False
    with path.open("rb") as file:
        for message in islice(read_messages(file), _OPENING_MESSAGES):
            if message is None:
                follows_damage = True
                continue
            first = first or message
            if message.topic == TOPICS[DriveHeader]:
                header = _decoded(DriveHeader, message, path)
                name = _settings_of(header, path).vehicle.name
                return Opening(header.boot, first.time_ns, name), header
            if not follows_damage:
                break
            if message.topic == TOPICS[FrameMessage] and not boot:
                boot = _checked_boot(_decoded(FrameMessage, message, path).boot, path)
    if first and boot:
        return Opening(boot, first.time_ns), None
    raise PedcueError(
        f"{path}: not a drive log of pedcue's" + ", or none of it is whole" * follows_damage
    )


class LoggedDrive:
    """One start of pedcue: one log, or the recorder's pieces of it in order."""

    def __init__(self, *paths: Path) -> None:
        self.paths, self.path = paths, paths[0]
        """`path` is the one that is being read."""
        self.cut_off: list[str] = []
        self.damage: list[str] = []
        """From the last pass: the pieces that were never closed, and those that are damaged."""
        self.unread: list[str] = []
        """From `as_given`: the files of the footage that could not be read whole."""
        self.ends_abruptly = False
        """The end of the last piece is cut off or damaged."""
        opening, header = read_opening(self.path)
        later = (read_opening(path)[1] for path in paths[1:])
        self.header = header or next(filter(None, later), StoredHeader())
        """The last header that has been read."""
        self.settings = _layer(self.header, self.path)
        """The settings at the drive's start, as a layer that others can override."""
        name = _settings_of(self.header, self.path).vehicle.name
        self.id = f"{zlib.crc32(f'{name} {opening.boot}'.encode()):08x}" if name else opening.boot
        """Eight hex digits, which differ even if two vehicles have drawn the same boot."""

    def measurements(self) -> Iterator[Measurements]:
        """Each frame's measurements. If the log is damaged or cut off, an error follows them."""
        yield from (each for _, each in self._records(Measurements))
        self._check_whole()

    def as_given(self) -> Iterator[Report]:
        """The messages that were published on the drive."""
        settings, stamp, measured = Layers().settings(self.settings), None, None
        for _, record in self._records(DriveHeader, Stamp, Measurements, FrameMessage, Unread):
            if isinstance(record, FrameMessage):
                yield Report(record, [], _ONLINE, None, measured, None, settings, None, stamp)
            elif isinstance(record, Measurements):
                measured = record
            elif isinstance(record, Stamp):
                stamp = record
            elif isinstance(record, Unread):
                self.unread = record.names
            else:
                settings = _settings_of(record, self.path)

    def replayed(self, layers: Layers) -> Iterator[Report]:
        """The messages that the world gives now, with `layers` over the drive's own settings."""
        world, stamp, last = World(layers.settings(self.settings)), None, -1
        for sequence, record in self._records(DriveHeader, Stamp, Models, Measurements):
            if isinstance(record, Measurements):
                if (
                    record.size_px or any(each.size_px for each in record.further)
                ) and not world.models:
                    world.use(self._models_in_place_of_lost())
                world.skip(max(sequence - last - 1, 0))
                last, began_s = sequence, time.perf_counter()
                step = world.step(record)
                step.message.latency_ms = round((time.perf_counter() - began_s) * 1000, 2)
                yield Report.of(step, record, world, stamp=stamp)
            elif isinstance(record, Models):
                world.use(record)
            elif isinstance(record, Stamp):
                stamp = record
            else:
                world.configure(layers.settings(_layer(record, self.path)))

    def reports(self, layers: Layers) -> Iterator[Report]:
        """As `replayed`, but it warns of what may change the cues, and damage ends in an error."""
        if changed := changed_since(self.header.parameters):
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

    def _models_in_place_of_lost(self) -> Models:
        from pedcue.bundle import Bundle

        stand_ins = "models" if self.header.format else "models and settings"
        self.damage.append(
            f"{self.path}: damaged: a frame comes before any models, "
            f"so the default {stand_ins} stand in"
        )
        return Bundle.load().world_models

    def _check_whole(self) -> None:
        if troubles := self.damage + self.cut_off:
            raise PedcueError("\n".join(troubles))

    def _records(self, *kinds: type) -> Iterator[tuple[int, Any]]:
        """Sequence numbers and records. Where two pieces overlap, the earlier one is used."""
        self.cut_off, self.damage = [], []
        wanted, latest = {TOPICS[kind]: kind for kind in kinds}, -1
        for path in self.paths:
            self.path, done, damage = path, latest, list[str]()
            for message in self._messages(damage):
                if (kind := wanted.get(message.topic or "")) is None or message.sequence <= done:
                    continue
                try:
                    record = _decoded(kind, message, self.path)
                except PedcueError as error:
                    damage[_MOST_DAMAGE_NAMED:] = [str(error)]
                    continue
                if kind is DriveHeader:
                    self.header = record
                latest = message.sequence
                yield latest, record
            self.damage += damage[:_MOST_DAMAGE_NAMED]

    def _messages(self, damage: list[str]) -> Iterator[Message]:
        """A damaged part is passed over. Only a log that has no ending is taken to be cut off."""
        path, last_ns, is_damaged = self.path, 0, False
        try:
            with path.open("rb") as file:
                for message in read_messages(file):
                    if message and is_damaged:
                        damage.append(f"{path}: a part after {last_ns / 1e9:.1f} s is damaged")
                    is_damaged = message is None
                    if message:
                        last_ns = message.time_ns
                        yield message
                is_closed = was_closed(file)
                self.ends_abruptly = is_damaged or not is_closed
                if not is_closed:
                    self.cut_off.append(f"{path}: cut off or damaged after {last_ns / 1e9:.1f} s")
                elif is_damaged:
                    damage.append(f"{path}: a part after {last_ns / 1e9:.1f} s is damaged")
        except OSError as error:
            damage.append(f"{path}: {error.strerror}")


def _decoded(kind: type, message: Message, path: Path) -> Any:
    try:
        record = _DECODERS[kind].decode(message.data)
        _check_sense(record)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise PedcueError(f"{path}: damaged at {message.time_ns / 1e9:.1f} s: {error}") from None
    if kind is DriveHeader:
        if record.format != FORMAT:
            raise PedcueError(
                f"{path}: log format {record.format!r:.20}, but this pedcue reads {FORMAT}"
            )
        _checked_boot(record.boot, path)
        _settings_of(record, path)
    return record


def _check_sense(record: object) -> None:
    """Checks what the types alone cannot."""
    boxes: list[tuple[float, float, float, float]] = []
    if isinstance(record, FrameMessage):
        people = record.pedestrians
        if record.cue not in ("unknown", people[0].cue if people else "none"):
            raise ValueError(f"the cue is {record.cue}, but not that of the first person")
        boxes = [person.box for person in people]
    elif isinstance(record, Measurements):
        cycles = filter(None, [record.cycle, *(each.cycle for each in record.further)])
        boxes = [each.box for cycle in cycles for each in cycle.detections]
    for left, top, right, bottom in boxes:
        if right < left or bottom < top:
            raise ValueError("a box's sides are reversed")


def _checked_boot(boot: object, path: Path) -> str:
    """A boot becomes part of file names, so it must be eight hex digits."""
    if not (isinstance(boot, str) and re.fullmatch("[0-9a-f]{8}", boot)):
        raise PedcueError(f"{path}: damaged: it names no boot")
    return boot


def _layer(header: StoredHeader, path: Path) -> Layer:
    return str(path), {
        name: getattr(header, name) for name in ("camera", "cameras", "vehicle", "cues")
    }


def _settings_of(header: StoredHeader, path: Path) -> Settings:
    return Layers().settings(_layer(header, path))
