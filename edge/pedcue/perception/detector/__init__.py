"""Finds people in a frame with a TFLite model, whose family is recognised from its tensors."""

from pathlib import Path
from typing import Protocol

from pedcue.errors import PedcueError
from pedcue.perception.detector.model import Model
from pedcue.perception.detector.single_pass import SinglePassDetector
from pedcue.perception.detector.ssd import SsdDetector
from pedcue.perception.detector.street import StreetNetwork
from pedcue.perception.detector.ultralytics import UltralyticsDetector
from pedcue.perception.detector.yolox import YoloxDetector
from pedcue.records import Detections, Image

_FAMILIES = (StreetNetwork, SinglePassDetector, YoloxDetector, SsdDetector, UltralyticsDetector)


class Detector(Protocol):
    def detect(self, image: Image) -> Detections:
        """Everyone in `image`, best first. Weak detections are included, for the tracker."""

    def describe(self) -> str:
        """A line of text that describes the model."""


def load_detector(path: Path, threads: int) -> Detector:
    model = Model(path, threads)
    for family in _FAMILIES:
        if family.fits(model):
            return family(model)
    outputs = ", ".join(str(list(port.shape)) for port in model.outputs[:8])
    raise PedcueError(
        f"{path}: not a pedcue, YOLOX or SSD detector, nor one of Ultralytics: it takes "
        f"{model.input.dtype} {list(model.input.shape)} and gives {outputs}"
    )
