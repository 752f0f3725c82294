"""What a model's histograms range over."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from pedcue.geometry.angles import wrap_deg
from pedcue.records import Floats

AxisKind = Literal["class", "circular", "linear"]
AXIS_KINDS: tuple[AxisKind, ...] = get_args(AxisKind)


@dataclass(frozen=True)
class Axis:
    """Named classes, or bins centred on `first`, `first + step`, ... (degrees if circular)."""

    name: str
    kind: AxisKind
    bins: int
    first: float = 0.0
    step: float = 1.0
    classes: tuple[str, ...] = ()

    @cached_property
    def centres(self) -> Floats:
        return self.first + self.step * np.arange(self.bins)

    def values(self, probabilities: Floats) -> Floats:
        """One value for each histogram: the mean, on a circle near the mode; NaN for classes."""
        if self.kind == "class":
            return np.full(len(probabilities), np.nan)
        if self.kind == "linear":
            return probabilities @ self.centres
        return peak_deg(probabilities, self.centres)


def peak_deg(probabilities: Floats, centres_deg: Floats) -> Floats:
    """The mean direction around the strongest peak. A plain mean of front and back is a side."""
    directions = np.exp(1j * np.radians(centres_deg))
    nearness = np.maximum((directions[:, None] * directions.conj()).real, 0)
    peak = (probabilities @ nearness.T**2).argmax(axis=1)
    return wrap_deg(np.angle((probabilities * np.sqrt(nearness[peak])) @ directions, deg=True))
