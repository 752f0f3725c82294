"""Where and when the street network searches: little in a calm street, at once for a newcomer."""

from itertools import islice, pairwise
from unittest import mock

import numpy as np
import pytest

from pedcue import Bundle, Frame, Pipeline, Settings, VehicleMotion
from pedcue.geometry.boxes import iou
from pedcue.geometry.lens import Lens
from pedcue.messages import Motion
from pedcue.perception import _native
from pedcue.perception.changes import Changes
from pedcue.perception.detector import grids
from pedcue.perception.detector.band import Wanted
from pedcue.perception.search import SWEEP_GAP_S, reach_of
from pedcue.records import Detections
from pedcue.settings import Camera
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import Jaad

LEVEL = Settings(camera=Camera(hfov_deg=66, height_m=1.3, pitch_deg=0, yaw_deg=0))
NO_SPANS = np.zeros((0, 2))


@pytest.fixture(scope="module")
def street(shared):
    """A picture with people in it, and the same one with the nearest of them painted over."""
    clip = Jaad(shared / "data/jaad").clip("video_0046")
    image = next(islice(read_video(clip.video), 100, None)).image.copy()
    box = clip.people[0].boxes[clip.people[0].frames == 100][0]
    left, top, right, bottom = (box + np.array([-15, -15, 15, 15])).astype(int)
    without = image.copy()
    without[top:bottom, left:right] = image[top:bottom, left - (right - left) : left]
    return image, without, box


@pytest.fixture(scope="module")
def bundle():
    return Bundle.load()


def searched_px(pipeline, pictures, speed_mps):
    """For each frame, the stretches of its width that were searched at full detail."""
    stretches = []
    with mock.patch.object(grids, "draw", wraps=grids.draw) as draw:
        for index, image in enumerate(pictures):
            draw.reset_mock()
            # A still picture would dispute the speed.
            with mock.patch("pedcue.perception.flow.fit_egomotion", return_value=None):
                pipeline.step(Frame(index, index / 30, image), vehicle=VehicleMotion(speed_mps, 0))
            regions = [each.args[1] for each in draw.call_args_list if each.args[3][1] != 160]
            stretches.append([(left, right) for left, _, right, _ in regions])
    return stretches


def times_searched_s(stretches, x_px):
    return [at / 30 for at, own in enumerate(stretches) if any(a <= x_px <= b for a, b in own)]


@pytest.mark.parametrize(("speed_mps", "middle_gap_s"), [(0, SWEEP_GAP_S), (14, 0.101)])
def test_no_column_goes_unsearched_for_long_and_at_speed_the_path_never(
    bundle, street, speed_mps, middle_gap_s
):
    stretches = searched_px(Pipeline(LEVEL, bundle), [street[1]] * 60, speed_mps)
    gaps_s = {
        x_px: max(b - a for a, b in pairwise([*times_searched_s(stretches, x_px), 2]))
        for x_px in range(0, 1920, 40)
    }
    assert 0.5 < max(gaps_s.values()) <= SWEEP_GAP_S
    assert max(gaps_s[x_px] for x_px in range(640, 1280, 40)) <= middle_gap_s


@pytest.mark.parametrize("appears", [12, 13, 14])
def test_someone_who_appears_is_reported_in_that_very_frame(bundle, street, appears):
    image, without, box = street
    pipeline = Pipeline(LEVEL, bundle)
    for index in range(appears + 1):
        frame = Frame(index, index / 30, image if index == appears else without)
        boxes = [each.box for each in pipeline.step(frame).message.pedestrians]
        assert (iou(box[None], np.reshape(boxes, (-1, 4))) > 0.5).any() == (index == appears)


@pytest.mark.parametrize("appears", [12, 13, 14])
def test_no_pass_of_the_network_is_evidence_in_two_cycles(bundle, street, appears):
    pipeline = Pipeline(LEVEL, bundle)
    frames = (Frame(at, at / 30, street[at < appears]) for at in range(appears + 4))
    maps = [found.maps for found in map(pipeline.detect, frames) if found.maps]
    assert len({id(each) for each in maps}) == len(maps) > 5


@pytest.mark.parametrize("others_px", [[], [(0, 60)], [(0, 60), (1500, 1920)], [(0, 1920)]])
def test_a_strip_finds_what_the_whole_band_does_wherever_it_is_put_in_it(bundle, street, others_px):
    image, band = street[0], bundle.street.band
    horizon = bundle.street.whole_pass(image).maps.horizon
    everyone = band.search(image, horizon).people
    best = everyone.where(np.arange(len(everyone.scores)) == everyone.scores.argmax())
    found = band.search(image, horizon, Wanted(np.reshape(others_px, (-1, 2)), best, 1.3)).people
    overlaps = iou(best.boxes, found.boxes)[0]
    assert overlaps.max() > 0.85
    assert found.scores[overlaps > 0.5].max() == pytest.approx(best.scores[0], abs=0.1)


def test_the_whole_band_is_searched_for_people_whom_no_one_strip_holds(bundle, street):
    band, image = bundle.street.band, street[0]
    whole = band.search(image, 0.5)
    high, low = whole.top_px + 5, whole.bottom_px - 5
    both = Detections(np.array([[0, high, 40, high + 90], [90, low - 90, 130, low]]), np.ones(2))
    assert band.search(image, 0.5, Wanted(NO_SPANS, both, 1.3))[2:] == whole[2:]
    nobody = band.search(image, 0.5, Wanted(NO_SPANS, grids.NOBODY, 1.3))
    assert whole.top_px < nobody.top_px and not len(nobody.people.boxes)


def reach(speed_mps, yaw_rate_dps=0.0, settings=LEVEL):
    lens = Lens(settings.camera, (1920, 1080))
    return reach_of(settings, Motion(speed_mps, yaw_rate_dps), lens, 1.3)


def test_the_reach_narrows_and_lengthens_with_speed_and_follows_a_bend():
    slow, fast, turning = reach(6), reach(20), reach(20, 5)
    assert slow.left_share < fast.left_share < 0.5 < fast.right_share < slow.right_share
    assert fast.least_height_share == pytest.approx(1.1 * 1478 / 60 / 1080, rel=0.01)
    assert turning.left_share < fast.left_share and turning.right_share == fast.right_share


def test_with_no_speed_or_a_camera_that_looks_elsewhere_everything_is_within_reach():
    assert (
        reach(None)[:3] == reach(20, settings=Settings(camera=Camera(yaw_deg=90)))[:3] == (0, 1, 0)
    )


def test_a_pan_is_no_onset_and_boxes_are_carried_along_with_it(street):
    changes, (image, _, box) = Changes(), street
    assert not any(changes.see(np.roll(image, 13 * index, axis=1)) for index in range(6))
    before = box[None] + np.float32([52, 0, 52, 0])
    assert changes.carried_on(before, (1920, 1080)) - before == pytest.approx(
        np.array([[13, 0, 13, 0]]), abs=2
    )


@pytest.mark.parametrize("side", [np.nan, -np.inf, np.inf, -5, 1e30])
def test_a_box_outside_the_picture_is_not_moved(side):
    grey = np.random.default_rng(0).uniform(0, 255, (8, 30)).astype(np.float32)
    boxes = np.full((1, 4), side, np.float32)
    assert _native.sideways_moves(grey, np.roll(grey, 2, axis=1), boxes) == 0
