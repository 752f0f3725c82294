"""The training loop. A step's crops depend only on the seed and the step, so runs resume."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from pedcue.errors import PedcueError
from pedcue_trainer.detector.augment.drawing import Batch, CropRenderer
from pedcue_trainer.detector.augment.plan import CropPlan
from pedcue_trainer.detector.augment.planner import CropPlanner
from pedcue_trainer.detector.data.dataset import StreetDataset
from pedcue_trainer.detector.model.loss import detection_loss, ground_loss
from pedcue_trainer.detector.model.network import StreetNet
from pedcue_trainer.detector.recipe import Training
from pedcue_trainer.nn.checkpoints import read_checkpoint, save_checkpoint
from pedcue_trainer.nn.dino import FeatureDistillation, load_dino, patch_features
from pedcue_trainer.nn.hardware import CPU, drawn_ahead, fast_precision, training_device
from pedcue_trainer.nn.layers import normalised
from pedcue_trainer.nn.optimisers import Optimiser, scheduled

_FAR_CROPS, _NEAR_CROPS = 4, 3
"""In a batch: at the scale of the band, and of the whole pass."""
_NEAR_WEIGHT = 0.7
_AVERAGE_EVERY_STEPS = 8
_SAVE_EVERY_STEPS = 200
_DISTIL_EVERY_CROPS, _DISTILLED_ZOOM = 9, 1.4
_DISTILLATION_WEIGHTS = 1.5, 0.3
"""At the start and at the end."""
_FORMAT = 4


@dataclass(frozen=True)
class _Plans:
    """The plans of any step, the far crops first."""

    before: CropPlanner
    after: CropPlanner
    """With the clips that are held out at first."""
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
    network: StreetNet, dataset: StreetDataset, plan: Training, seed: int, checkpoint: Path
) -> None:
    """Trains to the plan's number of steps, going on from `checkpoint` if there is one. `network`
    is left on the CPU, with the running average of its weights."""
    device = training_device()
    dino = load_dino().to(device) if plan.imitate_dino and plan.steps else None
    if plan.whole_backbone:
        network.requires_grad_(True)
    if not plan.backbone_rate_share:
        # The road and the visibility then stay exactly as they are, and so do all the norms.
        norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
        for part in (network.backbone, network.ground, *norms):
            part.requires_grad_(False)
    learner = nn.ModuleDict(
        {"network": network, "distillation": FeatureDistillation(network.widths.at(16))}
    )
    learner.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
    optimiser = Optimiser(learner, lambda name: plan.backbone_rate_share ** ("backbone" in name))
    parts: dict[str, Any] = {"learner": learner, "average": average, "optimiser": optimiser}
    first = _resume(parts, checkpoint) if checkpoint.exists() else 0

    before, after = (
        CropPlanner(each, plan.street_share) for each in (dataset.without_held_out(), dataset)
    )
    steps, losses = range(first, plan.steps), []
    drawer, all_plans = CropRenderer(dataset.cutouts, device), _Plans(before, after, plan, seed)
    progress = tqdm(
        drawn_ahead(all_plans, steps), "Training", plan.steps, initial=first, mininterval=5
    )
    network.train()
    for step, plans in zip(steps, progress, strict=True):
        batch = drawer.batch(plans, np.random.default_rng([seed, step, 1]))
        loss = _loss(learner, dino, batch, step / plan.steps)
        optimiser.descend(loss, plan.learning_rate * scheduled(step, plan.steps), plan.weight_decay)
        losses.append(loss.detach())
        if (done := step + 1) % _AVERAGE_EVERY_STEPS == 0 or done == plan.steps:
            average.update_parameters(network)
        if done % _SAVE_EVERY_STEPS == 0 or done == plan.steps:
            progress.set_postfix(loss=f"{torch.stack(losses).mean():.3f}")
            losses.clear()
            state = {name: part.state_dict() for name, part in parts.items()}
            save_checkpoint(state | {"format": _FORMAT, "step": done}, checkpoint)
    network.load_state_dict(average.module.state_dict())
    network.to(CPU).eval()


def _resume(parts: dict[str, Any], checkpoint: Path) -> int:
    state = read_checkpoint(checkpoint)
    if state.get("format") != _FORMAT:
        raise PedcueError(
            f"{checkpoint}: not a checkpoint of this version; give that run's weights.safetensors "
            "as start_from, and another --out"
        )
    try:
        for name, part in parts.items():
            part.load_state_dict(state[name])
    except (ValueError, RuntimeError):
        raise PedcueError(f"{checkpoint}: is for another network, or other layers of it") from None
    return state["step"]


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
