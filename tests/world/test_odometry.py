"""The vehicle's own motion and the camera's extrinsics, from the picture and from reports."""

import numpy as np
import pytest
from msgspec.structs import replace

from pedcue.measurements import Mounting
from pedcue.records import VehicleMotion
from pedcue.world import World
from pedcue_trainer.simulate.scenario import Actor, Street
from support.stories import (
    MODELS,
    between,
    configured,
    cycles,
    drive,
    exactly,
    mounted,
    play,
    reporting,
    watch,
)

WALKS_INTO_THE_PATH = Actor(x_m=45, y_m=-6.25, heading_deg=90, speed_kmh=5)
NEW_UNIT = configured(pitch_deg=None, yaw_deg=None)


def test_the_picture_gives_speed_and_yaw_rate():
    vehicle = watch(drive(street=Street(bend_radius_m=100))).message_at(3).vehicle
    assert (vehicle.speed_mps, vehicle.yaw_rate_dps) == pytest.approx((10, 5.7), abs=0.2)
    assert vehicle.source == "camera"


@pytest.mark.parametrize("speed_mps", [9.0, 10.0, 11.5])
def test_a_speedometer_that_is_a_little_out_is_believed(speed_mps):
    story = watch(drive(), reporting(speed_mps))
    assert {message.status for message in story.messages} == {"ok"}
    assert story.messages[-1].vehicle.speed_mps == speed_mps


@pytest.mark.parametrize("speed_mps", [36.0, 0.0, -10.0], ids=["km/h", "stuck", "negative"])
def test_a_wrong_speed_is_named_and_the_warning_stands(speed_mps):
    story = watch(drive(WALKS_INTO_THE_PATH), reporting(speed_mps))
    assert story.warned_before_impact_s() > 2.0
    assert {story.cue_at(t_s) for t_s in np.arange(2.6, 4.3, 0.1)} == {"warning"}
    message = story.message_at(2)
    assert (message.status, message.reasons) == ("degraded", ("speed_disputed",))


@pytest.mark.parametrize(("kmh", "rides"), [(8, False), (30, True)])
def test_a_right_speed_still_warns_when_the_picture_wrongly_stands_still(kmh, rides):
    def still(seen):
        return cycles(flow=seen.cycle.flow and replace(seen.cycle.flow, growth=0.0))(seen)

    world = drive(Actor(x_m=kmh / 3.6 * 5, y_m=0, rides=rides), kmh=kmh, seconds=5.5)
    assert watch(world, still, reported=True).warned_before_impact_s() > 1.7


def test_with_nothing_to_follow_a_dispute_ends_but_a_gap_that_closes_fast_still_warns():
    dark = between(1, 9, cycles(flow=None))
    story = watch(drive(Actor(x_m=45, y_m=0), kmh=30, seconds=6), reporting(0.0), dark)
    assert [story.message_at(t_s).reason for t_s in (0.9, 3)] == ["speed_disputed", None]
    assert story.warned_before_impact_s() > 1.0


def test_a_report_that_comes_right_is_believed_again():
    story = watch(drive(), reporting(10.0), between(0, 2, reporting(0.0)))
    assert [story.message_at(t_s).status for t_s in (1.5, 4)] == ["degraded", "ok"]


def test_a_stuck_speed_is_not_forgiven_at_the_first_red_light():
    story = watch(drive(brake_at_s=2, seconds=8), reporting(0.0))
    assert story.message_at(7).reason == "speed_disputed"


def test_in_reverse_an_empty_picture_is_unknown():
    backing = VehicleMotion(0.0, source="can", reversing=True)
    message = watch(drive(kmh=0), lambda seen: replace(seen, vehicle=backing)).message_at(2)
    assert (message.cue, message.reason) == ("unknown", "reversing")


def test_traffic_that_slides_past_a_standing_vehicle_is_no_turn():
    def bus_passes(seen):
        return cycles(flow=seen.cycle.flow and replace(seen.cycle.flow, shift=(0.008, 0)))(seen)

    story = watch(drive(Actor(x_m=10, y_m=-3), kmh=0), bus_passes, reporting(0.05))
    assert story.message_at(4).vehicle.yaw_rate_dps == pytest.approx(0, abs=0.1)
    assert story.at(4).vy_mps == pytest.approx(0, abs=0.1)


def test_a_new_unit_learns_its_angles_and_then_places_people_right():
    world = drive(Actor(x_m=65, y_m=0), seconds=6, camera=mounted(pitch_deg=4, yaw_deg=-6))
    story = watch(world, settings=NEW_UNIT)
    assert (story.at(5).x_m, story.at(5).y_m) == pytest.approx((15, 0), abs=0.4)
    assert {message.status for message in story.messages} == {"ok"}

    stepped = World(NEW_UNIT, MODELS)
    for measured in exactly(world):
        stepped.step(measured)
    learned = stepped.mounting
    assert (learned.pitch_deg, learned.yaw_deg) == pytest.approx((4, -6), abs=0.2)


def test_remembered_angles_serve_before_the_vehicle_has_moved():
    world = drive(Actor(x_m=12, y_m=0), kmh=0, camera=mounted(pitch_deg=4, yaw_deg=-6))

    def remembering(seen):
        return replace(seen, remembered=Mounting(4, -6))

    assert watch(world, remembering, settings=NEW_UNIT).at(1).y_m == pytest.approx(0, abs=0.1)
    assert abs(watch(world, settings=NEW_UNIT).at(1).y_m) > 1


@pytest.mark.parametrize("settings", [configured(), NEW_UNIT], ids=["given", "learned"])
@pytest.mark.parametrize("knock", [{"yaw_deg": 8}, {"pitch_deg": -5}])
def test_a_knocked_camera_is_degraded_and_its_new_angles_are_used(settings, knock):
    before, after = (
        list(exactly(drive(Actor(x_m=215, y_m=0), seconds=21, camera=camera)))
        for camera in (mounted(), mounted(**knock))
    )
    story = play(before[:100] + after[100:], settings)
    assert [story.message_at(t_s).reason for t_s in (9, 15, 20)] == [None, *["camera_moved"] * 2]
    assert story.at(20).y_m == pytest.approx(0, abs=0.3)
