"""Real detectors on a real frame, cut and moved about."""

from itertools import islice

import numpy as np
import pytest

from pedcue import default_bundle
from pedcue.forest import resample
from pedcue.geometry.boxes import iou
from pedcue.measurements import START_SCORE
from pedcue.perception.detector import load_detector
from pedcue.perception.detector.model import Model
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import Jaad

OURS = default_bundle() / "detector.tflite"
FRAME = 120


@pytest.fixture(scope="module")
def street(shared):
    """A test frame and the box of the person who crosses in it."""
    clip = Jaad(shared / "data/jaad").clip("video_0046")
    crosser = max(clip.people, key=lambda person: person.counted.sum())
    image = next(islice(read_video(clip.video), FRAME, None)).image
    return image, crosser.boxes[crosser.frames == FRAME][0]


@pytest.fixture(scope="module", params=["ours", "yolox"])
def detector(request, shared):
    yolox = shared / "detectors/yolox_nano_416_fp16.tflite"
    return load_detector(OURS if request.param == "ours" else yolox, 1)


def best_overlap(detector, image, box):
    found = detector.detect(image)
    return iou(found.boxes[found.scores >= START_SCORE], box[None]).max(initial=0)


def reframed(street, size_px, height_share, centre_share):
    """A view of `size_px` in which the person has the given height and place."""
    image, box = street
    size = np.array(size_px)
    scale = height_share * size[1] / (box[3] - box[1])
    corner = (box[:2] + box[2:]) / 2 - size * centre_share / scale
    region = np.array([[*corner, *(corner + size / scale)]], np.float32)
    moved = ((box - np.tile(corner, 2)) * scale).clip(0, size_px * 2)
    return resample(image, region, size_px[::-1])[0], moved


def test_the_default_model_is_small_and_takes_and_gives_int8():
    model = Model(OURS, 1)
    assert model.size_bytes <= 2_000_000
    for signature in map(model.signature, model.signature_names()):
        assert {port.dtype.name for port in (signature.input, *signature.outputs.values())} == {
            "int8"
        }


def test_the_crosser_is_found_once(detector, street):
    image, box = street
    found = detector.detect(image)
    overlaps = iou(found.boxes[found.scores >= START_SCORE], box[None])
    assert overlaps.max() > 0.6
    assert (overlaps > 0.1).sum() == 1


@pytest.mark.parametrize(
    ("size_px", "height_share", "centre_share"),
    [
        pytest.param((1280, 720), 0.95, (0.5, 0.5), id="fills the frame"),
        pytest.param((1280, 720), 1.3, (0.5, 0.7), id="legs below the frame"),
        pytest.param((1280, 720), 0.4, (0.01, 0.6), id="cut by the side"),
        pytest.param((1280, 720), 0.2, (0.7, 0.12), id="at the top"),
        pytest.param((1280, 720), 0.2, (0.3, 0.88), id="at the bottom"),
        pytest.param((1280, 720), 0.3, (0.35, 0.6), id="on a seam"),
        pytest.param((640, 480), 0.15, (0.5, 0.6), id="4:3"),
        pytest.param((720, 1280), 0.15, (0.5, 0.6), id="portrait"),
        pytest.param((1600, 400), 0.3, (0.8, 0.6), id="4:1"),
        pytest.param((320, 180), 0.4, (0.5, 0.6), id="smaller than the input"),
    ],
)
def test_a_person_is_found_anywhere(detector, street, size_px, height_share, centre_share):
    assert best_overlap(detector, *reframed(street, size_px, height_share, centre_share)) > 0.5


def test_someone_who_reaches_out_of_the_horizons_band_is_found_once():
    detector = load_detector(OURS, 1)
    for frame in islice(read_video(default_bundle().parent / "demo.mp4"), 196, 216, 4):
        assert (detector.detect(frame.image).scores >= START_SCORE).sum() == 1


def test_padded_pixels_and_threads_change_nothing(street):
    image, _ = street
    padded = np.pad(image, ((0, 0), (0, 8), (0, 1)))[:, :-8, :3]
    plain, other = load_detector(OURS, 1).detect(image), load_detector(OURS, 2).detect(padded)
    assert len(plain.boxes)
    np.testing.assert_array_equal(plain.boxes, other.boxes)


@pytest.mark.parametrize("shape", [(720, 1280), (1, 1), (2, 3000), (3000, 2)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_of_any_shape_holds_nobody(shape, level):
    found = load_detector(OURS, 1).detect(np.full((*shape, 3), level, np.uint8))
    assert found.boxes.shape == (len(found.scores), 4)
    assert not (found.scores >= START_SCORE).any()
