"""Whether a picture shows nothing at all, judged from a few of its rows.

It needs no model, so it holds on every frame and whatever bundle is in use.
"""

import numpy as np

from pedcue.messages import Reason
from pedcue.perception._native import bending
from pedcue.records import Image

# People stand in this band; sky, bonnet and a dashcam's printed clock lie outside it.
_BAND = (0.3, 0.8)
_ROWS = 12
_COLUMNS = 480
_NOISE_MARGIN = 1.1
_BRIGHTEST_SHARE = 0.02

# Grey levels, 0 to 255.
_BLACK_BELOW = 14
_NO_DETAIL_BELOW = 1.5


def blankness(image: Image) -> Reason | None:
    height, width = image.shape[:2]
    top, bottom = int(height * _BAND[0]), int(height * _BAND[1])
    rows = slice(top, max(bottom, top + 1), max(1, (bottom - top) // _ROWS))
    grey = image[rows, :: max(1, round(width / _COLUMNS)), 1].copy()
    if np.count_nonzero(grey >= _BLACK_BELOW) < _BRIGHTEST_SHARE * grey.size:
        return "black"
    # Structure about a 60th of the width across. Noise bends a row equally over every distance,
    # so it drops out of the difference.
    detail = bending(grey, 8) - _NOISE_MARGIN * bending(grey, 1)
    return "covered" if detail < _NO_DETAIL_BELOW**2 else None
