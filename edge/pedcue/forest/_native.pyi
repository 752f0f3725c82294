from typing import Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

KERNELS: tuple[str, ...]

@disjoint_base
class Scratch:
    def __new__(cls, size: int) -> Self: ...

@disjoint_base
class CheckedFile:
    def __new__(cls, data: bytes) -> Self: ...
    def file_bytes(self) -> bytes: ...
    def vote(self, inputs: NDArray[np.uint8], kernel: str) -> NDArray[np.uint64]: ...

def channels_shape(
    height_px: int, width_px: int, kind: int, cell_px: int
) -> tuple[int, int, int]: ...
def channels(
    crops: NDArray[np.uint8],
    height_px: int,
    width_px: int,
    kind: int,
    cell_px: int,
    mirrored: NDArray[np.bool_] | None = None,
) -> NDArray[np.uint8]: ...
def resample(
    image: NDArray[np.uint8], regions: NDArray[np.float32], out: NDArray[np.uint8]
) -> None: ...
