"""The street network: one backbone, applied to the whole frame small and to a band of it large."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from pedcue.perception.detector.band import BAND_STRIDES
from pedcue.perception.detector.street import (
    CAUSES_OF_BLINDNESS,
    ROAD_CELLS_A_SIDE,
    WHOLE_STRIDES,
)
from pedcue.settings.device import NetworkSize
from pedcue_trainer.nn.layers import Conv, doubled
from pedcue_trainer.nn.mobilenet import WIDTHS, MobileNet, Widths

_VISIBILITY_WIDTH = 48
_PRIOR_LOGIT = -4.6  # one cell in a hundred holds a person


class People(NamedTuple):
    """A head's outputs, with one tensor for each stride from 8 up."""

    logits: list[Tensor]
    codes: list[Tensor]


def _output(inputs: int, outputs: int, bias: float = 0.0) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 1)
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.constant_(cast(Tensor, layer.bias), bias)
    return layer


class _PyramidLevel(nn.Module):
    def __init__(self, inputs: int, wide: int, narrow: int) -> None:
        super().__init__()
        self.lateral = Conv(inputs, wide)
        self.tower = nn.Sequential(
            Conv(wide, narrow, 3), Conv(narrow, narrow, 3, depthwise=True), Conv(narrow, wide)
        )
        self.score = _output(wide, 1, _PRIOR_LOGIT)
        self.box = _output(wide, 4)


class _PeopleHead(nn.ModuleList):
    """A feature pyramid, each level with its own score and box layers."""

    def __init__(self, strides: tuple[int, ...], widths: Widths) -> None:
        super().__init__(
            _PyramidLevel(widths.at(stride), widths.wide_head, widths.narrow_head)
            for stride in strides
        )

    def forward(self, levels: list[Tensor]) -> People:
        people, tower = People([], []), None
        for level, features in reversed(
            list(zip(cast(list[_PyramidLevel], self), levels, strict=True))
        ):
            features = level.lateral(features)
            tower = level.tower(features if tower is None else features + doubled(tower))
            people.logits.insert(0, level.score(tower))
            people.codes.insert(0, level.box(tower))
        return people


class _Context(nn.Module):
    """Features at stride 16, with the mean over the whole picture added as context."""

    def __init__(self, widths: Widths, width: int) -> None:
        super().__init__()
        self.middle, self.coarse = Conv(widths.at(16), width), Conv(widths.at(32), width)
        self.gather = Conv(width, width, 3)
        self.overall = nn.Conv2d(width, width, 1)
        self.merge = Conv(width, width, 3)

    def forward(self, middle: Tensor, coarse: Tensor, extra: Tensor | None = None) -> Tensor:
        features = self.middle(middle) + doubled(self.coarse(coarse))
        features = self.gather(features if extra is None else features + extra)
        return self.merge(features + self.overall(features.mean((2, 3), keepdim=True)))


class _GroundHead(nn.Module):
    """At stride 8, logits: of road in each part of a cell, then of lying below the horizon."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        narrow = widths.narrow_head
        self.context, self.fine = _Context(widths, narrow), Conv(widths.at(8), narrow)
        self.tower = nn.Sequential(
            Conv(narrow, narrow, 3, depthwise=True),
            Conv(narrow, narrow),
            _output(narrow, ROAD_CELLS_A_SIDE**2 + 1),
        )

    def forward(self, levels: list[Tensor]) -> Tensor:
        return self.tower(self.fine(levels[0]) + doubled(self.context(*levels[1:])))


class _VisibilityHead(nn.Module):
    """At stride 16, the logits of `StreetMaps`: visibility, street level, and each cause."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        width = _VISIBILITY_WIDTH
        self.fine, self.context = Conv(widths.at(8), width, 2, 2), _Context(widths, width)
        self.output = _output(width, 2 + len(CAUSES_OF_BLINDNESS))

    def forward(self, levels: list[Tensor]) -> Tensor:
        return self.output(self.context(*levels[1:], self.fine(levels[0])))


class StreetNet(nn.Module):
    """Takes normalised images."""

    def __init__(self, size: NetworkSize = "full") -> None:
        super().__init__()
        self.widths = widths = WIDTHS[size]
        self.backbone = MobileNet(widths)
        self.far = _PeopleHead(BAND_STRIDES, widths)
        self.near = _PeopleHead(WHOLE_STRIDES, widths)
        self.ground = _GroundHead(widths)
        self.visibility = _VisibilityHead(widths)

    def in_band(self, images: Tensor) -> People:
        return self.far(self.backbone(images, 16))

    def in_whole(self, images: Tensor) -> tuple[People, Tensor, Tensor]:
        """People, and the answers of the ground head and of the visibility head."""
        levels = self.backbone(images, 32)
        return self.near(levels), self.ground(levels), self.visibility(levels)

    @torch.no_grad()
    def rescale_logits(self, gain: float, shift: float, large_shift: float) -> None:
        """The focal loss gives low scores, so this spreads them over the range that tracks need.

        The scores of large people are lower still, so their levels also get `large_shift`.
        """
        large = list(self.near)[1:]
        for level in cast(list[_PyramidLevel], [*self.far, *self.near]):
            level.score.weight.mul_(gain)
            cast(Tensor, level.score.bias).mul_(gain).add_(shift + large_shift * (level in large))
