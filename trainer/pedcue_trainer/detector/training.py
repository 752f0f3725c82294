"""The training loop. A step's crops depend only on the seed and the checkpoint, so runs resume."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from pedcue.errors import PedcueError
from pedcue.records import Floats
from pedcue_trainer.checkpoints import read_checkpoint, save_checkpoint
from pedcue_trainer.detector.backbone import CHANNELS
from pedcue_trainer.detector.batch import Batch
from pedcue_trainer.detector.layers import normalised
from pedcue_trainer.detector.loss import detection_loss, ground_loss
from pedcue_trainer.detector.material import Material
from pedcue_trainer.detector.mining import mine
from pedcue_trainer.detector.network import Network
from pedcue_trainer.detector.recipe import Recipe
from pedcue_trainer.detector.sampler import CropSampler, Subject
from pedcue_trainer.dino import Imitation, load_dino, patch_features
from pedcue_trainer.hardware import drawn_ahead, fast_precision, training_device
from pedcue_trainer.optimising import Optimiser, scheduled

# Crops in a batch, their shape and their subjects' heights.
FAR = 18, (160, 160), (16.0, 100.0)
NEAR = 8, (160, 352), (20.0, 260.0)
# Far and near batches differ, and driving has one set of norms for both: so do the last steps.
_FIXED_NORMS_SHARE = 0.12
_AVERAGE_EVERY_STEPS = 16
_SAVE_EVERY_STEPS = 500
_MOST_MISTAKES = 4000
_IMITATED_SHARE, _IMITATED_ZOOM, _IMITATION_WEIGHT = 0.25, 1.4, 1.5
_FORMAT = 3


def train(network: Network, material: Material, recipe: Recipe, checkpoint: Path) -> None:
    """Trains to the recipe's number of steps, going on from `checkpoint` if there is one."""
    plan = recipe.training
    dino = load_dino().to(training_device()) if plan.imitate_dino else None
    if plan.whole_backbone:
        network.requires_grad_(True)
    learner = nn.ModuleDict({"network": network, "imitation": Imitation(CHANNELS[16])})
    learner.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
    optimiser = Optimiser(learner, lambda name: plan.backbone_rate_share ** ("backbone" in name))
    parts: dict[str, Any] = {"learner": learner, "average": average, "optimiser": optimiser}
    step, mistakes = 0, np.zeros((0, 5))
    if checkpoint.exists():
        state = _read(checkpoint)
        step, mistakes = state["step"], state["mistakes"].numpy()
        try:
            for name, part in parts.items():
                part.load_state_dict(state[name])
        except ValueError:
            raise PedcueError(f"{checkpoint}: is for another training.whole_backbone") from None

    progress, losses = tqdm(desc="training", total=plan.steps, initial=step, mininterval=30), []
    while step < plan.steps:
        if step > 0 and step % plan.mine_every_steps == 0:
            rng, averaged = (
                np.random.default_rng([recipe.seed, step]),
                cast(Network, average.module),
            )
            mined = mine(averaged.eval(), material.pictures, rng)
            mistakes = np.vstack([mistakes, mined])[-_MOST_MISTAKES:]
        for batch in _until_mining(material, mistakes, recipe, step):
            if network.training != (learns_norms := step < (1 - _FIXED_NORMS_SHARE) * plan.steps):
                network.train(learns_norms)
            loss = _loss(learner, dino, batch.to(training_device()), _is_near(step))
            rate = plan.learning_rate * scheduled(step, plan.steps)
            optimiser.descend(loss, rate, plan.weight_decay)
            losses.append(loss.detach())

            step += 1
            progress.update()
            if step % _AVERAGE_EVERY_STEPS == 0 or step == plan.steps:
                average.update_parameters(network)
            if step % _SAVE_EVERY_STEPS == 0 or step == plan.steps:
                progress.set_postfix(loss=f"{torch.stack(losses).mean():.3f}", mined=len(mistakes))
                losses.clear()
                state = {name: part.state_dict() for name, part in parts.items()}
                state |= {"format": _FORMAT, "step": step, "mistakes": torch.tensor(mistakes)}
                save_checkpoint(state, checkpoint)
    progress.close()


def _until_mining(
    material: Material, mistakes: Floats, recipe: Recipe, step: int
) -> Iterator[Batch]:
    plan, pictures = recipe.training, material.pictures
    subjects = [Subject(pictures[int(row[0])], row[1:]) for row in mistakes]
    all_from_step = round(plan.held_out_until * plan.steps)
    held_out = recipe.data.held_out if step < all_from_step else ()
    sampler = CropSampler(material.without(held_out), plan.street_share, subjects)
    next_mining = (step // plan.mine_every_steps + 1) * plan.mine_every_steps
    last = min(next_mining, all_from_step if held_out else plan.steps)
    yield from drawn_ahead(partial(_draw, sampler, recipe), range(step, last))


def _is_near(step: int) -> bool:
    return step % 5 in (0, 2)


def _draw(sampler: CropSampler, recipe: Recipe, step: int) -> Batch:
    rng = np.random.default_rng([recipe.seed, step])
    draw, (count, shape, heights_px) = (
        (sampler.near, NEAR) if _is_near(step) else (sampler.far, FAR)
    )
    count *= recipe.training.batches_a_step
    return Batch.of([draw(shape, heights_px, rng) for _ in range(count)])


def _loss(learner: nn.ModuleDict, dino: nn.Module | None, batch: Batch, is_near: bool) -> Tensor:
    network, imitation = cast(tuple[Network, Imitation], tuple(learner.values()))
    images, loss = normalised(batch.images), batch.people.new_zeros(())
    with fast_precision(images.device):
        levels = network.backbone(images, 32 if is_near else 16)
        people = (network.near if is_near else network.far)(levels)
        if is_near:
            loss = ground_loss(network.ground(levels), batch)
        if dino:
            few = slice(round(_IMITATED_SHARE * len(images)))
            with torch.no_grad():
                wanted = patch_features(dino, images[few], _IMITATED_ZOOM)
            loss = loss + _IMITATION_WEIGHT * imitation.loss(levels[1][few], wanted)
    return loss + detection_loss(people, batch)


def trained_network(checkpoint: Path) -> Network:
    """The running average of the weights, ready to evaluate."""
    average = AveragedModel(Network())
    average.load_state_dict(_read(checkpoint)["average"])
    return cast(Network, average.module.eval())


def _read(checkpoint: Path) -> dict[str, Any]:
    state = read_checkpoint(checkpoint)
    if state.get("format") != _FORMAT:
        raise PedcueError(f"{checkpoint}: not a detector checkpoint of format {_FORMAT}")
    return state
