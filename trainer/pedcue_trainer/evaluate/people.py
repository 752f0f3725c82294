"""What the body forest makes of a detector's boxes: who is a person at all, and who rides."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pedcue.bundle import Bundle
from pedcue.geometry.boxes import iou
from pedcue.measurements import START_SCORE
from pedcue.perception.orientation import OrientationReader
from pedcue.records import Flags
from pedcue.world.parameters import LIKELY
from pedcue_trainer.data.scenes import MATCH_IOU, Scene
from pedcue_trainer.evaluate.intervals import Estimate, bootstrap, share

_BOX = np.dtype([("group", "U64"), ("truth", "U16"), ("presence", "f4"), ("riding", "f4")])
_CYCLIST = np.dtype([("group", "U64"), ("found", "?")])


@dataclass(frozen=True)
class PeopleScores:
    boxes: np.ndarray
    """A row for each counted box that could start a track. NaN where the forest says nothing."""
    cyclists: np.ndarray

    @classmethod
    def of(cls, scenes: Iterable[Scene], bundle: Bundle) -> "PeopleScores":
        reader = OrientationReader(bundle.body, bundle.head, bundle.finder)
        boxes, cyclists = [], []
        for scene in scenes:
            found = bundle.detector.detect(scene.image)
            strong = found.boxes[found.scores >= START_SCORE]
            overlaps = iou(scene.cyclists[scene.counted(scene.cyclists)], strong)
            hits = overlaps.max(axis=1, initial=0) >= MATCH_IOU
            cyclists += [(scene.group, hit) for hit in hits]
            counted = strong[scene.counted(strong)]
            read = reader.read(scene.image, counted)
            rows = zip(scene.judge(counted), read.presence, read.riding, strict=True)
            boxes += [(scene.group, *row) for row in rows if row[0] != "unclear"]
        return cls(np.array(boxes, _BOX), np.array(cyclists, _CYCLIST))

    @property
    def false(self) -> Flags:
        return self.boxes["truth"] == "background"

    def cyclists_found(self) -> Estimate:
        return share(self.cyclists["found"], self.cyclists["group"])

    def called_cyclist(self, truth: str) -> Estimate:
        rows = self.boxes[self.boxes["truth"] == truth]
        return share(rows["riding"] >= LIKELY, rows["group"])

    def false_removed_at(self, true_lost: float) -> Estimate:
        presence, false = np.nan_to_num(self.boxes["presence"], nan=1), self.false

        def removed(at: np.ndarray) -> float:
            of_false, of_true = presence[at][false[at]], presence[at][~false[at]]
            if not (len(of_false) and len(of_true)):
                return np.nan
            return float(np.mean(of_false < np.quantile(of_true, true_lost, method="lower")))

        return bootstrap(removed, self.boxes["group"] if false.any() else [])
