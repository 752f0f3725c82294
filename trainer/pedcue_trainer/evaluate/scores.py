"""One axis's answers against the labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pedcue.forest import Axis
from pedcue.geometry.angles import VIEWS, view_index, wrap_deg
from pedcue.records import Flags, Floats
from pedcue_trainer.data.samples import CropSample, Label, histogram
from pedcue_trainer.evaluate.intervals import Estimate, share


@dataclass(frozen=True)
class Scores:
    """A row for each sample that has a label on the axis. Angles are classed by their view."""

    axis: Axis
    samples: list[CropSample]
    classes: tuple[str, ...]
    true_class: NDArray[np.intp]
    given_class: NDArray[np.intp]
    confidence: Floats
    true_value: Floats
    given_value: Floats

    @property
    def right(self) -> Flags:
        return self.true_class == self.given_class

    @property
    def opposite(self) -> Flags:
        """For a circular axis."""
        return self.given_class == (self.true_class + 2) % len(VIEWS)

    @property
    def error(self) -> Floats:
        """Absolute, in the axis's unit; NaN for classes."""
        error = self.given_value - self.true_value
        return np.abs(wrap_deg(error) if self.axis.kind == "circular" else error)

    def share_of(self, hits: Flags) -> Estimate:
        return share(hits, [sample.who for sample in self.samples])

    def summary(self) -> str:
        if not self.samples:
            return "no sample has a label"
        figures = [] if self.axis.kind == "linear" else [f"{self.right.mean():.1%} right"]
        if self.axis.kind == "circular":
            figures.append(f"{self.opposite.mean():.1%} opposite")
        if self.axis.kind != "class":
            figures.append(
                f"error mean {self.error.mean():.3g}, median {np.median(self.error):.3g}"
            )
        return f"{', '.join(figures)}, on {len(self.samples):,} samples"


def score_axis(axis: Axis, probabilities: Floats, samples: list[CropSample]) -> Scores:
    rows = [row for row, sample in enumerate(samples) if axis.name in sample.labels]
    samples, probabilities = [samples[row] for row in rows], probabilities[rows]
    labels = [sample.labels[axis.name] for sample in samples]
    given_value = axis.values(probabilities)
    true_value = np.array(list(map(_true_value, labels, given_value)))
    if axis.kind == "circular":
        classes: tuple[str, ...] = VIEWS
        true_class, given_class = view_index(true_value), view_index(given_value)
        probabilities = view_probabilities(axis, probabilities)
    else:
        classes = axis.classes or tuple(f"{centre:.3g}" for centre in axis.centres)
        true_class = np.array([histogram(axis, label).argmax() for label in labels], np.intp)
        given_class = probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(samples)), given_class]
    return Scores(
        axis, samples, classes, true_class, given_class, confidence, true_value, given_value
    )


def _true_value(label: Label, given: float) -> float:
    """The label's likeliest value. In a tie, such as left or right, the nearest to `given`."""
    if isinstance(label, str):
        return np.nan
    likeliest = [guess.value for guess in label if guess.weight == label[0].weight]
    return min(likeliest, key=lambda value: abs(float(wrap_deg(value - given))))


def view_probabilities(axis: Axis, probabilities: Floats) -> Floats:
    return probabilities @ (view_index(axis.centres)[:, None] == np.arange(len(VIEWS)))


def calibration_bins(confidence: Floats, right: Flags) -> Floats:
    """[bins, 3]: mean confidence, share right and share of all rows, in ten even bins."""
    index = np.minimum(confidence * 10, 9).astype(np.intp)
    groups = [index == each for each in np.unique(index)]
    return np.array([(confidence[g].mean(), right[g].mean(), g.mean()) for g in groups])


def calibration_error(confidence: Floats, right: Flags) -> float:
    said, found, weights = calibration_bins(confidence, right).T
    return float(np.abs(said - found) @ weights)
