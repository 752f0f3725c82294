"""Close to the vehicle, low on the ground, and wherever a camera points."""

import numpy as np
import pytest
from msgspec.structs import replace

from pedcue.measurements import Mounting
from pedcue.records import VehicleMotion
from pedcue.settings import Settings
from pedcue.settings.scene import Vehicle
from pedcue.world import World
from pedcue_trainer.simulate.scenario import Actor, Move, Street
from support.stories import (
    MODELS,
    between,
    configured,
    cycles,
    drive,
    everyone,
    exactly,
    mounted,
    untracked,
    watch,
)

TRUCK = mounted(height_m=2.4, to_bumper_m=0.2)
VAN = mounted(height_m=1.9, to_bumper_m=1.2)
ROBOT = mounted(hfov_deg=120, height_m=0.6, to_bumper_m=0)
POSTURES = {"crouching": [0, 1, 0], "sitting": [0, 1, 0], "wheelchair": [0, 1, 0], "lying": None}


def cues_of(story, start_s=0.0):
    return {message.cue for message in story.messages if message.t >= start_s}


@pytest.mark.parametrize("pose", POSTURES)
@pytest.mark.parametrize("settings", [None, Settings()], ids=["calibrated", "any dashcam"])
def test_someone_low_or_lying_in_the_lane_is_warned_of_in_time(pose, settings):
    world = drive(Actor(x_m=30, y_m=0.5, heading_deg=90, pose=pose), kmh=30, seconds=4)
    read = everyone(lambda person: replace(person, posture=POSTURES[pose]))
    story = watch(world, read, settings=settings)
    assert story.warned_before_impact_s() > 1.7
    assert story.at(2.5).posture == ("lying" if pose == "lying" else "low")
    if settings is None:
        assert story.at(2.9).x_m == pytest.approx(world.x_m[29, 0], rel=0.15)


def test_a_child_off_centre_is_warned_of_with_no_calibration():
    world = drive(Actor(x_m=35, y_m=-0.85, stature_m=1.0), kmh=30)
    assert watch(world, settings=Settings()).warned_before_impact_s() > 1.0


def test_a_camera_whose_height_is_not_set_learns_it_from_adults():
    adults = [Actor(12 + 9 * n, (-1) ** n * 3.5, stature_m=1.6 + n % 3 / 10) for n in range(9)]
    world = drive(*adults, Actor(100, -3), kmh=30, seconds=11, camera=mounted(height_m=2.3))
    story = watch(world, settings=configured(height_m=None))
    assert story.message_at(10.5).vehicle.speed_mps == pytest.approx(30 / 3.6, rel=0.15)
    assert story.at(10.5, person=10).y_m == pytest.approx(-3, abs=0.4)


@pytest.mark.parametrize("angles", [(20, 0, 0), (10, 25, 8), (25, -90, 0), (15, 180, -5)])
def test_a_camera_may_point_any_way(angles):
    pitch_deg, yaw_deg, roll_deg = angles
    camera = mounted(hfov_deg=100, pitch_deg=pitch_deg, yaw_deg=yaw_deg, roll_deg=roll_deg)
    place = 6 * np.exp(1j * np.radians(yaw_deg + 15)) - camera.to_bumper_m
    street = Street(left_kerb_m=20, right_kerb_m=-20)
    world = drive(Actor(place.real, place.imag), kmh=0, seconds=1, camera=camera, street=street)
    person = watch(world, cycles(flow=None), reported=True).at(0.9)
    assert (person.x_m, person.y_m) == pytest.approx((place.real, place.imag), abs=0.3)


def test_a_robot_places_someone_by_their_feet_and_lets_go_of_whom_it_has_passed():
    robot = {"camera": ROBOT, "vehicle": Vehicle(width_m=0.6, bumper_to_rear_axle_m=0.5)}
    close = watch(drive(Actor(x_m=0.7, y_m=0), kmh=0, seconds=1, **robot), reported=True)
    assert close.at(0.9).x_m == pytest.approx(0.7, abs=0.2)
    passed = watch(
        drive(Actor(4, 1.2, heading_deg=180, speed_kmh=5), kmh=5, **robot), reported=True
    )
    assert cues_of(passed, 1.8) == {"none"}


def test_a_truck_that_cannot_see_an_adult_at_its_bumper_says_so_while_it_is_slow():
    world = drive(kmh=20, seconds=8, camera=TRUCK, move_off_at_s=2, vehicle=Vehicle(width_m=2.5))
    story = watch(world)
    assert {(m.cue, m.reason) for m in story.messages if m.t < 4.5} == {("unknown", "blind_zone")}
    assert cues_of(story, 6) == {"none"}


@pytest.mark.parametrize("camera", [VAN, replace(TRUCK, hfov_deg=110, pitch_deg=25)])
def test_a_camera_that_sees_the_ground_before_the_bumper_has_no_blind_zone(camera):
    assert cues_of(watch(drive(kmh=0, seconds=1, camera=camera))) == {"none"}


