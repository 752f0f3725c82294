"""Runs the networks on as few frames as will do. It knows nothing of tracks, so it can work a
frame ahead of the other stages, on a thread of its own."""

import math
from time import perf_counter
from typing import NamedTuple

import numpy as np

from pedcue.messages import Reason
from pedcue.perception.blankness import blankness
from pedcue.perception.detector import Detector
from pedcue.perception.detector.street import StreetNetwork
from pedcue.perception.effort import FULL_EFFORT
from pedcue.perception.straightening import Straightening
from pedcue.records import Detections, Frame, Image, StreetMaps


class Detected(NamedTuple):
    detections: Detections | None
    maps: StreetMaps | None
    """Both are None on a frame that was skipped."""
    took_s: float
    blank: Reason | None = None
    """Why the picture shows nothing at all."""
    upright: Image | None = None
    """The straightened picture, if the boxes and the maps are of that and not of the frame."""
    front_end: object = None
    """The one that found it, where that may be replaced before it is measured."""


class DetectionStage:
    def __init__(self) -> None:
        self._frame_s = self._looked_s = -math.inf

    def is_due(self, t_s: float, gap_s: float = FULL_EFFORT.look_gap_s) -> bool:
        """Asked once a frame: would waiting for the next leave the road unseen for too long?"""
        frame_gap_s, self._frame_s = t_s - self._frame_s, t_s
        due = frame_gap_s <= 0 or t_s + frame_gap_s - self._looked_s > gap_s
        if due:
            self._looked_s = t_s
        return due

    def run(
        self,
        frame: Frame,
        street: StreetNetwork,
        detector: Detector | None,
        gap_s: float,
        straightening: Straightening | None = None,
    ) -> Detected:
        """With no `detector`, nobody is looked for."""
        began_s, detections, maps, upright = perf_counter(), None, None, None
        if blank := blankness(frame.image):
            self._frame_s = frame.t_s  # it uses up no cycle, so the next good frame gets one
        elif self.is_due(frame.t_s, gap_s):
            image, horizon = frame.image if frame.small is None else frame.small, None
            if straightening:
                image = upright = straightening.picture(frame.image)
                horizon = straightening.panorama.horizon
            if detector is street:
                detections, maps = street.look(image, horizon)
            else:
                maps = street.survey(image, horizon)
                detections = detector.detect(image) if detector else None
            if detections and image is frame.small:
                detections.boxes[:] *= np.tile(np.divide(frame.size_px, image.shape[1::-1]), 2)
        return Detected(detections, maps, perf_counter() - began_s, blank, upright)
