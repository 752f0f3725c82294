"""The convolutional random projection net (Lee, Yang and Oh): filters on random rectangles, a
ReLU, a fixed sparse projection, batch norm and a linear layer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor

from pedcue.forest import CropFrontEnd, Crops
from pedcue.forest.backbone import Backbone
from pedcue.forest.layout import CHUNK
from pedcue.records import Floats
from pedcue_trainer.models.backbone import front_end_of, learned_channels
from pedcue_trainer.models.base import Count, CropModel, Features
from pedcue_trainer.models.pictures import Pictures
from pedcue_trainer.models.targets import Target
from pedcue_trainer.nn import loop
from pedcue_trainer.nn.hardware import CPU_DTYPE
from pedcue_trainer.nn.optimisers import OneCycle

_LEVELS_PER_UNIT = 32
_BATCH = 256


class Net(NamedTuple):
    """A trained net, with the mean image and everything after the ReLU folded in."""

    rectangles: NDArray[np.intp]
    """[filters, 4] top, left, bottom and right, in cells."""
    filters: Floats
    """[filters, features], zero outside each rectangle."""
    filter_bias: Floats
    peaks: Floats
    """How high each filter's response goes, for quantising it."""
    matrix: Floats
    bias: Floats

    def probabilities(self, features: Features, dtype: torch.dtype = torch.float32) -> Floats:
        filters, filter_bias, matrix, bias = (
            torch.from_numpy(each).to(dtype)
            for each in (self.filters, self.filter_bias, self.matrix, self.bias)
        )
        batches = torch.from_numpy(features).flatten(1).split(_BATCH)
        hidden = (
            torch.cat([batch.to(dtype) @ filters.T for batch in batches]).add(filter_bias).relu()
        )
        return (hidden @ matrix.T + bias).softmax(dim=1).numpy()


@dataclass(repr=False, eq=False, kw_only=True)
class NetModel(CropModel):
    """The settings of a net, and its training."""

    filters: Annotated[int, Meta(ge=2, le=1024)] = 100
    max_filter_side: Annotated[float, Meta(gt=0, le=1)] = 1.0
    projection_share: Annotated[float, Meta(gt=0, le=1)] = 0.5
    projection_nonzeros: Count = 2
    loss: Literal["crammer_singer", "softmax"] = "crammer_singer"
    steps: Annotated[int, Meta(ge=10)] = 400
    learning_rate: Annotated[float, Meta(gt=0)] = 0.01
    weight_decay: Annotated[float, Meta(ge=0)] = 0.1
    backbone: Any = None
    """See `backbone.BackboneChoice`. A recipe has the table [stem] in its place."""
    backbone_steps: Count = 3000

    def _front_end_for(self, given: Pictures) -> CropFrontEnd:
        front = super()._front_end_for(given)
        if self.backbone is not None and self.channels != "pixels":
            raise ValueError("a backbone reads pixels, so leave channels and cell_px out")
        return front if self.backbone is None else front_end_of(self.backbone, front)

    def _training_channels(
        self, front: CropFrontEnd, crops: Crops, targets: list[Target], checkpoint: Path | None
    ) -> tuple[Backbone | None, Features, list[Floats]]:
        if self.backbone is None:
            return super()._training_channels(front, crops, targets, checkpoint)
        return learned_channels(
            self.backbone, self.backbone_steps, front, crops, targets, self._seed(), checkpoint
        )

    def _train_nets(
        self,
        count: int,
        features: Features,
        targets: Floats,
        reach: Floats,
        rng: np.random.Generator,
    ) -> list[Net]:
        """Trains `count` nets side by side. Samples are drawn in proportion to their reach."""
        shape = features.shape[1:]
        rectangles = random_rectangles(count * self.filters, shape, self.max_filter_side, rng)
        rows = max(1, round(self.filters * self.projection_share))
        projections = [
            sparse_projection(rows, self.filters, self.projection_nonzeros, rng)
            for _ in range(count)
        ]
        nets = _Nets(rectangles, shape, np.stack(projections), targets.shape[1], rng)
        draws = torch.from_numpy(
            rng.choice(len(reach), (self.steps, _BATCH), p=reach / reach.sum())
        )
        inputs, wanted = torch.from_numpy(features).flatten(1), torch.from_numpy(targets)
        mean = inputs[draws[:8].flatten()].float().mean(dim=0).round()

        def batch(rows: Tensor) -> Tensor:
            # The one large product of a step runs twice as fast in bfloat16, on a CPU that has it.
            return inputs.index_select(0, rows).to(CPU_DTYPE).sub_(mean.to(CPU_DTYPE))

        def loss(step: int, rows: Tensor) -> Tensor:
            return LOSSES[self.loss](nets(batch(rows)), wanted[rows]).mean(dim=1).sum()

        optimiser = OneCycle(
            nets,
            self.steps,
            self.learning_rate,
            self.weight_decay,
            pct_start=0.15,
            cycle_momentum=False,
        )
        loop.train(draws, loss, optimiser)
        sample = draws[-8:].flatten()
        return nets.folded(batch(sample), wanted[sample], mean)


