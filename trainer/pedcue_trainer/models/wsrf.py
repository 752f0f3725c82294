"""The weighted and screened random forest: threshold trees on a supervised projection, which try
strong directions more often and are kept only if they do well on the samples they did not see."""

import warnings
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_memory
from tqdm import trange

from pedcue.errors import PedcueError
from pedcue.forest.front import Channels
from pedcue.geometry.angles import wrap_deg
from pedcue.records import Floats
from pedcue_trainer.export.hard_trees import ThresholdTrees, Tree
from pedcue_trainer.export.layers import Layer
from pedcue_trainer.models import textures
from pedcue_trainer.models.base import Arrays, Count, Features, NoCompiledForm
from pedcue_trainer.models.hard_trees import HardForest, Integers, Rows, walk
from pedcue_trainer.models.slpp import slpp

_TOP_WEIGHT = 127
_BATCH = 1024


class NoTreePasses(PedcueError):
    """Screening asks for more than the trees can give."""


@dataclass(repr=False, eq=False, kw_only=True)
class WSRF(HardForest):
    """It reads the front end's channels as they are, or a `texture` of their mean.

    `max_error` is in the axis's unit; for classes it is the percentage that are wrong. `memory`
    names a folder in which textures and projections are kept, for searches over the rest.
    """

    channels: Channels = "hog"
    cell_px: int = 6
    texture: Literal["none", "gabor", "lbp"] = "none"
    dimensions: Annotated[int, Meta(ge=1, le=256)] = 256
    shrinkage: Annotated[float, Meta(ge=0.001)] = 0.5
    features_per_node: Count = 3
    weighting: bool = True
    screening: bool = True
    max_error: Annotated[float, Meta(gt=0)] = 8.0
    attempts: Count = 100
    memory: str | None = None

    @property
    def trees_grown_(self) -> int:
        """Those kept and those screened out."""
        return sum(len(part.get("errors", ())) for part in self.parts_.values())

    @property
    def errors_(self) -> Floats:
        """Each kept tree's error on the samples outside its bag."""
        return np.array([part["errors"][-1] for part in self.parts_.values() if "errors" in part])

    @property
    def similarities_(self) -> Floats:
        """For each pair of trees, the share of their tests that read one feature at one place."""
        pairs = combinations(map(_features_by_place, self.trees_), 2)
        return np.array([2 * len(a & b) / max(len(a) + len(b), 1) for a, b in pairs])

    def why_not_compiled(self) -> str | None:
        return (
            None if self.texture == "none" else f"WSRF on {self.texture} does not compile to .crpf"
        )

    def export(self) -> ThresholdTrees:
        if why := self.why_not_compiled():
            raise NoCompiledForm(why)
        weights = self.parts_["projection"]["weights"]
        zeros = np.zeros(len(weights), np.int64)
        return ThresholdTrees(Layer(weights, zeros, zeros), self.trees_)

    def learn(self, features: Features, targets: Floats, may_screen: bool = True) -> None:
        described = self._describe(features)
        self._part("projection", lambda _: self._projection(described, targets))
        values = self._project(described)
        for tree in trange(self.trees, desc=f"{self.axis_.name} trees", leave=False):
            self._part(f"tree{tree:04}", partial(self._screened_tree, values, targets, may_screen))

    def answer(self, features: Features) -> Floats:
        values, rows = self._project(self._describe(features)), np.arange(len(features))
        return np.mean([_leaves(tree, values, rows) for tree in self.trees_], axis=0)

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.texture != "none" and self.channels not in ("grey", "pixels"):
            raise ValueError('a texture reads levels, so give channels="grey" and cell_px=1')

    def _learn_anyhow(self, features: Features, targets: Floats) -> None:
        try:
            self.learn(features, targets)
        except NoTreePasses as reason:
            warnings.warn(
                f"{reason}. The other trees are unscreened", ConvergenceWarning, stacklevel=3
            )
            self.learn(features, targets, may_screen=False)

    def _describe(self, features: Features) -> NDArray[np.uint8]:
        if self.texture == "none":
            return features.reshape(len(features), -1)
        grey = features.mean(axis=-1, dtype=np.float32).astype(np.uint8)
        return check_memory(self.memory).cache(getattr(textures, self.texture))(grey)

    def _projection(self, described: NDArray[np.uint8], targets: Floats) -> Arrays:
        """Rounded to int8 before any tree sees it. A threshold does not mind a row's scale."""
        found = check_memory(self.memory).cache(slpp)
        directions, eigenvalues = found(described, targets.argmax(axis=1), self.shrinkage)
        peaks = np.abs(directions).max(axis=1, keepdims=True) + 1e-30
        return {
            "weights": np.rint(directions / peaks * _TOP_WEIGHT).astype(np.int8)[: self.dimensions],
            "eigenvalues": eigenvalues[: self.dimensions],
        }

    def _project(self, described: NDArray[np.uint8]) -> Integers:
        weights = self.parts_["projection"]["weights"].T.astype(np.float64)  # exact to 2^53
        batches = np.split(described, range(_BATCH, len(described), _BATCH))
        return np.vstack([batch @ weights for batch in batches]).astype(np.int32)

    def _screened_tree(
        self, values: Integers, targets: Floats, may_screen: bool, rng: np.random.Generator
    ) -> Arrays:
        errors = []
        for _ in range(self.attempts):
            bag = rng.integers(len(values), size=len(values))
            tree = self._grow(partial(self._propose, values, rng), targets, bag, rng)
            unseen = np.setdiff1d(np.arange(len(values)), bag)
            errors.append(self._error(_leaves(tree, values, unseen), targets[unseen]))
            if errors[-1] < self.max_error or not (self.screening and may_screen):
                return tree._asdict() | {"errors": np.array(errors)}
        raise NoTreePasses(
            f"{self.axis_.name}: none of {self.attempts} trees in a row passed screening. The best "
            f"out-of-bag error was {min(errors):.3g} and max_error is {self.max_error:g}; raise "
            "max_error, or set screening = false"
        )

    def _propose(
        self, values: Integers, rng: np.random.Generator, rows: Rows, counts: Rows
    ) -> tuple[Rows, Integers]:
        """The first to arrive in a race at these rates are a weighted draw without repeats."""
        rates = np.maximum(self.parts_["projection"]["eigenvalues"], 1e-30) if self.weighting else 1
        arrivals = rng.exponential(size=(len(counts), values.shape[1])) / rates
        drawn = np.argsort(arrivals, axis=1)[:, : self.features_per_node]
        return drawn, values[rows[:, None], np.repeat(drawn, counts, axis=0)]

    def _error(self, answers: Floats, targets: Floats) -> float:
        axis = self.axis_
        if not len(answers):
            return np.inf
        if axis.kind == "class":
            return 100 * float(np.mean(answers.argmax(axis=1) != targets.argmax(axis=1)))
        error = axis.values(answers) - axis.values(targets)
        return float(np.abs(wrap_deg(error) if axis.kind == "circular" else error).mean())


def _leaves(tree: Tree, values: Integers, rows: Rows) -> Floats:
    return walk(tree, rows, lambda columns, walking: values[walking, columns])


def _features_by_place(tree: Tree) -> set[tuple[int, int]]:
    """A place is a path from the root, as a binary number."""
    places = {0: 1}
    for node, (low, high) in enumerate(tree.children.tolist()):
        places[low], places[high] = 2 * places[node], 2 * places[node] + 1
    return {(places[node], feature) for node, feature in enumerate(tree.tests.tolist())}
