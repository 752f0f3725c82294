"""The state of a training run on disk, from which it can be resumed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from pedcue.errors import PedcueError
from pedcue.storage.files import replacing


class Checkpoint:
    """The file is replaced atomically, so an interruption leaves the last whole state."""

    def __init__(self, path: Path, every_steps: int) -> None:
        self.path, self.every_steps = path, every_steps
        self.stored = _read(path) if path.exists() else {}
        """What the file held at the start. Clear it to train afresh."""
        self._parts: Mapping[str, nn.Module | torch.optim.Optimizer] = {}
        self._facts: dict[str, Any] = {}

    @property
    def step(self) -> int:
        """The first step that is still to do."""
        return self.stored.get("step", 0)

    def attach(self, parts: Mapping[str, nn.Module | torch.optim.Optimizer], **facts: Any) -> None:
        """Loads any stored state into `parts`. Each save then holds them, and the `facts`."""
        self._parts, self._facts = parts, facts
        if not self.stored:
            return
        try:
            for name, part in parts.items():
                part.load_state_dict(self.stored[name])
        except (KeyError, ValueError, RuntimeError):
            raise PedcueError(
                f"{self.path}: is for another network, or other layers of it"
            ) from None

    def save(self, step: int) -> None:
        state = {name: part.state_dict() for name, part in self._parts.items()}
        with replacing(self.path) as file:
            torch.save(state | self._facts | {"step": step}, file)


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, "cpu", weights_only=True))
    except Exception:  # PyTorch raises nearly anything for a damaged file
        raise PedcueError(f"{path}: damaged; delete it to train afresh") from None
