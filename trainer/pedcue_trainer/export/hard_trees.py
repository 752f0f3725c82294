"""Threshold and box trees as the sections of a .crpf file."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pedcue.forest import layout
from pedcue.records import Floats
from pedcue_trainer.export.layers import Layer, LayerSections

Parts = tuple[dict[str, Any], dict[str, Any]]
"""Header fields and sections."""
Widen = Callable[[int, Floats], NDArray[np.uint16]]
"""From histograms on the axis of that index to the file's, which span all axes."""


class Tree(NamedTuple):
    """Nodes are numbered tests first, each after its parent, and then leaves."""

    tests: NDArray[Any]
    """What each test computes: a row of the projection, or [boxes] of the file's box records."""
    thresholds: NDArray[np.signedinteger[Any]]
    children: NDArray[np.intp]
    """[tests, 2]; the second is taken above the threshold."""
    histograms: Floats


class ThresholdTrees(NamedTuple):
    projection: Layer
    trees: list[Tree]


class BoxTrees(NamedTuple):
    trees: list[Tree]


def threshold_parts(forests: Sequence[ThresholdTrees], widen: Widen) -> Parts:
    """The axes' projections are stacked into one, without the rows that no test reads."""
    sizes = [len(forest.projection.bias) for forest in forests]
    firsts = np.cumsum(sizes) - sizes
    read = [tree.tests + firsts[i] for i, forest in enumerate(forests) for tree in forest.trees]
    kept, values = np.unique(np.concatenate([[0], *read]), return_inverse=True)
    stacked = zip(*(forest.projection for forest in forests), strict=True)
    layers = LayerSections()
    groups = layers.add(Layer(*(np.concatenate(each)[kept] for each in stacked)))
    fields = {"splits": layout.SPLITS.index("thresholds"), "projection_groups": groups}
    return fields, _nodes(forests, values[1:], widen) | layers.sections()


def box_parts(forests: Sequence[BoxTrees], widen: Widen) -> Parts:
    """All tests must have equally many boxes, so shorter ones are padded with boxes of weight 0."""
    tests = [tree.tests for forest in forests for tree in forest.trees]
    most = max(each.shape[1] for each in tests)
    boxes = np.concatenate([np.pad(each, ((0, 0), (0, most - each.shape[1]))) for each in tests])
    fields = {"splits": layout.SPLITS.index("box sums"), "boxes_per_test": most}
    return fields, _nodes(forests, np.arange(len(boxes)), widen) | {"boxes": boxes}


def _nodes(
    forests: Sequence[ThresholdTrees | BoxTrees], values: NDArray[np.intp], widen: Widen
) -> dict[str, Any]:
    """Equal leaves are stored once. Most are pure, so few remain and they stay in the cache."""
    trees = [tree for forest in forests for tree in forest.trees]
    leaves = [widen(i, tree.histograms) for i, each in enumerate(forests) for tree in each.trees]
    histograms, shared = np.unique(np.vstack(leaves), axis=0, return_inverse=True)
    tests = np.zeros(len(values), layout.SECTIONS["tests"])
    tests["value"] = values
    tests["threshold"] = np.concatenate([tree.thresholds for tree in trees])
    roots, first_test, first_leaf = [], 0, 0
    for tree in trees:
        own_tests = first_test + np.arange(len(tree.tests))
        own_leaves = len(tests) + shared.ravel()[first_leaf : first_leaf + len(tree.histograms)]
        numbers = np.append(own_tests, own_leaves)
        tests["child"][own_tests] = numbers[tree.children]
        roots.append(numbers[0])
        first_test, first_leaf = first_test + len(own_tests), first_leaf + len(own_leaves)
    return {"roots": roots, "tests": tests, "histograms": histograms}
