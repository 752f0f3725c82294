"""What stays still in the picture while the vehicle drives belongs to the vehicle or the glass.

That finds the bonnet, and a permit, a mount or a mesh, with no model. Everything here works on
the gradients of a small grey picture's logarithm, which a change of exposure leaves alone.
"""

import itertools
import math
from dataclasses import replace

import numpy as np

from pedcue.measurements import BONNET_COLUMNS
from pedcue.perception.detector.street import CAUSES_OF_BLINDNESS
from pedcue.records import Detections, Flags, Floats, StreetMaps
from pedcue.settings.scene import LensModel

_EVERY_S = 0.19
_DARK_LEVEL = 48  # added to each pixel, so that the noise of dark ones is not blown up
# Travel is in camera heights. Faster driving proves no more, as what is far needs time to change.
_CRAWL_PER_S, _BRISK_PER_S = 0.5, 3.0

_CELL_PX = 4
# A cell has changed if its gradients differ by more than noise, and than a shake of its texture.
_NOISE, _SHAKE_SHARE = 0.008, 0.35
# A cell is fixed once it has kept still while the picture's cells changed this often, on average.
_FIXED_AFTER_CHANGES = 4.0
_BLANK_ROW_SHARE = 0.9
# Asphalt and sky keep still too, but never all the rows just under the horizon.
# Through a fisheye the far street fills more of them, and hardly moves.
_STREET_LEVELS, _COVERED_SHARES = {"standard": (0.0, 0.1), "fisheye": (0.0, 0.3)}, (0.75, 0.95)
_DARK, _OBSTRUCTED = map(CAUSES_OF_BLINDNESS.index, ("dark", "obstructed"))

# A mirror or an ornament reaches in from an edge. Nobody real holds this still, but someone who is
# partly behind one may seem to, and is then detected more surely.
_AT_EDGE, _FIXED_SHARE, _BEYOND_DOUBT_SCORE = 0.01, 0.25, 0.8
_FEWEST_CELLS = 40  # someone small, in the dark, may change none

_BONNET_MEMORY, _BONNET_KNOWN_AFTER = 400.0, 12.0
_FAINT_EDGE = 0.012
_LEAST_PERSISTENCE = 0.1
_CHANCE_PERSISTENCE = 2.0
"""What the street's own edges leave after one camera height of travel. It averages out."""
_BELOW_HORIZON = 0.1
_JUDGED_WIDTH = 0.7
_FIT_EVERY = 3.0
# Outlines are parabolas: by how much of the frame's height their sides drop, and they tilt.
_DROPS, _TILTS = np.linspace(-0.04, 0.14, 10), np.linspace(-0.05, 0.05, 5)


class FixtureFinder:
    def __init__(self) -> None:
        self._t_s, self._travel = -math.inf, 0.0
        self._shape: tuple[int, ...] = ()
        self._covers: _Covers | None = None
        self._bonnet: _Bonnet | None = None

    @property
    def fixed(self) -> Flags | None:
        """A grid over the frame: where nothing has changed during some seconds of driving."""
        return self._covers.fixed if self._covers else None

    @property
    def bonnet(self) -> list[float] | None:
        """The share of the frame's height that it hides in each column, once that is known."""
        return self._bonnet.outline if self._bonnet else None

    def see(self, t_s: float, grey: Floats, travel: float, horizon: float) -> None:
        """For each detection cycle. `travel` is the distance since the last, in camera heights."""
        self._travel += abs(travel)
        if 0 <= (span_s := t_s - self._t_s) < _EVERY_S:
            return
        drives = span_s > 0 and self._travel > _CRAWL_PER_S * span_s
        travel = min(self._travel, _BRISK_PER_S * span_s) if drives else 0.0
        self._t_s, self._travel = t_s, 0.0
        light = np.log(grey + _DARK_LEVEL)
        gradients = np.zeros((2, *light.shape), np.float32)
        np.subtract(light[2:], light[:-2], out=gradients[0, 1:-1])
        np.subtract(light[:, 2:], light[:, :-2], out=gradients[1, :, 1:-1])
        gradients /= 2
        if self._covers is None or self._bonnet is None or self._shape != light.shape:
            self._shape = light.shape
            self._covers, self._bonnet = _Covers(gradients), _Bonnet(light.shape)
        self._covers.see(gradients, drives)
        if drives:
            self._bonnet.see(gradients[0], travel, horizon)


