"""The backbone's training loop. Its crops depend only on the seed and the step, so runs resume."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from pedcue.forest import Axis
from pedcue_trainer.backbone import teacher as teaching
from pedcue_trainer.backbone.network import BACKBONE_DEPTH, BackboneNet, standardised
from pedcue_trainer.data.augment import CropSampler
from pedcue_trainer.data.samples import mirrored_bins
from pedcue_trainer.nn.checkpoints import read_checkpoint, save_checkpoint
from pedcue_trainer.nn.dino import FeatureDistillation
from pedcue_trainer.nn.hardware import CPU, drawn_ahead, fast_precision, training_device
from pedcue_trainer.nn.optimisers import Optimiser, scheduled
from pedcue_trainer.recipes.schema import BackboneTable, Recipe

_CROPS_A_DRAW = 1024
_SAVE_EVERY_STEPS = 500
_BACKBONE_ONLY_WEIGHT = 0.3
_LABEL_SHARE = 0.25
_BLENDED_SHARE = 0.4
_IMITATION_WEIGHT = 2.0

Targets = list[Tensor]
"""[crops, bins] for each declared axis; a row of zeros teaches nothing."""


class Course:
    """Trains networks on one recipe's crops, and keeps each one's state in a file."""

    def __init__(self, draws: CropSampler, recipe: Recipe, plan: BackboneTable) -> None:
        self._draws, self._recipe, self._plan = draws, recipe, plan
        self._axes = recipe.declared_axes
        self._bins = [axis.bins for axis in self._axes]

    def teacher(self, design: str, path: Path) -> teaching.Teacher:
        plan = self._plan
        torch.manual_seed(self._recipe.seed)
        teacher = teaching.Teacher(sum(self._bins))
        state = read_checkpoint(path) if path.exists() else {}
        if state.get("design") == design:
            teacher.load_state_dict(state["network"])
        else:
            state = {"design": design, "step": 0}

        def loss(images: Tensor, labels: Targets) -> Tensor:
            return self._entropy(teacher(images)[0], labels)

        optimiser = Optimiser(teacher.to(training_device()), teacher.rate_share)
        self._run(teacher, optimiser, loss, teaching.LEARNING_RATE, plan.teacher_steps, state, path)
        return teacher.eval()

    def train(
        self,
        network: BackboneNet,
        teacher: teaching.Teacher | None,
        state: dict[str, Any],
        path: Path,
    ) -> None:
        """Goes on from `state` to the plan's number of steps."""
        plan = self._plan

        def loss(images: Tensor, labels: Targets) -> Tensor:
            if teacher is None:
                return self._entropy(network(images)[0], labels)
            images, labels = _blended(images, labels)
            with torch.no_grad():
                told, their_features = teacher(images)
            logits, features = network(images)
            imitating = _IMITATION_WEIGHT * imitation.loss(features, their_features)
            return self._entropy(logits, self._with_answers(labels, told)) + imitating

        imitation = FeatureDistillation(BACKBONE_DEPTH)
        learner = nn.Sequential(network, imitation)
        if "network" in state:
            learner.load_state_dict(state["network"])
        learner.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._run(learner, Optimiser(learner), loss, plan.learning_rate, plan.steps, state, path)
        network.to(CPU)

    def _run(
        self,
        module: nn.Module,
        optimiser: Optimiser,
        loss_of: Callable[[Tensor, Targets], Tensor],
        learning_rate: float,
        steps: int,
        state: dict[str, Any],
        path: Path,
    ) -> None:
        if "optimiser" in state:
            optimiser.load_state_dict(state["optimiser"])
        module.train()
        done, losses = state["step"], []
        batches = enumerate(self._batches(done, steps), done)
        progress = tqdm(batches, path.stem, steps, initial=done, mininterval=30)
        for step, (channels, *labels) in progress:
            torch.manual_seed(step)
            with fast_precision(training_device()):
                loss = loss_of(standardised(channels), labels)
            optimiser.descend(loss, learning_rate * scheduled(step, steps), self._plan.weight_decay)
            losses.append(loss.detach())
            if (step + 1) % _SAVE_EVERY_STEPS == 0 or step + 1 == steps:
                progress.set_postfix(loss=f"{torch.stack(losses).mean():.3f}")
                losses.clear()
                state.update(
                    network=module.state_dict(), optimiser=optimiser.state_dict(), step=step + 1
                )
                save_checkpoint(state, path)

    def _batches(self, first: int, end: int) -> Iterator[tuple[Tensor, ...]]:
        """Channels and targets for each of these steps. Drawing is cheaper many crops at a time."""
        size = self._plan.batch
        each = max(1, _CROPS_A_DRAW // size)
        draw = partial(_draw, self._draws, self._recipe, each * size)
        batches = chain.from_iterable(
            zip(
                *(part.to(training_device(), non_blocking=True).split(size) for part in drawn),
                strict=True,
            )
            for drawn in drawn_ahead(draw, range(first // each, -(-end // each)))
        )
        return islice(batches, first % each, max(first % each + end - first, 0))

    def _entropy(self, logits: Tensor, targets: Targets) -> Tensor:
        losses = []
        for axis, own, wanted in zip(
            self._axes, logits.float().split(self._bins, 1), targets, strict=True
        ):
            weight = _BACKBONE_ONLY_WEIGHT if self._recipe.axes[axis.name].backbone_only else 1
            wanted = settled(axis, wanted, own.detach().softmax(dim=1))
            losses.append(-weight * (own.log_softmax(dim=1) * wanted).sum(dim=1).mean())
        return torch.stack(losses).sum()

    def _with_answers(self, labels: Targets, logits: Tensor) -> Targets:
        answers = [each.softmax(dim=1) for each in logits.float().split(self._bins, 1)]
        return taught(self._axes, labels, answers)


def _draw(draws: CropSampler, recipe: Recipe, count: int, index: int) -> list[Tensor]:
    crops, wanted = draws.draw(count, np.random.default_rng([recipe.seed, index]))
    return list(map(torch.from_numpy, (recipe.front.features(crops), *wanted.values())))


def _blended(images: Tensor, labels: Targets) -> tuple[Tensor, Targets]:
    """Some crops get a ghost of another, and so become pictures that only a teacher can label
    (Beyer et al., 2022). A few thousand people then last for millions of crops."""
    count = len(images)
    blends = torch.arange(count, device=images.device) < _BLENDED_SHARE * count
    share = (torch.rand(count, device=images.device) / 2 * blends).view(-1, 1, 1, 1)
    return images.lerp(images.flip(0), share), [each * ~blends[:, None] for each in labels]


def taught(axes: list[Axis], labels: Targets, answers: Targets) -> Targets:
    """A teacher's answers, drawn toward the labels where there are any. Which way a tree faces is
    no lesson, so other axes count by the chance that the crop is not background."""
    mixed = []
    for axis, label, answer in zip(axes, labels, answers, strict=True):
        known = label.sum(dim=1, keepdim=True)
        mixed.append(answer + _LABEL_SHARE * (settled(axis, label, answer) - known * answer))
    for axis, chances in zip(axes, mixed, strict=True):
        if "background" in axis.classes:
            present = 1 - chances[:, axis.classes.index("background"), None]
            return [each if each is chances else each * present for each in mixed]
    return mixed


def settled(axis: Axis, wanted: Tensor, answers: Tensor) -> Tensor:
    """Where a label leaves open to which side someone is turned, `answers` decide. Cross-entropy
    with the result has the gradient of a loss on the sum of both sides."""
    if axis.kind != "circular" or (mirrored := _mirrored(axis, wanted.device)) is None:
        return wanted
    odds = wanted * (answers + 1e-6)
    return (wanted + wanted[:, mirrored]) * odds / (odds + odds[:, mirrored] + 1e-20)


@cache
def _mirrored(axis: Axis, device: torch.device) -> Tensor | None:
    """Kept on the device, since a copy to a GPU waits for all its work."""
    bins = mirrored_bins(axis)
    return None if -1 in bins else torch.tensor(bins, device=device)
