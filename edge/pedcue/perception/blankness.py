"""Whether a picture shows nothing at all, judged from a few of its rows.

It needs no model, so it holds on every frame and whatever bundle is in use.
"""

from pedcue.messages import Reason
from pedcue.perception._native import light_and_bending
from pedcue.records import Image

# People stand in this band; sky, bonnet and a dashcam's printed clock lie outside it.
_BAND = (0.3, 0.8)
_ROWS = 12
_COLUMNS = 480
_DETAIL_COLUMNS = 8
_NOISE_MARGIN = 1.1
_BRIGHTEST_SHARE = 0.02

# Grey levels, 0 to 255.
_BLACK_BELOW = 14
_NO_DETAIL_BELOW = 1.5


def blankness(image: Image) -> Reason | None:
    height, width = image.shape[:2]
    top, bottom = int(height * _BAND[0]), int(height * _BAND[1])
    rows = slice(top, max(bottom, top + 1), max(1, (bottom - top) // _ROWS))
    grey = image[rows, :: max(1, round(width / _COLUMNS)), 1]
    lit_share, fine, coarse = light_and_bending(grey, _BLACK_BELOW, _DETAIL_COLUMNS)
    if lit_share < _BRIGHTEST_SHARE:
        return "black"
    # Noise adds the same to a row's second differences at any spacing, so it cancels here.
    return "covered" if coarse - _NOISE_MARGIN * fine < _NO_DETAIL_BELOW**2 else None
