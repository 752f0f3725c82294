"""From one picture and its boxes to detections, as plain data."""

import math

import numpy as np
from numpy.typing import NDArray

from pedcue.measurements import MAX_DETECTIONS, Detection
from pedcue.perception.orientation import OrientationReader, can_be_read
from pedcue.perception.read_schedule import Attributes, ReadSchedule
from pedcue.records import Boxes, Detections, Floats, Frame, Image


class PeopleReader:
    """Values are rounded, since digits that are only noise would fill most of a drive log."""

    def __init__(self, reader: OrientationReader) -> None:
        self._reader, self._schedule = reader, ReadSchedule()

    def read(
        self,
        frame: Frame,
        found: Detections,
        ids: NDArray[np.int64] | None,
        road: Floats,
        reads_per_s: float,
    ) -> list[Detection]:
        """Boxes that come with `ids` are all read, in every cycle. `road` is at their feet."""
        boxes, scores = found.boxes[:MAX_DETECTIONS], found.scores[:MAX_DETECTIONS]
        road = road[:MAX_DETECTIONS].round(2)
        if ids is None:
            worth = scores * can_be_read(boxes, frame.image)
            rows = self._schedule.choose(
                frame.t_s, boxes, worth, road, frame.size_px[1], reads_per_s
            )
            readings = self._schedule.keep(frame.t_s, rows, self._read(frame.image, boxes[rows]))
        else:
            readings = self._read(frame.image, boxes)
        names = [None] * len(boxes) if ids is None else ids.tolist()
        columns = (
            boxes.astype(float).round(2).tolist(),
            scores.tolist(),
            names,
            readings,
            road.tolist(),
        )
        return [
            Detection(
                tuple(box),
                round(min(max(score, 0.0), 1.0), 3),
                name,
                *reading[:-1],
                beside,
                reading.posture,
            )
            for box, score, name, reading, beside in zip(*columns, strict=False)
        ]

    def catch_up(self, frame: Frame, reads_per_s: float) -> None:
        """In a frame between two detection cycles, reads ahead for the next."""
        rows, boxes = self._schedule.catch_up(frame.t_s, reads_per_s)
        self._schedule.keep(frame.t_s, rows, self._read(frame.image, boxes))

    def _read(self, image: Image, boxes: Boxes) -> list[Attributes]:
        if not len(boxes):
            return []
        read = self._reader.read(image, boxes)
        columns = [
            each.round(3).tolist()
            for each in (read.body, read.head, read.presence, read.riding, read.posture)
        ]
        return [
            Attributes(
                body if body_read else None,
                head if head_read else None,
                None if math.isnan(presence) else presence,
                None if math.isnan(riding) else riding,
                None if math.isnan(sum(posture)) else posture,
            )
            for body_read, head_read, body, head, presence, riding, posture in zip(
                read.body_read.tolist(), read.head_read.tolist(), *columns, strict=True
            )
        ]
