"""Short drives, and the cues that they must give. At 36 km/h the vehicle covers 10 m a second."""

import numpy as np
import pytest
from msgspec.structs import replace

from pedcue.settings import Settings
from pedcue.settings.scene import Cues
from pedcue_trainer.drive_logs import without_orientation, without_road
from pedcue_trainer.simulate.scenario import Actor, Move, Street
from support.stories import (
    CAMERA,
    between,
    cycles,
    drive,
    everyone,
    gone,
    mounted,
    untracked,
    watch,
)

WALKS_INTO_THE_PATH = Actor(x_m=45, y_m=-6.25, heading_deg=90, speed_kmh=5)
STANDS_IN_THE_LANE = Actor(x_m=45, y_m=0)
FACES_THE_VEHICLE = Actor(x_m=45, y_m=0, heading_deg=180)


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize("settings", [None, Settings()], ids=["calibrated", "any dashcam"])
def test_someone_walking_into_the_path_gets_caution_and_then_a_warning(fps, settings):
    story = watch(drive(WALKS_INTO_THE_PATH, camera=mounted(fps=fps)), settings=settings)
    assert story.cue_at(1.4) == "caution"
    assert 2.2 < story.warned_before_impact_s() < 3.1
    assert (story.at(4.0).cue, story.at(4.0).why) == ("warning", "collision")


def test_someone_walking_along_the_pavement_gets_nothing():
    assert watch(drive(Actor(x_m=30, y_m=-4, speed_kmh=5))).cues() == {"none"}


def test_someone_waiting_at_the_kerb_is_watched_but_never_warned_of():
    story = watch(drive(Actor(x_m=40, y_m=-2.5, heading_deg=90)))
    assert (story.at(3.0).cue, story.at(3.0).why) == ("watch", "near_path")
    assert story.at(3.0).on_road < 0.1
    assert story.cues() <= {"none", "watch"}


def test_a_crowd_on_the_pavement_beside_a_stopped_vehicle_gets_watch_at_most():
    crowd = [Actor(6 + n, -2.4 - n % 3, heading_deg=n * 33) for n in range(11)]
    assert {message.cue for message in watch(drive(*crowd, kmh=0)).messages} <= {"none", "watch"}


def test_with_no_road_to_be_seen_the_kerb_protects_nobody():
    world = drive(Actor(x_m=10, y_m=-2.6, heading_deg=90), kmh=5, seconds=3)
    assert "caution" not in watch(world).cues()
    assert (watch(world, without_road).cue_at(2.5), watch(world, without_road).at(2.5).on_road) == (
        "caution",
        None,
    )
    assert watch(drive(WALKS_INTO_THE_PATH), without_road).warned_before_impact_s() > 2.2


def test_someone_in_the_path_is_cued_wherever_they_stand():
    off_road = everyone(lambda person: replace(person, road=[0.0] * 9))
    story = watch(drive(STANDS_IN_THE_LANE), off_road)
    assert story.cue_at(1.0) == "caution"
    assert story.warned_before_impact_s() > 1.7


def test_people_beyond_a_bend_that_has_not_begun_get_no_warning():
    street = Street(left_kerb_m=2.0, bend_radius_m=50, bend_from_m=30)
    world = drive(Actor(x_m=47, y_m=-3.0), street=street)
    assert "warning" not in watch(world).cues()
    assert "warning" in watch(world, without_road).cues()


def test_turning_to_the_road_raises_a_cue_before_the_first_step():
    turns = Move(at_s=1.0, heading_deg=90, speed_kmh=0)
    world = drive(Actor(x_m=35, y_m=-3.8, moves=(turns,)))
    assert watch(world).cue_at(1.0) == "none"
    assert watch(world).cue_at(2.2) != "none"
    assert watch(world, without_orientation).cue_at(2.2) == "none"


def test_someone_who_will_be_across_in_time_gets_no_warning():
    story = watch(drive(Actor(x_m=45, y_m=-3.5, heading_deg=90, speed_kmh=5)))
    assert story.cue_at(2.5) == "caution"
    assert "warning" not in story.cues()


