"""DINOv2-small (Oquab et al., 2023): far too slow for a Pi, but it has seen 142 million photos."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pedcue_trainer.nn.pretrained import from_hub

NAME = "facebook/dinov2-small"
PATCH_PX = 14
DEPTH = 384


def load_dino(**options: Any) -> nn.Module:
    """`options` are those of transformers' `from_pretrained`."""
    return from_hub("Dinov2Model", NAME, **options)


def patch_features(dino: nn.Module, images: Tensor, zoom: float) -> Tensor:
    """[N, depth, rows, columns] of normalised images, which are first enlarged by about `zoom`."""
    grid = [max(1, round(side * zoom / PATCH_PX)) for side in images.shape[2:]]
    pixels = functional.interpolate(images, [side * PATCH_PX for side in grid], mode="bilinear")
    tokens: Tensor = dino(pixels).last_hidden_state[:, 1:]
    return tokens.mT.unflatten(2, grid)


class FeatureDistillation(nn.Sequential):
    """Layers that predict a teacher's features from a network's. They are used only in training.

    With labels alone, a small network forgets its general features and overfits its few photos.
    """

    def __init__(self, depth: int) -> None:
        hidden = 4 * depth
        super().__init__(nn.Conv2d(depth, hidden, 1), nn.GELU(), nn.Conv2d(hidden, DEPTH, 1))

    def loss(self, features: Tensor, teachers: Tensor) -> Tensor:
        wanted = functional.adaptive_avg_pool2d(teachers.float(), (*features.shape[2:],))
        # The mean is removed, since it is easy to learn and carries no information.
        wanted = wanted - wanted.mean((0, 2, 3), keepdim=True)
        return 1 - torch.cosine_similarity(self(features).float(), wanted).mean()
