"""The convolutional random projection forest: a net at every node, and stochastic splits."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from tqdm import trange

from pedcue.records import Floats
from pedcue_trainer.export.crpf import NetTrees
from pedcue_trainer.export.nets import quantise_net
from pedcue_trainer.models.base import Arrays, Count, Features
from pedcue_trainer.models.information import information_gain
from pedcue_trainer.models.nets import Net, NetModel

# Gains and leaves are estimated on this many of the training crops.
_JUDGED = 12_000
_HARD_SPLIT_GAIN = 16
_MIN_SAMPLES, _MIN_SAMPLES_SHARE = 200, 0.1


@dataclass(repr=False, eq=False, kw_only=True)
class CRPForest(NetModel):
    """A tree is `children` [nets, classes], which says where each class's softmax mass goes, and
    `histograms` [nodes, classes]. Nodes are numbered nets first, each child after its parent."""

    trees: Annotated[int, Meta(ge=1, le=1024)] = 8
    candidates: Count = 2
    max_depth: Annotated[int, Meta(ge=1, le=10)] = 3
    min_gain_bits: Annotated[float, Meta(ge=0)] = 0.01
    min_samples: Annotated[float, Meta(ge=0)] | None = None
    """By default 200, or a tenth of the crops if that is fewer, so a small set is split too."""
    stochastic: bool = True
    leaf_per_class: bool = False
    leaf_refinements: Annotated[int, Meta(ge=0)] = 0
    min_reach: Annotated[float, Meta(gt=0, le=1)] = 0.02

    def learn(self, features: Features, targets: Floats) -> None:
        for tree in trange(self.trees, desc=f"{self.axis_.name} trees", leave=False):
            self._part(f"tree{tree:04}", partial(self._grow, features, targets))

    def _grow(self, features: Features, targets: Floats, rng: np.random.Generator) -> Arrays:
        judged = np.sort(rng.permutation(len(features))[:_JUDGED])
        judged_features, judged_targets = features[judged], targets[judged]
        min_samples = self.min_samples
        if min_samples is None:
            min_samples = min(_MIN_SAMPLES, _MIN_SAMPLES_SHARE * len(features))
        nets: list[Net] = []
        children: list[NDArray[np.intp]] = []
        is_net: list[bool] = []
        reaches: list[Floats] = []
        # Breadth first, so a node's number is known when its parent is split.
        waiting = deque([(np.ones(len(features)), 0)])
        while waiting:
            reach, depth = waiting.popleft()
            reaches.append(reach[judged])
            may_split = depth < self.max_depth and (depth == 0 or reach.sum() >= min_samples)
            if may_split:
                candidates = self._train_nets(self.candidates, features, targets, reach, rng)
                many = self.leaf_per_class and depth == self.max_depth - 1
                weighted = judged_targets * reach[judged, None]
                gain_bits, net, side, shares = self._best(
                    candidates, judged_features, weighted, many
                )
                may_split = depth == 0 or gain_bits >= self.min_gain_bits
            is_net.append(may_split)
            if not may_split:
                continue
            nets.append(net)
            children.append(len(is_net) + len(waiting) + side)
            if depth + 1 < self.max_depth:
                every = net.probabilities(features)
            else:  # only leaves follow, and they need no more than the judged crops
                every = np.zeros(targets.shape, np.float32)
                every[judged] = shares
            waiting += [
                (reach * every[:, side == s].sum(axis=1), depth + 1) for s in np.unique(side)
            ]

        order = np.argsort(~np.array(is_net), kind="stable")
        reached, renumbered = np.array(reaches)[order], np.argsort(order)[np.array(children)]
        stacked = {name: np.stack(each) for name, *each in zip(Net._fields, *nets, strict=True)}
        return stacked | {
            "children": renumbered,
            "histograms": self._histograms(reached, judged_targets, renumbered),
            "mean_features": judged_features.mean(axis=0, dtype=np.float32).ravel(),
        }

    def _best(
        self, candidates: list[Net], features: Features, weighted: Floats, many: bool
    ) -> tuple[float, Net, NDArray[np.intp], Floats]:
        """The net and the division of its classes with the most information gain."""
        options = []
        for net in candidates:
            if not self.stochastic:
                net = net._replace(
                    matrix=net.matrix * _HARD_SPLIT_GAIN, bias=net.bias * _HARD_SPLIT_GAIN
                )
            shares = net.probabilities(features)
            flow = (shares.T @ weighted).astype(np.float64)
            if many:
                options.append((float(information_gain(flow)), net, np.arange(len(flow)), shares))
            else:
                sides = _two_groups(len(flow))
                gains = information_gain(np.stack([sides @ flow, (1 - sides) @ flow], axis=1))
                options.append((gains.max(), net, sides[gains.argmax()], shares))
        return max(options, key=lambda option: option[0])

    def _histograms(self, reached: Floats, targets: Floats, children: NDArray[np.intp]) -> Floats:
        """The labels that reach each leaf; refined, the leaves under which they are likeliest."""
        nets = len(children)
        leaves = _normalised(reached[nets:] @ targets)
        for _ in range(self.leaf_refinements):
            explained = reached[nets:].T @ leaves + 1e-9
            leaves = _normalised(leaves * (reached[nets:] @ (targets / explained)))
        # A net that is skipped answers with the mean of the leaves below it.
        mass = np.vstack(
            [np.zeros((nets, targets.shape[1])), leaves * reached[nets:].sum(axis=1)[:, None]]
        )
        for net in reversed(range(nets)):
            mass[net] = mass[np.unique(children[net])].sum(axis=0)
        return np.vstack([_normalised(mass[:nets]), leaves])

    def answer(self, features: Features) -> Floats:
        votes = []
        for tree in self.parts_.values():
            reach = np.zeros((len(features), len(tree["histograms"])))
            reach[:, 0] = 1
            for index, net in enumerate(nets_of(tree)):
                routes = tree["children"][index, :, None] == np.arange(reach.shape[1])
                # In single precision, a crop's answer would depend on its place in the batch.
                reach += reach[:, [index]] * (net.probabilities(features, torch.float64) @ routes)
                reach[:, index] = 0
            votes.append(reach @ tree["histograms"])
        return np.mean(votes, axis=0)

    def export(self) -> NetTrees:
        trees = []
        for tree in self.parts_.values():
            nets = [quantise_net(*net[1:], tree["mean_features"]) for net in nets_of(tree)]
            trees.append((nets, tree["children"], tree["histograms"]))
        return NetTrees(self.min_reach, trees)


@dataclass(repr=False, eq=False, kw_only=True)
class CRPNet(CRPForest):
    """A single net: a tree of one node, with a leaf for each class. `trees` averages several."""

    trees: Annotated[int, Meta(ge=1, le=1024)] = 1
    candidates: Count = 1
    max_depth: Annotated[int, Meta(ge=1, le=1)] = 1
    leaf_per_class: bool = True

    def _histograms(self, reached: Floats, targets: Floats, children: NDArray[np.intp]) -> Floats:
        return np.vstack([targets.mean(axis=0), np.eye(targets.shape[1])])


def nets_of(tree: Arrays) -> list[Net]:
    return [Net(*fields) for fields in zip(*(tree[name] for name in Net._fields), strict=True)]


def _two_groups(classes: int) -> NDArray[np.intp]:
    """Every division in two, as rows of 0 and 1; for many classes, those into runs."""
    index = np.arange(classes)
    if classes <= 13:
        return np.arange(1, 1 << (classes - 1))[:, None] >> index & 1
    starts, ends = np.triu_indices(classes, 1)
    return ((index >= starts[:, None]) & (index < ends[:, None])).astype(np.intp)


def _normalised(counts: Floats) -> Floats:
    counts = counts + 1e-6
    return counts / counts.sum(axis=1, keepdims=True)
