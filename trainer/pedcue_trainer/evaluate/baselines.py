"""What a model has to beat on the same test crops: the default model, and chance."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from pedcue.bundle import default_bundle
from pedcue.forest import Axis, Forest
from pedcue.geometry.angles import VIEWS
from pedcue.records import Floats
from pedcue_trainer.data.dataset import load_dataset, person_index, targets
from pedcue_trainer.data.samples import CropSample
from pedcue_trainer.evaluate.intervals import bootstrap
from pedcue_trainer.evaluate.scores import Scores, score_axis, view_probabilities
from pedcue_trainer.recipes.schema import Input, Recipe

_FEWEST_PEOPLE = 5
_LOPSIDED_SHARE = 0.85


def default_scores(
    recipe: Recipe, recipe_path: Path, samples: list[CropSample], cache: Path
) -> dict[str, Scores]:
    """The default model's scores, on crops cut its own way, for each axis that it shares."""
    forest, shown = Forest.load(default_bundle() / f"{recipe.part}.crpf"), samples
    if forest.front != recipe.front:
        its_input = Input(**asdict(forest.front))
        shown = load_dataset(replace(recipe, input=its_input), recipe_path, True, cache).test
    if [each.name for each in shown] != [each.name for each in samples]:
        return {}
    answers, scores = forest.histograms(np.stack([each.crop for each in shown])), {}
    own = {axis.name: axis for axis in forest.axes}
    for axis in recipe.forest_axes:
        views = [name.casefold() for name in axis.classes]
        if (same := own.get(axis.name)) and (same.kind, same.classes) == (axis.kind, axis.classes):
            scores[axis.name] = score_axis(same, answers[axis.name], samples)
        elif views and set(views) <= set(VIEWS) and "yaw" in own:
            shares = view_probabilities(own["yaw"], answers["yaw"])[:, [*map(VIEWS.index, views)]]
            scores[axis.name] = score_axis(axis, shares / shares.sum(axis=1)[:, None], samples)
    return scores


def chance_scores(axis: Axis, samples: list[CropSample]) -> Scores:
    """The scores of giving every crop the commonest answer."""
    usual = targets(axis, samples).sum(axis=0) + 1e-9
    return score_axis(axis, np.tile(usual / usual.sum(), (len(samples), 1)), samples)


def verdict(own: Scores, default: Scores | None, chance: Scores) -> str:
    if np.bincount(own.true_class, minlength=1).max() >= _LOPSIDED_SHARE * len(own.true_class):
        return "Nearly all test crops have one answer, so they cannot judge it: label more people."
    if _merit(own).mean() <= _merit(chance).mean():
        return "NO BETTER THAN CHANCE. Do not use this model."
    if default is None:
        return "Better than chance. The default model gives no such answer."
    gains, people = _merit(own) - _merit(default), person_index(own.samples)
    gain = bootstrap(lambda rows: gains[rows].mean(), people)
    if abs(gain.value) < 1e-9:
        return "No better than the default model."
    word = "Better than the default model" if gain.value > 0 else "WORSE than the default model"
    count = people.max() + 1
    if gain.low <= 0 <= gain.high or count < _FEWEST_PEOPLE:
        return f"{word}, though with {count:,} test people that may be luck."
    return f"{word}."


def _merit(scores: Scores) -> Floats:
    return -scores.error if scores.axis.kind == "linear" else scores.right.astype(float)
