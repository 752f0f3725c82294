"""Trains and compiles the model that a recipe describes: one estimator for each axis."""

import dataclasses
from importlib import import_module
from pathlib import Path

import click
import msgspec
import numpy as np

from pedcue.errors import PedcueError
from pedcue.forest import Axis, Crops, Forest, layout
from pedcue.forest.backbone import Backbone
from pedcue.records import Floats
from pedcue.settings.toml import convert
from pedcue.storage.files import check_replaceable, write_whole
from pedcue_trainer.backbone.job import FrozenBackbone, frozen_backbone, through_backbone
from pedcue_trainer.data.augment import training_crops
from pedcue_trainer.data.dataset import label_tables, load_dataset, targets
from pedcue_trainer.data.digests import digest, file_digest
from pedcue_trainer.data.paths import resolve_model
from pedcue_trainer.data.samples import CropSample, data_digest, mirrored_bins
from pedcue_trainer.evaluate.scores import score_axis
from pedcue_trainer.export.crpf import NetTrees, write_crpf
from pedcue_trainer.export.merge import merge_forests, only_axes, tree_counts
from pedcue_trainer.models.base import CropModel, Features, NoCompiledForm
from pedcue_trainer.models.deploying import why_not_deployable
from pedcue_trainer.recipes.jobs import ESTIMATORS
from pedcue_trainer.recipes.schema import Recipe, load_recipe
from pedcue_trainer.recipes.start_from import base_model_path

_BACKBONE_FILE, _FINISHED = "stem.npz", "finished.json"
_SET_BY_RECIPE = {field.name for field in dataclasses.fields(CropModel)} | {
    "backbone",
    "backbone_steps",
}


class TrainedOn(msgspec.Struct):
    people: set[str]
    tables: list[str]
    """A digest of each of the recipe's `label_tables`."""

    def changed(self, tables: list[Path]) -> list[Path]:
        pairs = zip(tables, self.tables, strict=True)
        return [table for table, before in pairs if file_digest(table) != before]


