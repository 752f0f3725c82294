"""Samples from a detector's own boxes, true and false, and from the cyclists whom it may miss."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pedcue.bundle import default_bundle
from pedcue.errors import PedcueError
from pedcue.forest import CropFrontEnd, Forest, resample
from pedcue.geometry.boxes import areas, intersections
from pedcue.perception.detector import Detector, load_detector
from pedcue.perception.orientation import can_be_read, complete_boxes, find_heads
from pedcue.records import Boxes, Image
from pedcue_trainer.data import camvid, scenes
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import resolve, resolve_model
from pedcue_trainer.data.pictures import read_label_file
from pedcue_trainer.data.samples import CropSample, Label, cut_sample
from pedcue_trainer.recipes.schema import Part, ScenesSource

_LABELS: dict[str, dict[str, Label]] = {
    "background": {"presence": "background"},
    "person": {"presence": "person"},
    "pedestrian": {"presence": "person", "kind": "pedestrian"},
    "cyclist": {"presence": "person", "kind": "cyclist"},
}
# The most samples of each kind from one picture, so that one crowd or hedge cannot dominate.
_MOST = {"background": 4, "person": 1, "pedestrian": 2, "cyclist": 20}
_CLOSE_UP_PX = 416
_CLOSE_UP_HEIGHTS = 3
_CHECKER_SURE = 0.5


class HardExampleMiner:
    """Runs detectors on one source's pictures, a different one for each picture in turn."""

    def __init__(self, root: Path, source: ScenesSource, recipe_path: Path) -> None:
        if source.layout == "coco" and not (source.labels and source.objects):
            raise PedcueError(f"{recipe_path}: scenes in COCO's layout need labels and objects")
        if source.layout == "lines" and not source.labels:
            raise PedcueError(f"{recipe_path}: scenes in the layout `lines` need labels")
        self._root, self._source = root, source
        self._labels = [
            resolve(text, recipe_path) for text in (source.labels, source.objects) if text
        ]
        self._detectors, self._checkers = (
            [resolve_model(text, "detector.tflite", recipe_path) for text in texts if text]
            for texts in (source.detectors, [source.checker])
        )
        self.inputs = [root, *self._labels, *self._detectors, *self._checkers]
        """Every file and folder that the samples depend on."""

    def samples(self, part: Part, front: CropFrontEnd) -> Iterator[CropSample]:
        """For a head model these are the heads of true boxes, for a teacher to label."""
        finder = Forest.load(default_bundle() / "finder.crpf") if part == "head" else None
        detectors = cycle([load_detector(path, 1) for path in self._detectors])
        checkers = [load_detector(path, 1) for path in self._checkers]
        for scene in tqdm(self._scenes(), self._source.layout, leave=False):
            boxes = np.vstack([scene.cyclists, next(detectors).detect(scene.image).boxes])
            boxes = boxes[can_be_read(boxes, scene.image)]
            room = dict(_MOST)
            for index, (box, verdict) in enumerate(zip(boxes, scene.judge(boxes), strict=True)):
                if not room.get(verdict) or (finder and verdict == "background"):
                    continue
                room[verdict] -= 1
                if verdict == "background" and any(_sees(c, scene.image, box) for c in checkers):
                    continue
                whole, name = complete_boxes(box[None], len(scene.image)), f"{scene.name}#{index}"
                if finder:
                    head = find_heads(finder, scene.image, whole)[0]
                    yield cut_sample(front, scene.image, head, name, scene.group, {})
                else:
                    labels = _LABELS[verdict]
                    # In a street nearly everyone is upright, also those who are partly hidden.
                    if verdict != "background" and self._source.layout != "coco":
                        labels = labels | {"posture": "upright"}
                    yield cut_sample(front, scene.image, whole[0], name, scene.group, labels)

    def _scenes(self) -> Iterator[scenes.Scene]:
        """The source's pictures, without its test clips and sequences."""
        root, every = self._root, self._source.every
        match self._source.layout:
            case "coco":
                return scenes.coco_scenes(root, self._labels[0], self._labels[1], every)
            case "jaad":
                return scenes.jaad_scenes(Jaad(root).clips("train"), every)
            case "camvid":
                stills = [s for s in camvid.stills(root) if s.sequence != camvid.TEST_SEQUENCE]
                return scenes.camvid_scenes(stills[::every])
            case "lines":
                pictures = read_label_file(self._labels[0], root)[::every]
                return scenes.listed_scenes(pictures, self._source.aspect or None)
            case "empty":
                return scenes.empty_scenes(root, every)


def _sees(checker: Detector, image: Image, box: Boxes) -> bool:
    """Whether the checker finds an unlabelled person in an enlarged view around the box."""
    side = _CLOSE_UP_HEIGHTS * (box[2:] - box[:2]).max()
    corner = np.tile((box[:2] + box[2:] - side) / 2, 2)
    close_up = resample(image, corner + np.array([0, 0, side, side]), (_CLOSE_UP_PX,) * 2)[0]
    found = checker.detect(close_up)
    sure = found.boxes[found.scores >= _CHECKER_SURE] * side / _CLOSE_UP_PX + corner
    return bool(intersections(box[None], sure).sum() > 0.3 * areas(box[None])[0])
