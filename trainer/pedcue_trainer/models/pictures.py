"""What an estimator takes as `X`: grey or colour pictures, brought to one size and to bytes."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from pedcue.errors import PedcueError
from pedcue.forest import CropFrontEnd, Crops, resample
from pedcue.forest.front import Channels
from pedcue.records import Image
from pedcue.sources.images import list_images, read_image

Pictures = list[NDArray[Any]] | NDArray[Any]
"""Each is [height, width, colours]."""

# A larger crop only costs time: a net has a weight for every pixel, and WSRF a matrix of them.
_LONGEST_SIDE_PX = 128
_LEAST_CELLS = 3  # a block of HOG


def read_crops(folder: str | Path) -> tuple[list[Image], NDArray[np.str_]]:
    """The pictures in a folder for each class, such as front/ and back/, and their classes."""
    folders = sorted(each for each in Path(folder).glob("[!.]*") if each.is_dir())
    if not (paths := [path for each in folders for path in list_images(each)]):
        raise PedcueError(f"{folder}: holds no folder of pictures, such as front/ and back/")
    return [*map(read_image, paths)], np.array([path.parent.name.lower() for path in paths])


def is_flat(X: Any) -> bool:
    """Whether each picture is one row, as scikit-learn's own data sets have them."""
    return not _is_ragged(X) and len(getattr(X, "shape", None) or np.asarray(X).shape) <= 2


def as_pictures(X: Any) -> Pictures:
    if _is_ragged(X):
        return [as_pictures(np.asarray(each)[None])[0] for each in X]
    array = check_array(X, dtype="numeric", allow_nd=True)
    if array.ndim == 2:
        array = array.reshape(len(array), *_unflattened(array.shape[1]))
    array = array[..., None] if array.ndim == 3 else array
    if array.ndim != 4 or array.shape[3] not in (1, 3, 4) or 0 in array.shape:
        raise ValueError(
            "X must be [N, height, width] in grey or [N, height, width, 3] in RGB, "
            f"not {list(array.shape)}"
        )
    return array[..., :3]


def unusual_levels(pictures: Pictures) -> tuple[float, float] | None:
    """The values that stand for black and for white, if some lie outside 0 to 255."""
    parts = pictures if isinstance(pictures, list) else [pictures]
    low, high = float(min(map(np.min, parts))), float(max(map(np.max, parts)))
    return (low, max(high, low + 1e-6)) if low < 0 or high > 255 else None


def front_end_for(pictures: Pictures, channels: Channels, cell_px: int) -> CropFrontEnd:
    """At the pictures' usual size, or the nearest at which these channels can be computed."""
    sides_px = np.median([each.shape[:2] for each in pictures], axis=0)
    sides_px = np.maximum(sides_px * min(_LONGEST_SIDE_PX / sides_px.max(), 1), 2)
    cells = np.maximum(np.rint(sides_px / cell_px), _LEAST_CELLS)
    shrunk = (np.maximum(np.rint(cells * 0.9**n), _LEAST_CELLS) * cell_px for n in range(20))
    for height_px, width_px in (sides_px, *shrunk):
        front = CropFrontEnd(int(height_px), int(width_px), channels, cell_px)
        if 0 not in front.feature_shape:
            return front
    raise ValueError(
        f"{channels} cannot be computed with cell_px = {cell_px}: pixels and grey take 1, and "
        "gradients and hog from 1 to 8"
    )


def as_crops(pictures: Pictures, levels: tuple[float, float] | None, front: CropFrontEnd) -> Crops:
    """Without `levels`, each picture may run from 0 to 1 or from 0 to 255."""
    shape = front.height_px, front.width_px
    is_ready = pictures[0].dtype == np.uint8 and pictures[0].shape == (*shape, 3)
    if isinstance(pictures, np.ndarray) and is_ready:
        return pictures
    crops = np.empty((len(pictures), *shape, 3), np.uint8)
    for crop, picture in zip(crops, pictures, strict=True):
        if picture.dtype != np.uint8:
            black, white = levels or (0, 1 if picture.max() < 2 else 255)
            shares = (picture.astype(np.float64) - black) / (white - black)
            picture = np.rint(255 * shares.clip(0, 1)).astype(np.uint8)
        colour = np.ascontiguousarray(np.broadcast_to(picture, (*picture.shape[:2], 3)))
        resample(colour, (0, 0, *picture.shape[1::-1]), shape, crop[None])
    return crops


def _is_ragged(X: Any) -> bool:
    is_list = isinstance(X, list | tuple) or (getattr(X, "dtype", None) == "O" and np.ndim(X) == 1)
    return is_list and len(X) > 0 and np.ndim(X[0]) >= 2 and len({np.shape(each) for each in X}) > 1


def _unflattened(count: int) -> tuple[int, int, int]:
    """A square, in grey or in colour, or else a strip."""
    for colours in (1, 3):
        if (side := math.isqrt(count // colours)) ** 2 * colours == count and side > 1:
            return side, side, colours
    return 1, count, 1
