import math
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pedcue.errors import PedcueError
from pedcue.geometry.angles import VIEWS, view_index
from pedcue.geometry.lens import Lens
from pedcue.measurements import Flow
from pedcue.records import VehicleMotion
from pedcue.settings import Settings
from pedcue.settings.layers import load_settings
from pedcue.settings.scene import Camera
from pedcue_trainer.simulate.scenario import Actor
from support.stories import (
    SIZE_PX,
    between,
    configured,
    cycles,
    drive,
    everyone,
    mounted,
    play,
    showing,
    watch,
)

BENT = (-0.25, 0.07, 0.002, -0.003, -0.005)
ADULTS = tuple(Actor(x_m, y_m, stature_m=1.7) for x_m, y_m in ((8, -3), (14, 4), (18, -1)))


def test_the_lens_projects_as_opencv_does():
    lens = Lens(Camera(hfov_deg=95, distortion=BENT, centre=(0.48, 0.53)), SIZE_PX)
    points = np.random.default_rng(0).uniform([4, -4, -2], [9, 4, 2], (50, 3))
    (cx, cy), focal = lens.centre_px, lens.focal_px
    matrix = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
    right_down_forward = np.ascontiguousarray(points[:, [1, 2, 0]] * [-1, 1, 1])
    theirs, _ = cv2.projectPoints(
        right_down_forward, np.zeros(3), np.zeros(3), matrix, np.array(BENT)
    )
    assert lens.pixels(points) == pytest.approx(theirs[:, 0], abs=1e-6)


def test_directions_undo_the_lens_and_the_mounting():
    lens = Lens(Camera(hfov_deg=95, distortion=BENT, pitch_deg=7, yaw_deg=-4), SIZE_PX)
    points = np.random.default_rng(0).uniform([5, -4, -2], [9, 4, 2], (50, 3))
    slopes = points[:, 1:] / points[:, :1]
    assert lens.directions(lens.pixels(points)) == pytest.approx(slopes, abs=1e-3)


def test_position_is_from_the_bumper_however_the_camera_is_mounted():
    camera = mounted(hfov_deg=102, distortion=(-0.1,), pitch_deg=6, yaw_deg=5, left_m=0.4)
    actor = Actor(x_m=32, y_m=-4, heading_deg=90, speed_kmh=3.6, stature_m=1.7)
    person = watch(drive(actor, camera=camera)).at(2.0)
    assert (person.x_m, person.y_m) == pytest.approx((12, -2), rel=0.04)
    assert (person.vy_mps, person.ttc_s) == pytest.approx((1.0, 1.2), abs=0.1)
    assert person.body.yaw_deg == pytest.approx(90, abs=12)
    assert person.body.view == "left"


def test_without_a_lens_offset_and_time_to_contact_are_still_right():
    world = drive(Actor(x_m=35, y_m=-3, stature_m=1.7), camera=mounted(hfov_deg=95, to_bumper_m=0))
    person = watch(world, settings=Settings()).at(2.0)
    assert (person.y_m, person.ttc_s) == pytest.approx((-3, 1.5), abs=0.1)
    assert (person.x_m, person.body.yaw_deg) == (None, None)


def test_a_gap_that_is_not_closing_has_no_time_to_contact():
    assert watch(drive(Actor(x_m=8, y_m=0, speed_kmh=5), kmh=0)).at(3).ttc_s is None


def test_a_child_is_not_taken_for_a_distant_adult():
    world = drive(Actor(x_m=10, y_m=-1, stature_m=1.15), ADULTS[1], kmh=0)
    assert watch(world).at(2).x_m == pytest.approx(10, rel=0.1)


def test_the_vehicles_speed_tells_a_lone_child_from_an_adult_up_a_hill():
    world = drive(Actor(x_m=35, y_m=-3, stature_m=1.15))
    assert watch(world, settings=configured(height_m=None)).at(2.5).x_m > 14  # as an adult
    assert watch(world, reported=True).at(2.5).x_m == pytest.approx(10, rel=0.15)


@pytest.mark.parametrize("slope_deg", [-3, 3])
def test_a_slope_makes_no_children_of_adults_and_hides_no_child(slope_deg):
    world = drive(*ADULTS, Actor(9, 1, stature_m=1.15), kmh=0, camera=mounted(pitch_deg=slope_deg))
    story = watch(world, settings=configured(pitch_deg=0))
    assert [story.at(2, n).x_m for n in (1, 2, 3)] == pytest.approx([8, 14, 18], rel=0.07)
    assert story.at(2, 4).x_m == pytest.approx(9, rel=0.2)


@everyone
def without_legs(person):
    left, top, right, bottom = person.box
    return replace(person, box=(left, top, right, bottom - 0.4 * (bottom - top)))


