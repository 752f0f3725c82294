"""Which settings the fitting page may save, and how they override the unit's files."""

import copy
import logging
from typing import Any

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.layers import Layers, by_name, sections_of
from pedcue.settings.scene import LENS_KEYS

log = logging.getLogger(__name__)

ORIGIN = "the fitting page"

Table = dict[str, Any]


def may_be_fitted(name: str, value: object, own: Settings) -> bool:
    """This is an allow list, so a new setting is refused until it is added here.

    No allowed setting is a key, a path or an address, and none changes what is sent on a bus.
    """
    section, _, key = name.rpartition(".")
    if section in ("camera", "vehicle", *(f"cameras.{each}" for each in own.cameras)):
        return key not in ("source", "fps")
    if name == "can.channel":
        return not (own.can.channel or str(value).startswith("/")) and _only_listens(own, value)
    if name == "can.bitrate":
        return _only_listens(own, own.can.channel)
    return name == "capture.rotation_deg" or (name == "alert.enabled" and value is True)


def checked_fitted(own: Layers, fitted: Table) -> Layers:
    """The unit's layers with this one on top. It is checked like a file, and against the list."""
    layers = _laid_over(own, fitted)
    layers.settings()
    if barred := _barred(own.settings(), fitted):
        raise PedcueError(f"{ORIGIN}: {', '.join(barred)} can be set only in the unit's own file")
    return layers


def with_fitted(own: Layers, fitted: Table) -> Layers:
    usable = still_usable(own, fitted)
    return _laid_over(own, usable) if usable else own


def still_usable(own: Layers, fitted: Table) -> Table:
    """The unit's file may have changed since the fitting. Sections that still fit it are kept."""
    kept = Table()
    for name, section in fitted.items():
        if name == "cameras":
            section = {key: section[key] for key in section if key in own.settings().cameras}
        try:
            checked_fitted(own, kept | {name: section})
            kept[name] = section
        except PedcueError as error:
            log.warning("%s; its [%s] is not used", error, name)
    return kept


def _only_listens(own: Settings, channel: object) -> bool:
    return not own.can.is_active and not (channel and channel == own.can_cues.channel)


def _barred(own: Settings, fitted: Table) -> list[str]:
    named = by_name(fitted)
    unknown = [f"cameras.{name}" for name in fitted.get("cameras", ()) if name not in own.cameras]
    return unknown or [name for name, value in named.items() if not may_be_fitted(name, value, own)]


def _laid_over(own: Layers, fitted: Table) -> Layers:
    files = copy.deepcopy(own.files)
    lenses = [
        heading
        for heading, section in sections_of(fitted).items()
        if heading.startswith("camera") and LENS_KEYS & section.keys()
    ]
    for _, table in files:
        for heading in sections_of(table).keys() & lenses:
            for key in LENS_KEYS:
                sections_of(table)[heading].pop(key, None)
    return Layers((*files, (ORIGIN, fitted)), own.assigned)
