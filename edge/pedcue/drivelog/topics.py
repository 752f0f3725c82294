"""What a log holds. The docstrings become the descriptions in its schemas."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from pedcue.measurements import Measurements
from pedcue.messages import CUES, FrameMessage
from pedcue.records import Stamp
from pedcue.settings import Camera, Cues, Vehicle
from pedcue.world import Models
from pedcue.world.parameters import Parameters

FORMAT = 1


class DriveHeader(Struct, frozen=True):
    """Comes first, and when settings change. It has those that bear on cues: no login or path."""

    format: int
    pedcue: str
    boot: str
    camera: Camera
    vehicle: Vehicle
    cues: Cues
    parameters: Parameters
    settings_version: int | None
    cameras: dict[str, Camera] = {}


class Level(Struct, frozen=True):
    """The frame's cue as a number to plot: -1 unknown, 0 none, 1 watch, 2 caution, 3 warning."""

    level: int


class Unread(Struct, frozen=True):
    """Comes last, if some files of the footage could not be read whole."""

    names: list[str]


LEVELS = {cue: Level(level) for level, cue in enumerate(("unknown", *CUES), -1)}

TOPICS: dict[type, str] = {
    DriveHeader: "/drive",
    Models: "/models",
    Measurements: "/measurements",
    Stamp: "/stamp",
    FrameMessage: "/cues",
    Level: "/level",
    Unread: "/unread",
}
"""Their channels count from 1 in this order, so they are known even if a log's start is lost."""


def schema_name(kind: type) -> str:
    return "pedcue.Drive" if kind is DriveHeader else f"pedcue.{kind.__name__}"


@cache
def schema_of(kind: type) -> bytes:
    """A JSON Schema that Foxglove can read: no reference, union, tuple, map or array of arrays."""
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
            fields = {name: plain(each) for name, each in node["properties"].items()}
            result["properties"] = {
                name: each
                for name, each in fields.items()
                if "items" not in each.get("items", ())
                and (each["type"] != "object" or "properties" in each)
            }
        if node["type"] == "array":
            result["items"] = plain(node["items"] or node["prefixItems"][0])
        return result

    schema = plain(whole)
    # They would be half of the summary, which is written again each second.
    schema["properties"].pop("parameters", None)
    return msgspec.json.encode(schema)
