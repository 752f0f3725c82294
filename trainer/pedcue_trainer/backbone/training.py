"""Trains a backbone. Its crops depend only on the seed and the step, so a run can resume."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pedcue.forest import Axis
from pedcue_trainer.backbone.network import BACKBONE_DEPTH, BackboneNet, standardised
from pedcue_trainer.backbone.teacher import TEACHER_RATE, Teacher
from pedcue_trainer.data.augment import CropSampler
from pedcue_trainer.data.samples import mirrored_bins
from pedcue_trainer.nn import loop
from pedcue_trainer.nn.checkpoints import Checkpoint
from pedcue_trainer.nn.dino import FeatureDistillation
from pedcue_trainer.nn.hardware import CPU, fast_precision, prefetched, training_device
from pedcue_trainer.nn.optimisers import Optimiser, WarmupStableDecay
from pedcue_trainer.recipes.schema import BackboneTable, Recipe

SAVE_EVERY_STEPS = 500

_CROPS_A_DRAW = 1024
_BACKBONE_ONLY_WEIGHT = 0.3
_LABEL_SHARE = 0.25
_MIXUP_SHARE = 0.4
_DISTILLATION_WEIGHT = 2.0

Targets = list[Tensor]
"""[crops, bins] for each declared axis; a crop with no label has a row of zeros."""


class BackboneTrainer:
    """Trains a backbone and its teacher on one recipe's crops."""

    def __init__(self, sampler: CropSampler, recipe: Recipe, plan: BackboneTable) -> None:
        self._sampler, self._recipe, self._plan = sampler, recipe, plan
        self._axes = recipe.declared_axes
        self._bins = [axis.bins for axis in self._axes]

    def train_teacher(self, design: str, path: Path) -> Teacher:
        """A checkpoint at `path` is resumed if it has this `design`, and is otherwise replaced."""
        plan = self._plan
        torch.manual_seed(self._recipe.seed)
        teacher = Teacher(sum(self._bins)).to(training_device())
        checkpoint = Checkpoint(path, SAVE_EVERY_STEPS)
        if checkpoint.stored.get("design") != design:
            checkpoint.stored.clear()

        def loss(images: Tensor, labels: Targets) -> Tensor:
            return self._cross_entropy(teacher(images)[0], labels)

        optimiser = WarmupStableDecay(
            teacher.train(), plan.teacher_steps, TEACHER_RATE, plan.weight_decay, teacher.rate_share
        )
        checkpoint.attach({"network": teacher, "optimiser": optimiser.adam}, design=design)
        self._train(loss, optimiser, "Teacher", checkpoint)
        return teacher.eval()

    def train(
        self, network: BackboneNet, teacher: Teacher | None, checkpoint: Checkpoint, **facts: Any
    ) -> None:
        """Trains to the plan's number of steps. `facts` are saved with the checkpoint."""
        plan, distillation = self._plan, FeatureDistillation(BACKBONE_DEPTH)

        def loss(images: Tensor, labels: Targets) -> Tensor:
            if teacher is None:
                return self._cross_entropy(network(images)[0], labels)
            images, labels = _mixup(images, labels)
            with torch.no_grad():
                teacher_logits, teacher_features = teacher(images)
            logits, features = network(images)
            feature_loss = _DISTILLATION_WEIGHT * distillation.loss(features, teacher_features)
            answers = [each.softmax(dim=1) for each in teacher_logits.float().split(self._bins, 1)]
            targets = soft_targets(self._axes, labels, answers)
            return self._cross_entropy(logits, targets) + feature_loss

        learner = nn.Sequential(network, distillation).train()
        learner.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = WarmupStableDecay(learner, plan.steps, plan.learning_rate, plan.weight_decay)
        checkpoint.attach({"network": learner, "optimiser": optimiser.adam}, **facts)
        self._train(loss, optimiser, "Backbone", checkpoint)
        network.to(CPU)

    def _train(
        self,
        loss_of: Callable[[Tensor, Targets], Tensor],
        optimiser: Optimiser,
        title: str,
        checkpoint: Checkpoint,
    ) -> None:
        def loss(step: int, batch: tuple[Tensor, ...]) -> Tensor:
            channels, *labels = batch
            torch.manual_seed(step)  # so that a resumed run gets the same dropout and mixup
            with fast_precision(training_device()):
                return loss_of(standardised(channels), labels)

        batches = self._batches(checkpoint.step, optimiser.steps)
        loop.train(batches, loss, optimiser, title, checkpoint)

    def _batches(self, first: int, end: int) -> Iterator[tuple[Tensor, ...]]:
        """Channels and targets for each of these steps. Drawing is cheaper many crops at a time."""
        size = self._plan.batch
        each = max(1, _CROPS_A_DRAW // size)
        draw = partial(_draw, self._sampler, self._recipe, each * size)
        batches = chain.from_iterable(
            zip(
                *(part.to(training_device(), non_blocking=True).split(size) for part in drawn),
                strict=True,
            )
            for drawn in prefetched(draw, range(first // each, -(-end // each)))
        )
        return islice(batches, first % each, max(first % each + end - first, 0))

    def _cross_entropy(self, logits: Tensor, targets: Targets) -> Tensor:
        losses = []
        for axis, own, wanted in zip(
            self._axes, logits.float().split(self._bins, 1), targets, strict=True
        ):
            weight = _BACKBONE_ONLY_WEIGHT if self._recipe.axes[axis.name].backbone_only else 1
            wanted = resolve_side(axis, wanted, own.detach().softmax(dim=1))
            losses.append(-weight * (own.log_softmax(dim=1) * wanted).sum(dim=1).mean())
        return torch.stack(losses).sum()


def _draw(sampler: CropSampler, recipe: Recipe, count: int, index: int) -> list[Tensor]:
    crops, wanted = sampler.draw(count, np.random.default_rng([recipe.seed, index]))
    return list(map(torch.from_numpy, (recipe.front.features(crops), *wanted.values())))


def _mixup(images: Tensor, labels: Targets) -> tuple[Tensor, Targets]:
    """Blends some crops with others and drops their labels, so the teacher labels them instead.

    This makes millions of different crops out of a few thousand people (Beyer et al., 2022).
    """
    count = len(images)
    blends = torch.arange(count, device=images.device) < _MIXUP_SHARE * count
    share = (torch.rand(count, device=images.device) / 2 * blends).view(-1, 1, 1, 1)
    return images.lerp(images.flip(0), share), [each * ~blends[:, None] for each in labels]


def soft_targets(axes: list[Axis], labels: Targets, answers: Targets) -> Targets:
    """A teacher's answers, mixed with the labels where there are any.

    Background has no yaw or posture. So if an axis has the class `background`, the targets of the
    other axes are weighted by the probability that the crop shows someone.
    """
    mixed = []
    for axis, label, answer in zip(axes, labels, answers, strict=True):
        known = label.sum(dim=1, keepdim=True)
        mixed.append(answer + _LABEL_SHARE * (resolve_side(axis, label, answer) - known * answer))
    for axis, shares in zip(axes, mixed, strict=True):
        if "background" in axis.classes:
            present = 1 - shares[:, axis.classes.index("background"), None]
            return [each if each is shares else each * present for each in mixed]
    return mixed


def resolve_side(axis: Axis, wanted: Tensor, answers: Tensor) -> Tensor:
    """Shares a label such as "left or right" between the two sides as the model's `answers` do.

    Cross-entropy with the result has the gradient of a loss on the sum of both sides.
    """
    if axis.kind != "circular" or (mirrored := _mirrored(axis, wanted.device)) is None:
        return wanted
    odds = wanted * (answers + 1e-6)
    return (wanted + wanted[:, mirrored]) * odds / (odds + odds[:, mirrored] + 1e-20)


@cache
def _mirrored(axis: Axis, device: torch.device) -> Tensor | None:
    """Kept on the device, since a copy to a GPU waits for all its work."""
    bins = mirrored_bins(axis)
    return None if -1 in bins else torch.tensor(bins, device=device)
