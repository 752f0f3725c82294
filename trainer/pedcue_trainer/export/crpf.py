"""Writes the trees of one or more axes as a .crpf file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pedcue.forest import Axis, CropFrontEnd, layout
from pedcue.forest.axes import AXIS_KINDS
from pedcue.forest.backbone import Backbone
from pedcue.records import Floats
from pedcue_trainer.data.samples import mirrored_bins
from pedcue_trainer.export.hard_trees import (
    BoxTrees,
    Parts,
    ThresholdTrees,
    Widen,
    box_parts,
    threshold_parts,
)
from pedcue_trainer.export.layers import Layer, LayerSections


@dataclass
class NetTrees:
    """Each tree is its nets, children and histograms. Its nodes are numbered nets first."""

    min_reach: float
    trees: list[tuple[list[tuple[Layer, Layer]], NDArray[np.intp], Floats]] = field(
        default_factory=list
    )


Trees = NetTrees | ThresholdTrees | BoxTrees


def write_crpf(
    front: CropFrontEnd,
    by_axis: Mapping[Axis, Trees],
    mirror: bool = False,
    backbone: Backbone | None = None,
) -> bytes:
    """With `mirror`, the runtime answers a crop's mirror image with the mirrored answer."""
    axes = list(by_axis)
    starts = np.cumsum([0, *(axis.bins for axis in axes)])
    bins = int(starts[-1])

    def widen(index: int, histograms: Floats) -> NDArray[np.uint16]:
        """A tree votes on its own axis only."""
        padding = ((0, 0), (starts[index], bins - starts[index + 1]))
        return np.pad(np.rint(histograms * layout.HISTOGRAM_ONE).astype(np.uint16), padding)

    (kind,) = {type(trees) for trees in by_axis.values()}
    fields, sections = _PARTS[kind](list(by_axis.values()), widen)
    fields |= {
        name: getattr(front, name) for name in ("crop_height", "crop_width", "crop_centre_y")
    }
    sections |= {
        "axes": [(AXIS_KINDS.index(axis.kind), axis.bins, axis.first, axis.step) for axis in axes],
        "text": list("\n".join("\t".join([axis.name, *axis.classes]) for axis in axes).encode()),
    }
    if backbone:
        sections |= backbone.sections
    if mirror:
        pairs = zip(starts, axes, strict=False)
        sections["mirror"] = [start + each for start, axis in pairs for each in mirrored_bins(axis)]
    return layout.pack(fields | {"front": front.record, "bins": bins}, sections)


def _net_parts(forests: list[NetTrees], widen: Widen) -> Parts:
    trees = [(index, *tree) for index, forest in enumerate(forests) for tree in forest.trees]
    layers = LayerSections()
    records: list[tuple[int, int, int, int]] = []
    links: list[int] = []
    roots, of_nets, of_leaves = [], [], []
    next_leaf = sum(len(nets) for _, nets, _, _ in trees)
    for index, nets, children, histograms in trees:
        leaves = len(histograms) - len(nets)
        numbers = np.append(len(records) + np.arange(len(nets)), next_leaf + np.arange(leaves))
        next_leaf += leaves
        roots.append(numbers[0])
        of_nets.append(widen(index, histograms[: len(nets)]))
        of_leaves.append(widen(index, histograms[len(nets) :]))
        for (filters, logits), row in zip(nets, children, strict=True):
            records.append((len(layers.groups), len(links), layers.add(filters), len(row)))
            layers.add(logits)
            links += numbers[row].tolist()
    min_reach = min(forest.min_reach for forest in forests)
    fields = {"min_reach": max(1, round(min_reach * layout.REACH_ONE))}
    sections = {"roots": roots, "nets": records, "children": links}
    return fields, sections | layers.sections() | {"histograms": np.vstack(of_nets + of_leaves)}


_PARTS: dict[type, Callable[[list[Any], Widen], Parts]] = {
    NetTrees: _net_parts,
    ThresholdTrees: threshold_parts,
    BoxTrees: box_parts,
}
