from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import click
import cv2
import numpy as np

from pedcue.bundle import Bundle
from pedcue.cli._options import EXISTING_FOLDER
from pedcue.records import Flags, Image
from pedcue.sources.images import read_image
from pedcue.sources.video import read_video
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data import camvid
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.detector.data import rendered
from pedcue_trainer.detector.data.road_teacher import RoadTeacher
from pedcue_trainer.evaluate.intervals import bootstrap

_EVERY_FRAMES = 10
_STILLS_A_STRETCH = 10
_RENDERED_STREETS, _UNSEEN_SEED = 60, 1_000_003

# A picture, where its road is, and the clip or stretch of road that it belongs to.
_Sample = tuple[Image, Flags, str | int]


@click.command("road")
@click.option("--split", default="test", show_default=True, help="Which JAAD clips to score.")
@click.option(
    "--camvid", "camvid_root", type=EXISTING_FOLDER, help="Score CamVid's test drive too."
)
@bundle_options
def command(split: str, camvid_root: Path | None, bundle: Bundle) -> None:
    """Score the road map: against the teacher on JAAD, and against exact masks elsewhere."""
    sets = {"JAAD, against the teacher": _jaad(split), "Simulated streets": _rendered()}
    if camvid_root:
        sets[f"CamVid {camvid.TEST_SEQUENCE}"] = _camvid(camvid_root)
    rows = [(name, _iou(bundle, samples)) for name, samples in sets.items()]
    echo_table("With 95% intervals over clips or stretches", ("", "road IoU"), rows)


def _iou(bundle: Bundle, samples: Iterable[_Sample]) -> str:
    areas, groups = [], []
    for image, truth, group in samples:
        road = cv2.resize(bundle.street.whole_pass(image).maps.road, truth.shape[::-1]) > 0.5
        areas.append(((road & truth).mean(), (road | truth).mean()))
        groups.append(group)
    shared, either = np.array(areas).T
    return f"{bootstrap(lambda rows: shared[rows].sum() / either[rows].sum(), groups):.2f}"


def _jaad(split: str) -> Iterator[_Sample]:
    teacher = RoadTeacher(shared_root() / "teachers/road-segmentation-adas-0001.xml")
    for clip in Jaad(shared_root() / "data/jaad").clips(split):
        for frame in islice(read_video(clip.video), 0, None, _EVERY_FRAMES):
            yield frame.image, teacher.road(frame.image) > 0.5, clip.name


def _camvid(root: Path) -> Iterator[_Sample]:
    stills = [each for each in camvid.stills(root) if each.sequence == camvid.TEST_SEQUENCE]
    for index, still in enumerate(stills):
        yield read_image(still.image), still.read_mask() == camvid.ROAD, index // _STILLS_A_STRETCH


def _rendered() -> Iterator[_Sample]:
    for index, street in enumerate(rendered.streets(_RENDERED_STREETS, _UNSEEN_SEED)):
        assert street.road is not None
        yield street.image, street.road > 0.5, index // rendered.VIEWS_A_STREET
