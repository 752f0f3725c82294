"""What has changed since the last frame, judged from a thumbnail and with no model."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from pedcue.perception._native import changed_shares, reduced_green, sideways_moves
from pedcue.records import Floats, Image

# Sky, bonnet and a dashcam's printed clock lie outside these rows.
_ROWS_SHARE = (0.24, 0.84)
_SHAPE = 80, 240
# Of that thumbnail. Two by two of them are as large as the smallest person who counts.
_TILE_ROWS, _TILE_COLUMNS = 4, 2
_NOISE_LEVELS = 8
_NEW_SHARE = 0.3
_RECENT_FRAMES, _RECENT_TILES = 3, 4
# From a box to the part that head and trunk fill. Limbs swing, and the rest is background.
_TRUNK = np.array([[0.8, 0, 0.2, 0], [0, 1, 0, 0.4], [0.2, 0, 0.8, 0], [0, 0, 0, 0.6]])


class Changes:
    def __init__(self) -> None:
        self._greys: deque[NDArray[np.float32]] = deque(maxlen=2)
        self._recent: deque[NDArray[np.float32]] = deque(maxlen=_RECENT_FRAMES)

    def see(self, image: Image) -> tuple[float, float] | None:
        """Given every frame. Returns the left and right of an onset, as shares of the width.

        An onset is a change of a person's size. Driving changes the picture all the time, so only
        one that is new to its place counts.
        """
        top, bottom = (int(each * len(image)) for each in _ROWS_SHARE)
        step = max(image.shape[1] // _SHAPE[1] // 2, 1)
        self._greys.append(reduced_green(image[top : bottom + 1, ::step], *_SHAPE))
        if len(self._greys) < 2:
            return None
        before, after = self._greys
        changed = changed_shares(before, after, _NOISE_LEVELS, _TILE_ROWS, _TILE_COLUMNS)
        recent = [*self._recent]
        self._recent.append(changed)
        if not recent or changed.max() <= _NEW_SHARE:
            return None
        usual = _greatest_near(np.maximum.reduce(recent))
        if not len(columns := np.flatnonzero((changed - usual > _NEW_SHARE).any(axis=0))):
            return None
        tiles = changed.shape[1] + 1
        return columns[0] / tiles, (columns[-1] + 2) / tiles

    def carried_on(self, boxes: Floats, size_px: tuple[int, int]) -> Floats:
        """Where boxes of the frame before have got to. People move mostly across the picture."""
        (top, bottom), (rows, columns) = _ROWS_SHARE, _SHAPE
        shares = boxes / (size_px * 2) - (0, top, 0, top)
        in_thumbnail = shares @ _TRUNK * ((columns, rows / (bottom - top)) * 2)
        moves = sideways_moves(self._greys[0], self._greys[-1], in_thumbnail.astype(np.float32))
        return boxes + np.outer(moves * size_px[0] / columns, (1, 0, 1, 0)).astype(np.float32)


def _greatest_near(shares: NDArray[np.float32]) -> NDArray[np.float32]:
    """What moves through the picture is a little further on in each frame, mostly sideways."""
    rows, near = shares.copy(), shares.copy()
    for into, source, reach in ((rows, shares, 1), (near.T, rows.T, _RECENT_TILES)):
        into[:] = source
        for apart in range(1, reach + 1):
            np.maximum(into[apart:], source[:-apart], out=into[apart:])
            np.maximum(into[:-apart], source[apart:], out=into[:-apart])
    return near
