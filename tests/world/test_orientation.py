from types import SimpleNamespace

import numpy as np
import pytest

from pedcue.geometry.angles import YAW_CENTRES_DEG, wrap_deg
from pedcue.settings.scene import Cues
from pedcue.world.filters.orientation import OrientationFilter


def says(*yaws_deg, sharpness=2):
    """A forest's answer, with a peak at each yaw. By default it is a distant person's."""
    shares = sum(np.exp(sharpness * np.cos(np.radians(YAW_CENTRES_DEG - yaw))) for yaw in yaws_deg)
    return shares / shares.sum()


class Watcher:
    def __init__(self, fps=30):
        self.filter, self.fps = OrientationFilter(), fps

    def sees(self, body, head=None, for_s=0.0, sideways_mps=np.nan):
        for _ in range(max(1, round(for_s * self.fps))):
            self.filter.update(1 / self.fps, body, head)
            self.filter.fuse(sideways_mps, np.nan)
        return SimpleNamespace(
            body_yaw_deg=self.filter.body.view_yaw_deg,
            head_yaw_deg=self.filter.head.view_yaw_deg,
            body_confidence=self.filter.body.confidence,
            head_confidence=self.filter.head.confidence,
            looking=self.filter.looking,
        )


@pytest.mark.parametrize("fps", [10, 30, 60])
def test_a_walker_glances_at_the_vehicle_and_it_shows_within_300_ms(fps):
    watcher = Watcher(fps)
    aside, ahead = (says(yaw_deg, sharpness=10) for yaw_deg in (90, 0))  # in plain view
    before = watcher.sees(aside, aside, for_s=3, sideways_mps=1.4)
    after = watcher.sees(aside, ahead, for_s=0.3, sideways_mps=1.4)
    assert before.head_yaw_deg == pytest.approx(90, abs=3)
    assert abs(after.head_yaw_deg) < 45
    assert after.looking > Cues().look_probability > 0.1 > before.looking
    assert after.body_yaw_deg == pytest.approx(90, abs=15)


def test_a_steady_walker_does_not_flicker_when_single_crops_do():
    watcher, rng = Watcher(), np.random.default_rng(0)
    crops_deg = -90 + rng.normal(0, 25, 150) + 180 * (rng.random(150) < 0.15)
    yaws_deg = [watcher.sees(says(each), sideways_mps=-1.3).body_yaw_deg for each in crops_deg]
    assert np.abs(np.diff(yaws_deg[10:])).max() < 4
    assert np.abs(np.array(yaws_deg[10:]) + 90).max() < 10


def test_front_or_back_is_never_reported_as_the_side_between():
    watcher, rng = Watcher(), np.random.default_rng(0)
    crops = [says(0) * share + says(180) * (1 - share) for share in rng.uniform(0.4, 0.6, 90)]
    facings = [watcher.sees(crop) for crop in crops]
    assert {round(abs(facing.body_yaw_deg)) for facing in facings} in ({0}, {180})
    assert facings[-1].body_confidence < 0.55


def test_the_head_tells_front_from_back():
    for head_deg in (0, 180):
        facing = Watcher().sees(says(0, 180), says(head_deg))
        assert abs(wrap_deg(facing.body_yaw_deg - head_deg)) < 5


def test_walking_tells_left_from_right():
    assert Watcher().sees(says(90, -90), sideways_mps=-1.2).body_yaw_deg == pytest.approx(-90)


def test_a_head_that_stays_unread_becomes_unknown():
    watcher = Watcher()
    watcher.sees(says(0), says(0), for_s=1)
    assert watcher.sees(says(0), for_s=0.2).looking > 0.5
    facing = watcher.sees(says(0), for_s=0.5)
    assert np.isnan([facing.head_yaw_deg, facing.head_confidence, facing.looking]).all()
    assert facing.body_yaw_deg == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("yaw_deg", [-90, 0])
def test_a_turn_of_the_vehicle_does_not_turn_a_clear_picture(yaw_deg):
    facing = Watcher().sees(says(yaw_deg), for_s=2, sideways_mps=3.0)
    assert facing.body_yaw_deg == pytest.approx(yaw_deg, abs=5)


def test_the_angle_of_a_broad_answer_moves_smoothly():
    crops = [says(0) * (1 - share) + says(90) * share for share in np.linspace(0.4, 0.6, 41)]
    yaws_deg = [Watcher().sees(crop).body_yaw_deg for crop in crops]
    assert np.abs(np.diff(yaws_deg)).max() < 3


@pytest.mark.parametrize(("view_yaw_deg", "way"), [(0, 0), (180, 0), (-90, 1), (90, 2)])
def test_the_body_says_whether_someone_moves_along_or_to_the_left_or_right(view_yaw_deg, way):
    watcher = Watcher()
    watcher.sees(says(view_yaw_deg, sharpness=6))
    assert np.argmax(watcher.filter.heading_likelihoods(0.0)) == way


def test_an_unread_body_says_nothing_of_the_way_they_move():
    watcher = Watcher()
    watcher.sees(None)
    assert watcher.filter.heading_likelihoods(0.3) == pytest.approx((1, 1, 1), abs=1e-6)