def with_fixtures(
    maps: StreetMaps, fixed: Flags | None, bonnet: list[float] | None, lens: LensModel = "standard"
) -> StreetMaps:
    """The bonnet is no road, and nobody can be found behind a cover."""
    if bonnet and any(bonnet):
        rows, columns = maps.road.shape
        tops = rows * (1 - _in_columns(np.array(bonnet), columns))
        maps = replace(maps, road=maps.road * (np.arange(rows)[:, None] + 0.5 < tops))
    if fixed is None or (covered := _covered_columns(fixed, maps, lens)) is None:
        return maps
    # Nothing changes in the unlit parts of a night either.
    hidden = covered * (1 - maps.causes[..., _DARK] * (1 - maps.visibility) ** 0.5)
    visibility = (maps.visibility * (1 - hidden)).astype(np.float32)
    # The cover is blamed only for the misses that the network does not explain.
    blamed = (maps.visibility - visibility) / np.maximum(1 - visibility, 1e-6)
    causes = maps.causes * (1 - blamed[..., None])
    causes[..., _OBSTRUCTED] += blamed
    return replace(maps, visibility=visibility, causes=causes)


def without_fixtures(
    found: Detections, fixed: Flags | None, size_px: tuple[int, int]
) -> Detections:
    """Drops the boxes that are on a part of the vehicle."""
    if fixed is None:
        return found
    boxes, kept = found.boxes / np.tile(size_px, 2), np.ones(len(found.scores), np.bool_)
    at_edge = np.minimum(boxes[:, :2].min(axis=1), 1 - boxes[:, 2]) < _AT_EDGE
    for row in np.flatnonzero(at_edge & (found.scores < _BEYOND_DOUBT_SCORE)):
        left, top, right, bottom = (boxes[row] * np.tile(fixed.shape[::-1], 2)).astype(int).clip(0)
        cells = fixed[top:bottom, left:right]
        kept[row] = cells.size < _FEWEST_CELLS or cells.mean() < _FIXED_SHARE
    return Detections(found.boxes[kept], found.scores[kept])


def _covered_columns(fixed: Flags, maps: StreetMaps, lens: LensModel) -> Floats | None:
    """From 0 to 1 for each column of the visibility map; None if all are free."""
    top, bottom = (
        (np.add(_STREET_LEVELS[lens], maps.horizon) * len(fixed)).round().astype(int).clip(0)
    )
    if not (band := fixed[top:bottom]).any():
        return None
    shares = np.convolve(band.mean(axis=0), np.ones(3) / 3, "same")
    if shares.max() <= _COVERED_SHARES[0]:
        return None
    return np.interp(_in_columns(shares, maps.visibility.shape[1]), _COVERED_SHARES, (0, 1))


def _in_columns(values: Floats, columns: int) -> Floats:
    """Values that span the frame's width, on another grid."""
    wanted, given = ((np.arange(count) + 0.5) / count for count in (columns, len(values)))
    return np.interp(wanted, given, values)


