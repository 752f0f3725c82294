"""The road map against the teacher on JAAD, and against exact masks elsewhere."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from pedcue.bundle import Bundle
from pedcue.records import Flags, Image
from pedcue.sources.images import read_image
from pedcue.sources.video import read_video
from pedcue_trainer.data import camvid
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.detector.data import rendered
from pedcue_trainer.detector.data.road_teacher import RoadTeacher
from pedcue_trainer.evaluate.intervals import Estimate, bootstrap

_EVERY_FRAMES = 10
_STILLS_A_STRETCH = 10
_RENDERED_STREETS, _UNSEEN_SEED = 60, 1_000_003

# A picture, where its road is, and the clip or stretch of road that it belongs to.
_Sample = tuple[Image, Flags, str | int]


def score_road(bundle: Bundle, camvid_root: Path | None) -> dict[str, Estimate]:
    """The intersection over union on each set."""
    sets = {"JAAD, against the teacher": _jaad(), "Simulated streets": _rendered()}
    if camvid_root:
        sets[f"CamVid {camvid.TEST_SEQUENCE}"] = _camvid(camvid_root)
    return {name: _iou(bundle, samples) for name, samples in sets.items()}


def _iou(bundle: Bundle, samples: Iterable[_Sample]) -> Estimate:
    areas, groups = [], []
    for image, truth, group in samples:
        road = cv2.resize(bundle.street.whole_pass(image).maps.road, truth.shape[::-1]) > 0.5
        areas.append(((road & truth).mean(), (road | truth).mean()))
        groups.append(group)
    shared, either = np.array(areas).T
    return bootstrap(lambda rows: shared[rows].sum() / either[rows].sum(), groups)


def _jaad() -> Iterator[_Sample]:
    teacher = RoadTeacher(shared_root() / "teachers/road-segmentation-adas-0001.xml")
    for clip in Jaad(shared_root() / "data/jaad").clips("test"):
        for frame in islice(read_video(clip.video), 0, None, _EVERY_FRAMES):
            yield frame.image, teacher.road(frame.image) > 0.5, clip.name


def _camvid(root: Path) -> Iterator[_Sample]:
    for index, still in enumerate(camvid.held_out_stills(root)):
        yield read_image(still.image), still.read_mask() == camvid.ROAD, index // _STILLS_A_STRETCH


def _rendered() -> Iterator[_Sample]:
    for index, street in enumerate(rendered.streets(_RENDERED_STREETS, _UNSEEN_SEED)):
        assert street.road is not None
        yield street.image, street.road > 0.5, index // rendered.VIEWS_A_STREET
