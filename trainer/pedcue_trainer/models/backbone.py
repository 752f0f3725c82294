"""A learned backbone for an estimator that is given bare crops, and no recipe."""

import contextlib
import os
import tempfile
from pathlib import Path

from pedcue.bundle import default_bundle
from pedcue.forest import CropFrontEnd, Crops, Forest
from pedcue.forest.backbone import Backbone
from pedcue.records import Floats
from pedcue_trainer.backbone.job import FrozenBackbone, frozen_backbone
from pedcue_trainer.data.samples import Guess, Label, cut_sample, mirrored_bins, whole
from pedcue_trainer.models.base import Features
from pedcue_trainer.models.targets import Target
from pedcue_trainer.recipes.schema import (
    Augment,
    AxisTable,
    BackboneTable,
    FolderSource,
    Input,
    Recipe,
)

BackboneChoice = str | os.PathLike[str] | Forest | None
"""`imagenet` is fine-tuned on the crops. That of `head`, `body` or a forest is used unchanged."""

_TUNED = "imagenet"
# At stride 16, smaller crops would leave the trees too few cells.
_TUNED_SIDE_PX = 96
_CROPS_A_SAMPLE, _MOST_CROPS = 20, 12_000
# Mild, since a bare crop has nothing around it to shift into.
_AUGMENT = {
    "rotate_deg": 5,
    "shift": 0.05,
    "zoom": 0.1,
    "noise_variance": 16,
    "min_resolution": 0.5,
    "min_brightness": 0.6,
    "tint": 0.3,
}


def front_end_of(backbone: BackboneChoice, own: CropFrontEnd) -> CropFrontEnd:
    """The front end that the backbone reads. `own` is the one for the crops' own size."""
    if backbone != _TUNED:
        lent = _lent(backbone).front
        return CropFrontEnd(lent.height_px, lent.width_px)
    zoom = _TUNED_SIDE_PX / (own.height_px * own.width_px) ** 0.5
    height_px, width_px = (16 * min(max(round(side * zoom / 16), 2), 12) for side in own.record[:2])
    return CropFrontEnd(height_px, width_px)


def learned_channels(
    backbone: BackboneChoice,
    steps: int,
    front: CropFrontEnd,
    crops: Crops,
    targets: list[Target],
    seed: int,
    checkpoint: Path | None,
) -> tuple[Backbone, Features, list[Floats]]:
    """The backbone, its channels of augmented copies of the crops, and their labels by axis."""
    recipe = _recipe(front, targets, len(crops), seed)
    samples = [
        cut_sample(
            front, crop, whole(crop), f"{row}", None, {t.axis.name: _label(t, row) for t in targets}
        )
        for row, crop in enumerate(crops)
    ]
    if backbone == _TUNED:
        with contextlib.ExitStack() as stack:
            folder = checkpoint or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            plan = BackboneTable(steps=steps, whole_backbone=True, learning_rate=0.003)
            frozen = frozen_backbone(recipe, plan, samples, Path("backbone"), folder / "backbone")
    else:
        frozen = FrozenBackbone(Backbone(front, _lent(backbone).sections))
    features, wanted = frozen.training_features(recipe, samples)
    return frozen.backbone, features, [wanted[each.axis.name] for each in targets]


def _lent(backbone: BackboneChoice) -> Backbone:
    if backbone in ("head", "body"):
        backbone = default_bundle() / f"{backbone}.crpf"
    if not (isinstance(backbone, Forest) or os.fspath(backbone or "").lower().endswith(".crpf")):
        raise ValueError(
            f"backbone must be {_TUNED}, head, body, or a compiled forest that has one"
        )
    forest = backbone if isinstance(backbone, Forest) else Forest.load(backbone or "")
    if forest.backbone is None:
        raise ValueError("the forest that was given as backbone has none")
    return forest.backbone


def _recipe(front: CropFrontEnd, targets: list[Target], count: int, seed: int) -> Recipe:
    axes = [each.axis for each in targets]
    mirrors = [mirrored_bins(axis) for axis in axes]
    # Flip only if a mirror changes some label. Unknown class names may still be directions.
    flips = all(-1 not in each for each in mirrors) and any(
        each != sorted(each) for each in mirrors
    )
    return Recipe(
        kind="crpforest",
        part="head",
        data=(FolderSource(path=""),),
        seed=seed,
        input=Input(height_px=front.height_px, width_px=front.width_px),
        axes={
            axis.name: AxisTable(
                kind=axis.kind,
                bins=axis.bins,
                first=axis.first,
                step=axis.step,
                classes=axis.classes,
            )
            for axis in axes
        },
        augment=Augment(crops=min(_CROPS_A_SAMPLE * count, _MOST_CROPS), flip=flips, **_AUGMENT),
    )


def _label(target: Target, row: int) -> Label:
    axis, shares = target.axis, target.histograms[row]
    if axis.kind == "class":
        return axis.classes[shares.argmax()]
    return tuple(
        Guess(at, 0.0, share) for at, share in zip(axis.centres, shares, strict=True) if share
    )
