"""The crops of one training step, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pedcue.records import Boxes
from pedcue_trainer.detector.crop import ROAD_STRIDE, Crop


class Batch(NamedTuple):
    images: Tensor
    """[crops, height, width, 3] levels."""
    people: Tensor
    """[crops, most boxes, 4], filled up with empty boxes far outside the crop; so is `ignored`."""
    ignored: Tensor
    roads: Tensor
    horizons_px: Tensor
    """NaN where the ground is not known."""

    @classmethod
    def of(cls, crops: Sequence[Crop]) -> "Batch":
        images = np.stack([crop.image for crop in crops])
        no_road = np.zeros(np.array(images.shape[1:3]) // ROAD_STRIDE, np.uint8)
        return cls(
            torch.from_numpy(images),
            _padded([crop.people for crop in crops]),
            _padded([crop.ignored for crop in crops]),
            torch.from_numpy(
                np.stack([no_road if each.road is None else each.road for each in crops])
            ),
            torch.tensor([np.nan if each.road is None else each.horizon_px for each in crops]),
        )

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(each.to(device, non_blocking=True) for each in self))


def _padded(boxes: list[Boxes]) -> Tensor:
    rows = [*map(torch.from_numpy, boxes), torch.zeros(1, 4)]
    return pad_sequence(rows, batch_first=True, padding_value=-1e3)[:-1]
