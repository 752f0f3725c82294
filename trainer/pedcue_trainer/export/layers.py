"""Int8 weights in the order that the kernels read them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pedcue.forest.layout import CHUNK, LANES, SECTIONS

MAX_BIAS = 1 << 30


class Layer(NamedTuple):
    """Row r computes (bias[r] + weights[r] . input) >> shift[r]."""

    weights: NDArray[np.int8]
    """[rows, inputs], dense; runs of zeros cost nothing in the file."""
    bias: NDArray[np.int64]
    shift: NDArray[np.int64]


def chunk_offsets(row: NDArray[np.int8]) -> list[int]:
    """The starts of the fewest chunks that cover a row's nonzero weights."""
    offsets, used = [], np.flatnonzero(row)
    while len(used):
        offsets.append(int(used[0]))
        used = used[np.searchsorted(used, used[0] + CHUNK) :]
    return offsets


class LayerSections:
    """Collects layers into the file's groups, offsets and weights."""

    def __init__(self) -> None:
        self.groups: list[tuple[list[int], list[int], int, int]] = []
        self._offsets = [np.zeros((0, LANES), np.uint16)]
        self._weights = [np.zeros((0, LANES, CHUNK), np.int8)]
        self._steps = 0

    def add(self, layer: Layer) -> int:
        """Returns how many groups it took; rows of zeros fill up the last."""
        spare = -len(layer.bias) % LANES
        weights = np.pad(layer.weights, ((0, spare), (0, CHUNK)))
        bias = np.pad(np.clip(layer.bias, -MAX_BIAS, MAX_BIAS), (0, spare)).reshape(-1, LANES)
        shift = np.pad(layer.shift, (0, spare)).reshape(-1, LANES)
        for group, rows in enumerate(weights.reshape(len(bias), LANES, -1)):
            starts = [chunk_offsets(row) for row in rows]
            steps = max(map(len, starts))
            offsets = np.zeros((steps, LANES), np.uint16)
            chunks = np.zeros((steps, LANES, CHUNK), np.int8)
            for lane, each in enumerate(starts):
                offsets[: len(each), lane] = each
                chunks[: len(each), lane] = rows[lane][
                    np.array(each, np.intp)[:, None] + np.arange(CHUNK)
                ]
            self.groups.append((bias[group].tolist(), shift[group].tolist(), self._steps, steps))
            self._offsets.append(offsets)
            self._weights.append(chunks)
            self._steps += steps
        return len(bias)

    def sections(self) -> dict[str, NDArray[np.generic]]:
        return {
            "groups": np.array(self.groups, SECTIONS["groups"]),
            "offsets": np.concatenate(self._offsets),
            "weights": np.concatenate(self._weights),
        }
