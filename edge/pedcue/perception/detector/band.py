"""The street network's pass at full detail, over the band along the horizon or over a strip of it.

A strip is lower than the band, and holds only the columns that are wanted, side by side.
"""

from typing import NamedTuple

import numpy as np

from pedcue.measurements import START_SCORE
from pedcue.perception.detector import grids
from pedcue.perception.detector.model import Model, Signature
from pedcue.records import Detections, Flags, Floats, Image

BAND_STRIDES = (8, 16)
BAND_HEIGHT_SHARE = 0.45
"""Of a 16:9 frame."""
_CELL_PX = BAND_STRIDES[-1]
_BAND_ABOVE_HORIZON_SHARE = 0.4
_SEAM_PX = 3
_STRIP_HEIGHT_SHARE = 0.73
_STRIP_WIDTH_SHARES = (0.25, 0.5, 0.75, 1.0)
# At the distance where the whole pass takes over, a strip reaches from below the ground to this.
_STRIP_TOP_M, _STRIP_TALL_M = 2.2, 2.4
_CONTEXT_PX = 20  # beside a box: room for it to move, and for the network to see what is around it


class Wanted(NamedTuple):
    """What a strip must show."""

    spans_px: Floats
    """[N, 2] stretches of the picture's width."""
    people: Detections
    camera_height_m: float


class BandPass(NamedTuple):
    people: Detections
    """Candidates who lie wholly in what was searched."""
    cut: Detections
    """Those at a side of it, of whom more may show next time."""
    top_px: float
    bottom_px: float


class _Layout(NamedTuple):
    """Which part of a picture goes into an input."""

    signature: Signature
    top_px: float
    rows: int
    cells: Flags


class Band:
    def __init__(self, model: Model) -> None:
        self._model, self.signature = model, model.signature("band")
        self._rows, self._columns = self.signature.input.shape[1:3]
        self._strips: list[Signature] | None = None

    def search(self, image: Image, horizon: float, wanted: Wanted | None = None) -> BandPass:
        """With nothing said of what is `wanted`, all of the band is."""
        height, width = image.shape[:2]
        across = width / self._columns  # the picture's pixels to one of the input's
        squeeze = BAND_HEIGHT_SHARE * height / self._rows / across
        down = across * min(max(squeeze, grids.SQUEEZE[0]), grids.SQUEEZE[1])
        layout = self._layout(self.signature, height, down, horizon, _BAND_ABOVE_HORIZON_SHARE)
        if wanted:
            layout = self._strip(layout, wanted, height, (across, down), horizon) or layout
        top, bottom = layout.top_px, layout.top_px + layout.rows * down
        inner = top + _SEAM_PX * down, bottom - _SEAM_PX * down
        if not layout.cells.any():
            return BandPass(grids.NOBODY, grids.NOBODY, *inner)

        # Each run of cells: its first and last column, and where it begins in the input.
        runs = np.flatnonzero(np.diff(layout.cells, prepend=False, append=False)).reshape(-1, 2)
        firsts, lasts = runs.T * _CELL_PX
        starts = np.cumsum(lasts - firsts) - (lasts - firsts)
        canvas = np.empty(layout.signature.input.shape[1:], np.uint8)
        for first, last, start in zip(firsts, lasts, starts, strict=True):
            region = first * across, top, last * across, bottom
            part = canvas[:, start : start + last - first]
            grids.draw(image, region, part, (last - first, layout.rows))
        found = grids.people(layout.signature, layout.signature.run(grids.as_signed(canvas)))

        boxes = found.boxes
        run = starts[1:].searchsorted(boxes[:, ::2].mean(axis=1))
        boxes[:, ::2] += (firsts - starts)[run, None]
        aside = (boxes[:, 0] < firsts[run] + _SEAM_PX) & (firsts[run] > 0)
        aside |= (boxes[:, 2] > lasts[run] - _SEAM_PX) & (lasts[run] < self._columns)
        beyond = (boxes[:, 1] < _SEAM_PX) & (top > down)
        beyond |= (boxes[:, 3] > layout.rows - _SEAM_PX) & (bottom < height - down)
        boxes[:] = boxes * (across, down, across, down) + (0, top, 0, top)
        return BandPass(found.where(~(aside | beyond)), found.where(aside), *inner)

    def _layout(
        self, signature: Signature, height_px: int, down: float, horizon: float, above_share: float
    ) -> _Layout:
        rows = min(signature.input.shape[1], max(1, round(height_px / down)))
        cell_px = _CELL_PX * down
        # Moving by whole cells, it shows each person to the same cells in every pass.
        top_px = round((horizon * height_px - above_share * rows * down) / cell_px) * cell_px
        top_px = max(min(top_px, height_px - rows * down), 0)
        return _Layout(signature, top_px, rows, np.ones(self._columns // _CELL_PX, np.bool_))

    def _strip(
        self,
        band: _Layout,
        wanted: Wanted,
        height_px: int,
        scale: tuple[float, float],
        horizon: float,
    ) -> _Layout | None:
        """None if no strip holds everyone whom the band would."""
        (across, down), people = scale, wanted.people
        strips = self.load_strips()
        above_share = min(max((_STRIP_TOP_M - wanted.camera_height_m) / _STRIP_TALL_M, 0.1), 0.7)
        usual = self._layout(strips[-1], height_px, down, horizon, above_share)
        tops, bottoms = people.boxes[people.scores >= START_SCORE, 1::2].T

        def holds(top_px: float, rows: int) -> Flags:
            return (tops > top_px + _SEAM_PX * down) & (bottoms < top_px + (rows - _SEAM_PX) * down)

        needed = holds(band.top_px, band.rows)
        shifted = (usual.top_px + cells * _CELL_PX * down for cells in (0, 1, -1))
        possible = (each for each in shifted if 0 <= each <= height_px - (usual.rows - 1) * down)
        top_px = next((each for each in possible if holds(each, usual.rows)[needed].all()), None)
        if top_px is None:
            return None

        margins = np.array([-_CONTEXT_PX, _CONTEXT_PX])
        spans = np.vstack([people.boxes[:, ::2], wanted.spans_px])
        outside = _distances_outside(spans / across + margins, len(band.cells))
        if not (count := np.count_nonzero(outside <= 0)):
            return usual._replace(cells=outside <= 0)
        strip = next(each for each in strips if each.input.shape[2] >= count * _CELL_PX)
        # Room that is left over goes to the nearest neighbours.
        ranks = outside.argsort(kind="stable").argsort()
        return _Layout(strip, top_px, usual.rows, ranks < strip.input.shape[2] // _CELL_PX)

    def load_strips(self) -> list[Signature]:
        """The narrowest first. They take memory, so a network that is never asked has none."""
        if self._strips is None:
            rows = _whole_cells(_STRIP_HEIGHT_SHARE * self._rows)
            sizes = [(rows, _whole_cells(each * self._columns)) for each in _STRIP_WIDTH_SHARES]
            self._strips = self._model.resized("band", sizes)
        return self._strips


def _whole_cells(length_px: float) -> int:
    return max(round(length_px / _CELL_PX), 1) * _CELL_PX


def _distances_outside(spans_px: Floats, cells: int) -> Floats:
    """From the middle of each cell to the nearest span. Inside one, it is negative."""
    middles_px = (np.arange(cells) + 0.5) * _CELL_PX
    apart = np.maximum(spans_px[:, :1] - middles_px, middles_px - spans_px[:, 1:])
    return apart.min(axis=0, initial=np.inf)
