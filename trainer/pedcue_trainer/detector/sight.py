"""Trains the sight head on the finished network's features, which it leaves as they are."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from pedcue_trainer.detector.layers import normalised
from pedcue_trainer.detector.network import Network, SightHead
from pedcue_trainer.detector.probing import NO_CAUSE, Lesson
from pedcue_trainer.hardware import fast_precision

_BATCH = 16
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
_CAUSE_WEIGHT = 0.5


def train_sight(network: Network, lessons: Iterable[Lesson], epochs: int) -> SightHead:
    batches, remaining = [], iter(lessons)
    while batch := list(islice(remaining, _BATCH)):
        canvases, *labels = zip(*batch, strict=True)
        with torch.no_grad(), fast_precision():
            features = network.backbone(normalised(canvases), 32)
        batches.append((features, *(torch.tensor(np.array(each)) for each in labels)))

    head = SightHead().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, epochs * len(batches))
    progress = tqdm(range(epochs), "sight", mininterval=10)
    for _ in progress:
        losses = []
        for index in torch.randperm(len(batches)).tolist():
            features, *labels = batches[index]
            with fast_precision():
                logits = head(features)
            loss = _loss(logits.float(), *labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        progress.set_postfix(loss=f"{np.mean(losses):.3f}")
    return head.eval()


def _loss(logits: Tensor, sight: Tensor, street_level: Tensor, cause: Tensor) -> Tensor:
    """A cause is asked for only where people were missed."""
    cause = cause[:, None, None].expand_as(sight)
    missed = (1 - sight).nan_to_num().float() * (cause != NO_CAUSE)
    naming = functional.cross_entropy(logits[:, 2:], cause, ignore_index=NO_CAUSE, reduction="none")
    cause_loss = (naming * missed).sum() / missed.sum().clamp(min=1)
    return (
        _entropy(logits[:, 0], sight)
        + _entropy(logits[:, 1], street_level)
        + _CAUSE_WEIGHT * cause_loss
    )


def _entropy(logits: Tensor, labels: Tensor) -> Tensor:
    known = ~labels.isnan()
    total = functional.binary_cross_entropy_with_logits(
        logits[known], labels[known].float(), reduction="sum"
    )
    return total / known.sum().clamp(min=1)
