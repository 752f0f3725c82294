"""Figures with an interval. The bootstrap draws whole people, whose frames are correlated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Estimate(NamedTuple):
    """A figure and its 95% interval; takes a format such as `.0%`."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def bootstrap(
    statistic: Callable[[NDArray[np.intp]], float], people: ArrayLike, draws: int = 500
) -> Estimate:
    """`people` names the person of each row; `statistic` scores the rows at some indices."""
    _, person = np.unique(np.asarray(people), return_inverse=True)
    if not len(person):
        return Estimate(np.nan, np.nan, np.nan)
    rows = [np.flatnonzero(person == each) for each in range(person.max() + 1)]
    picks = np.random.default_rng(0).integers(len(rows), size=(draws, len(rows)))
    scores = [statistic(np.concatenate([rows[each] for each in pick])) for pick in picks]
    low, high = np.nanpercentile(scores, [2.5, 97.5])
    return Estimate(float(statistic(np.arange(len(person)))), float(low), float(high))


def share(hits: NDArray[np.bool_], people: ArrayLike) -> Estimate:
    return bootstrap(lambda at: hits[at].mean(), people)
