"""From a frame to a model's input. Training and driving both come through here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pedcue.forest import _native
from pedcue.records import Boxes, Flags, Image

Channels = Literal["pixels", "gradients", "grey", "hog"]
CHANNELS: tuple[Channels, ...] = get_args(Channels)

Crops = NDArray[np.uint8]
"""[N, height, width, 3] RGB."""


def resample(
    image: Image, regions: ArrayLike, shape: tuple[int, int], out: Crops | None = None
) -> Crops:
    """Scales each region (left, top, right, bottom) to `shape` (height, width).

    Shrinking averages areas and enlarging is bilinear; past the image's edge its last pixels
    repeat. `out` may be a strided view, such as part of a tensor.
    """
    corners = np.ascontiguousarray(regions, dtype=np.float32).reshape(-1, 4)
    if out is None:
        out = np.empty((len(corners), *shape, 3), np.uint8)
    if image.strides[-1] != 1 or image.strides[1] < 3:  # reversed channels, or a mirrored view
        image = image.copy()
    _native.resample(image, corners, out)
    return out


@dataclass(frozen=True)
class CropFrontEnd:
    """Which part of a box a model sees, at what size, as which channels."""

    height_px: int
    width_px: int
    channels: Channels = "pixels"
    cell_px: int = 1
    crop_height: float = 1.0
    """In box heights."""
    crop_width: float = 0.0
    """In box heights too, since a stride changes a box's width; 0 keeps the box's shape."""
    crop_centre_y: float = 0.5
    """From the top of the box, in box heights."""

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        """Rows, columns and channels of `features`; zeros if they cannot be computed."""
        return _native.channels_shape(*self.record)

    @property
    def record(self) -> tuple[int, int, int, int]:
        return self.height_px, self.width_px, CHANNELS.index(self.channels), self.cell_px

    def regions(self, boxes: Boxes) -> Boxes:
        return (boxes @ self._from_corners).astype(np.float32)

    @cached_property
    def _from_corners(self) -> NDArray[np.float64]:
        top = self.crop_centre_y - self.crop_height / 2
        bottom = top + self.crop_height
        kept, half = (0.0, self.crop_width / 2) if self.crop_width else (self.crop_height / 2, 0.0)
        from_corners = [
            [0.5 + kept, 0, 0.5 - kept, 0],
            [half, 1 - top, -half, 1 - bottom],
            [0.5 - kept, 0, 0.5 + kept, 0],
            [-half, top, half, bottom],
        ]
        return np.array(from_corners)

    def crops(self, image: Image, boxes: Boxes) -> Crops:
        return resample(image, self.regions(boxes), (self.height_px, self.width_px))

    def features(self, crops: Crops, mirrored: Flags | None = None) -> NDArray[np.uint8]:
        """Normalised channels of 0..127, [N, rows, columns, channels]; where `mirrored`, of the
        crop's mirror image."""
        return _native.channels(np.ascontiguousarray(crops), *self.record, mirrored)
