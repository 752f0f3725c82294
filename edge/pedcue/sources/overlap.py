"""Dashcams begin each clip with the last seconds of the one before, encoded afresh."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from pedcue.errors import PedcueError
from pedcue.forest import resample
from pedcue.records import Floats, Frame

MAX_OVERLAP_S = 5.0
_THUMBNAIL_SHAPE = (36, 64)
# A repeat must fit this much better than a plain continuation would, which in a still scene or
# after a cut it never does.
_BETTER_BY = 4.0


class OverlapFinder:
    """Keeps thumbnails of the last seconds played, to match with the start of the next clip."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, Floats]] = deque()

    def add(self, frame: Frame) -> None:
        self._seen.append((frame.t_s, _thumbnail(frame)))
        while frame.t_s - self._seen[0][0] > MAX_OVERLAP_S:
            self._seen.popleft()

    def repeated_by(self, clip: Iterable[Frame]) -> int:
        """How many of the clip's first frames have been played. It reads no more than it must."""
        if not self._seen:
            return 0
        ending = np.array([thumbnail for _, thumbnail in self._seen])
        thumbnails = map(_thumbnail, clip)
        with suppress(PedcueError, OSError, StopIteration):  # playing the clip reports it
            opening = [next(thumbnails)]
            errors = ((ending - opening[0]) ** 2).mean(axis=1)
            limit = errors[-1] / _BETTER_BY
            lengths = len(ending) - np.flatnonzero(errors < limit)
            opening += islice(thumbnails, lengths.max(initial=0))
            fits = {
                length: np.mean((ending[-length:][: len(opening)] - opening[:length]) ** 2)
                for length in lengths.tolist()
            }
            best = min((n for n in fits if fits[n] < limit), key=fits.__getitem__, default=0)
            # A clip that ends within the repeat is the same one, played again on purpose.
            return best if best < len(opening) else 0
        return 0


def _thumbnail(frame: Frame) -> Floats:
    small = resample(frame.image, (0, 0, *frame.size_px), _THUMBNAIL_SHAPE)
    return small[..., 1].astype(np.float32).ravel()
