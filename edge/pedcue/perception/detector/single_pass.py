"""The detectors of pedcue 0.1: people alone, from one pass over the whole frame."""

import numpy as np

from pedcue.perception.detector import grids
from pedcue.perception.detector.model import Model, Port
from pedcue.perception.detector.nms import non_maximum_suppression
from pedcue.records import Detections, Floats, Image

# For each stride, the shortest person that it detects, in the input's pixels. The last two come
# from a quarter-size copy of the input, which is too coarse for anyone smaller.
_SHORTEST_PX = {8: 0, 16: 0, 32: 128, 64: 128}


class SinglePassDetector:
    @staticmethod
    def fits(model: Model) -> bool:
        if not grids.takes_levels(model.input):
            return False
        expected = [_grid(model, stride, depth) for stride in _SHORTEST_PX for depth in (1, 4)]
        return sorted(port.shape for port in model.outputs) == sorted(expected)

    def __init__(self, model: Model) -> None:
        self._model = model
        self._canvas = np.empty(model.input.shape[1:], np.uint8)
        ports = {port.shape: port for port in model.outputs}
        self._levels = [
            (stride, ports[_grid(model, stride, 1)], ports[_grid(model, stride, 4)])
            for stride in _SHORTEST_PX
        ]

    def detect(self, image: Image) -> Detections:
        height, width = image.shape[:2]
        columns, rows = size_px = grids.fitted_size((width, height), self._canvas)
        grids.draw(image, (0, 0, width, height), self._canvas, size_px)
        self._model.input_view()[:] = grids.as_signed(self._canvas)
        self._model.run()
        boxes, scores = zip(*(self._decode(*level) for level in self._levels), strict=True)
        scale = np.array([width / columns, height / rows] * 2, np.float32)
        return non_maximum_suppression(
            np.concatenate(boxes) * scale, np.concatenate(scores), (width, height)
        )

    def describe(self) -> str:
        height, width = self._canvas.shape[:2]
        return (
            f"pedcue 0.1 detector, {width}x{height} {self._model.input.dtype} input, "
            f"{self._model.size_bytes / 1e6:.2f} MB, 1 pass for a frame"
        )

    def _decode(self, stride: int, score_port: Port, box_port: Port) -> tuple[Floats, Floats]:
        view = self._model.output_view
        boxes, scores = grids.decode(stride, view(score_port), score_port, view(box_port), box_port)
        tall = boxes[:, 3] - boxes[:, 1] >= _SHORTEST_PX[stride]
        return boxes[tall], scores[tall]


def _grid(model: Model, stride: int, depth: int) -> tuple[int, ...]:
    _, height, width, _ = model.input.shape
    return 1, height // stride, width // stride, depth
