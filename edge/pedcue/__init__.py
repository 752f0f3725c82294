"""Pedestrian cues from a forward camera, on the CPU alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pedcue.errors import PedcueError

if TYPE_CHECKING:
    from pedcue.bundle import Bundle, default_bundle
    from pedcue.forest import Forest
    from pedcue.pipeline import Pipeline
    from pedcue.records import Frame
    from pedcue.settings import Settings

__version__ = "0.2.0"
__all__ = ["Bundle", "Forest", "Frame", "PedcueError", "Pipeline", "Settings", "default_bundle"]

# Imported on first use, so that a command which needs no models starts at once.
_HOMES = {
    "Bundle": "bundle",
    "Forest": "forest",
    "Frame": "records",
    "Pipeline": "pipeline",
    "Settings": "settings",
    "default_bundle": "bundle",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pedcue' has no attribute {name!r}")
    return getattr(import_module(f"pedcue.{_HOMES[name]}"), name)
