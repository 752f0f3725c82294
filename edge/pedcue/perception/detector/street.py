"""The street network: people, the road, and how well each part of the picture can be read.

It makes two passes. The whole frame, small, gives the maps, the horizon and whoever is near. A band
along that horizon, at full detail, gives whoever is far.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pedcue.geometry.boxes import areas, intersections
from pedcue.measurements import Visibility
from pedcue.messages import PathUnreadable
from pedcue.perception.detector import grids
from pedcue.perception.detector.band import BAND_STRIDES, Band, BandPass
from pedcue.perception.detector.model import Model, Signature
from pedcue.perception.detector.nms import non_maximum_suppression
from pedcue.records import Detections, Flags, Floats, Image, StreetMaps

WHOLE_STRIDES = grids.STRIDES
ROAD_CELLS_A_SIDE = 2
"""The road is mapped this much finer than the stride 8 grid that carries it."""
VISIBILITY_STRIDE = 16
CAUSES_OF_BLINDNESS: tuple[PathUnreadable, ...] = (
    "misaimed",
    "obstructed",
    "dark",
    "washed_out",
    "raindrops",
    "blurred",
    "compressed",
)
"""In the order of the file's outputs."""
# Within the band, the whole pass's boxes count only if they are this tall in its input.
_NEAR_HEIGHT_PX = 30
_PLAIN_SCORE, _MOST = 0.4, 0.8

_Outputs = Mapping[str, NDArray[Any]]


class WholePass(NamedTuple):
    maps: StreetMaps
    people: Detections
    """Candidates, in the picture's pixels."""
    are_near: Flags
    size_px: tuple[int, int]

    def with_band(self, band: BandPass) -> Detections:
        """One box for each person, from both passes."""
        near, far, top, bottom = self.people, band.people, band.top_px, band.bottom_px
        counts = self.are_near | (near.boxes[:, 1] < top) | (near.boxes[:, 3] > bottom)
        own = ~_are_parts(far.boxes, near.boxes[near.scores >= _PLAIN_SCORE], top, bottom)
        both = Detections.joined([far.where(own), near.where(counts)])
        return non_maximum_suppression(both.boxes, both.scores, self.size_px)


class StreetNetwork:
    @staticmethod
    def fits(model: Model) -> bool:
        if model.signature_names() != {"whole", "band"}:
            return False
        whole, band = model.signature("whole"), model.signature("band")
        maps = {
            "ground": (8, ROAD_CELLS_A_SIDE**2 + 1),
            "sight": (VISIBILITY_STRIDE, 2 + len(CAUSES_OF_BLINDNESS)),
        }
        return _gives(whole, WHOLE_STRIDES, maps) and _gives(band, BAND_STRIDES, {})

    def __init__(self, model: Model) -> None:
        self._model, self._whole, self.band = model, model.signature("whole"), Band(model)
        self._canvas = np.empty(self._whole.input.shape[1:], np.uint8)

    def whole_pass(self, image: Image, horizon: float | None = None) -> WholePass:
        """`horizon` is for a picture whose geometry is known."""
        (height, width), drawn_px = image.shape[:2], draw_whole(image, self._canvas)
        outputs = self._whole.run(grids.as_signed(self._canvas))
        people = grids.people(self._whole, outputs)
        are_near = people.heights_px >= _NEAR_HEIGHT_PX
        people.boxes[:] *= np.array([width / drawn_px[0], height / drawn_px[1]] * 2, np.float32)
        return WholePass(self._maps(outputs, drawn_px, horizon), people, are_near, (width, height))

    def detect(self, image: Image) -> Detections:
        """From both passes in full."""
        whole = self.whole_pass(image)
        return whole.with_band(self.band.search(image, whole.maps.horizon))

    def describe(self) -> str:
        passes = self._whole, self.band.signature
        whole, band = ("{2}x{1}".format(*each.input.shape) for each in passes)
        return (
            f"pedcue street network, {whole} for the frame and {band} for the horizon, "
            f"{self._whole.input.dtype}, {self._model.size_bytes / 1e6:.2f} MB"
        )

    def _maps(
        self, outputs: _Outputs, size_px: tuple[int, int], horizon: float | None
    ) -> StreetMaps:
        def unpadded(name: str, stride: int) -> Floats:
            cells = outputs[name][: size_px[1] // stride, : size_px[0] // stride]
            return self._whole.outputs[name].real(cells)

        ground, logits = grids.sigmoid(unpadded("ground", 8)), unpadded("sight", VISIBILITY_STRIDE)
        rows, columns, side = *ground.shape[:2], ROAD_CELLS_A_SIDE
        road = ground[..., :-1].reshape(rows, columns, side, side).swapaxes(1, 2)
        causes = np.exp(logits[..., 2:] - logits[..., 2:].max(axis=2, keepdims=True))
        return StreetMaps(
            road=road.reshape(rows * side, columns * side),
            horizon=1 - float(ground[..., -1].mean()) if horizon is None else horizon,
            visibility=grids.sigmoid(logits[..., 0]),
            street_level=grids.sigmoid(logits[..., 1]),
            causes=causes / causes.sum(axis=2, keepdims=True),
        )


def visibility_by_column(maps: StreetMaps) -> Visibility:
    """Each column of the map, weighted to the rows where people on the road would show."""
    weights = maps.street_level + 1e-3
    lost = (1 - maps.visibility) * weights / weights.sum(axis=0)
    causes = np.einsum("rc,rck->ck", lost, maps.causes).argmax(axis=1).tolist()
    found = (1 - lost.sum(axis=0, dtype=float)).clip(0).round(2).tolist()
    return Visibility(found, [CAUSES_OF_BLINDNESS[each] for each in causes])


def draw_whole(image: Image, canvas: Image) -> tuple[int, int]:
    """Returns the width and height that the frame took, which are whole cells of every map."""
    height, width = image.shape[:2]
    size_px = grids.fitted_size((width, height), canvas, VISIBILITY_STRIDE)
    # Reading a large frame is most of the cost, and three rows make a pixel as well as seven.
    rows = image[:: max(height // size_px[1] // 3, 1)]
    grids.draw(rows, (0, 0, width, len(rows)), canvas, size_px)
    return size_px


def _are_parts(far: Floats, near: Floats, top: float, bottom: float) -> Flags:
    """The band's boxes on as much as it shows of someone who reaches well out of it."""
    shown = np.minimum(near[:, 3], bottom) - np.maximum(near[:, 1], top)
    cut = shown < _MOST * (near[:, 3] - near[:, 1])
    if not cut.any():
        return np.zeros(len(far), np.bool_)
    inside = intersections(far, near[cut]) > _MOST * areas(far)[:, None]
    return (inside & ((far[:, 3] - far[:, 1])[:, None] > _MOST * shown[cut])).any(axis=1)


def _gives(source: Signature, strides: tuple[int, ...], maps: dict[str, tuple[int, int]]) -> bool:
    """`maps` has the stride and depth of each output beside those for people."""
    if not grids.takes_levels(source.input):
        return False
    _, height, width, _ = source.input.shape
    people = {
        f"{kind}_{stride}": (stride, depth)
        for stride in strides
        for kind, depth in (("scores", 1), ("boxes", 4))
    }
    return {name: port.shape for name, port in source.outputs.items()} == {
        name: (1, height / stride, width / stride, depth)
        for name, (stride, depth) in (people | maps).items()
    }
