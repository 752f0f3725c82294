"""The state of a PyTorch training run, kept so that an interruption at any moment spoils none."""

from pathlib import Path
from typing import Any

import torch

from pedcue.errors import PedcueError
from pedcue.storage.files import replacing


def save_checkpoint(state: dict[str, Any], path: Path) -> None:
    with replacing(path) as file:
        torch.save(state, file)


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, "cpu", weights_only=True))
    except FileNotFoundError:
        raise PedcueError(f"{path}: no checkpoint; run `pedcue-train fit` first") from None
    except Exception:  # PyTorch raises nearly anything for a damaged file
        raise PedcueError(f"{path}: damaged; delete it to train afresh") from None
