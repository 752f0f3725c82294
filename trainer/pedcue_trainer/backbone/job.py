"""From a recipe to its backbone: trained in a run's folder, or taken from another model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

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
from pedcue_trainer.backbone.training import Course, taught
from pedcue_trainer.data.augment import CropSampler
from pedcue_trainer.data.paths import resolve_model
from pedcue_trainer.data.samples import CropSample, data_digest, mirrored_bins
from pedcue_trainer.export.backbone import quantise_backbone
from pedcue_trainer.models.base import Features
from pedcue_trainer.nn.checkpoints import read_checkpoint
from pedcue_trainer.nn.mobilenet import MobileNet
from pedcue_trainer.recipes.schema import BackboneTable, Recipe

Readers = Mapping[Axis, Callable[[Features], Floats]]

_CHECKPOINT, _TEACHER = "stem.pt", "teacher.pt"
_NORM_CROPS, _CALIBRATION_CROPS = 1024, 128
_IMITATED_CROPS, _IMITATED_A_STEP = 2000, 6
_CROPS_A_DRAW = 2000


@dataclass(frozen=True)
class FrozenBackbone:
    backbone: Backbone
    linear: Readers = field(default_factory=dict)
    """The layer that it was trained under, as it reads the int8 channels."""
    people: set[str] = field(default_factory=set)
    """Everyone it was trained on, in any run."""

    def training_features(
        self, recipe: Recipe, samples: list[CropSample]
    ) -> tuple[Features, dict[str, Floats]]:
        """As `training_crops`, but only the channels are kept, which are far smaller. The linear
        layer has seen many more crops than trees will, so its answers teach them too."""
        draws, rng, count = (
            CropSampler(recipe, samples),
            _rng(recipe, "trees"),
            recipe.augment.crops,
        )
        features, axes = (
            np.empty((count, *self.backbone.feature_shape), np.uint8),
            recipe.grown_axes,
        )
        wanted = {axis.name: np.empty((count, axis.bins), np.float32) for axis in axes}
        for first in tqdm(range(0, count, _CROPS_A_DRAW), "channels", leave=False):
            rows = slice(first, first + _CROPS_A_DRAW)
            crops, drawn = draws.draw(len(features[rows]), rng)
            features[rows] = self.backbone.features(crops)
            targets = [torch.from_numpy(drawn[axis.name]) for axis in axes]
            if self.linear:
                answers = [torch.from_numpy(self.linear[axis](features[rows])) for axis in axes]
                targets = taught(axes, targets, answers)
            for axis, each in zip(axes, targets, strict=True):
                wanted[axis.name][rows] = each.numpy()
        return features, wanted


def frozen_backbone(
    recipe: Recipe, plan: BackboneTable, samples: list[CropSample], recipe_path: Path, out_dir: Path
) -> FrozenBackbone:
    if plan.model:
        return FrozenBackbone(_taken(recipe, plan, recipe_path))
    out_dir.mkdir(parents=True, exist_ok=True)
    return _trained(recipe, plan, samples, recipe_path, out_dir / _CHECKPOINT)


def through_backbone(
    backbone: Backbone, readers: Readers, crops: Crops, mirror: bool
) -> dict[str, Floats]:
    """As `Forest.histograms`, with other readers of the backbone's channels."""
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
        raise PedcueError(f"{path}: has no stem, and {recipe_path} asks for it")
    if backbone.front.record != recipe.front.record:
        size = f"{backbone.front.width_px}x{backbone.front.height_px} {backbone.front.channels}"
        raise PedcueError(f"{recipe_path}: input must be {size}, which the stem of {path} reads")
    return backbone


def _trained(
    recipe: Recipe,
    plan: BackboneTable,
    samples: list[CropSample],
    recipe_path: Path,
    checkpoint: Path,
) -> FrozenBackbone:
    """The data and the plan may change between runs; what the network reads and answers may not."""
    draws, front, axes = CropSampler(recipe, samples), recipe.front, recipe.declared_axes
    design = msgspec.json.encode([front, axes, plan.channels, plan.whole_backbone]).decode()
    torch.manual_seed(recipe.seed)
    backbone, bins = MobileNet(), [axis.bins for axis in axes]
    network = BackboneNet(backbone, front.feature_shape[:2], plan.channels, sum(bins), plan.dropout)
    state: dict[str, Any] = {"design": design, "step": 0, "people": set()}
    if checkpoint.exists():
        state = read_checkpoint(checkpoint)
        if state.get("design") != design:
            raise PedcueError(
                f"{checkpoint}: is for another input, axes or kind of stem than {recipe_path}; "
                "delete it to train afresh"
            )
    elif plan.pretrained:
        rng = _rng(recipe, "backbone")
        shown = front.features(draws.draw(_IMITATED_CROPS, rng)[0])
        backbone.download(
            plan.pretrained,
            lambda _: standardised(rng.choice(shown, _IMITATED_A_STEP)),
            recipe_path,
        )
    state["people"] |= {sample.who for sample in samples}
    if plan.whole_backbone:
        network.requires_grad_(True)
    course = Course(draws, recipe, plan)
    teacher = None
    if plan.teacher_steps and state["step"] < plan.steps:
        # A teacher of other data would pass on its labels, and perhaps today's test people.
        lessons = f"{design} {data_digest(samples)}"
        teacher = course.teacher(lessons, checkpoint.with_name(_TEACHER))
    course.train(network, teacher, state, checkpoint)

    crops = draws.draw(_NORM_CROPS, _rng(recipe, "calibration"))[0]
    batches = standardised(front.features(crops)).split(_CALIBRATION_CROPS)
    # The norms' running averages lag behind the weights, most of all after a short run.
    update_bn(map(network.layers[0].eval(), batches), network.layers[1:])
    sections, scale = quantise_backbone(network.layers.eval(), batches[0], 1 / LEVELS_PER_DEVIATION)
    matrices = (network.linear.weight.detach() * scale).split(bins)
    rows = zip(axes, matrices, network.linear.bias.detach().split(bins), strict=True)
    linear = {axis: partial(_linear_answers, matrix, bias) for axis, matrix, bias in rows}
    return FrozenBackbone(Backbone(front, sections), linear, state["people"])


def _linear_answers(matrix: Tensor, bias: Tensor, features: Features) -> Floats:
    return (torch.from_numpy(features).flatten(1).float() @ matrix.T + bias).softmax(dim=1).numpy()


def _rng(recipe: Recipe, purpose: str) -> np.random.Generator:
    """A stream for each purpose, so that resuming changes none."""
    return np.random.default_rng([recipe.seed, *purpose.encode()])
