from itertools import islice

import cv2
import numpy as np
import pytest

from pedcue.perception.detector.street import CAUSES_OF_BLINDNESS
from pedcue.records import Detections
from pedcue_trainer.data import camvid
from pedcue_trainer.detector.data.dataset import PictureSource, StreetDataset
from pedcue_trainer.detector.visibility import sampling
from pedcue_trainer.detector.visibility.damage import damaged
from support.pictures import FIGURE, NO_BOXES, person_picture, road_picture


@pytest.mark.parametrize("cause", CAUSES_OF_BLINDNESS)
def test_one_seed_is_one_damage(cause):
    image = np.random.default_rng(0).integers(256, size=(90, 160, 3), dtype=np.uint8)
    changed = 0
    for seed in range(12):
        rngs = np.random.default_rng(seed), np.random.default_rng(seed)
        first, again = (damaged(image, image, cause, 50, rng) for rng in rngs)
        np.testing.assert_array_equal(first, again)
        changed += not np.array_equal(first, image)
    assert changed >= 11


def test_compression_spoils_whoever_moves_more_than_what_stands_still():
    rng = np.random.default_rng(0)
    image = cv2.resize(rng.integers(90, 170, (24, 40, 3), np.uint8), (320, 192))

    def error(before):
        spoiled = [
            damaged(image, before, "compressed", 50, np.random.default_rng(n)) for n in range(8)
        ]
        return np.abs(np.array(spoiled) - image.astype(int)).mean()

    assert error(np.full_like(image, 130)) > 1.05 * error(image)


class FindsRed:
    def detect(self, image):
        boxes = camvid.patches(image[..., 0] > 1)
        return Detections(boxes, np.ones(len(boxes)))


class FindsNobody:
    def detect(self, image):
        return Detections(NO_BOXES, np.zeros(0))


@pytest.fixture
def plain_scenes(monkeypatch):
    for share in ("RELIT", "PADDED", "TILTED", "PASSER_BY"):
        monkeypatch.setattr(sampling, f"_{share}_SHARE", 0)
    monkeypatch.setattr(sampling, "_CAUSE_SHARES", {"obstructed": 1})


@pytest.mark.parametrize("gain", [0, 0.06], ids=["covered", "found, but too dark to read"])
def test_visibility_is_labelled_by_the_people_whom_the_damage_hides(
    tmp_path, plain_scenes, monkeypatch, gain
):
    def left_half_covered(image, *_):
        gains = np.where(np.arange(image.shape[1]) > image.shape[1] / 2, 1, gain)
        return np.uint8(image * gains[:, None])

    monkeypatch.setattr(sampling, "damaged", left_half_covered)
    dataset = StreetDataset([PictureSource([road_picture(tmp_path)])], [FIGURE])
    samples = islice(
        sampling.VisibilitySampler(dataset, FindsRed(), (160, 352)).samples(
            np.random.default_rng(0)
        ),
        24,
    )
    covered = [each for each in samples if each.cause != sampling.NO_CAUSE]
    found, sought = (
        np.sum([getattr(each, name) for each in covered], 0) for name in ("found", "sought")
    )
    assert found[:, :9].sum() == 0 < sought[:, :9].sum()
    assert found[:, 13:].sum() > 0.9 * sought[:, 13:].sum() > 0
    assert not any(each.canvas[..., 0].any() for each in covered)  # the probes are not shown


@pytest.mark.parametrize(("behind_a_car", "counts"), [(False, True), (True, False)])
def test_a_labelled_person_who_is_missed_counts_unless_something_may_hide_them(
    tmp_path, plain_scenes, behind_a_car, counts
):
    vehicles = np.float32([[0.2, 0.45, 0.6, 0.8]])[: int(behind_a_car)]
    dataset = StreetDataset(
        [PictureSource([person_picture(tmp_path, vehicles=vehicles)])], [FIGURE]
    )
    samples = sampling.VisibilitySampler(dataset, FindsNobody(), (160, 352)).samples(
        np.random.default_rng(0)
    )
    clean = [each for each in islice(samples, 16) if each.cause == sampling.NO_CAUSE]
    assert any(each.sought.any() for each in clean) == counts
    assert not any(each.found.any() for each in clean)