class RecipeModel:
    """The estimators of one recipe, and the backbone whose channels they read, if it has one."""

    def __init__(self, recipe: Recipe, origin: str) -> None:
        self.recipe, self._origin = recipe, origin
        self.estimators = {axis: _estimator(recipe, axis, origin) for axis in recipe.grown_axes}
        self.backbone: Backbone | None = None
        self.base_model_path = None
        """The compiled model that these trees are added to."""
        if recipe.start_from:
            self.base_model_path = base_model_path(recipe.start_from, recipe.part, Path(origin))
        self._kept: bytes | None = None
        """The compiled model whose trees stay on the recipe's `kept_axes`."""
        if recipe.backbone and recipe.kept_axes:
            path = resolve_model(recipe.backbone.model, f"{recipe.part}.crpf", Path(origin))
            if missing := [each for each in recipe.kept_axes if each not in Forest.load(path).axes]:
                raise PedcueError(f"{path}: has no axis {missing[0].name} as {origin} declares it")
            self._kept = path.read_bytes()

    def fit(self, samples: list[CropSample], checkpoint: Path | None = None) -> "RecipeModel":
        # Only training is refused, so a finished run of such a recipe can still be scored.
        for estimator in self.estimators.values():
            try:
                estimator.check_parameters()
            except ValueError as error:
                raise PedcueError(f"{self._origin}: {error}") from None
        crops, wanted = training_crops(self.recipe, samples)
        return self.learn(self.recipe.front.features(crops), wanted, checkpoint)

    def fit_on_backbone(
        self, frozen: FrozenBackbone, samples: list[CropSample], checkpoint: Path
    ) -> "RecipeModel":
        checkpoint.mkdir(parents=True, exist_ok=True)
        np.savez(checkpoint / _BACKBONE_FILE, allow_pickle=False, **frozen.backbone.sections)
        return self.learn(*frozen.training_features(self.recipe, samples), checkpoint)

    def learn(
        self, features: Features, wanted: dict[str, Floats], checkpoint: Path | None
    ) -> "RecipeModel":
        for axis, estimator in self.restore(checkpoint).estimators.items():
            rows = wanted[axis.name].any(axis=1)
            known = slice(None) if rows.all() else rows
            estimator.learn(features[known], wanted[axis.name][known])
        return self

    def restore(self, checkpoint: Path | None) -> "RecipeModel":
        front = self.recipe.front
        if checkpoint and self.recipe.backbone:
            self.backbone = Backbone(front, np.load(checkpoint / _BACKBONE_FILE))
        for index, estimator in enumerate(self.estimators.values()):
            folder = checkpoint and checkpoint / f"axis{index}"
            estimator.restore((front.height_px, front.width_px), folder)
        return self

    def histograms(self, crops: Crops) -> dict[str, Floats]:
        """As `Forest.histograms`, from the float trees."""
        answers = self._own_histograms(crops)
        if self._kept:
            answers = Forest(self._kept).histograms(crops) | answers
        if self.base_model_path:
            base = Forest(data := self.base_model_path.read_bytes())
            trees = tree_counts(data)[[axis.name for axis in base.axes].index("yaw")]
            share = trees / (trees + self.recipe.model["trees"])
            answers["yaw"] += share * (base.histograms(crops)["yaw"] - answers["yaw"])
        return answers

    def _own_histograms(self, crops: Crops) -> dict[str, Floats]:
        if self.backbone:
            readers = {axis: estimator.answer for axis, estimator in self.estimators.items()}
            return through_backbone(self.backbone, readers, crops, self.recipe.input.mirror)
        answers = {}
        for axis, estimator in self.estimators.items():
            answers[axis.name] = estimator.predict_proba(crops)
            if self.recipe.input.mirror:
                flipped = estimator.predict_proba(crops[:, :, ::-1])[:, mirrored_bins(axis)]
                answers[axis.name] = (answers[axis.name] + flipped) / 2
        return answers

    def why_not_deployable(self, samples: list[CropSample]) -> str | None:
        reasons = (each.why_not_compiled() for each in self.estimators.values())
        uncompiled = next(filter(None, reasons), None)
        if self.recipe.part == "finder" or self.base_model_path:
            return uncompiled
        labels = {
            axis: targets(axis, samples if axis in self.estimators else [])
            for axis in self.recipe.forest_axes
        }
        return why_not_deployable(labels, uncompiled)

    def compiled(self) -> bytes:
        trees = {axis: estimator.export() for axis, estimator in self.estimators.items()}
        if self._kept:
            by_axis = {axis: trees.get(axis, NetTrees(1)) for axis in self.recipe.forest_axes}
            grown = write_crpf(self.recipe.front, by_axis, self.recipe.input.mirror, self.backbone)
            return merge_forests(only_axes(self._kept, self.recipe.kept_axes, grown), grown)
        if not self.base_model_path:
            return write_crpf(self.recipe.front, trees, self.recipe.input.mirror, self.backbone)
        base = Forest(data := self.base_model_path.read_bytes())
        (added,) = trees.values()
        by_axis = {axis: added if axis.name == "yaw" else NetTrees(1) for axis in base.axes}
        return merge_forests(data, write_crpf(base.front, by_axis))


