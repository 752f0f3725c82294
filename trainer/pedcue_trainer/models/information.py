"""The measure by which every forest chooses its splits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from pedcue.records import Floats


def information_gain(counts: NDArray[Any]) -> Floats:
    """In bits, from [..., children, classes] weighted counts."""

    def total_entropy(rows: Floats) -> Floats:
        return entr(rows).sum(axis=-1) - entr(rows.sum(axis=-1))

    shares = counts / (counts.sum(axis=(-2, -1), keepdims=True) + 1e-12)
    return (total_entropy(shares.sum(axis=-2)) - total_entropy(shares).sum(axis=-1)) / np.log(2)