def test_people_who_have_crossed_close_before_a_van_leave_nothing_behind():
    crowd = [
        Actor(1.5 + 0.3 * n, (-1) ** n * (3 + 0.3 * n), (-1) ** n * -90, 5, 1.6 + 0.04 * n)
        for n in range(6)
    ]
    world = drive(*crowd, seconds=12, camera=VAN, move_off_at_s=10, vehicle=Vehicle(width_m=2.1))
    story = watch(world, untracked)
    assert "caution" in cues_of(story) and cues_of(story, 7) == {"none"}


def walks_in_under_the_bonnet(*moves):
    return Actor(5, 0, 180, 5, 1.0, moves=(Move(at_s=2.7, speed_kmh=0), *moves))


def test_a_bonnet_that_has_been_learned_or_remembered_keeps_a_child_who_walks_in_under_it():
    camera = mounted(height_m=1.6, to_bumper_m=1.2, bonnet=0.2)
    world = drive(walks_in_under_the_bonnet(), seconds=10, camera=camera, move_off_at_s=8)
    unset = Settings(camera=replace(camera, bonnet=0))
    remembered = between(0, 0.1, lambda seen: replace(seen, remembered=Mounting(0, 0, [0.2] * 11)))
    for known in (cycles(bonnet=[0.2] * 11), remembered):
        story = watch(world, untracked, known, settings=unset)
        assert [story.message_at(t_s).cue for t_s in (7.5, 8.8)] == ["caution", "warning"]


def test_whoever_was_below_the_picture_is_let_go_when_that_ground_is_seen_empty():
    world = drive(walks_in_under_the_bonnet(), kmh=0, seconds=12, camera=VAN)
    nobody = between(3.5, np.inf, cycles(detections=[], flow=None))
    reversing = between(6, 10, lambda seen: replace(seen, vehicle=VehicleMotion(-3.0)))
    story = watch(world, untracked, nobody, reversing, reported=True)
    assert (story.message_at(5.9).cue, story.message_at(11).cue) == ("caution", "none")


def test_someone_who_is_hidden_by_another_keeps_their_id_for_longer():
    walks_behind = Actor(x_m=14, y_m=-1.6, heading_deg=90, speed_kmh=1.6)
    world = drive(Actor(x_m=2.5, y_m=0), walks_behind, kmh=0, seconds=8)
    hidden_s = sum(len(seen.cycle.detections) < 2 for seen in exactly(world)) / 10
    assert hidden_s > 1.2 and len(watch(world, untracked).ids()) == 2


def test_a_stuck_yaw_rate_is_named_and_does_not_bend_the_path_off_someone():
    stuck = VehicleMotion(None, -20.0, "can")
    story = watch(drive(Actor(x_m=45, y_m=0)), lambda seen: replace(seen, vehicle=stuck))
    assert story.message_at(1).reasons == ("yaw_rate_disputed",)
    assert story.warned_before_impact_s() > 1.7


@pytest.mark.parametrize(("share", "disputed"), [(1, False), (0, True), (-1, True)])
def test_in_a_bend_only_a_wrong_yaw_rate_is_disputed(share, disputed):
    world = drive(seconds=2, street=Street(bend_radius_m=50))
    report = VehicleMotion(10.0, share * np.degrees(10 / 50), "can")
    story = watch(world, lambda seen: replace(seen, vehicle=report))
    assert story.message_at(1.9).reasons == ("yaw_rate_disputed",) * disputed


def test_people_who_stand_about_in_a_car_park_get_watch_at_most():
    about = [Actor(15 + 4 * n, (-1) ** n * (4 + n), heading_deg=(-1) ** n * -90) for n in range(6)]
    world = drive(*about, kmh=12, street=Street(left_kerb_m=20, right_kerb_m=-20))
    assert cues_of(watch(world)) <= {"none", "watch"}


def test_a_rider_who_is_followed_gets_watch_until_the_gap_closes():
    rider = Actor(8, 0, speed_kmh=18, rides=True, moves=(Move(at_s=5, speed_kmh=0),))
    unsure = everyone(lambda person: replace(person, riding=0.3))
    story = watch(drive(rider, kmh=18, seconds=8.5), unsure)
    assert {story.at(t_s).cue for t_s in (2, 3, 4, 5)} == {"watch"}
    assert story.warned_before_impact_s() > 1.0


def test_an_empty_road_is_claimed_only_after_a_recent_search():
    world, frames = World(Settings(), MODELS), exactly(drive(seconds=1))
    unsearched = between(0.25, 0.85, lambda seen: replace(seen, cycle=None))
    said = [world.step(unsearched(seen)).message.reason for seen in frames]
    assert said == [None] * 5 + ["unsearched"] * 4 + [None]


def test_a_figure_on_the_back_of_a_bus_gets_no_cue_but_someone_before_it_does():
    def lifted(person):
        left, top, right, bottom = person.box
        lift_px = (bottom - top) * 0.7 / 1.7
        return replace(person, box=(left, top - lift_px, right, bottom - lift_px), road=[0.0] * 9)

    world = drive(Actor(x_m=10, y_m=0.2), kmh=0, seconds=2)
    assert cues_of(watch(world, everyone(lifted))) <= {"none", "watch"}
    assert cues_of(watch(world), 0.5) == {"caution"}