def fit(recipe_path: Path, out_dir: Path) -> None:
    recipe = load_recipe(recipe_path)
    model = RecipeModel(recipe, str(recipe_path))
    path = _output(model, out_dir)
    train, validation, test = load_dataset(recipe, recipe_path, cache=out_dir / "cache")
    tables = [*map(file_digest, label_tables(recipe, recipe_path))]
    click.echo(
        f"{len(train):,} training samples, {len(validation):,} for validation, "
        f"{len(test):,} for testing"
    )
    if why := model.why_not_deployable(train):
        click.echo(f"This model cannot run on a unit: {why}.")
    elif recipe.part == "head" and not (recipe.start_from or _knows_background(recipe)):
        click.echo('This model will take any crop for a head; start_from = "default" would not.')
    frozen = (
        frozen_backbone(recipe, recipe.backbone, train, recipe_path, out_dir)
        if recipe.backbone
        else None
    )
    # The folder's name covers all that the trees depend on, so stale trees are never resumed.
    data = data_digest(train, frozen.backbone.sections.values() if frozen else ())
    checkpoint = out_dir / f"checkpoint-{digest(recipe)}-{data}"
    checkpoint.mkdir(parents=True, exist_ok=True)
    people = {sample.who for sample in train}
    if frozen:
        model.fit_on_backbone(frozen, train, checkpoint)
        people |= frozen.people
    else:
        model.fit(train, checkpoint)
    (checkpoint / _FINISHED).write_bytes(msgspec.json.encode(TrainedOn(people, tables)))
    try:
        scored: Forest | RecipeModel = _write(model, path)
    except NoCompiledForm as reason:
        click.echo(f"{reason}; the trained model is in {checkpoint}")
        scored = model
    if validation:
        crops = np.stack([sample.crop for sample in validation])
        _echo_scores("", recipe, scored.histograms(crops), validation)
        if frozen and frozen.linear:
            answers = through_backbone(frozen.backbone, frozen.linear, crops, recipe.input.mirror)
            _echo_scores(", by the backbone's linear layer", recipe, answers, validation)


def _knows_background(recipe: Recipe) -> bool:
    return any("background" in axis.classes for axis in recipe.forest_axes)


def _echo_scores(
    by: str, recipe: Recipe, answers: dict[str, Floats], samples: list[CropSample]
) -> None:
    for axis in recipe.declared_axes:
        if axis.name in answers:
            summary = score_axis(axis, answers[axis.name], samples).summary()
            click.echo(f"Validation of {axis.name}{by}: {summary}")


def compile_model(recipe_path: Path, out_dir: Path) -> None:
    model, _ = trained_model(recipe_path, out_dir)
    _write(model, _output(model, out_dir))


def trained_model(recipe_path: Path, out_dir: Path) -> tuple[RecipeModel, TrainedOn]:
    """The latest finished run of a recipe."""
    recipe = load_recipe(recipe_path)
    marks = list(out_dir.glob(f"checkpoint-{digest(recipe)}-*/{_FINISHED}"))
    if not marks:
        raise PedcueError(
            f"{out_dir}: no finished run of {recipe_path}; run `fit`, or give its --out"
        )
    latest = max(marks, key=lambda mark: mark.stat().st_mtime_ns)
    trained_on = msgspec.json.decode(latest.read_bytes(), type=TrainedOn)
    return RecipeModel(recipe, str(recipe_path)).restore(latest.parent), trained_on


def _output(model: RecipeModel, out_dir: Path) -> Path:
    path = out_dir / f"{model.recipe.part}.crpf"
    if model.base_model_path and path.exists() and path.samefile(model.base_model_path):
        raise PedcueError(f"{path}: this is the model to start from; choose another --out")
    check_replaceable(path, rf"\A{layout.MAGIC.decode()}")
    return path


def _write(model: RecipeModel, path: Path) -> Forest:
    data = model.compiled()
    forest = Forest(data, str(path))
    write_whole(path, data)
    click.echo(f"Wrote {path} ({len(data):,} bytes)")
    return forest


def _estimator(recipe: Recipe, axis: Axis, origin: str) -> CropModel:
    if recipe.kind not in ESTIMATORS:
        raise PedcueError(f"{origin}: kind must be one of {', '.join(ESTIMATORS)}")
    module, _, name = ESTIMATORS[recipe.kind].rpartition(".")
    kind: type[CropModel] = getattr(import_module(f"pedcue_trainer.models.{module}"), name)
    table = recipe.model | recipe.axes[axis.name].model
    known = {field.name for field in dataclasses.fields(kind)} - _SET_BY_RECIPE
    if unknown := sorted(table.keys() - known):
        raise PedcueError(f"{origin}: model.{unknown[0]} is not one of {', '.join(sorted(known))}")
    estimator: CropModel = convert(table, kind, f"{origin}: model").set_params(
        channels=recipe.input.channels,
        cell_px=recipe.input.cell_px,
        axis=axis,
        random_state=recipe.seed,
    )
    return estimator
