"""Measurements in, messages out, with no pixels, clock or I/O: docs/reference/architecture.md."""

from pedcue.world.world import Models, Step, World

__all__ = ["Models", "Step", "World"]
