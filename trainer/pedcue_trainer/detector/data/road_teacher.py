"""Intel's road-segmentation-adas-0001, which marks the road in footage that has no masks."""

from pathlib import Path

import cv2
import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Floats, Image

_ROAD, _MARKING = 1, 3


class RoadTeacher:
    def __init__(self, path: Path) -> None:
        try:
            from openvino import Core
        except ImportError:
            # Its one dependency reports usage, so it is in none of our extras.
            raise PedcueError(f"{path}: needs `pip install --no-deps openvino`") from None
        try:
            self._model = Core().compile_model(path, "CPU", {"INFERENCE_NUM_THREADS": 1})
        except RuntimeError:
            raise PedcueError(f"{path}: not an OpenVINO model with its .bin beside it") from None
        self._size_px = tuple(self._model.input().shape)[:1:-1]

    def road(self, image: Image) -> Floats:
        """The probability of carriageway, on a grid over the whole of `image`."""
        bgr = cv2.resize(image, self._size_px, interpolation=cv2.INTER_AREA)[..., ::-1]
        classes = self._model(bgr.transpose(2, 0, 1)[None].astype(np.float32))[0][0]
        return classes[_ROAD] + classes[_MARKING]
