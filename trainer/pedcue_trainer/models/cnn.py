"""The baselines of Lee, Yang and Oh: a shallow and a three-layer convolutional network."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
import torch
from msgspec import Meta
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from pedcue.records import Floats
from pedcue_trainer.models.base import Arrays, CropModel, Features
from pedcue_trainer.models.nets import LOSSES
from pedcue_trainer.nn import loop
from pedcue_trainer.nn.optimisers import OneCycle

_BATCH = 64
_MIDDLE_LEVEL, _LEVELS_PER_UNIT = 64, 32


@dataclass(repr=False, eq=False, kw_only=True)
class CNN(CropModel):
    """A layer is a convolution, batch norm, a ReLU and max pooling; a linear layer ends the net.
    The first has `width` filters of 5x5, and each later one twice as many as the last, of 3x3."""

    layers: Annotated[int, Meta(ge=1, le=5)] = 3
    width: Annotated[int, Meta(ge=1, le=256)] = 16
    stride: Annotated[int, Meta(ge=1, le=4)] = 1
    pool: Annotated[int, Meta(ge=1, le=8)] = 2
    loss: Literal["crammer_singer", "softmax"] = "softmax"
    steps: Annotated[int, Meta(ge=10)] = 1000
    learning_rate: Annotated[float, Meta(gt=0)] = 0.005
    weight_decay: Annotated[float, Meta(ge=0)] = 0.05

    def why_not_compiled(self) -> str:
        return "CNN does not compile to .crpf"

    def module(self) -> nn.Module:
        """From `front_.features`, as floats of [N, channels, rows, columns], to logits."""
        check_is_fitted(self)
        network = self._network(0)
        network.load_state_dict({k: torch.from_numpy(v) for k, v in self.parts_["net"].items()})
        return network.eval()

    def learn(self, features: Features, targets: Floats) -> None:
        self._part("net", partial(self._train, features, targets))

    @torch.no_grad()
    def answer(self, features: Features) -> Floats:
        network, batches = self.module(), torch.from_numpy(features).split(_BATCH)
        return torch.cat([network(_planes(batch)) for batch in batches]).softmax(dim=1).numpy()

    def _train(self, features: Features, targets: Floats, rng: np.random.Generator) -> Arrays:
        network = self._network(int(rng.integers(1 << 31)))
        inputs, wanted = torch.from_numpy(features), torch.from_numpy(targets)
        draws = np.resize(rng.permutation(len(inputs)), self.steps * _BATCH).reshape(-1, _BATCH)

        def loss(step: int, rows: Tensor) -> Tensor:
            return LOSSES[self.loss](network(_planes(inputs[rows])), wanted[rows]).mean()

        optimiser = OneCycle(
            network, self.steps, self.learning_rate, self.weight_decay, fused=False
        )
        loop.train(torch.from_numpy(draws), loss, optimiser, self.axis_.name)
        return {name: value.contiguous().numpy() for name, value in network.state_dict().items()}

    def _network(self, seed: int) -> nn.Module:
        rows, columns, depth = self.front_.feature_shape
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = nn.Sequential(_Centre())
            for layer in range(self.layers):
                side, stride = (3, 1) if layer else (5, self.stride)
                filters = self.width << layer
                network.append(nn.Conv2d(depth, filters, side, stride, side // 2, bias=False))
                # Pooling before the ReLU gives the same numbers for less work.
                network.append(nn.BatchNorm2d(filters))
                network.extend([nn.MaxPool2d(self.pool, ceil_mode=True), nn.ReLU()])
                rows, columns = (-(-each // (stride * self.pool)) for each in (rows, columns))
                depth = filters
            network.extend([nn.Flatten(), nn.Linear(rows * columns * depth, self.axis_.bins)])
        nn.init.zeros_(network[-1].get_parameter("weight"))
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class _Centre(nn.Module):
    def forward(self, levels: Tensor) -> Tensor:
        return (levels - _MIDDLE_LEVEL) / _LEVELS_PER_UNIT


def _planes(features: Tensor) -> Tensor:
    return features.permute(0, 3, 1, 2).float()