def test_looking_at_the_vehicle_delays_the_warning_but_never_cancels_it():
    unaware = watch(drive(STANDS_IN_THE_LANE)).warned_before_impact_s()
    looking = watch(drive(FACES_THE_VEHICLE)).warned_before_impact_s()
    assert unaware == pytest.approx(Cues().warn_ttc_s, abs=0.25)
    assert looking == pytest.approx(Cues().urgent_ttc_s, abs=0.25)


@pytest.mark.parametrize("warn_ttc_s", [1.0, 4.0, 5.0])
def test_the_warning_time_follows_its_setting(warn_ttc_s):
    settings = Settings(camera=CAMERA, cues=Cues(warn_ttc_s=warn_ttc_s))
    story = watch(drive(Actor(x_m=35, y_m=0), kmh=18, seconds=7.5), settings=settings)
    assert story.warned_before_impact_s() == pytest.approx(warn_ttc_s, rel=0.2)


def test_an_unread_head_counts_as_not_looking():
    story = watch(drive(FACES_THE_VEHICLE), without_orientation)
    assert story.at(2).looking is None
    assert story.warned_before_impact_s() >= Cues().warn_ttc_s - 0.25


def test_having_looked_is_forgotten():
    world = drive(replace(WALKS_INTO_THE_PATH, glances_s=((0.0, 0.8),)))

    def lead_s(look_memory_s):
        settings = Settings(camera=CAMERA, cues=Cues(look_memory_s=look_memory_s))
        return watch(world, settings=settings).warned_before_impact_s()

    assert lead_s(0.2) > 2.3 > lead_s(5.0)


@pytest.mark.parametrize("reported", [False, True])
def test_a_stopped_vehicle_gets_no_warning_of_someone_walking_up_to_it(reported):
    story = watch(
        drive(Actor(x_m=8, y_m=0, heading_deg=180, speed_kmh=5), kmh=0), reported=reported
    )
    assert story.cues() == {"caution"}


def test_before_any_speed_is_known_someone_close_ahead_is_no_reason_to_warn():
    story = watch(drive(Actor(x_m=3, y_m=0), kmh=0), cycles(flow=None))
    assert story.cues() == {"caution"}
    assert watch(drive(STANDS_IN_THE_LANE), cycles(flow=None)).warned_before_impact_s() > 1.7


def test_a_vehicle_that_yields_and_stops_is_not_warned_any_more():
    crosser = Actor(x_m=16, y_m=-5, heading_deg=90, speed_kmh=4)
    story = watch(drive(crosser, kmh=20, brake_at_s=1.5, seconds=6))
    assert {story.cue_at(t_s) for t_s in (3.2, 4.0, 5.0)} == {"caution"}


def test_a_child_who_bursts_out_beside_the_path_is_warned_of_by_the_third_glimpse():
    runs_out = Actor(x_m=45, y_m=-6.25, heading_deg=90, speed_kmh=5, stature_m=1.2)
    story = watch(drive(runs_out), gone(0, 3.15), untracked)
    assert [story.cue_at(t_s) for t_s in (3.1, 3.4)] == [None, "warning"]


def test_one_detection_that_faces_the_path_is_no_warning():
    doubtful = everyone(lambda person: replace(person, id=None, score=0.6, presence=None))
    world = drive(Actor(x_m=45, y_m=-2.2, heading_deg=90), street=Street(right_kerb_m=-4))
    story = watch(world, doubtful, gone(0, 3.0), gone(3.1))
    assert "warning" not in {message.cue for message in story.messages}


def test_someone_at_the_kerb_who_gets_a_new_id_is_not_warned_of():
    renumber = between(2.5, np.inf, everyone(lambda person: replace(person, id=2)))
    story = watch(drive(Actor(x_m=40, y_m=-2.5, heading_deg=90)), renumber)
    assert story.at(3.0, person=2) and "warning" not in story.cues(person=2)


def test_a_still_picture_does_not_hold_back_a_warning_when_the_gap_closes_fast():
    def behind_a_lorry(seen):
        return cycles(flow=seen.cycle.flow and replace(seen.cycle.flow, growth=0.0))(seen)

    assert watch(drive(STANDS_IN_THE_LANE), behind_a_lorry).warned_before_impact_s() > 1.7


