"""The backbone as it is trained: the detector's backbone to stride 16, under a linear layer."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pedcue.forest.layout import BACKBONE_INPUT_ZERO
from pedcue_trainer.nn.layers import Conv
from pedcue_trainer.nn.mobilenet import WIDTHS, MobileNet

STRIDE = 16
BACKBONE_DEPTH = WIDTHS["full"].at(STRIDE)
LEVELS_PER_DEVIATION = 24
"""The front end scales its pixel channels to this standard deviation."""


def standardised(channels: NDArray[np.uint8] | Tensor) -> Tensor:
    """[N, 3, height, width] of unit variance, from the front end's pixel channels."""
    levels = torch.as_tensor(channels).permute(0, 3, 1, 2).float()
    return levels.sub_(BACKBONE_INPUT_ZERO).div_(LEVELS_PER_DEVIATION)


class BackboneNet(nn.Module):
    """Gives the logits of all axes, side by side, and the backbone's features."""

    def __init__(
        self,
        backbone: MobileNet,
        crop_shape: tuple[int, int],
        depth: int,
        bins: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            backbone.to_stride_4,
            backbone.to_stride_8,
            backbone.to_stride_16,
            Conv(BACKBONE_DEPTH, depth),
        )
        rows, columns = (-(-side // STRIDE) for side in crop_shape)
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(rows * columns * depth, bins)
        nn.init.zeros_(self.linear.weight)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers[:-1](images)
        channels = self.layers[-1](features).permute(0, 2, 3, 1)
        return self.linear(self.dropout(channels.flatten(1))), features
