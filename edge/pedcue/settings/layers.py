"""Settings from files and from the command line, laid over each other."""

import contextlib
import copy
import logging
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import inspect
from msgspec.structs import asdict

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.scene import with_profiles
from pedcue.settings.toml import convert, fields_of, read_toml
from pedcue.settings.wiring import Alert

log = logging.getLogger(__name__)

SYSTEM_SETTINGS = Path("/etc/pedcue/pedcue.toml")

_PROFILES = ("camera.profile", "cameras.NAME.profile", "vehicle.profile")
_RETIRED_CUES = ("sudden_range_m", "sudden_margin_m", "blind_hold_s", "blind_speed_mps")
_PINS_OF_0_2 = {"left_pin": 17, "ready_pin": 22, "unknown_pin": 26, "buzzer_pin": 13}
PATH_SETTINGS = {
    "can": ("dbc",),
    "capture": ("password_file",),
    "mqtt": ("password_file", "ca_file", "cert_file", "key_file"),
    "recorder": ("folder",),
    "runtime": ("status_file",),
    "update": ("state_dir", "public_key"),
}


FileName = str | os.PathLike[str]
Layer = tuple[str, dict[str, Any]]
"""Where a table comes from, and the table."""


@dataclass(frozen=True)
class Layers:
    """Later files win over earlier ones, and each `SECTION.KEY=VALUE` over all files."""

    files: tuple[Layer, ...] = ()
    assigned: tuple[Layer, ...] = ()

    @classmethod
    def read(cls, files: Iterable[Path] = (), assignments: Iterable[str] = ()) -> "Layers":
        tables = ((str(path), _anchored(read_toml(path), Path(path).parent)) for path in files)
        return cls(
            tuple((origin, without_retired(table, origin)) for origin, table in tables),
            (("--set", without_retired(merged(map(_assigned, assignments)), "--set")),),
        )

    def settings(self, base: Layer = ("", {})) -> Settings:
        """Every layer overrides `base`, and so do the layers' profiles."""
        layers = (*self.files, *self.assigned)
        settings = convert(base[1], Settings, base[0])
        # Checked after each layer, so that a refusal names the file at fault.
        for count, (origin, _) in enumerate(layers, 1):
            table = merged(table for _, table in layers[:count])
            settings = convert(
                merged([base[1], with_profiles(table, origin)]), Settings, origin, _PROFILES
            )
        return settings

    def table(self) -> dict[str, Any]:
        """A copy of all the layers, merged into one table."""
        return copy.deepcopy(merged(table for _, table in (*self.files, *self.assigned)))


def sections_of(table: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The table's sections by their headings, with one for each further camera."""
    further = {f"cameras.{name}": keys for name, keys in table.get("cameras", {}).items()}
    return {name: keys for name, keys in table.items() if name != "cameras"} | further


def by_name(table: dict[str, Any]) -> dict[str, Any]:
    """The table's values by their full names, such as `cameras.rear.height_m`."""
    sections = sections_of(table).items()
    return {f"{heading}.{key}": each for heading, keys in sections for key, each in keys.items()}


def nested(keys: Sequence[str], value: Any) -> dict[str, Any]:
    """A table that holds only `value`, under these keys in turn."""
    for key in reversed(keys):
        value = {key: value}
    return value


def load_settings(
    files: FileName | Iterable[FileName] = (), assignments: str | Iterable[str] = ()
) -> Settings:
    """From TOML files and then each `SECTION.KEY=VALUE`, checked as --config and --set are."""
    files = [files] if isinstance(files, str | os.PathLike) else files
    assignments = [assignments] if isinstance(assignments, str) else assignments
    try:
        layers = Layers.read(map(Path, files), assignments)
    except OSError as error:
        raise PedcueError(f"{error.filename}: {error.strerror}") from None
    return layers.settings()


def without_retired(table: dict[str, Any], origin: str) -> dict[str, Any]:
    table = _with_free_pins(table, origin)
    if not isinstance(cues := table.get("cues"), dict):
        return table
    for name in filter(cues.__contains__, _RETIRED_CUES):
        log.warning("%s: cues.%s has no effect any more, and can be removed", origin, name)
    return table | {"cues": {key: cues[key] for key in cues if key not in _RETIRED_CUES}}


def _with_free_pins(table: dict[str, Any], origin: str) -> dict[str, Any]:
    """A file of 0.2.0 may have chosen a pin that has since become another's default."""
    if not isinstance(given := table.get("alert"), dict):
        return table

    def clash(defaults: dict[str, Any]) -> bool:
        pins = [str(given.get(key, pin)) for key, pin in defaults.items() if "_pin" in key and pin]
        return len(set(pins)) < len(pins)

    if not clash(asdict(Alert())) or clash(asdict(Alert()) | _PINS_OF_0_2):
        return table
    log.warning("%s: a pin has two uses, so those left out are as in 0.2.0; set all six", origin)
    return table | {"alert": _PINS_OF_0_2 | given}


def merged(tables: Iterable[dict[str, Any]]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    for table in tables:
        for name, section in table.items():
            both = isinstance(section, dict) and isinstance(whole.get(name), dict)
            whole[name] = merged([whole[name], section]) if both else section
    return whole


def _anchored(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A relative path in a file is taken from that file's folder."""

    def anchor(value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(item) for item in value]
        return str(folder / value) if value and isinstance(value, str) else value

    for name, keys in PATH_SETTINGS.items():
        if isinstance(section := table.get(name), dict):
            section.update({key: anchor(section[key]) for key in keys if key in section})
    return table


def _assigned(assignment: str) -> dict[str, Any]:
    """The value is read as TOML, but text needs no quotes."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise PedcueError("--set: write SECTION.KEY=VALUE, as in camera.hfov_deg=66")
    kind = fields_of(Settings).get(re.sub(r"\Acameras\.[^.]+", "cameras.NAME", name))
    choices = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    is_text = any(isinstance(choice, inspect.StrType) for choice in choices)
    value: Any = text
    if not is_text or text.startswith(("[", '"', "'")):
        with contextlib.suppress(ValueError, RecursionError):
            value = tomllib.loads(f"value = {text}")["value"]
    return nested(name.split(".", 2 if name.startswith("cameras.") else 1), value)
