"""YOLOX (Ge et al., 2021) as its authors export it: BGR from 0 to 255 in, raw grids out."""

import numpy as np

from pedcue.perception.detector.model import Model
from pedcue.perception.detector.nms import WEAKEST_SCORE
from pedcue.perception.detector.tiled import TiledDetector, input_size
from pedcue.records import Floats, Image

_STRIDES = (8, 16, 32)
_OBJECT, _PERSON = 4, 5
_LARGEST_LOG_SIZE = 8.0


class YoloxDetector(TiledDetector):
    family = "YOLOX"

    @staticmethod
    def fits(model: Model) -> bool:
        shape = model.input.shape
        if len(shape) != 4 or 3 not in (shape[1], shape[3]) or model.input.dtype != np.float32:
            return False
        height, width = input_size(model)
        cells = sum((height // stride) * (width // stride) for stride in _STRIDES)
        shapes = [port.shape for port in model.outputs]
        return [each[:-1] for each in shapes] == [(1, cells)] and shapes[0][-1] > _PERSON

    def __init__(self, model: Model) -> None:
        height, width = input_size(model)
        super().__init__(model, height, width)
        self._cells = np.array(
            [
                (column, row, stride)
                for stride in _STRIDES
                for row in range(height // stride)
                for column in range(width // stride)
            ],
            np.float32,
        )

    def _detect_in(self, canvas: Image) -> tuple[Floats, Floats]:
        model, bgr = self._model, canvas[..., ::-1]
        model.input_view()[:] = bgr.transpose(2, 0, 1) if model.input.shape[1] == 3 else bgr
        model.run()
        port = model.outputs[0]
        rows = port.real(model.output_view(port)[:, : _PERSON + 1])
        scores = rows[:, _OBJECT] * rows[:, _PERSON]
        found = scores >= WEAKEST_SCORE
        rows, cells = rows[found], self._cells[found]
        centres = (rows[:, :2] + cells[:, :2]) * cells[:, 2:]
        halves = np.exp(np.minimum(rows[:, 2:4], _LARGEST_LOG_SIZE)) * cells[:, 2:] / 2
        return np.hstack([centres - halves, centres + halves]), scores[found]
