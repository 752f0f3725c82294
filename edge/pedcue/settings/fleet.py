"""Which settings an update may carry. They override a unit's files, but not its calibration."""

import logging
from pathlib import Path
from typing import Any

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.layers import Layers, by_name, sections_of, without_retired
from pedcue.settings.scene import LENS_KEYS, with_profiles
from pedcue.settings.toml import read_toml

log = logging.getLogger(__name__)

# A slipped decimal point must not take the warnings from a whole fleet.
_LEAST_WARN_TTC_S = 1.0
_CALIBRATION = ("camera", "vehicle")


def may_be_signed(name: str) -> bool:
    """This is an allow list, so a new setting is refused until it is added here.

    Each allowed one can change between two frames, and none is a key, a path, an address or a pin.
    """
    if name.startswith("cameras."):
        return name.rpartition(".")[2] not in ("source", "fps", "rotation_deg")
    if name.partition(".")[0] in (*_CALIBRATION, "cues"):
        return name not in ("camera.fps", "vehicle.name")
    return name in ("runtime.min_fps", "runtime.hot_c")


def read_fleet_settings(path: Path) -> dict[str, Any]:
    """Refuses a file that is not valid by itself, or that holds what may not be signed."""
    table = without_retired(read_toml(path), str(path))
    if Layers(files=((str(path), table),)).settings().cues.warn_ttc_s < _LEAST_WARN_TTC_S:
        raise PedcueError(
            f"{path}: cues.warn_ttc_s under {_LEAST_WARN_TTC_S:g} s leaves no time to react; "
            "only a unit's own file may set that"
        )
    if barred := [name for name in by_name(table) if not may_be_signed(name)]:
        raise PedcueError(
            f"{path}: an update cannot change {', '.join(barred)}; that is for each unit's own file"
        )
    return table


def with_fleet(own: Layers, path: Path) -> Settings:
    """The fleet's settings win over the unit's files, except in its calibration. --set wins."""
    fleet = read_fleet_settings(path)
    # An update calibrates the cameras that a unit has, and cannot give it more.
    fitted = own.settings().cameras
    fleet["cameras"] = {
        name: keys for name, keys in fleet.get("cameras", {}).items() if name in fitted
    }
    for origin, table in (*own.files, *own.assigned):
        given, expanded = sections_of(table), sections_of(with_profiles(table, origin))
        for section, keys in sections_of(fleet).items():
            if not section.startswith(_CALIBRATION):
                continue
            measured = {*given.get(section, ()), *expanded.get(section, ())}
            if section != "vehicle" and measured & LENS_KEYS:
                measured |= LENS_KEYS
            for key in sorted(measured & keys.keys()):
                del keys[key]
                log.info("the update's %s.%s gives way to %s", section, key, origin)
    return Layers((*own.files, (path.name, fleet)), own.assigned).settings()
