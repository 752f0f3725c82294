"""The cases around a truck, through rendered pixels and the default models."""

import dataclasses
from functools import cache

import pytest
from msgspec.structs import replace

from pedcue.bundle import Bundle
from pedcue.measurements import FurtherFrame
from pedcue_trainer.evaluate.around import ZoneRun, filmed
from pedcue_trainer.simulate import around
from pedcue_trainer.simulate.simulation import play
from support import stories


@cache
def drive(trial):
    world = play(trial.scenario("truck", 0))
    return world, list(filmed(world, Bundle.load()))


def run(trial, alter=lambda measured: measured, **settings):
    world, measured = drive(trial)
    story = stories.play(map(alter, measured), replace(world.scenario.settings, **settings))
    return ZoneRun(world, story.messages)


def indicating(side):
    return lambda seen: replace(seen, vehicle=dataclasses.replace(seen.vehicle, indicator=side))


def failing(camera):
    return lambda seen: replace(seen, further=(FurtherFrame(camera, seen.t_s, ("stalled",)),))


def test_someone_who_crosses_before_the_standing_truck_gives_a_light_and_no_sound():
    crossing = run(around.CROSSING_CLOSE)
    assert crossing.is_lit_from_entry_to_exit() and not crossing.is_warned()


def test_moving_off_at_them_warns_at_once():
    moving = run(around.MOVING_OFF)
    assert moving.is_warned_on_moving_off()
    assert moving.messages[-1].zones.close == "warning"


def test_a_turn_across_a_cyclist_warns_with_no_indicator_and_not_before_the_driver_steers():
    turn = run(around.TURNING_ACROSS)
    assert turn.is_lit_in_time() and turn.is_warned_in_time()
    assert not turn.is_warned_before_the_turn()
    impact_s = turn.world.impact_s(0)
    soon = next(each for each in turn.messages if each.t >= impact_s - 1)
    assert soon.pedestrians[0].ttc_s == pytest.approx(impact_s - soon.t, abs=0.5)


def test_the_indicator_makes_it_earlier_and_the_wrong_one_does_not_delay_it():
    unsaid_s = run(around.TURNING_ACROSS).warned_s
    assert run(around.TURNING_ACROSS, indicating("right")).warned_s < unsaid_s
    assert run(around.TURNING_ACROSS, indicating("left")).warned_s <= unsaid_s


def test_a_side_camera_that_has_failed_blinds_the_unit_only_in_a_turn_to_its_side():
    turn = run(around.TURNING_CLEAR, failing("right"))
    assert {each.zones.right for each in turn.messages[:10]} == {"unknown"}
    assert turn.messages[2].reasons == ("zone_unseen",) and turn.messages[2].cue != "unknown"
    turning = [each for each in turn.messages if (each.vehicle.yaw_rate_dps or 0) < -10]
    assert turning and all("stalled" in each.reasons and each.cue != "none" for each in turning)


def test_turning_past_someone_on_the_pavement_gives_no_warning():
    assert not run(around.TURNING_CLEAR).is_warned()


def test_reversing_warns_of_a_child_and_is_unknown_with_no_rear_camera():
    reversing = run(around.REVERSING)
    assert reversing.is_warned_in_time()
    assert next(m for m in reversing.messages if m.cue == "warning").zones.behind == "warning"
    assert not any("reversing" in each.reasons for each in reversing.messages)
    for blind in (run(around.REVERSING, cameras={}), run(around.REVERSING, failing("rear"))):
        assert {(each.cue, each.zones.behind) for each in blind.messages} == {("unknown",) * 2}


def test_a_pavement_gives_no_light():
    assert not run(around.HARMLESS[0]).is_lit()


@pytest.mark.parametrize("trial", around.HANDOVERS, ids=lambda trial: trial.name)
def test_one_person_has_one_id_and_one_track_in_two_cameras(trial):
    handover = run(trial)
    assert handover.keeps_one_id()
    assert max(len(each.pedestrians) for each in handover.messages) == 1
