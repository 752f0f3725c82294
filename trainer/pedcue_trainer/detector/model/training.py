"""Trains the street network. Crops depend only on the seed and the step, so a run can resume."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from pedcue_trainer.detector.augment.drawing import Batch, CropRenderer
from pedcue_trainer.detector.augment.plan import CropPlan
from pedcue_trainer.detector.augment.planner import CropPlanner
from pedcue_trainer.detector.data.dataset import StreetDataset
from pedcue_trainer.detector.model.loss import detection_loss, ground_loss
from pedcue_trainer.detector.model.network import StreetNet
from pedcue_trainer.detector.recipe import Training
from pedcue_trainer.nn import loop
from pedcue_trainer.nn.checkpoints import Checkpoint
from pedcue_trainer.nn.dino import FeatureDistillation, load_dino, patch_features
from pedcue_trainer.nn.hardware import CPU, fast_precision, prefetched, training_device
from pedcue_trainer.nn.layers import normalised
from pedcue_trainer.nn.optimisers import WarmupStableDecay

_FAR_CROPS, _NEAR_CROPS = 4, 3
"""In a batch: at the scale of the band, and of the whole pass."""
_NEAR_WEIGHT = 0.7
_AVERAGE_EVERY_STEPS = 8
_SAVE_EVERY_STEPS = 200
_DISTIL_EVERY_CROPS, _DISTILLED_ZOOM = 9, 1.4
_DISTILLATION_WEIGHTS = 1.5, 0.3
"""At the start and at the end."""


@dataclass(frozen=True)
class _Plans:
    """Plans the crops of any step, the far ones first."""

    before: CropPlanner
    after: CropPlanner
    """This planner also draws from the clips that are held out at first."""
    plan: Training
    seed: int

    def __call__(self, step: int) -> list[CropPlan]:
        rng, plan = np.random.default_rng([self.seed, step]), self.plan
        planner = self.before if step < plan.held_out_until * plan.steps else self.after
        scales = np.repeat(
            [False, True], np.multiply([_FAR_CROPS, _NEAR_CROPS], plan.batches_a_step)
        )
        return [planner.crop(is_near, rng) for is_near in scales]


def train(
    network: StreetNet,
    dataset: StreetDataset,
    plan: Training,
    seed: int,
    path: Path,
    start: Callable[[], None] = lambda: None,
) -> None:
    """Trains to the plan's number of steps, resuming from the checkpoint at `path` if there is one.

    If there is none, or it has gone beyond those steps, `start` gives `network` its first weights.
    `network` is left on the CPU, with the moving average of its weights.
    """
    checkpoint = Checkpoint(path, _SAVE_EVERY_STEPS)
    if checkpoint.step > plan.steps:
        checkpoint.stored.clear()
    if not checkpoint.stored:
        start()
    device = training_device()
    dino = load_dino().to(device) if plan.distil_dino and plan.steps else None
    _choose_trained_layers(network, plan)
    learner = nn.ModuleDict(
        {"network": network, "distillation": FeatureDistillation(network.widths.at(16))}
    )
    learner.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
    optimiser = WarmupStableDecay(
        learner,
        plan.steps,
        plan.learning_rate,
        plan.weight_decay,
        lambda name: plan.backbone_rate_share if "backbone" in name else 1.0,
    )
    checkpoint.attach({"learner": learner, "average": average, "optimiser": optimiser.adam})

    before, after = (
        CropPlanner(each, plan.street_share) for each in (dataset.without_held_out(), dataset)
    )
    renderer = CropRenderer(dataset.cutouts, device)

    def loss(step: int, crops: list[CropPlan]) -> Tensor:
        batch = renderer.batch(crops, np.random.default_rng([seed, step, 1]))
        return _loss(learner, dino, batch, step / plan.steps)

    def update_average(done: int) -> None:
        if done % _AVERAGE_EVERY_STEPS == 0 or done == plan.steps:
            average.update_parameters(network)

    network.train()
    batches = prefetched(_Plans(before, after, plan, seed), range(checkpoint.step, plan.steps))
    loop.train(batches, loss, optimiser, "Training", checkpoint, update_average)
    network.load_state_dict(average.module.state_dict())
    network.to(CPU).eval()


def _choose_trained_layers(network: StreetNet, plan: Training) -> None:
    if plan.whole_backbone:
        network.requires_grad_(True)
    if not plan.backbone_rate_share:
        # With the ground head and the norms frozen too, only the detections can change.
        norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
        for part in (network.backbone, network.ground, *norms):
            part.requires_grad_(False)


def _loss(
    learner: nn.ModuleDict, dino: nn.Module | None, batch: Batch, done_share: float
) -> Tensor:
    """Far and near crops share one pass through the backbone, and so one set of norms."""
    network, distillation = cast(tuple[StreetNet, FeatureDistillation], tuple(learner.values()))
    images = normalised(batch.images)
    split = len(images) * _FAR_CROPS // (_FAR_CROPS + _NEAR_CROPS)
    far, near = slice(split), slice(split, None)
    with fast_precision(images.device):
        fine, middle = network.backbone(images, 16)
        levels = [fine[near], middle[near], network.backbone.to_stride_32(middle[near])]
        in_band, in_whole = network.far([fine[far], middle[far]]), network.near(levels)
        loss = _NEAR_WEIGHT * ground_loss(network.ground(levels), batch.part(near))
        if dino:
            few = slice(None, None, _DISTIL_EVERY_CROPS)
            with torch.no_grad():
                wanted = patch_features(dino, images[few], _DISTILLED_ZOOM)
            weight = float(np.interp(done_share, (0, 1), _DISTILLATION_WEIGHTS))
            loss = loss + weight * distillation.loss(middle[few], wanted)
    loss = loss + _NEAR_WEIGHT * detection_loss(in_whole, batch.part(near))
    return loss + detection_loss(in_band, batch.part(far))
