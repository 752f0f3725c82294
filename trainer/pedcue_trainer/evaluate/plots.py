"""The pictures of a model's report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from pedcue.forest import CropFrontEnd
from pedcue.records import Floats
from pedcue_trainer.evaluate.scores import Scores, calibration_bins
from pedcue_trainer.models.nets import Net

_INK = "#1f5fa8"


def overview(scores: Scores) -> Figure:
    """Confusion, error by angle and by size, and calibration."""
    figure = Figure(figsize=(13, 3.3), layout="constrained")
    confusion, by_value, by_size, calibration = figure.subplots(1, 4)
    _confusion(confusion, scores)
    is_class = scores.axis.kind == "class"
    error = 100.0 * ~scores.right if is_class else scores.error
    unit = "% wrong" if is_class else "mean error"

    if is_class:
        _bars(by_value, scores.true_class, error, scores.classes)
    else:
        centres = np.sort((scores.axis.centres + 179) % 360 - 179)
        centres = centres if scores.axis.kind == "circular" else scores.axis.centres
        nearest = np.abs(scores.true_value[:, None] - centres).argmin(axis=1)
        _bars(by_value, nearest, error, [f"{centre:.3g}" for centre in centres])
    by_value.set(title=f"Error by {'class' if is_class else 'label'}", ylabel=unit)

    heights_px = np.array([sample.height_px for sample in scores.samples])
    edges = np.unique(np.quantile(heights_px, np.linspace(0, 0.8, 5)).astype(int))
    _bars(by_size, np.digitize(heights_px, edges) - 1, error, [f"{edge}+" for edge in edges])
    by_size.set(title="Error by size", xlabel="box height, px", ylabel=unit)

    said, found, share = calibration_bins(scores.confidence, scores.right).T
    calibration.plot([0, 1], [0, 1], color="0.7")
    calibration.scatter(said, found, 10 + 400 * share, _INK)
    calibration.set(title="Calibration", xlabel="confidence", ylabel="share right")
    return figure


def _confusion(axes: Axes, scores: Scores) -> None:
    index = np.arange(len(scores.classes))
    counts = confusion_matrix(scores.true_class, scores.given_class, labels=index)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if len(index) <= 8 else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(index, scores.classes, rotation=90 * (len(index) > 5), parse_math=False)
    axes.set_yticks(index, scores.classes, parse_math=False)
    axes.set(title="Confusion", xlabel="model", ylabel="label")


def _bars(axes: Axes, group: np.ndarray, error: Floats, names: list[str] | tuple[str, ...]) -> None:
    counts = np.bincount(group, minlength=len(names))
    means = np.bincount(group, error, len(names)) / np.maximum(counts, 1)
    axes.bar(range(len(names)), means, color=_INK)
    axes.set_xticks(range(len(names)), names, rotation=90 * (len(names) > 5), parse_math=False)


def learned_filters(net: Net, front: CropFrontEnd, mean_crop: Floats, count: int = 24) -> Figure:
    """The filters with the most influence on a net, each drawn in its place on the mean crop."""
    sway = net.peaks * net.matrix.std(axis=0)
    figure = Figure(figsize=(13, 2.2 * front.height_px / front.width_px), layout="constrained")
    panels = figure.subplots(2, count // 2).ravel()
    extent = (0, front.feature_shape[1], front.feature_shape[0], 0)
    for axes in panels:
        axes.axis("off")
    for axes, index in zip(panels, np.argsort(-sway), strict=False):
        top, left, bottom, right = net.rectangles[index]
        weights = net.filters[index].reshape(front.feature_shape)[top:bottom, left:right]
        weights = weights / max(np.abs(weights).max(), 1e-12)
        axes.imshow(mean_crop / 255, extent=extent)
        place = (left, right, bottom, top)
        if front.channels == "gradients":
            axes.imshow(weights[..., 13], cmap="gray", vmin=-1, vmax=1, extent=place)
            _edges(axes, weights[..., :12], left, top)
        else:
            shown = weights if front.channels == "pixels" else weights.mean(axis=2)
            axes.imshow(shown / 2 + 0.5, cmap="gray", vmin=0, vmax=1, extent=place)
        axes.set(xlim=extent[:2], ylim=extent[2:])
    return figure


def _edges(axes: Axes, weights: Floats, left: int, top: int) -> None:
    """In each cell, the edge that matters most: yellow if it excites the filter, else blue."""
    direction = np.abs(weights).argmax(axis=2)
    strength = np.take_along_axis(weights, direction[..., None], axis=2)[..., 0]
    for (row, column), value in np.ndenumerate(strength):
        half = 0.6j * abs(value) * np.exp(1j * np.radians(30 * direction[row, column]))
        ends = left + column + 0.5 + 1j * (top + row + 0.5) + np.array([-half, half])
        axes.plot(ends.real, ends.imag, color="gold" if value > 0 else "blue", linewidth=1.2)
