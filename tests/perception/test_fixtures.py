"""What stays still while the vehicle drives, on a made-up street that streams past."""

import cv2
import numpy as np
import pytest

from pedcue import Pipeline
from pedcue.cli.demo import CLIP
from pedcue.perception.detector.street import CAUSES_OF_BLINDNESS, visibility_by_column
from pedcue.perception.fixtures import FixtureFinder, with_fixtures, without_fixtures
from pedcue.records import Detections, StreetMaps
from pedcue.sources.video import read_video

ROWS, COLUMNS, HORIZON = 108, 192, 0.45
CLEAR = StreetMaps(
    road=np.ones((40, 88)),
    horizon=HORIZON,
    visibility=np.ones((10, 22)),
    street_level=np.ones((10, 22)),
    causes=np.full((10, 22, len(CAUSES_OF_BLINDNESS)), 1 / len(CAUSES_OF_BLINDNESS)),
)


def driven(fixture=np.s_[:0], seconds=8, travel=0.5, finder=None, start_s=0.0):
    finder, rng = finder or FixtureFinder(), np.random.default_rng(0)
    for step in range(10 * seconds):
        street = rng.uniform(60, 220, (ROWS // 3, COLUMNS // 3)).astype(np.float32)
        grey = cv2.resize(street, (COLUMNS, ROWS))
        grey[fixture] = 20
        finder.see(start_s + step / 10, grey, travel, HORIZON)
    return finder


def blind_columns(finder):
    visibility = visibility_by_column(with_fixtures(CLEAR, finder.fixed, finder.bonnet))
    return {n: visibility.cause[n] for n, found in enumerate(visibility.found) if found < 0.5}


def test_an_open_street_has_neither_cover_nor_bonnet():
    finder = driven()
    assert (blind_columns(finder), max(finder.bonnet)) == ({}, 0)


def test_a_cover_is_found_and_forgotten_once_it_is_taken_off():
    blind = blind_columns(finder := driven(np.s_[35:75, 75:117]))
    assert set(blind.values()) == {"obstructed"} and {10, 11} <= blind.keys() <= set(range(8, 14))
    assert blind_columns(driven(seconds=1, travel=0, finder=finder, start_s=8)) == {}


def test_a_blank_strip_at_the_horizon_is_a_cover_even_at_a_standstill():
    assert len(blind_columns(driven(np.s_[46:62], seconds=1, travel=0))) == 22


def test_nothing_else_is_learned_at_a_standstill():
    finder = driven(np.s_[35:75, 75:117], travel=0)
    assert finder.bonnet is None and not finder.fixed.any()


def test_the_bonnet_is_learned_and_is_no_road():
    finder = driven(np.s_[81:])
    assert finder.bonnet == pytest.approx([0.25] * len(finder.bonnet), abs=0.05)
    road = with_fixtures(CLEAR, finder.fixed, finder.bonnet).road
    assert road[:27].all() and not road[32:].any() and blind_columns(finder) == {}


def test_a_doubtful_box_on_a_mirror_is_dropped_but_no_other():
    on_it, beside_it = [140, 0, 192, 70], [0, 10, 50, 100]
    found = Detections(np.float32([on_it, on_it, beside_it]), np.float32([0.6, 0.9, 0.5]))
    kept = without_fixtures(found, driven(np.s_[:45, 145:]).fixed, (COLUMNS, ROWS))
    assert kept.scores.tolist() == pytest.approx([0.9, 0.5])


def test_the_kerbs_and_walls_of_a_straight_street_are_no_bonnet():
    pipeline = Pipeline()
    for frame in read_video(CLIP):
        pipeline.step(frame)
        assert not any(pipeline.world.bonnet or ())
    assert pipeline.world.bonnet
