"""Whether a bundle sees what is there, in a simulated picture of six people and in its mirror."""

from dataclasses import dataclass

import numpy as np

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.geometry.boxes import iou, mirrored
from pedcue.messages import Pedestrian, Reason
from pedcue.pipeline import Pipeline
from pedcue.records import Boxes, Detections, Floats, Frame, Image
from pedcue.settings import Cues
from pedcue.update.selftest import backs, drives
from pedcue.update.selftest.pictures import load_picture, read_with_mirror_image, share

_PICTURE = "selftest.jpg"
BOXES = np.array(
    [
        (81, 311, 128, 467),
        (285, 325, 323, 466),
        (459, 313, 510, 504),
        (679, 325, 721, 466),
        (857, 306, 911, 478),
        (1055, 311, 1110, 465),
    ],
    np.float32,
)
FACING_RIGHTWARD = np.array([1, -1, 1, -1, 1, -1])

_PEOPLE = 2 * len(BOXES)
_SAME_PERSON_IOU = 0.4
# An honest body model from 60 real crops is unsure of simulated people, so it gets little more
# than 0, and its swapped twin little less.
_LEAST_SIDE_MARGIN = {"body": -0.01, "head": -0.1}
_COVER_LEVEL = 35
_FRAMES = 10
_FPS = 10


@dataclass
class SceneScore:
    found: int = 0
    false_positives: int = 0
    looking: int = 0
    """Those said to look at the vehicle. In the picture, nobody does."""


def check(bundle: Bundle, detector_name: str = "detector.tflite") -> None:
    """Refuses only what is plainly broken, since a model for other scenes may be weak here."""
    drives.check(bundle.world_models)
    counts = score(bundle)
    if counts.false_positives > _PEOPLE / 2:
        raise PedcueError(
            f"{detector_name} sees {counts.false_positives} people who are not in the test scene"
        )
    if counts.found <= _PEOPLE / 2:
        raise PedcueError(
            f"{detector_name} finds {counts.found} of the {_PEOPLE} people in the test scene"
        )
    for part, margin in side_margins(bundle).items():
        if margin < _LEAST_SIDE_MARGIN[part]:
            raise PedcueError(f"{part}.crpf swaps left and right in the test scene")
    if counts.looking > counts.found / 2:
        raise PedcueError("head.crpf takes people who are side on for looking in the test scene")
    _check_visibility(bundle, detector_name)
    backs.check(bundle, detector_name)


def side_margins(bundle: Bundle) -> dict[str, float]:
    """For each part, the mean probability of the true side, minus that of the opposite side.

    These are the forests' own answers, since in a track a sure head overrules a wrong body.
    """
    both = read_with_mirror_image(bundle, load_picture(_PICTURE), BOXES)
    facing = np.concatenate([FACING_RIGHTWARD, -FACING_RIGHTWARD])

    def margins(histograms: list[Floats]) -> Floats:
        right, left = (share(np.concatenate(histograms), view) for view in ("right", "left"))
        return facing * (right - left)

    head_read = np.concatenate([each.head_read for each in both])
    return {
        "body": float(margins([each.body for each in both]).mean()),
        "head": float(np.where(head_read, margins([each.head for each in both]), 0).mean()),
    }


def _check_visibility(bundle: Bundle, detector_name: str) -> None:
    def reason(image: Image) -> Reason | None:
        nobody = Detections(BOXES[:0], np.zeros(0))  # so that the detector need not run
        return Pipeline(bundle=bundle).step(Frame(0, 0.0, image), detections=nobody).message.reason

    if trouble := reason(image := load_picture(_PICTURE)):
        raise PedcueError(f"{detector_name} calls the clear test scene {trouble}")
    image[:, image.shape[1] // 3 : -image.shape[1] // 3] = _COVER_LEVEL
    if not reason(image):
        raise PedcueError(f"{detector_name} does not notice a cover over the test scene's road")


def score(bundle: Bundle) -> SceneScore:
    image, counts = load_picture(_PICTURE), SceneScore()
    _count(counts, _people_in(image, bundle), BOXES)
    _count(counts, _people_in(image[:, ::-1].copy(), bundle), mirrored(BOXES, image.shape[1]))
    return counts


def _people_in(image: Image, bundle: Bundle) -> list[Pedestrian]:
    pipeline = Pipeline(bundle=bundle)
    found = pipeline.detect(Frame(0, 0.0, image))  # the slow part, and the same for every frame
    for index in range(_FRAMES):
        step = pipeline.step(Frame(index, index / _FPS, image), found=found)
    return step.message.pedestrians


def _count(counts: SceneScore, people: list[Pedestrian], boxes: Boxes) -> None:
    unmatched = np.ones(len(boxes), bool)
    for person in people:
        overlaps = iou(np.array([person.box], np.float32), boxes)[0] * unmatched
        if overlaps[who := overlaps.argmax()] < _SAME_PERSON_IOU:
            counts.false_positives += 1
            continue
        unmatched[who] = False
        counts.found += 1
        counts.looking += (person.looking or 0) >= Cues().look_probability
