"""Measurements in, messages out: no pixels, no clock and no I/O. docs/world.md explains it."""

from pedcue.world.world import Models, Step, World

__all__ = ["Models", "Step", "World"]
