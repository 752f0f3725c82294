"""General detectors with a square input, run on the whole frame and in tiles along the horizon."""

import math
from abc import ABC, abstractmethod

import numpy as np

from pedcue.forest import resample
from pedcue.perception.detector.model import PAD_LEVEL, Model
from pedcue.perception.detector.nms import non_maximum_suppression
from pedcue.records import Boxes, Detections, Floats, Image

_BAND_HEIGHT_SHARE = 2 / 3
_BAND_MIDDLE_SHARE = 0.58
_LEAST_TILE_OVERLAP = 0.1
_MOST_TILES = 6
_SEAM_SHARE = 0.02


def tiles(width: int, height: int) -> Boxes:
    """The whole frame, for people near or off the horizon; then squares along the horizon."""
    side = min(width, height * _BAND_HEIGHT_SHARE)
    if width >= 2.5 * height:  # such a frame is little more than the band
        side = height
    count = math.ceil((width / side - _LEAST_TILE_OVERLAP) / (1 - _LEAST_TILE_OVERLAP))
    count = min(count, _MOST_TILES)
    across = max(side, width / (count - (count - 1) * _LEAST_TILE_OVERLAP))
    top = min(max(height * _BAND_MIDDLE_SHARE - side / 2, 0), height - side)
    band = [(x, top, x + across, top + side) for x in np.linspace(0, width - across, count)]
    return np.array([(0, 0, width, height), *band], np.float32)


def input_size(model: Model) -> tuple[int, ...]:
    """Height and width, whether the channels come first or last."""
    shape = model.input.shape
    return shape[2:] if shape[1] == 3 else shape[1:3]


class TiledDetector(ABC):
    family: str

    def __init__(self, model: Model, height: int, width: int) -> None:
        self._model = model
        self._canvas = np.empty((height, width, 3), np.uint8)

    @abstractmethod
    def _detect_in(self, canvas: Image) -> tuple[Floats, Floats]:
        """Boxes, in the canvas's pixels, and scores of the people in one RGB input."""

    def detect(self, image: Image) -> Detections:
        height, width = image.shape[:2]
        whole, *band = tiles(width, height)
        boxes, scores = self._detect_tile(image, whole)
        for tile in band:
            tile_boxes, tile_scores = self._detect_tile(image, tile)
            # Whoever a seam cuts is whole in the next tile, or large enough for the first pass.
            margins = (tile_boxes - tile) * (1, 1, -1, -1)
            is_seam = np.abs(tile - whole) > 1
            uncut = ~(is_seam & (margins < _SEAM_SHARE * (tile[3] - tile[1]))).any(axis=1)
            boxes = np.vstack([boxes, tile_boxes[uncut]])
            scores = np.append(scores, tile_scores[uncut])
        return non_maximum_suppression(boxes, scores, (width, height))

    def describe(self) -> str:
        height, width = self._canvas.shape[:2]
        return (
            f"{self.family} detector, {width}x{height} {self._model.input.dtype} input, "
            f"{self._model.size_bytes / 1e6:.2f} MB, {len(tiles(16, 9))} passes for a 16:9 frame"
        )

    def _detect_tile(self, image: Image, tile: Floats) -> tuple[Floats, Floats]:
        size = tile[2:] - tile[:2]
        fitted = size * (self._canvas.shape[1::-1] / size).min()
        width, height = np.maximum(fitted.round(), 1).astype(int).tolist()
        self._canvas[height:] = self._canvas[:, width:] = PAD_LEVEL
        region = tile[None].astype(np.float32)
        resample(image, region, (height, width), out=self._canvas[None, :height, :width])
        boxes, scores = self._detect_in(self._canvas)
        return boxes * np.tile(size / (width, height), 2) + np.tile(tile[:2], 2), scores
