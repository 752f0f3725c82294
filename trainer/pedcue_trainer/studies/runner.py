"""Trains and measures each run of a study. Data and trained models are shared between runs."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec
import numpy as np
from msgspec.structs import replace

from pedcue.errors import PedcueError
from pedcue.forest import Forest
from pedcue_trainer.backbone.job import frozen_backbone
from pedcue_trainer.data.dataset import CropDataset, load_dataset, split
from pedcue_trainer.data.samples import CropSample, data_digest
from pedcue_trainer.evaluate.scores import score_axis
from pedcue_trainer.models.base import NoCompiledForm
from pedcue_trainer.models.job import RecipeModel
from pedcue_trainer.models.wsrf import WSRF, NoTreePasses
from pedcue_trainer.recipes.schema import Split
from pedcue_trainer.studies.declaration import Study, StudyRun
from pedcue_trainer.studies.degrade import degraded
from pedcue_trainer.studies.measures import MEASURES, ScoredAxis


class StudyResult(NamedTuple):
    series: str
    at: Any
    repeat: Any
    axis: str
    measure: str
    value: float


class StudyRunner:
    """Keeps trained models under `cache`, so that no study trains the same model twice."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._datasets: dict[bytes, CropDataset] = {}

    def results(self, study: Study, runs: list[StudyRun]) -> Iterator[StudyResult]:
        for run in runs:  # a misspelt setting is refused before any training
            try:
                RecipeModel(run.recipe, str(run.recipe_path))
            except PedcueError as error:
                raise PedcueError(f"series {run.series!r} on {error}") from None
        for run in runs:
            train, test = self._samples(run)
            try:
                model = self._trained(run, train)
            except NoTreePasses as reason:  # itself a result, when the threshold is swept
                click.echo(f"{run.series}: {reason}", err=True)
                continue
            for axis, measure, value in _measured(model, study, run, test):
                yield StudyResult(run.series, run.at, run.repeat, axis, measure, value)

    def _samples(self, run: StudyRun) -> tuple[list[CropSample], list[CropSample]]:
        recipe = run.recipe
        seen = replace(recipe.input, channels="pixels", cell_px=1)
        key = msgspec.json.encode(
            [recipe.data, str(run.recipe_path.parent), recipe.part, seen, recipe.declared_axes]
        )
        if key not in self._datasets:
            whole = replace(recipe, split=Split(test_share=0))
            self._datasets[key] = load_dataset(whole, run.recipe_path)
        train, _, test = self._datasets[key]
        if not test:
            train, _, test = split(train, recipe.split, recipe.seed)
        train, test = _from(run.train.sources, train), _from(run.test.sources, test)
        if run.train.yaw_every_deg:
            train = _thinned(train, run.train.yaw_every_deg)
        if not train or not test:
            raise PedcueError(
                f"series {run.series!r} has nothing to {'test' if train else 'train'} on"
            )
        return train, test

    def _trained(self, run: StudyRun, samples: list[CropSample]) -> RecipeModel:
        model = RecipeModel(run.recipe, str(run.recipe_path))
        for estimator in model.estimators.values():
            if isinstance(estimator, WSRF):
                estimator.set_params(memory=str(self._cache))
        # The folder's name covers all that the model depends on, so a stale one is never used.
        digest = hashlib.sha256(msgspec.json.encode(run.recipe))
        digest.update(run.recipe.front.features(samples[0].crop[None]).tobytes())
        for sample in samples:
            digest.update(sample.crop.tobytes() + repr(sample.labels).encode())
        checkpoint = self._cache / digest.hexdigest()[:16]
        if (checkpoint / "finished").exists():
            return model.restore(checkpoint)
        if plan := run.recipe.backbone:
            # Series that differ only in their trees share a backbone.
            digest = hashlib.sha256(msgspec.json.encode(replace(run.recipe, kind="", model={})))
            folder = self._cache / f"stem-{digest.hexdigest()[:8]}-{data_digest(samples)}"
            backbone = frozen_backbone(run.recipe, plan, samples, run.recipe_path, folder)
            model.fit_on_backbone(backbone, samples, checkpoint)
        else:
            model.fit(samples, checkpoint)
        (checkpoint / "finished").touch()
        return model


def _measured(
    model: RecipeModel, study: Study, run: StudyRun, samples: list[CropSample]
) -> Iterator[tuple[str, str, float]]:
    """Scores the compiled file, or the float model if it does not compile."""
    try:
        predict = Forest(model.compiled()).histograms
    except NoCompiledForm:
        predict = model.histograms
    crops = degraded(np.stack([sample.crop for sample in samples]), run.test)
    answers = predict(crops)
    for axis, estimator in model.estimators.items():
        labelled = [axis.name in sample.labels for sample in samples]
        scores = score_axis(axis, answers[axis.name], samples)
        scored = ScoredAxis(scores, answers[axis.name][labelled], estimator, crops, predict)
        for name in study.measures:
            if any(labelled) and hasattr(type(estimator), MEASURES[name].needs):
                yield axis.name, name, float(MEASURES[name].take(scored))


def _from(sources: tuple[int, ...], samples: list[CropSample]) -> list[CropSample]:
    return [sample for sample in samples if not sources or sample.source in sources]


def _thinned(samples: list[CropSample], every_deg: float) -> list[CropSample]:
    """The samples whose yaw is a whole number of intervals above the least."""
    labels = [sample.labels.get("yaw", "") for sample in samples]
    yaws_deg = np.array([np.nan if isinstance(each, str) else each[0].value for each in labels])
    steps = (yaws_deg - np.fmin.reduce(yaws_deg, initial=np.inf)) / every_deg
    return [samples[i] for i in np.flatnonzero(np.isclose(steps, np.rint(steps)))]