def random_rectangles(
    count: int, shape: tuple[int, ...], max_side: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Any size at any place, each widened to fill the last chunk that a kernel reads of a row."""
    rows, columns, depth = shape
    longest = max(1, round(max_side * max(rows, columns)))
    heights = rng.integers(1, min(longest, rows) + 1, count)
    widths = rng.integers(1, min(longest, columns) + 1, count)
    widths = np.minimum(-(-widths * depth // CHUNK) * CHUNK // depth, columns)
    tops, lefts = rng.integers(rows - heights + 1), rng.integers(columns - widths + 1)
    return np.column_stack([tops, lefts, tops + heights, lefts + widths])


def sparse_projection(rows: int, columns: int, nonzeros: int, rng: np.random.Generator) -> Floats:
    """Random signs, dealt out so that no filter is used twice before all are used once."""
    rounds = -(-rows * nonzeros // columns)
    dealt = np.concatenate([rng.permutation(columns) for _ in range(rounds)])[: rows * nonzeros]
    matrix = np.zeros((rows, columns), np.float32)
    matrix[np.arange(rows).repeat(nonzeros), dealt] = rng.choice([-1, 1], len(dealt))
    return matrix


def crammer_singer(scores: Tensor, wanted: Tensor) -> Tensor:
    """The best right class must lead the best wrong one by 1. Coarse labels have several."""
    right = wanted >= 0.5 * wanted.amax(dim=-1, keepdim=True)
    margin = scores.masked_fill(~right, -1e4).amax(-1) - scores.masked_fill(right, -1e4).amax(-1)
    return (1 - margin).relu()


def cross_entropy(scores: Tensor, wanted: Tensor) -> Tensor:
    return -(scores.log_softmax(dim=-1) * wanted).sum(dim=-1)


LOSSES = {"crammer_singer": crammer_singer, "softmax": cross_entropy}


class _Nets(torch.nn.Module):
    """Independent nets that share one matrix product over the input."""

    def __init__(
        self,
        rectangles: NDArray[np.intp],
        shape: tuple[int, ...],
        projections: Floats,
        classes: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        inside = np.zeros((len(rectangles), *shape), np.bool_)
        for mask, (top, left, bottom, right) in zip(inside, rectangles, strict=True):
            mask[top:bottom, left:right] = True
        inside = inside.reshape(len(rectangles), -1)
        sizes = inside.sum(axis=1)
        self.rectangles, self.dense_shape = rectangles, inside.shape
        self.places = torch.from_numpy(np.flatnonzero(inside))
        # Weights are kept at one scale, so that small and large filters learn at one pace.
        self.scales = torch.tensor((8 / np.sqrt(sizes) / _LEVELS_PER_UNIT).repeat(sizes)).float()
        self.projections = torch.from_numpy(projections)
        count, rows, filters = projections.shape
        self.weights = torch.nn.Parameter(torch.tensor(rng.normal(0, 0.03, sizes.sum())).float())
        self.filter_bias = torch.nn.Parameter(torch.zeros(count, 1, filters))
        self.linear = torch.nn.Parameter(
            torch.tensor(rng.normal(0, 0.02, (count, rows, classes))).float()
        )
        self.bias = torch.nn.Parameter(torch.zeros(count, 1, classes))

    def _filters(self, dtype: torch.dtype) -> Tensor:
        dense = torch.zeros(self.dense_shape[0] * self.dense_shape[1], dtype=dtype)
        return dense.scatter_(0, self.places, (self.weights * self.scales).to(dtype)).view(
            self.dense_shape
        )

    def _hidden(self, inputs: Tensor) -> Tensor:
        responses = (inputs @ self._filters(inputs.dtype).T).float()
        by_net = responses.view(len(inputs), len(self.bias), -1).transpose(0, 1)
        return (by_net + self.filter_bias).relu()

    def forward(self, inputs: Tensor) -> Tensor:
        projected = self._hidden(inputs) @ self.projections.mT
        centred = projected - projected.mean(dim=1, keepdim=True)
        normalised = centred * (centred.square().mean(dim=1, keepdim=True) + 1e-3).rsqrt()
        return normalised @ self.linear + self.bias

    @torch.no_grad()
    def folded(self, inputs: Tensor, wanted: Tensor, mean: Tensor) -> list[Net]:
        """Folds projection, batch norm and the linear layer into one matrix.

        It is scaled so that its softmax is calibrated, which a hinge loss does not ensure.
        """
        hidden = self._hidden(inputs)
        variance, centre = torch.var_mean(hidden @ self.projections.mT, dim=1, keepdim=True)
        scaled = self.linear * (variance + 1e-3).rsqrt().mT
        matrices, biases = self.projections.mT @ scaled, self.bias - centre @ scaled
        gains = torch.logspace(-1, 3, 17, base=2).view(-1, 1, 1, 1)
        losses = cross_entropy(gains * (hidden @ matrices + biases), wanted).mean(dim=-1)
        gain = gains[losses.argmin(dim=0), 0]
        filters = self._filters(torch.float32).view(len(biases), -1, len(mean))
        parts = (
            filters,
            self.filter_bias[:, 0] - filters @ mean,
            hidden.amax(dim=1),
            (matrices * gain).mT,
            (biases * gain)[:, 0],
        )
        rectangles = self.rectangles.reshape(len(biases), -1, 4)
        arrays = [part.contiguous().numpy() for part in parts]
        return [Net(*fields) for fields in zip(rectangles, *arrays, strict=True)]
