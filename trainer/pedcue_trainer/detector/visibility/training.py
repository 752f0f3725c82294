"""Trains the visibility head on the finished network's features, which it leaves as they are."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pedcue_trainer.detector.model.network import StreetNet
from pedcue_trainer.detector.visibility.sampling import NO_CAUSE, VisibilitySample
from pedcue_trainer.nn import loop
from pedcue_trainer.nn.hardware import CPU_DTYPE, fast_precision
from pedcue_trainer.nn.layers import normalised
from pedcue_trainer.nn.optimisers import OneCycle

_BATCH = 32
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
_CAUSE_WEIGHT, _STREET_LEVEL_WEIGHT = 0.3, 0.5


def train_visibility(network: StreetNet, samples: Iterable[VisibilitySample], epochs: int) -> None:
    rows: list[tuple[Tensor, ...]] = []
    remaining = iter(samples)
    while batch := list(islice(remaining, _BATCH)):
        canvases, *labels = zip(*batch, strict=True)
        with torch.no_grad(), fast_precision():
            features = network.backbone(normalised(canvases), 32)
        columns = [each.permute(0, 2, 3, 1).bfloat16() for each in features]
        rows += zip(
            *columns, *(torch.tensor(np.array(each)).float() for each in labels), strict=True
        )

    head = network.visibility.train().requires_grad_(True)
    head.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss(step: int, chosen: Tensor) -> Tensor:
        columns = [
            torch.stack(each) for each in zip(*(rows[n] for n in chosen.tolist()), strict=True)
        ]
        with fast_precision():
            logits = head([each.permute(0, 3, 1, 2).to(CPU_DTYPE) for each in columns[:3]])
        return _loss(logits.float(), *columns[3:])

    batches = (each for _ in range(epochs) for each in torch.randperm(len(rows)).split(_BATCH))
    optimiser = OneCycle(head, epochs * -(-len(rows) // _BATCH), _LEARNING_RATE, _WEIGHT_DECAY)
    loop.train(batches, loss, optimiser, "Visibility")
    head.eval()


def _loss(
    logits: Tensor, found: Tensor, sought: Tensor, street_level: Tensor, cause: Tensor
) -> Tensor:
    """The cause of blindness is trained only in cells where a damage hid people."""
    cause = cause.long()[:, None, None].expand_as(found)
    # Misses in an undamaged picture are spread over all its cells. Most happen in crowds, and
    # labels for single cells would teach the head that a crowd means blindness.
    found_share = found.sum((1, 2), keepdim=True) / sought.sum((1, 2), keepdim=True).clamp(min=1e-6)
    sought = torch.where(cause == NO_CAUSE, (sought > 0).float(), sought)
    found = torch.where(cause == NO_CAUSE, found_share * sought, found)
    cause_loss = functional.cross_entropy(
        logits[:, 2:], cause, ignore_index=NO_CAUSE, reduction="none"
    )
    found_loss = _entropy(logits[:, 0], found / sought.clamp(min=1e-6))
    level_loss = _entropy(logits[:, 1], street_level.nan_to_num())
    return (
        _mean(found_loss, sought)
        + _STREET_LEVEL_WEIGHT * _mean(level_loss, ~street_level.isnan())
        + _CAUSE_WEIGHT * _mean(cause_loss, (sought - found) * (cause != NO_CAUSE))
    )


def _entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
