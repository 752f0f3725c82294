"""Measurements in, cues out: no pixels, no clock, no I/O."""

from pedcue.scene.scene import Scene

__all__ = ["Scene"]
