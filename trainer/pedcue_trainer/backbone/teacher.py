"""The backbone's teacher: DINOv2, fine-tuned on the same labels. It then labels every crop."""

import re

import torch
from torch import Tensor, nn
from torch.nn import functional

from pedcue_trainer.nn.dino import DEPTH, PATCH_PX, load_dino, patch_features

TEACHER_RATE = 6e-4
_DINO_RATE_SHARE, _SHARE_A_LAYER = 0.12, 0.85
_LAYERS = 12
_TOKENS = 128
_GRID = 4, 4


class Teacher(nn.Module):
    """Its inputs and outputs are those of `BackboneNet`."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.dino = load_dino(drop_path_rate=0.1)
        self.narrow = nn.Conv2d(DEPTH, 96, 1)
        self.linear = nn.Linear(96 * _GRID[0] * _GRID[1], bins)
        nn.init.zeros_(self.linear.weight)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        height, width = images.shape[2:]
        zoom = min(PATCH_PX * (_TOKENS / height / width) ** 0.5, 1.75)
        features = patch_features(self.dino, images, zoom)
        pooled = functional.adaptive_avg_pool2d(torch.relu(self.narrow(features)), _GRID)
        return self.linear(pooled.flatten(1)), features

    def rate_share(self, name: str) -> float:
        """Layer-wise decay of the learning rate: the earlier a layer, the less it changes."""
        if not name.startswith("dino."):
            return 1.0
        layer = re.search(r"layer\.(\d+)", name)
        depth = int(layer[1]) + 1 if layer else _LAYERS * ("embeddings" not in name)
        return float(_DINO_RATE_SHARE * _SHARE_A_LAYER ** (_LAYERS - depth))
