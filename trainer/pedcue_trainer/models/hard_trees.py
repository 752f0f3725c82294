"""Trees that send a sample one way or the other by comparing an integer with a threshold.

They are trained on the very integers that the runtime computes, so compiling them loses nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pedcue.records import Floats
from pedcue_trainer.export.hard_trees import Tree
from pedcue_trainer.models.base import Count, CropModel
from pedcue_trainer.models.information import information_gain

Rows = NDArray[np.intp]
Integers = NDArray[np.signedinteger[Any]]

Propose = Callable[[Rows, Rows], tuple[NDArray[Any], Integers]]
"""From the rows of one level, sorted by node, and each node's count of them: the candidate tests
[nodes, candidates, ...], and what its own node's candidates give each row [rows, candidates]."""

_MIN_GAIN_BITS = 1e-4


@dataclass(repr=False, eq=False, kw_only=True)
class HardForest(CropModel):
    """The settings of such trees, and their growing."""

    trees: Annotated[int, Meta(ge=1, le=1024)] = 40
    thresholds: Annotated[int, Meta(ge=1, le=256)] = 8
    max_depth: Annotated[int, Meta(ge=1, le=32)] = 15
    min_samples: Count = 5

    @property
    def trees_(self) -> list[Tree]:
        parts = (part for name, part in self.parts_.items() if name.startswith("tree"))
        return [Tree(*(part[name] for name in Tree._fields)) for part in parts]

    def _grow(
        self, propose: Propose, targets: Floats, rows: Rows, rng: np.random.Generator
    ) -> Tree:
        """Splits all the nodes of a level at once, and numbers them breadth first."""
        node = np.zeros(len(rows), np.intp)
        totals: list[Floats] = []
        tests, thresholds, is_test = [], [], []
        while len(rows):
            depth, counts = len(totals), np.bincount(node)
            totals.append(np.add.reduceat(targets[rows], np.cumsum(counts) - counts))
            splits = (counts >= self.min_samples) & (np.count_nonzero(totals[-1], axis=1) > 1)
            splits = (splits & (depth < self.max_depth)) | (depth == 0)
            is_test.append(splits)
            if not splits.any():
                break
            rows, counts = rows[splits[node]], counts[splits]
            candidates, values = propose(rows, counts)
            gain_bits, best, threshold = self._best_tests(values, targets[rows], counts, rng)
            splits[splits] = useful = gain_bits > _MIN_GAIN_BITS
            tests.append(candidates[np.arange(len(best)), best][useful])
            thresholds.append(threshold[useful])

            node = np.repeat(np.arange(len(counts)), counts)
            above = values[np.arange(len(rows)), best[node]] > threshold[node]
            child = (2 * (np.cumsum(useful) - 1)[node] + above)[useful[node]]
            order = np.argsort(child, kind="stable")
            rows, node = rows[useful[node]][order], child[order]

        inner = np.concatenate(is_test)
        numbers = np.argsort(np.argsort(~inner, kind="stable"))
        leaves = np.vstack(totals)[~inner]
        return Tree(
            np.concatenate(tests),
            np.concatenate(thresholds),
            numbers[1:].reshape(-1, 2),
            leaves / leaves.sum(axis=1, keepdims=True),
        )

    def _best_tests(
        self, values: Integers, targets: Floats, counts: Rows, rng: np.random.Generator
    ) -> tuple[Floats, Rows, Integers]:
        """Each node's gain, candidate and threshold. Those tried lie midway between two samples."""
        nodes, bins, candidates = len(counts), targets.shape[1], values.shape[1]
        node, starts = np.repeat(np.arange(nodes), counts), np.cumsum(counts) - counts
        pairs = starts[:, None] + rng.integers(counts[:, None], size=(2, self.thresholds, nodes, 1))
        tried = (values[pairs[0, ..., 0]] >> 1) + (values[pairs[1, ..., 0]] >> 1)
        tried = np.ascontiguousarray(tried.transpose(1, 0, 2))
        above = (values[:, None] > tried[node]).reshape(len(node), -1).astype(np.float32)

        row, column = np.nonzero(targets)
        by_bin = csr_array(
            (targets[row, column], (node[row] * bins + column, row)), (nodes * bins, len(node))
        )
        right = (by_bin @ above).reshape(nodes, bins, -1).transpose(0, 2, 1)
        left = np.maximum(by_bin.sum(axis=1).reshape(nodes, 1, bins) - right, 0)
        gains = information_gain(np.stack([left, right], axis=2))
        best = gains.argmax(axis=1)
        return gains.max(axis=1), best % candidates, tried.reshape(nodes, -1)[range(nodes), best]


def walk(tree: Tree, rows: Rows, compute: Callable[[NDArray[Any], Rows], Integers]) -> Floats:
    """The histogram that each row ends at. `compute` gives one test's value for each row."""
    node = np.zeros(len(rows), np.intp)
    while len(walking := np.flatnonzero(node < len(tree.tests))):
        at = node[walking]
        above = compute(tree.tests[at], rows[walking]) > tree.thresholds[at]
        node[walking] = tree.children[at, above.astype(np.intp)]
    return tree.histograms[node - len(tree.tests)]