class _Covers:
    """Each cell is compared with how it looked when it last changed."""

    def __init__(self, gradients: Floats) -> None:
        self._reference = _in_cells(gradients).copy()
        self._outlasted = np.zeros(self._reference.shape[:2])
        self.fixed: Flags = self._outlasted > 0

    def see(self, gradients: Floats, drives: bool) -> None:
        """A change counts at a standstill too, so a cover that is taken off is forgotten."""
        cells, reference = _in_cells(gradients), self._reference
        allowed = _NOISE**2 + _SHAKE_SHARE**2 * _mean_square(reference)
        changed = _mean_square(cells - reference) > allowed
        reference[changed] = cells[changed]
        self._outlasted = np.where(changed, 0, self._outlasted + drives * changed.mean())
        # A row with no detail from side to side is no street either, even at a standstill.
        blank = (_mean_square(cells) < _NOISE**2).mean(axis=1) > _BLANK_ROW_SHARE
        with_edges = np.convolve(blank, np.ones(3), "same") > 0
        self.fixed = (self._outlasted > _FIXED_AFTER_CHANGES) | with_edges[:, None]


class _Bonnet:
    """The highest line across the picture, under the horizon, along which an edge persists."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._mean = np.zeros(shape, np.float32)
        self._travel = self._fitted_at = 0.0
        self.outline: list[float] | None = None

    def see(self, downward: Floats, travel: float, horizon: float) -> None:
        self._travel += travel
        share = travel / min(self._travel, _BONNET_MEMORY)
        # The fading of the headlamps' light and of reflections persists too, but is no sharp edge.
        downward = downward - (np.roll(downward, 3, axis=0) + np.roll(downward, -3, axis=0)) / 2
        # A lamp's reflection must not outweigh many frames of a faint edge.
        edges = downward / (np.abs(downward) + _FAINT_EDGE)
        self._mean += share * (edges - self._mean)
        if self._travel >= max(_BONNET_KNOWN_AFTER, self._fitted_at + _FIT_EVERY):
            self.outline, self._fitted_at = self._fit(horizon), self._travel

    def _fit(self, horizon: float) -> list[float]:
        rows, columns = self._mean.shape
        across = np.linspace(-_JUDGED_WIDTH, _JUDGED_WIDTH, 33)
        shapes = np.array(list(itertools.product(_DROPS, _TILTS)))
        tops = np.arange(math.ceil((horizon + _BELOW_HORIZON) * rows), rows - 4)
        lines = tops[:, None, None] + (rows * shapes @ [across**2, across]).round().astype(int)
        persistence = np.vstack([self._mean, np.zeros(columns)])
        along = persistence[lines.clip(0, rows), ((across + 1) / 2 * columns).astype(int)]
        # Kerbs and walls persist too. Where they meet in the middle, a line across them finds edges
        # of either sign, whereas a bonnet's edge keeps its own.
        left, middle, right = np.split(along, 3, axis=2)
        sides = np.median(np.square([left, right]), axis=3).min(axis=0)
        scores = np.minimum(sides, np.median(middle, axis=2) ** 2)
        least = _LEAST_PERSISTENCE + _CHANCE_PERSISTENCE / self._travel
        if not (found := np.flatnonzero(scores.max(axis=1, initial=0) > least)).size:
            return [0.0] * BONNET_COLUMNS
        nearby = scores[found[0] : found[0] + 5]
        row, shape = np.unravel_index(nearby.argmax(), nearby.shape)
        middles = (np.arange(BONNET_COLUMNS) + 0.5) / BONNET_COLUMNS * 2 - 1
        outline = (tops[found[0] + row] + 0.5) / rows + shapes[shape] @ [middles**2, middles]
        return (1 - outline).clip(0, 1).round(3).tolist()


def _in_cells(gradients: Floats) -> Floats:
    """[rows, columns, values]"""
    rows, columns = (side // _CELL_PX for side in gradients.shape[1:])
    whole = gradients[:, : rows * _CELL_PX, : columns * _CELL_PX]
    blocks = whole.reshape(2, rows, _CELL_PX, columns, _CELL_PX)
    return blocks.transpose(1, 3, 0, 2, 4).reshape(rows, columns, -1)


def _mean_square(cells: Floats) -> Floats:
    return np.einsum("rcv,rcv->rc", cells, cells) / cells.shape[2]
