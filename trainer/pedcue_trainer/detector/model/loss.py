"""The street network's losses, and the assignment of cells to people.

Cells are chosen as in TOOD (Feng et al., 2021): those whose score and box already agree best
with a person. A cell learns to score the overlap of its box, so scores rank boxes by quality.
"""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from pedcue.perception.detector.grids import BOX_CODE_OFFSET, BOX_CODE_STRIDES
from pedcue.perception.detector.street import ROAD_CELLS_A_SIDE
from pedcue_trainer.detector.augment.drawing import Batch
from pedcue_trainer.detector.model.network import People

# The longer side of the people that each level is assigned. Bounds keep the range of the
# box codes small, and so their int8 steps fine.
_SIDES_PX = {8: (0, 72), 16: (48, 176), 32: (112, math.inf)}
_CELLS_PER_PERSON = 7
_BOX_WEIGHT = 2.0
_ROAD_WEIGHT = 3.0
_TINY = 1e-9


def decode(outputs: People) -> tuple[Tensor, Tensor]:
    """Logits [crops, cells] and boxes [crops, cells, 4]."""
    centres, strides, _ = _cells(outputs.logits)
    code = torch.cat([each.flatten(2) for each in outputs.codes], 2).transpose(1, 2).float()
    reach = (code * BOX_CODE_STRIDES + BOX_CODE_OFFSET) * strides[:, None]
    boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
    return torch.cat([each.flatten(1) for each in outputs.logits], 1).float(), boxes


def ground_loss(outputs: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy of the road and of lying below the horizon, in the crops that know them."""
    road, below = outputs.float().split(ROAD_CELLS_A_SIDE**2, 1)
    rows = torch.arange(1, below.shape[2] + 1, device=below.device)[:, None]
    is_below = (rows - batch.horizons_px.nan_to_num().view(-1, 1, 1, 1).float() / 8).clamp(0, 1)

    def entropy(logits: Tensor, wanted: Tensor) -> Tensor:
        each = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        return each.mean((1, 2, 3))

    road, is_road = functional.pixel_shuffle(road, ROAD_CELLS_A_SIDE), batch.roads[:, None]
    losses = _ROAD_WEIGHT * entropy(road, is_road) + entropy(below, is_below.expand_as(below))
    known = ~batch.horizons_px.isnan()
    return (losses * known).sum() / known.sum().clamp(min=1)


def detection_loss(outputs: People, batch: Batch) -> Tensor:
    centres, strides, sides = _cells(outputs.logits)
    logit, boxes = decode(outputs)
    people, ignored = batch.people, batch.ignored

    with torch.no_grad():
        score = logit.sigmoid()
        target, wanted = _assign(score, boxes, people, centres, strides, sides)
        chosen = target > 0
        inside = (centres >= ignored[:, :, None, :2]) & (centres <= ignored[:, :, None, 2:])
        counts = chosen | ~inside.all(-1).any(1)
    entropy = functional.binary_cross_entropy_with_logits(logit, target, reduction="none")
    score_loss = (entropy * (logit.sigmoid() - target).square() * counts).sum()
    box_loss = ((1 - _overlap(boxes[chosen], wanted[chosen], hull=True)) * target[chosen]).sum()
    return (score_loss + _BOX_WEIGHT * box_loss) / target.sum().clamp(min=len(people))


def _cells(logits: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Every cell's centre, stride and range of sides."""
    return _cells_of(tuple(level.shape[2:] for level in logits), logits[0].device)


@cache
def _cells_of(shapes: tuple[torch.Size], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    rows = []
    for shape, (stride, sides) in zip(shapes, _SIDES_PX.items(), strict=False):
        grid = torch.cartesian_prod(*map(torch.arange, shape)).flip(1)
        constants = torch.tensor([stride, *sides]).expand(len(grid), 3)
        rows.append(torch.cat([(grid + 0.5) * stride, constants], 1))
    table = torch.cat(rows).to(device)
    return table[:, :2], table[:, 2], table[:, 3:]


def _assign(
    score: Tensor, boxes: Tensor, people: Tensor, centres: Tensor, strides: Tensor, sides: Tensor
) -> tuple[Tensor, Tensor]:
    """The score [crops, cells] and the box [crops, cells, 4] that each cell should give."""
    size = (people[..., 2:] - people[..., :2])[:, :, None]
    middle = (people[..., 2:] + people[..., :2])[:, :, None] / 2
    near = (centres - middle).abs() < torch.maximum(0.45 * size, 0.6 * strides[:, None])
    longer = size.amax(-1)
    candidate = near.all(-1) & (longer > sides[:, 0]) & (longer <= sides[:, 1])
    crop, person, cell = candidate.nonzero(as_tuple=True)
    overlap, fit = torch.zeros(2, *candidate.shape, device=candidate.device)
    overlaps = _overlap(boxes[crop, cell], people[crop, person]).clamp(min=0.01)
    overlap[crop, person, cell] = overlaps
    fit[crop, person, cell] = score[crop, cell].sqrt() * overlaps**4

    overlap *= fit >= fit.topk(_CELLS_PER_PERSON, -1).values[..., -1:]
    best, owner = overlap.max(1)
    fit *= (overlap == best[:, None]) & (overlap > 0)
    target = fit / fit.amax(-1, keepdim=True).clamp(min=1e-20) * overlap.amax(-1, keepdim=True)
    return target.amax(1), people.gather(1, owner[..., None].expand(-1, -1, 4))


def _overlap(boxes: Tensor, others: Tensor, *, hull: bool = False) -> Tensor:
    """Row by row IoU; with `hull`, the generalised IoU, which has a slope for boxes apart."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    (low, high), (other_low, other_high) = boxes.chunk(2, -1), others.chunk(2, -1)
    shared = area(low.maximum(other_low), high.minimum(other_high))
    union = area(low, high) + area(other_low, other_high) - shared + _TINY
    if not hull:
        return shared / union
    around = area(low.minimum(other_low), high.maximum(other_high)) + _TINY
    return shared / union - (around - union) / around