def test_feet_that_go_behind_a_car_do_not_move_the_person():
    world = drive(Actor(x_m=25, y_m=-3, stature_m=1.7), kmh=18)
    story = watch(world, between(1, 2.2, without_legs))
    for t_s in (1.2, 2.1, 2.4):
        assert story.at(t_s).x_m == pytest.approx(25 - 5 * t_s, rel=0.08)


def test_feet_that_come_into_view_are_no_sudden_approach():
    story = watch(drive(Actor(x_m=6, y_m=0, stature_m=1.7), kmh=0), between(0, 2, without_legs))
    assert story.cues() == {"caution"}
    assert story.at(4.5).x_m == pytest.approx(6, rel=0.1)


def test_someone_cut_by_the_bottom_of_the_frame_keeps_coming_nearer():
    world = drive(Actor(x_m=9, y_m=0, stature_m=1.7), kmh=7.2, camera=mounted(pitch_deg=-5))
    person = watch(world).at(4.2)
    assert person.box[3] == SIZE_PX[1]
    assert person.x_m == pytest.approx(0.6, abs=0.3)


def test_someone_leaving_by_the_side_does_not_seem_to_turn_in():
    story = watch(drive(Actor(x_m=12, y_m=-3), kmh=7.2, seconds=6))
    cut = [p for frame in story.people for p in frame if p.box[2] == SIZE_PX[0]]
    assert cut and max(abs(person.vy_mps) for person in cut) < 0.25


COORDINATE = st.floats(-3000, 3000, width=32)
WIDTHS, SPREAD = st.floats(-1e3, 1e3) | st.floats(-1, 1), st.floats(1e-7, 1e3)
FLOW = st.builds(
    Flow,
    st.floats(1e-4, 10),
    st.tuples(WIDTHS, WIDTHS),
    SPREAD,
    WIDTHS,
    SPREAD,
    st.none() | st.tuples(WIDTHS, WIDTHS),
    st.tuples(SPREAD, SPREAD),
)
FRAMES = st.lists(
    st.tuples(
        st.sampled_from([0.0, 1e-6, 0.033, 0.1, 1.5]),
        st.lists(st.tuples(*[COORDINATE] * 4), max_size=4),
        st.builds(VehicleMotion, st.none() | st.floats(), st.none() | st.floats()),
        st.none() | FLOW,
    ),
    max_size=12,
)


@given(FRAMES, st.sampled_from([Settings(), configured(hfov_deg=150, yaw_deg=30, pitch_deg=-30)]))
def test_any_boxes_and_any_report_give_finite_messages_inside_the_frame(frames, settings):
    times_s = np.cumsum([gap_s for gap_s, *_ in frames]).tolist()
    measured = [
        cycles(flow=flow)(replace(showing(t_s, boxes), vehicle=vehicle))
        for t_s, (_, boxes, vehicle, flow) in zip(times_s, frames, strict=True)
    ]
    for message in play(measured, settings).messages:
        assert math.isfinite(message.vehicle.speed_mps or 0)
        for person in message.pedestrians:
            left, top, right, bottom = person.box
            assert 0 <= left < right <= SIZE_PX[0] and 0 <= top < bottom <= SIZE_PX[1]
            numbers = [v for v in msgspec.structs.astuple(person) if isinstance(v, float)]
            assert all(map(math.isfinite, numbers)) and 0 <= person.crossing <= 1


@pytest.mark.parametrize("heading_deg", range(0, 360, 15))
def test_a_view_is_the_quadrant_of_its_angle(heading_deg):
    body = watch(drive(Actor(10, 0, heading_deg), kmh=0, seconds=0.5)).at(0.4).body
    assert body.view == VIEWS[view_index(body.view_yaw_deg)]
    assert -180 < body.view_yaw_deg <= 180
    assert abs((body.yaw_deg - heading_deg + 180) % 360 - 180) < 8


def test_the_example_profiles_load_and_the_vehicles_shows_the_defaults():
    folder = Path(__file__).parents[2] / "firmware_config/profiles"
    assert load_settings([folder / "vehicle.toml"]) == Settings()
    assert load_settings([folder / "camera.toml"]).camera.height_m == 1.3


def test_profiles_fill_in_what_is_not_given():
    given = ["camera.profile=PI3-wide", "vehicle.profile=van", "cues.warn_ttc_s=4"]
    settings = load_settings([], given)
    assert (settings.camera.hfov_deg, settings.vehicle.width_m) == (102, 2.1)
    assert (settings.cues.warn_ttc_s, settings.cues.urgent_ttc_s) == (4, 2.3)


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["vehicle.profile=tank"], "car, van, shuttle"),
        (["camera.hfov_deg=nan"], "hfov_deg"),
        (["camera.height_m=130"], "height_m"),
        (["camera.distortion=[-0.1]"], "needs hfov_deg"),
        (["camera.hfov_deg=120", "camera.distortion=[-0.5]"], "folds"),
    ],
)
def test_impossible_settings_are_refused_by_name(assignments, cause):
    with pytest.raises(PedcueError, match=cause):
        load_settings([], assignments)
