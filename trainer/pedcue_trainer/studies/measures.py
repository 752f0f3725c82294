"""What a study can report of a trained model, for each axis."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pedcue.forest import Crops
from pedcue.records import Floats
from pedcue_trainer.evaluate.scores import Scores

_TIMED_CROPS, _TIMINGS = 64, 15


class ScoredAxis(NamedTuple):
    scores: Scores
    probabilities: Floats
    """A row for each of the scores' samples."""
    estimator: Any
    crops: Crops
    predict: Callable[[Crops], dict[str, Floats]]


class Measure(NamedTuple):
    label: str
    take: Callable[[ScoredAxis], float]
    needs: str = "fit"
    """The measure applies only to estimators that have this attribute."""


def _error_of_median(scored: ScoredAxis) -> float:
    """The mean error if each histogram is read at its median bin, and not at its mean."""
    axis = scored.scores.axis
    if axis.kind != "linear":
        return np.nan
    medians = axis.centres[(scored.probabilities.cumsum(axis=1) < 0.5).sum(axis=1)]
    return np.abs(medians - scored.scores.true_value).mean()


def _time_us(scored: ScoredAxis) -> float:
    """Processor time for one crop of a batch, with the front end and every axis."""
    crops, spans_s = scored.crops[:_TIMED_CROPS], []
    for _ in range(_TIMINGS):
        start_s = time.process_time()
        scored.predict(crops)
        spans_s.append(time.process_time() - start_s)
    return 1e6 * float(np.median(spans_s)) / len(crops)


MEASURES = {
    "accuracy": Measure("right, %", lambda scored: 100 * scored.scores.right.mean()),
    "error": Measure("mean error, deg", lambda scored: scored.scores.error.mean()),
    "error_of_median": Measure("error of the median, deg", _error_of_median),
    "within_5": Measure("within 5 deg, %", lambda scored: 100 * (scored.scores.error < 5).mean()),
    "time_us": Measure("time, us", _time_us),
    "trees_grown": Measure(
        "trees grown", lambda scored: scored.estimator.trees_grown_, "trees_grown_"
    ),
    "out_of_bag": Measure(
        "out-of-bag error", lambda scored: scored.estimator.errors_.mean(), "errors_"
    ),
    "similarity": Measure(
        "similarity, %", lambda scored: 100 * scored.estimator.similarities_.mean(), "similarities_"
    ),
    "similarity_spread": Measure(
        "its deviation, %",
        lambda scored: 100 * scored.estimator.similarities_.std(),
        "similarities_",
    ),
}
