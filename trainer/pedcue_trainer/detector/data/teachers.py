"""The models that label what a source leaves out. Each is loaded when it is first needed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pedcue.bundle import Bundle
from pedcue.perception.detector import Detector, load_detector
from pedcue.perception.detector.street import StreetNetwork
from pedcue.records import Boxes, Floats, Image
from pedcue_trainer.data.digests import digest
from pedcue_trainer.detector.data.cache import LabelledImage
from pedcue_trainer.detector.data.detr import Detr
from pedcue_trainer.detector.data.road_teacher import RoadTeacher

SURE, DOUBTFUL = 0.65, 0.3
"""A teacher's box is a label if it scores SURE, and an area to ignore if it scores DOUBTFUL."""


@dataclass(frozen=True)
class Teachers:
    people_model: Path | None = None
    """A detector's file. Without one, DETR."""
    road_model: Path | None = None
    """Without one, the default street network marks the road. It always gives the horizon."""

    @cached_property
    def people(self) -> Detector:
        return load_detector(self.people_model, 1) if self.people_model else Detr()

    @cached_property
    def digest(self) -> str:
        road_weights = self.road_model and self.road_model.with_suffix(".bin")
        return digest([self.people_model, self.road_model, road_weights])

    def labelled(self, image: Image) -> LabelledImage:
        found = self.people.detect(image)
        doubtful = (found.scores >= DOUBTFUL) & (found.scores < SURE)
        return self.with_ground(image, found.boxes[found.scores >= SURE], found.boxes[doubtful])

    def with_ground(
        self, image: Image, people: Boxes, ignored: Boxes, road: Floats | None = None
    ) -> LabelledImage:
        maps = self._street.whole_pass(np.ascontiguousarray(image)).maps
        if road is None:
            road = self._road.road(image) if self._road else maps.road
        return LabelledImage(image, people, ignored, road, round(maps.horizon, 4))

    @cached_property
    def _street(self) -> StreetNetwork:
        return Bundle.load().street

    @cached_property
    def _road(self) -> RoadTeacher | None:
        return RoadTeacher(self.road_model) if self.road_model else None