def test_at_walking_pace_with_no_speed_reported_the_warning_still_comes_on_time():
    story = watch(drive(Actor(x_m=7, y_m=0), kmh=5, seconds=5.5))
    assert story.warned_before_impact_s() == pytest.approx(Cues().warn_ttc_s, abs=0.5)


def test_a_vehicle_that_reports_creeping_is_warned():
    story = watch(drive(Actor(x_m=4.5, y_m=0), kmh=3.6), reported=True)
    assert story.warned_before_impact_s() > 2.3


def test_people_who_sweep_across_the_picture_in_a_bend_are_not_crossing():
    world = drive(Actor(x_m=30, y_m=-3.0), seconds=3, street=Street(bend_radius_m=50))
    assert "warning" not in watch(world).cues()
    assert watch(world).at(2).vy_mps == pytest.approx(0, abs=0.3)
    blind_to_turning = watch(world, cycles(flow=None))
    assert abs(blind_to_turning.at(2).vy_mps) > 0.8


def test_someone_standing_in_the_lane_round_a_bend_is_warned_of():
    story = watch(drive(Actor(x_m=35, y_m=0), seconds=4, street=Street(bend_radius_m=80)))
    assert story.warned_before_impact_s() > 1.7


def test_a_cue_falls_one_level_at_a_time_and_says_that_it_cleared():
    turns_back = Move(at_s=2.2, heading_deg=-90, speed_kmh=5)
    actor = Actor(x_m=28, y_m=-5.5, heading_deg=90, speed_kmh=5, moves=(turns_back,))
    story = watch(drive(actor, kmh=25, brake_at_s=2.0, seconds=6), reported=True)
    warned, *falls = story.events[[event.cue for event in story.events].index("warning") :]
    assert [event.cue for event in falls] == ["caution", "watch", "none"]
    assert falls[0].t - warned.t >= Cues().hold_s
    assert (falls[-1].event, falls[-1].cause) == ("end", "cleared")
    assert story.events[0].event == "begin"


def test_the_most_urgent_comes_first():
    story = watch(drive(Actor(x_m=35, y_m=-5), Actor(x_m=58, y_m=0.5), STANDS_IN_THE_LANE))
    assert [(p.id, p.cue) for p in story.people[20]] == [
        (3, "warning"),
        (2, "caution"),
        (1, "none"),
    ]


def test_a_rider_stays_a_cyclist_through_a_bad_crop_and_a_model_without_kinds_names_none():
    world = drive(replace(STANDS_IN_THE_LANE, rides=True), seconds=2)
    bad_crop = between(0.9, 1.2, everyone(lambda person: replace(person, riding=0.0)))
    no_kinds = everyone(lambda person: replace(person, riding=None))
    for alter, kind in ((bad_crop, "cyclist"), (no_kinds, "pedestrian")):
        assert {person.kind for frame in watch(world, alter).people for person in frame} == {kind}


def test_a_cyclist_who_crosses_is_warned_of_sooner_for_being_known_as_one():
    rider = Actor(x_m=35, y_m=-14.6, heading_deg=90, speed_kmh=15, rides=True)
    world = drive(rider, street=Street(right_kerb_m=-16), seconds=4)
    on_foot = everyone(lambda person: replace(person, riding=0.0))
    late = gone(0, 1.0)
    lead_s = watch(world, late).warned_before_impact_s()
    assert lead_s > max(watch(world, late, on_foot).warned_before_impact_s(), 1.9)


def test_a_cyclist_ahead_is_warned_of_by_the_speed_at_which_the_gap_closes():
    story = watch(drive(Actor(x_m=29, y_m=0, speed_kmh=15, rides=True), seconds=5.5))
    assert 2.0 < story.warned_before_impact_s() < 3.6


def test_a_cyclist_in_the_other_lane_gets_no_caution():
    oncoming = Actor(x_m=42, y_m=3.4, heading_deg=180, speed_kmh=15, rides=True)
    assert watch(drive(oncoming, kmh=20)).cues() <= {"none", "watch"}
