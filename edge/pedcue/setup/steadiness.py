"""Whether a camera still points where it did, by phase correlation of two small grey pictures."""

from collections.abc import Sequence

import numpy as np
import PIL.Image

from pedcue.records import Floats, Image

_SIZE_PX = 192, 108
# This is 1% of the width, which is about one degree.
_MOST_SHIFT_PX = 2


class WalkViews:
    """A thumbnail from each camera at each mark of the walk test."""

    def __init__(self) -> None:
        self._by_camera: dict[str, dict[int, Floats]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._by_camera

    def keep(self, mark: int, images: dict[str, Image]) -> None:
        for name, image in images.items():
            self._by_camera.setdefault(name, {})[mark] = _thumbnail(image)

    def shifted_cameras(self, images: dict[str, Image]) -> list[str]:
        """The cameras whose picture in `images` has shifted since the walk."""
        return [
            name
            for name, earlier in self._by_camera.items()
            if name in images and _has_shifted([*earlier.values()], _thumbnail(images[name]))
        ]


def _thumbnail(image: Image) -> Floats:
    small = PIL.Image.fromarray(image).convert("L").resize(_SIZE_PX, PIL.Image.Resampling.BOX)
    return np.asarray(small, np.float32)


def _has_shifted(earlier: Sequence[Floats], now: Floats) -> bool:
    """It compares with the median of the `earlier` thumbnails, which does not show the walker."""
    window = np.outer(*map(np.hanning, now.shape))
    before, after = (
        np.fft.rfft2((each - each.mean()) * window) for each in (np.median(earlier, axis=0), now)
    )
    cross = before * after.conj()
    peaks = np.fft.fftshift(np.fft.irfft2(cross / (np.abs(cross) + 1e-6)))
    shift_px = np.subtract(np.unravel_index(peaks.argmax(), peaks.shape), np.divide(now.shape, 2))
    return bool(np.abs(shift_px).max() > _MOST_SHIFT_PX)
