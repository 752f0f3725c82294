"""Adds trees to a compiled forest. Its own trees stay the same bit for bit."""

import numpy as np

from pedcue.forest import Axis, Forest, layout


def tree_counts(model: bytes) -> list[int]:
    """How many trees vote on each axis."""
    header, sections = layout.unpack(model)
    votes = sections["histograms"].reshape(-1, header["bins"])[sections["roots"]]
    starts = np.cumsum([0, *sections["axes"]["bins"][:-1]])
    return (np.add.reduceat(votes, starts, axis=1) > 0).sum(axis=0).tolist()


def only_axes(model: bytes, axes: list[Axis], like: bytes) -> bytes:
    """The forest of nets `like`, with these axes' trees from `model` in place of its own."""
    (header, old), (new_header, new) = layout.unpack(model), layout.unpack(like)
    old_votes = old["histograms"].reshape(-1, header["bins"])
    votes = np.zeros((len(old_votes), new_header["bins"]), old_votes.dtype)
    old_bins, new_bins = _bins_of(Forest(model)), _bins_of(Forest(like))
    for axis in axes:
        votes[:, new_bins[axis]] = old_votes[:, old_bins[axis]]

    # Groups are stored net by net, and steps group by group, so a mask repeats into the next.
    nodes = np.count_nonzero(votes, axis=1) > 0
    kept = nodes[: len(old["nets"])]
    groups = kept.repeat(np.diff(old["nets"]["first_group"], append=len(old["groups"])))
    links, steps = kept.repeat(old["nets"]["outputs"]), groups.repeat(old["groups"]["steps"])
    nets, own_groups, numbers = old["nets"][kept], old["groups"][groups], np.cumsum(nodes) - 1
    nets["first_group"] = np.cumsum([0, *groups])[nets["first_group"]]
    nets["first_child"] = np.cumsum([0, *links])[nets["first_child"]]
    own_groups["first_step"] = np.cumsum([0, *steps])[own_groups["first_step"]]
    trees = {
        "roots": numbers[old["roots"][nodes[old["roots"]]]],
        "children": numbers[old["children"][links]],
        "nets": nets,
        "groups": own_groups,
        "offsets": old["offsets"][steps],
        "weights": old["weights"][steps],
        "histograms": votes[nodes],
    }
    return layout.pack(new_header | {"min_reach": header["min_reach"]}, new | trees)


def _bins_of(forest: Forest) -> dict[Axis, slice]:
    ends = np.cumsum([axis.bins for axis in forest.axes])
    return {axis: slice(end - axis.bins, end) for axis, end in zip(forest.axes, ends, strict=True)}


def merge_forests(base: bytes, extra: bytes) -> bytes:
    """Both are forests of nets with the same input and axes."""
    (header, old), (_, new) = layout.unpack(base), layout.unpack(extra)
    old_votes, new_votes = (each["histograms"].reshape(-1, header["bins"]) for each in (old, new))
    old_nets, new_nets = len(old["nets"]), len(new["nets"])
    nets, groups = new["nets"].copy(), new["groups"].copy()
    nets["first_group"] += len(old["groups"])
    nets["first_child"] += len(old["children"])
    groups["first_step"] += len(old["weights"])

    added = {name: new[name] for name in ("offsets", "weights")} | {"nets": nets, "groups": groups}
    joined = {name: np.concatenate([old[name], added[name]]) for name in added}
    for name in ("roots", "children"):  # nodes are numbered nets first, then leaves
        kept = old[name] + np.where(old[name] < old_nets, 0, new_nets)
        moved = new[name] + np.where(new[name] < new_nets, old_nets, len(old_votes))
        joined[name] = np.append(kept, moved)
    joined["histograms"] = np.vstack(
        [old_votes[:old_nets], new_votes[:new_nets], old_votes[old_nets:], new_votes[new_nets:]]
    )
    return layout.pack(header, old | joined)
