"""A trained recipe on its own test data, beside the default model and chance."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pedcue.errors import PedcueError
from pedcue.forest import Axis, Forest
from pedcue_trainer.data.dataset import label_tables, load_dataset
from pedcue_trainer.data.samples import CropSample
from pedcue_trainer.evaluate.baselines import chance_scores, default_scores, verdict
from pedcue_trainer.evaluate.scores import Scores, score_axis
from pedcue_trainer.models.base import NoCompiledForm
from pedcue_trainer.models.job import RecipeModel, trained_model


@dataclass(frozen=True)
class AxisComparison:
    scores: dict[str, Scores]
    """Of `float`, and where there are such, of `int8`, `default model` and `chance`."""
    verdict: str | None
    """None if no test sample has a label on this axis."""

    @property
    def shipped(self) -> Scores:
        return self.scores.get("int8", self.scores["float"])


@dataclass(frozen=True)
class RecipeScores:
    model: RecipeModel
    forest: Forest | None
    """None if the model does not compile."""
    samples: list[CropSample]
    axes: dict[Axis, AxisComparison]
    is_model_labelled: bool
    changed_tables: list[Path]
    """The tables of labels that have changed since the model was trained."""


def score_recipe(recipe: Path, folder: Path) -> RecipeScores:
    model, trained_on = trained_model(recipe, folder)
    samples = load_dataset(model.recipe, recipe, test_only=True, cache=folder / "cache").test
    if not samples:
        raise PedcueError(f"{recipe}: no test data; set split.test_share, or mark data for testing")
    if model.recipe.split.by != "random" and trained_on.people & {sample.who for sample in samples}:
        raise PedcueError(
            f"{recipe}: the data has changed since `fit`, and the model was trained on people who "
            "are now in the test set; run `fit` again"
        )
    try:
        forest = Forest(model.compiled())
    except NoCompiledForm:
        forest = None
    default = default_scores(model.recipe, recipe, samples, folder / "cache")
    crops = np.stack([sample.crop for sample in samples])
    answers = {"float": model.histograms(crops)}
    if forest:
        answers["int8"] = forest.histograms(crops)
    axes = {}
    for axis in model.estimators:
        own = {kind: score_axis(axis, each[axis.name], samples) for kind, each in answers.items()}
        axes[axis] = _compare(own, default.get(axis.name), samples)
    tables = label_tables(model.recipe, recipe)
    is_model_labelled = any(b"model-labelled" in table.read_bytes() for table in tables)
    changed = list(trained_on.changed(tables))
    return RecipeScores(model, forest, samples, axes, is_model_labelled, changed)


def _compare(
    own: dict[str, Scores], default: Scores | None, samples: list[CropSample]
) -> AxisComparison:
    alone = AxisComparison(own, None)
    if not alone.shipped.samples:
        return alone
    chance = chance_scores(alone.shipped.axis, samples)
    baselines = ({"default model": default} if default else {}) | {"chance": chance}
    return AxisComparison(own | baselines, verdict(alone.shipped, default, chance))
