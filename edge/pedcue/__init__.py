"""Pedestrian cues from a vehicle's cameras, on the CPU alone. See docs/reference/python.md."""

from typing import TYPE_CHECKING

from pedcue.errors import PedcueError
from pedcue.system.lazy import on_first_use

if TYPE_CHECKING:
    from pedcue.bundle import Bundle, default_bundle
    from pedcue.forest import Axis, Forest
    from pedcue.messages import EventMessage, FrameMessage, Pedestrian
    from pedcue.pipeline import Pipeline
    from pedcue.records import Detections, Frame, Tracks, VehicleMotion
    from pedcue.settings import Settings
    from pedcue.settings.layers import load_settings
    from pedcue.sources.live_camera import LiveCamera
    from pedcue.sources.video import read_video
    from pedcue.world import Step
    from pedcue.world.forecast import PredictedPath
else:
    # So that a command which needs no models starts at once.
    __getattr__ = on_first_use(
        __name__,
        {
            "bundle": ("Bundle", "default_bundle"),
            "forest": ("Axis", "Forest"),
            "messages": ("EventMessage", "FrameMessage", "Pedestrian"),
            "pipeline": ("Pipeline",),
            "records": ("Detections", "Frame", "Tracks", "VehicleMotion"),
            "sources.live_camera": ("LiveCamera",),
            "settings": ("Settings",),
            "settings.layers": ("load_settings",),
            "sources.video": ("read_video",),
            "world": ("Step",),
            "world.forecast": ("PredictedPath",),
        },
    )

__version__ = "0.3.0"
__all__ = [
    "Axis",
    "Bundle",
    "Detections",
    "EventMessage",
    "Forest",
    "Frame",
    "FrameMessage",
    "LiveCamera",
    "PedcueError",
    "Pedestrian",
    "Pipeline",
    "PredictedPath",
    "Settings",
    "Step",
    "Tracks",
    "VehicleMotion",
    "default_bundle",
    "load_settings",
    "read_video",
]
