"""From a recipe to its backbone: trained in a run's folder, or taken from another model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn
from tqdm import tqdm

from pedcue.errors import PedcueError
from pedcue.forest import Axis, Crops, Forest
from pedcue.forest.backbone import Backbone, brighter_to_the_right
from pedcue.records import Floats
from pedcue_trainer.backbone.network import LEVELS_PER_DEVIATION, BackboneNet, standardised
from pedcue_trainer.backbone.training import SAVE_EVERY_STEPS, BackboneTrainer, soft_targets
from pedcue_trainer.data.augment import CropSampler
from pedcue_trainer.data.paths import resolve_model
from pedcue_trainer.data.samples import CropSample, data_digest, mirrored_bins
from pedcue_trainer.export.backbone import quantise_backbone
from pedcue_trainer.models.base import Features
from pedcue_trainer.nn.checkpoints import Checkpoint
from pedcue_trainer.nn.mobilenet import MobileNet
from pedcue_trainer.recipes.schema import BackboneTable, Recipe

Readers = Mapping[Axis, Callable[[Features], Floats]]

_CHECKPOINT, _TEACHER = "stem.pt", "teacher.pt"
_NORM_CROPS, _CALIBRATION_CROPS = 1024, 128
_DISTILLED_CROPS, _DISTILLED_A_STEP = 2000, 6
_CROPS_A_DRAW = 2000


@dataclass(frozen=True)
class FrozenBackbone:
    backbone: Backbone
    linear: Readers = field(default_factory=dict)
    """For each axis, the linear layer that it was trained with, applied to the int8 channels."""
    people: set[str] = field(default_factory=set)
    """Everyone it was trained on, in any run."""

    def training_features(
        self, recipe: Recipe, samples: list[CropSample]
    ) -> tuple[Features, dict[str, Floats]]:
        """The backbone's channels of augmented crops, and their targets on each axis.

        The linear layer has seen many more crops than the trees will, so they are distilled from
        its answers as well as trained on the labels.
        """
        sampler, rng = CropSampler(recipe, samples), _rng(recipe, "trees")
        count, axes = recipe.augment.crops, recipe.grown_axes
        features = np.empty((count, *self.backbone.feature_shape), np.uint8)
        wanted = {axis.name: np.empty((count, axis.bins), np.float32) for axis in axes}
        for first in tqdm(range(0, count, _CROPS_A_DRAW), "channels", leave=False):
            rows = slice(first, first + _CROPS_A_DRAW)
            crops, drawn = sampler.draw(len(features[rows]), rng)
            features[rows] = self.backbone.features(crops)
            targets = [torch.from_numpy(drawn[axis.name]) for axis in axes]
            if self.linear:
                answers = [torch.from_numpy(self.linear[axis](features[rows])) for axis in axes]
                targets = soft_targets(axes, targets, answers)
            for axis, each in zip(axes, targets, strict=True):
                wanted[axis.name][rows] = each.numpy()
        return features, wanted


def frozen_backbone(
    recipe: Recipe, plan: BackboneTable, samples: list[CropSample], recipe_path: Path, out_dir: Path
) -> FrozenBackbone:
    if plan.model:
        return FrozenBackbone(_taken(recipe, plan, recipe_path))
    out_dir.mkdir(parents=True, exist_ok=True)
    return _trained(recipe, plan, samples, recipe_path, out_dir)


def through_backbone(
    backbone: Backbone, readers: Readers, crops: Crops, mirror: bool
) -> dict[str, Floats]:
    """Like `Forest.histograms`, but `readers` take the place of the compiled trees."""
    mirrored = brighter_to_the_right(crops) & mirror
    features, answers = backbone.features(crops, mirrored), {}
    for axis, read in readers.items():
        own = answers[axis.name] = read(features)
        own[mirrored] = own[mirrored][:, mirrored_bins(axis)]
    return answers


def _taken(recipe: Recipe, plan: BackboneTable, recipe_path: Path) -> Backbone:
    path = resolve_model(plan.model, f"{recipe.part}.crpf", recipe_path)
    backbone = Forest.load(path).backbone
    if backbone is None:
        raise PedcueError(f"{path}: has no backbone, and {recipe_path} asks for it")
    if backbone.front.record != recipe.front.record:
        size = f"{backbone.front.width_px}x{backbone.front.height_px} {backbone.front.channels}"
        raise PedcueError(
            f"{recipe_path}: input must be {size}, which the backbone of {path} reads"
        )
    return backbone


def _trained(
    recipe: Recipe,
    plan: BackboneTable,
    samples: list[CropSample],
    recipe_path: Path,
    out_dir: Path,
) -> FrozenBackbone:
    """A resumed run may have other data or more steps, but needs the same input and axes."""
    sampler, front, axes = CropSampler(recipe, samples), recipe.front, recipe.declared_axes
    design = msgspec.json.encode([front, axes, plan.channels, plan.whole_backbone]).decode()
    torch.manual_seed(recipe.seed)
    mobilenet, bins = MobileNet(), [axis.bins for axis in axes]
    network = BackboneNet(
        mobilenet, front.feature_shape[:2], plan.channels, sum(bins), plan.dropout
    )
    checkpoint = Checkpoint(out_dir / _CHECKPOINT, SAVE_EVERY_STEPS)
    if checkpoint.stored and checkpoint.stored.get("design") != design:
        raise PedcueError(
            f"{checkpoint.path}: is for another input, axes or kind of backbone than "
            f"{recipe_path}; delete it to train afresh"
        )
    if plan.pretrained and not checkpoint.stored:
        rng = _rng(recipe, "backbone")
        shown = front.features(sampler.draw(_DISTILLED_CROPS, rng)[0])
        mobilenet.download(
            plan.pretrained,
            lambda _: standardised(rng.choice(shown, _DISTILLED_A_STEP)),
            recipe_path,
        )
    people = checkpoint.stored.get("people", set()) | {sample.who for sample in samples}
    if plan.whole_backbone:
        network.requires_grad_(True)
    trainer, teacher = BackboneTrainer(sampler, recipe, plan), None
    if plan.teacher_steps and checkpoint.step < plan.steps:
        # A teacher that was trained on other data would leak its labels, and perhaps test people.
        teacher = trainer.train_teacher(f"{design} {data_digest(samples)}", out_dir / _TEACHER)
    trainer.train(network, teacher, checkpoint, design=design, people=people)

    crops = sampler.draw(_NORM_CROPS, _rng(recipe, "calibration"))[0]
    batches = standardised(front.features(crops)).split(_CALIBRATION_CROPS)
    # The norms' running averages lag behind the weights, most of all after a short run.
    update_bn(map(network.layers[0].eval(), batches), network.layers[1:])
    sections, scale = quantise_backbone(network.layers.eval(), batches[0], 1 / LEVELS_PER_DEVIATION)
    matrices = (network.linear.weight.detach() * scale).split(bins)
    rows = zip(axes, matrices, network.linear.bias.detach().split(bins), strict=True)
    linear = {axis: partial(_linear_answers, matrix, bias) for axis, matrix, bias in rows}
    return FrozenBackbone(Backbone(front, sections), linear, people)


def _linear_answers(matrix: Tensor, bias: Tensor, features: Features) -> Floats:
    return (torch.from_numpy(features).flatten(1).float() @ matrix.T + bias).softmax(dim=1).numpy()


def _rng(recipe: Recipe, purpose: str) -> np.random.Generator:
    """Each purpose has its own stream, so skipping one on resuming does not change the others."""
    return np.random.default_rng([recipe.seed, *purpose.encode()])
