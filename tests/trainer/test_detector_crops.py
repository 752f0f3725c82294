"""Crops are planned as numbers and drawn apart from that, and their labels must still fit."""

import numpy as np
import pytest
import torch

from pedcue_trainer.detector.augment import drawing, planner
from pedcue_trainer.detector.augment.drawing import ROAD_STRIDE, CropRenderer
from pedcue_trainer.detector.augment.lighting import relit
from pedcue_trainer.detector.augment.plan import CropPlan
from pedcue_trainer.detector.augment.planner import CropPlanner
from pedcue_trainer.detector.data.dataset import PictureSource, StreetDataset
from pedcue_trainer.nn.hardware import CPU
from support.pictures import FIGURE, person_picture, road_picture


@pytest.fixture(autouse=True)
def plain_light(monkeypatch):
    monkeypatch.setattr(drawing, "relit", lambda images, _: images)


def drawn(dataset, count, is_near, street_share=0.5):
    rng, choose = np.random.default_rng(0), CropPlanner(dataset, street_share)
    plans = [choose.crop(is_near, rng) for _ in range(count)]
    return plans, CropRenderer(dataset.cutouts, CPU).batch(plans, rng)


@pytest.mark.parametrize("is_near", [False, True])
def test_boxes_follow_the_pixels_through_scaling_mirroring_and_collage(
    tmp_path, monkeypatch, is_near
):
    monkeypatch.setattr(planner, "_ROLLED_SHARE", 0)
    pictures = [person_picture(tmp_path, stretch=1.4)]
    plans, batch = drawn(
        StreetDataset([PictureSource(pictures), PictureSource(pictures, False)]), 40, is_near
    )
    for plan, image in zip(plans, batch.images.numpy(), strict=True):
        white = image[..., 0] > 127
        for left, top, right, bottom in np.vstack([plan.people, plan.ignored]):
            assert white[round(top) + 1 : round(bottom - 1), round(left) + 1 : int(right - 1)].all()
            white[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = False
        assert not white.any()
    assert sum(len(plan.people) for plan in plans) > 30


def test_a_box_turns_with_its_crop():
    plan = CropPlan((352, 160))
    plan.add_paste(planner.Paste(0, np.array([300, 60, 316, 100]), False, "upright", 1, 0))
    plan.turn(0.15)
    drawer = CropRenderer([FIGURE * np.uint8([0, 0, 0, 1])], CPU)
    image = drawing._rolled(drawer.with_pastes(torch.ones(3, 160, 352), plan)[None], [plan.roll])
    rows, columns = np.nonzero(image[0, 0].numpy() < 0.5)
    ((left, top, right, bottom),) = plan.people
    assert (top + bottom) / 2 > 95
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(
        ((left + right) / 2, (top + bottom) / 2), abs=0.5
    )


def test_road_and_horizon_follow_the_pixels(tmp_path):
    plans, batch = drawn(StreetDataset([PictureSource([road_picture(tmp_path)])]), 24, True)
    for plan, image, road in zip(plans, batch.images.numpy(), batch.roads.numpy(), strict=True):
        blue = image[..., 2] > 127
        assert (blue[2::ROAD_STRIDE, 2::ROAD_STRIDE] == (road > 0.5)).mean() > 0.96
        if not plan.roll and blue.any():
            assert blue.any(axis=1).argmax() == pytest.approx(max(plan.horizon_px, 0), abs=1)


def test_pasted_people_stand_where_their_height_asks_and_some_lie(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_ROLLED_SHARE", 0)
    plans, batch = drawn(
        StreetDataset([PictureSource([road_picture(tmp_path)])], [FIGURE]), 120, False
    )
    ratios, forms = [], set()
    for plan, image in zip(plans, batch.images.numpy(), strict=True):
        for paste in plan.pastes:
            _, top, _, bottom = paste.target
            forms.add(paste.form)
            ratios += [(bottom - plan.horizon_px) / (bottom - top)] * (paste.form == "upright")
        for left, top, right, bottom in plan.people:
            assert image[int(top + bottom) // 2, int(left + right) // 2, 0] > 0
    assert forms == {"upright", "lying", "scrap"}
    assert 0.45 < min(ratios) < 0.6 and max(ratios) > 1.3  # a child beside an adult


def test_one_seed_is_one_light_and_a_night_is_not_darkened_again():
    images = torch.rand(64, 3, 16, 32, generator=torch.Generator().manual_seed(0))
    first, again = (relit(images.clone(), np.random.default_rng(1)) for _ in range(2))
    assert torch.equal(first, again) and first.mean((1, 2, 3)).min() < 0.25
    assert relit(images * 0.2, np.random.default_rng(1)).mean((1, 2, 3)).quantile(0.1) > 0.02
