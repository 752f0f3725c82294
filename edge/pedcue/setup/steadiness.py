"""Whether a camera still points where it did, by phase correlation of two small grey pictures."""

from collections.abc import Sequence

import numpy as np
import PIL.Image

from pedcue.records import Floats, Image

_SIZE_PX = 192, 108
# One part in a hundred of the width: a degree or so.
_MOST_SHIFT_PX = 2


def thumbnail(image: Image) -> Floats:
    small = PIL.Image.fromarray(image).convert("L").resize(_SIZE_PX, PIL.Image.Resampling.BOX)
    return np.asarray(small, np.float32)


def has_shifted(earlier: Sequence[Floats], now: Floats) -> bool:
    """The median of the `earlier` thumbnails leaves the walker out."""
    window = np.outer(*map(np.hanning, now.shape))
    before, after = (
        np.fft.rfft2((each - each.mean()) * window) for each in (np.median(earlier, axis=0), now)
    )
    cross = before * after.conj()
    peaks = np.fft.fftshift(np.fft.irfft2(cross / (np.abs(cross) + 1e-6)))
    shift_px = np.subtract(np.unravel_index(peaks.argmax(), peaks.shape), np.divide(now.shape, 2))
    return bool(np.abs(shift_px).max() > _MOST_SHIFT_PX)
