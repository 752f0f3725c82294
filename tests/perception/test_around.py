"""What several cameras need of perception: upright pictures, and one budget."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue.geometry.lens import Lens
from pedcue.geometry.panorama import is_straightened
from pedcue.measurements import Detection
from pedcue.messages import Motion
from pedcue.perception.budget import CycleBudget
from pedcue.perception.cadence import FULL_PACE, Cadence
from pedcue.perception.straightening import Straightening
from pedcue.settings import Camera, Settings
from pedcue_trainer.simulate.around import REVERSING

TRUCK = REVERSING._replace(cameras=("right", "rear")).scenario("truck", 0).settings
SIZE_PX = (960, 540)
SIDE = TRUCK.all_cameras["right"]
UPRIGHT = Straightening(SIDE, TRUCK.vehicle, SIZE_PX)


def ends_px(x_m, aside_m):
    """The head and the feet of an adult, from the side camera."""
    return Lens(SIDE, SIZE_PX).pixels([(x_m, -aside_m, SIDE.height_m - z_m) for z_m in (1.7, 0)])


@given(st.floats(-8, 2), st.floats(1, 5))
def test_whoever_stands_beside_the_vehicle_is_upright_in_the_panorama(x_m, aside_m):
    head, feet = UPRIGHT.panorama.from_frame(ends_px(x_m, aside_m))
    assert head[0] == pytest.approx(feet[0], abs=0.01) and head[1] < feet[1]
    assert UPRIGHT.panorama.to_frame([head, feet]) == pytest.approx(ends_px(x_m, aside_m), abs=0.01)


def test_a_mark_in_the_frame_is_drawn_where_the_geometry_puts_it():
    frame = np.zeros((*SIZE_PX[::-1], 3), np.uint8)
    frame[300:306, 700:706] = 255
    brightness = UPRIGHT.picture(frame)[..., 0]
    middle = [np.average(each + 0.5, weights=brightness) for each in np.indices(brightness.shape)]
    assert middle[::-1] == pytest.approx(UPRIGHT.panorama.from_frame([703, 303]), abs=0.3)


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1], np.s_[:, :-8]])
def test_a_frame_may_be_any_view_of_an_array(view):
    frame = np.random.default_rng(0).integers(0, 256, (540, 968, 3), np.uint8)[view][:, :960]
    assert (UPRIGHT.picture(frame) == UPRIGHT.picture(frame.copy())).all()


def test_the_box_of_someone_who_leans_holds_their_head_and_feet():
    ends = ends_px(-3, 1.5)
    (x, top), (_, bottom) = UPRIGHT.panorama.from_frame(ends)
    (found,) = UPRIGHT.detections_in_frame([Detection((x - 20, top, x + 20, bottom), 0.9)])
    assert abs(ends[0, 0] - ends[1, 0]) > 30
    assert (found.box[:2] <= ends + 0.01).all() and (ends - 0.01 <= found.box[2:]).all()
    assert np.array(found.sides)[1::2, :2] == pytest.approx(ends, abs=0.01)


def test_a_level_front_camera_is_not_straightened_and_keeps_its_cycles():
    assert not is_straightened(Camera(hfov_deg=102, pitch_deg=8), is_front=True)
    assert CycleBudget(Settings()).paces(Motion(1, -20), reversing=True) == {"front": FULL_PACE}


@pytest.mark.parametrize(
    ("motion", "reversing", "front_right_rear"),
    [
        (Motion(15, 0), False, [15, 5, 5]),
        (Motion(15, -4), False, [15, 5, 5]),
        (Motion(3, 0), False, [15, 7.5, 5]),
        (Motion(3, -15), False, [10, 15, 5]),
        (Motion(3, 0, indicator="right"), False, [10, 15, 5]),
        (Motion(3, 15), False, [15, 7.5, 5]),
        (Motion(-1, 0), True, [5, 5, 15]),
    ],
)
def test_cycles_go_to_the_camera_that_the_vehicle_heads_for(motion, reversing, front_right_rear):
    def cycles_per_s(pace):
        """With one newcomer after another."""
        cadence, cycles = Cadence(), 0
        for frame in range(600):
            cycles += cadence.is_due(frame / 30, pace)
            cadence.hurry()
        return cycles / 20

    rates = list(map(cycles_per_s, CycleBudget(TRUCK).paces(motion, reversing=reversing).values()))
    assert rates == pytest.approx(front_right_rear, abs=0.1)
