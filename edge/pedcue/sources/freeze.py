"""Tells a camera that repeats its picture from one that looks at a still street."""

import numpy as np

from pedcue.records import Image

_SAMPLES_A_SIDE = 96
_FLAT_LEVELS = 8
# This share of the rows in the middle third must change. A line of text takes fewer.
_LIVE_ROWS_SHARE = 0.25


class FreezeCheck:
    """Looks for sensor noise, which never repeats. A flat picture is left to the blank check.

    Denoising can leave less change than a burnt-in clock makes, so it counts the rows that change:
    a clock keeps to the top, the bottom or one line, while noise is wherever there is detail.
    """

    def __init__(self) -> None:
        self._last_live: Image = np.empty((0, 0), np.uint8)

    def is_repeat(self, image: Image) -> bool:
        middle = image[len(image) // 3 : len(image) - len(image) // 3]
        rows, columns = (max(1, side // _SAMPLES_A_SIDE) for side in middle.shape[:2])
        sample = middle[::rows, ::columns, 1].copy()
        if sample.shape == self._last_live.shape:
            changed_rows = (sample != self._last_live).any(axis=1).sum()
            detailed_rows = (np.ptp(sample, axis=1) > _FLAT_LEVELS).sum()
            if changed_rows < _LIVE_ROWS_SHARE * detailed_rows:
                return True
        self._last_live = sample
        return False
