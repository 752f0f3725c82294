"""What an estimator takes as `y`: classes, angles, or several angles, as axes and histograms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from pedcue.forest import Axis
from pedcue.geometry.angles import VIEWS, YAW_BINS
from pedcue.records import Floats
from pedcue_trainer.data.samples import VIEW_SPREAD_DEG, binned

Axes = Axis | str | Sequence[Axis | str] | None
"""An axis that is given only by name takes its bins from the labels."""

_USUAL_NAMES = "yaw", "pitch", "roll"
_STEP_DEG, _LEAST_BINS, _MOST_BINS = 15.0, 5, 25
# If labels go beyond this, heads are seen from behind, and the yaw axis is circular.
_BEHIND_DEG = 120.0


class Target(NamedTuple):
    axis: Axis
    histograms: Floats
    classes: NDArray[Any]
    """As `y` has them, which may be numbers."""


def read_targets(y: Any, axes: Axes) -> list[Target]:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    y = np.asarray(y)
    assert_all_finite(y, input_name="y")
    if y.ndim == 2 and y.shape[1] > 1:
        if target := _as_histograms(y, axes):
            return [target]
        named = _one_for_each(axes, y.shape[1])
        return [_target(column, axis) for column, axis in zip(y.T, named, strict=True)]
    (axis,) = _one_for_each(axes, 1) if axes is not None else (None,)
    return [_target(column_or_1d(y, warn=True), axis)]


def as_values(labels: NDArray[Any]) -> Floats:
    """Views stand for the middles of their quadrants."""
    if labels.dtype.kind not in "OSU":
        return labels.astype(np.float64)
    try:
        texts = [str(each).lower() for each in labels]
        return np.array(
            [90.0 * VIEWS.index(each) if each in VIEWS else float(each) for each in texts]
        )
    except ValueError as error:
        raise ValueError(f"angles must be numbers or {', '.join(VIEWS)}: {error}") from None


def _target(labels: NDArray[Any], axis: Axis | str | None) -> Target:
    if axis is None:
        try:
            check_classification_targets(labels)
        except ValueError as error:
            raise ValueError(f'{error} For angles, give axis="yaw".') from None
        classes = np.unique(labels)
        return Target(
            _class_axis(classes), (labels[:, None] == classes).astype(np.float32), classes
        )
    if isinstance(axis, Axis) and axis.kind == "class":
        classes = np.array(axis.classes)
        histograms = labels.astype(str)[:, None] == classes
        if not (known := histograms.any(axis=1)).all():
            raise ValueError(f"{str(labels[~known][0])!r} is not a class of the axis {axis.name}")
        return Target(axis, histograms.astype(np.float32), classes)
    values = as_values(labels)
    axis = _spanning(axis, values) if isinstance(axis, str) else axis
    is_view = np.isin(np.char.lower(labels.astype(str)), VIEWS)
    histograms = binned(axis, values, VIEW_SPREAD_DEG * is_view)
    return Target(axis, histograms.astype(np.float32), np.array(()))


def _as_histograms(y: NDArray[Any], axes: Axes) -> Target | None:
    bins = y.shape[1]
    if y.dtype.kind not in "biuf" or (y < 0).any() or not np.allclose(y.sum(axis=1), 1, atol=1e-3):
        return None
    if axes is None:
        return Target(_class_axis(np.arange(bins)), y.astype(np.float32), np.arange(bins))
    if isinstance(axes, Axis) and axes.bins == bins:
        return Target(axes, y.astype(np.float32), np.array(axes.classes))
    return None


def _one_for_each(axes: Axes, columns: int) -> Sequence[Axis | str]:
    """The columns are yaw, pitch and roll unless they are named. One linear axis serves for all."""
    if isinstance(axes, Axis | str) or axes is None:
        others = _USUAL_NAMES[1:columns]
        is_linear = isinstance(axes, Axis) and axes.kind == "linear"
        shared = [replace(axes, name=name) for name in others] if isinstance(axes, Axis) else []
        axes = [axes or _USUAL_NAMES[0], *(shared if is_linear else others)]
    names = {each.name if isinstance(each, Axis) else each for each in axes}
    if not len(names) == len(axes) == columns:
        raise ValueError(
            f"y has {columns} columns, so axis must give {columns} with different names"
        )
    return axes


def _class_axis(classes: NDArray[Any]) -> Axis:
    return Axis("class", "class", len(classes), classes=tuple(map(str, classes)))


def _spanning(name: str, values: Floats) -> Axis:
    """Bins of 15 degrees where those suit, so that the usual data sets' angles lie on centres."""
    low, high = float(values.min()), float(values.max())
    if name == "yaw" and _BEHIND_DEG < max(-low, high) <= 360:
        return Axis(name, "circular", YAW_BINS, 0.0, 360 / YAW_BINS)
    bins = int(np.clip(round((high - low) / _STEP_DEG) + 1, _LEAST_BINS, _MOST_BINS))
    return Axis(name, "linear", bins, low, (high - low) / (bins - 1) or 1.0)
