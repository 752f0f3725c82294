"""The drive log: an MCAP file of what was measured and what was said. It holds no pictures."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from mcap.writer import Writer
from msgspec import Struct
from msgspec.structs import replace

from pedcue import __version__
from pedcue.errors import PedcueError
from pedcue.files import has_content
from pedcue.measurements import Measurements
from pedcue.messages import FrameMessage
from pedcue.outputs.report import Report
from pedcue.records import Stamp
from pedcue.settings import Camera, Cues, Settings, Vehicle
from pedcue.world import Models
from pedcue.world.parameters import PARAMETERS, Parameters

FORMAT = 1
# Each flush ends a chunk that can be read without the rest, so a power cut costs this much.
_FLUSH_EVERY_S = 1.0


class Drive(Struct, frozen=True):
    """Comes first, and when settings change. It has those that bear on cues: no login or path."""

    format: int
    pedcue: str
    boot: str
    camera: Camera
    vehicle: Vehicle
    cues: Cues
    parameters: Parameters


TOPICS: dict[type, str] = {
    Drive: "/drive",
    Models: "/models",
    Measurements: "/measurements",
    Stamp: "/stamp",
    FrameMessage: "/cues",
}


class DriveLog:
    """What the file held before stays until the first frame, and the faults before that are lost.

    With `durable`, each flush also waits for the disk.
    """

    def __init__(self, path: Path, *, durable: bool) -> None:
        self._path, self._durable = path, durable
        self._settings: Settings | None = None
        self._open: tuple[BinaryIO, Writer] | None = None
        self._channels: dict[type, int] = {}
        self._models: Models | None = None
        self._stamp: Stamp | None = None
        self._flushed_s = -math.inf

    @property
    def size_bytes(self) -> int:
        return self._open[0].tell() if self._open else 0

    def send(self, report: Report) -> None:
        message, measured = report.message, report.measured
        if measured is None or (
            not self._open and message.frame is None and has_content(self._path)
        ):
            return
        records: list[Any] = []
        if (settings := report.settings) and settings is not self._settings:
            self._settings = settings
            sections = settings.camera, settings.vehicle, settings.cues
            records.append(Drive(FORMAT, __version__, message.boot, *sections, PARAMETERS))
        if report.models is not self._models:
            self._models = report.models
            records.append(report.models)
        if report.stamp is not self._stamp:
            self._stamp = report.stamp
            records.append(report.stamp)
        if not self._open and report.mounting:  # a replay may have to start from here
            measured = replace(measured, remembered=measured.remembered or report.mounting)
        time_ns = max(0, round(measured.t_s * 1e9))
        with self._naming_the_file():
            file, writer = self._open = self._open or self._start()
            for record in (*records, measured, message):
                channel, data = self._channels[type(record)], msgspec.json.encode(record)
                writer.add_message(channel, time_ns, data, time_ns, message.seq % (1 << 32))
            if abs(measured.t_s - self._flushed_s) >= _FLUSH_EVERY_S:
                self._flushed_s = measured.t_s
                writer.flush()
                if self._durable:
                    os.fsync(file.fileno())

    def close(self) -> None:
        if self._open:
            file, writer = self._open
            with self._naming_the_file(), file:
                writer.finish()

    def _start(self) -> tuple[BinaryIO, Writer]:
        writer = Writer(file := self._path.open("wb"))
        writer.start()
        for kind, topic in TOPICS.items():
            schema = writer.register_schema(f"pedcue.{kind.__name__}", "jsonschema", _schema(kind))
            self._channels[kind] = writer.register_channel(topic, "json", schema)
        return file, writer

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PedcueError(f"{self._path}: {error.strerror}") from None


def _schema(kind: type) -> bytes:
    """Foxglove follows no reference, union or tuple, so each is written out as its plain type."""
    whole = msgspec.json.schema(kind)

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return plain(whole["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return plain(next(each for each in node["anyOf"] if each.get("type") != "null"))
        if "enum" in node:
            return {"type": "string" if isinstance(node["enum"][0], str) else "integer"}
        result: dict[str, Any] = {key: node[key] for key in ("type", "description") if key in node}
        if "properties" in node:
            result["properties"] = {name: plain(each) for name, each in node["properties"].items()}
        if node["type"] == "array":
            result["items"] = plain(node["items"] or node["prefixItems"][0])
        return result

    return msgspec.json.encode(plain(whole))
