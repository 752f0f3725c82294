"""Ultralytics' exports of YOLOv5 and of YOLOv8 onward: RGB from 0 to 1 in, decoded boxes out."""

import ast
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pedcue.errors import PedcueError
from pedcue.perception.detector.model import Model, Port
from pedcue.perception.detector.nms import WEAKEST_SCORE
from pedcue.perception.detector.tiled import TiledDetector, input_size
from pedcue.records import Floats, Image, names_a_person

Layout = Literal["YOLOv5", "YOLOv8", "end-to-end YOLO"]

_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
_ANCHORS_A_CELL = 3
_MOST_DETECTIONS = 1000
# Boxes come as shares of the input, but from some versions in pixels.
_LARGEST_SHARE = 2.0
_MAX_METADATA_BYTES = 256 << 10


class UltralyticsDetector(TiledDetector):
    @staticmethod
    def fits(model: Model) -> bool:
        return _find_boxes(model) is not None

    def __init__(self, model: Model) -> None:
        super().__init__(model, *input_size(model))
        found = _find_boxes(model)
        assert found
        self._port, self.family = found
        self._levels = _input_levels(model.input)
        self._people = _people_classes(model.path)
        _, rows, columns = self._port.shape
        classes = {"YOLOv8": rows - 4, "YOLOv5": columns - 5}.get(self.family)
        if classes is not None and max(self._people) >= classes:
            raise PedcueError(f"{model.path}: names more classes than it gives")

    def _detect_in(self, canvas: Image) -> tuple[Floats, Floats]:
        model, rgb = self._model, self._levels[canvas]
        model.input_view()[:] = rgb.transpose(2, 0, 1) if model.input.shape[1] == 3 else rgb
        model.run()
        rows, real = model.output_view(self._port), self._port.real
        if self.family == "YOLOv8":
            rows = rows.T
            scores = real(rows[:, 4 + self._people]).max(axis=1)
        elif self.family == "YOLOv5":
            scores = real(rows[:, 4]) * real(rows[:, 5 + self._people]).max(axis=1)
        else:
            scores = real(rows[:, 4]) * np.isin(real(rows[:, 5]).round(), self._people)
        found = scores >= WEAKEST_SCORE
        boxes = real(rows[found, :4])
        if self.family != "end-to-end YOLO":  # centres and sizes
            boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        in_shares = boxes.max(initial=0) <= _LARGEST_SHARE
        return boxes * (canvas.shape[1::-1] * 2) if in_shares else boxes, scores[found]


def _find_boxes(model: Model) -> tuple[Port, Layout] | None:
    """Among the outputs, of which a segmenting model has more."""
    shape = model.input.shape
    if len(shape) != 4 or 3 not in (shape[1], shape[3]):
        return None
    height, width = input_size(model)
    cells = {sum((height // step) * (width // step) for step in steps) for steps in _STRIDES}
    for port in (port for port in model.outputs if len(port.shape) == 3):
        _, rows, columns = port.shape
        if columns in cells and rows >= 5:
            return port, "YOLOv8"
        if rows / _ANCHORS_A_CELL in cells and columns >= 6:
            return port, "YOLOv5"
        if rows <= _MOST_DETECTIONS and columns == 6:
            return port, "end-to-end YOLO"
    return None


def _input_levels(port: Port) -> NDArray[Any]:
    """What the model takes for each level of a picture."""
    shares = np.arange(256) / 255
    if port.dtype.kind == "f":
        return shares.astype(port.dtype)
    limits = np.iinfo(port.dtype)
    stored = np.round(shares / (port.scale or 1 / 255) + port.zero_point)
    return stored.clip(limits.min, limits.max).astype(port.dtype)


def _people_classes(path: Path) -> NDArray[np.intp]:
    metadata = _read_metadata(path)
    if metadata.get("task") == "obb" or metadata.get("head") == "RTDETRDecoder":
        raise PedcueError(f"{path}: an Ultralytics OBB or RT-DETR model; export a YOLO detector")
    names = metadata.get("names") or ["person"]  # as in COCO
    names = list(names.values() if isinstance(names, dict) else names)
    if not (people := [index for index, name in enumerate(names) if names_a_person(str(name))]):
        known = ", ".join(map(str, names[:8]))
        raise PedcueError(f"{path}: none of its classes is named for people: {known}")
    return np.array(people)


def _read_metadata(path: Path) -> dict[str, Any]:
    """From the archive at the file's end: JSON, or in older exports a Python literal."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(archive.infolist()[0]) as file:
            text = file.read(_MAX_METADATA_BYTES).decode()
            return dict((json.loads if file.name.endswith(".json") else ast.literal_eval)(text))
    except (zipfile.BadZipFile, zlib.error, IndexError, ValueError, TypeError, SyntaxError):
        return {}
