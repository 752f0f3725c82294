"""What the world keeps through hiding, faults and changes in the footage, and what it drops."""

import numpy as np
import pytest
from msgspec.structs import replace

from pedcue.measurements import Visibility
from pedcue_trainer.simulate.scenario import Actor, Move
from support.stories import (
    between,
    black,
    cycles,
    drive,
    everyone,
    exactly,
    gone,
    mounted,
    untracked,
    watch,
)

WALKS_INTO_THE_PATH = Actor(x_m=45, y_m=-6.25, heading_deg=90, speed_kmh=5)
VAN = mounted(height_m=2.2, to_bumper_m=0.5)
CHILD_IN_THE_LANE = Actor(x_m=8, y_m=0, stature_m=1.1)


def walks_up_to_the_van(*moves):
    stops = Move(at_s=3.3, speed_kmh=0)
    return Actor(6, 0, heading_deg=180, speed_kmh=5, stature_m=1.1, moves=(stops, *moves))


def test_someone_briefly_hidden_keeps_their_cue():
    story = watch(drive(WALKS_INTO_THE_PATH), untracked, gone(2.6, 3.4))
    assert {story.cue_at(t_s) for t_s in np.arange(2.5, 4, 0.1)} == {"warning"}


def test_someone_hidden_for_long_is_lost():
    story = watch(drive(WALKS_INTO_THE_PATH), untracked, gone(2.6))
    end = story.events[-1]
    assert (end.event, end.cue, end.previous, end.cause) == ("end", "none", "warning", "lost")
    assert end.t == pytest.approx(3.6, abs=0.15)
    assert story.at(4.0) is None


def test_someone_hidden_with_no_cue_is_not_reported():
    story = watch(drive(Actor(x_m=30, y_m=-5, speed_kmh=5)), untracked, gone(1.0, 1.3))
    assert [story.cue_at(t_s) for t_s in (0.9, 1.1, 1.3)] == ["none", None, "none"]


def test_someone_watched_is_dropped_as_they_leave_by_the_side():
    world = drive(Actor(x_m=30, y_m=-2.6, heading_deg=90))
    last_seen_s = max(seen.t_s for seen in exactly(world) if seen.cycle.detections)
    story = watch(world, untracked)
    assert (story.cue_at(last_seen_s), story.cue_at(last_seen_s + 0.2)) == ("watch", None)


def test_a_black_frame_is_unknown_and_then_the_cues_go_on():
    world = drive(WALKS_INTO_THE_PATH)
    clean, story = watch(world, untracked), watch(world, untracked, black(2.6, 2.7))
    pairs = zip(clean.messages, story.messages, strict=True)
    assert [(b.t, b.cue) for a, b in pairs if a.cue != b.cue] == [(2.6, "unknown")]
    assert story.ids() == {1}
    around = [(e.t, e.event, e.cue, e.cause) for e in story.events if 2.5 < e.t < 2.8]
    assert around == [(2.6, "end", "unknown", "fault"), (2.7, "begin", "warning", None)]


def test_a_change_of_size_changes_neither_id_nor_cues():
    def halved(seen):
        shrink = everyone(lambda person: replace(person, box=tuple(np.divide(person.box, 2))))
        return replace(shrink(seen), size_px=(640, 360))

    world = drive(WALKS_INTO_THE_PATH)
    clean, story = watch(world, untracked), watch(world, untracked, between(2, 9, halved))
    assert story.ids() == {1}
    assert [each.cue for each in story.messages] == [each.cue for each in clean.messages]


@pytest.mark.parametrize(("live", "ids"), [(False, {1, 2}), (True, {1})])
def test_a_cut_in_footage_starts_afresh_but_a_camera_has_none(live, ids):
    cut = between(1.0, 1.1, cycles(cut=True))
    story = watch(drive(WALKS_INTO_THE_PATH), untracked, cut, lambda s: replace(s, live=live))
    assert story.ids() == ids


def test_a_ruined_picture_that_passes_for_a_cut_stays_unknown():
    ruined, readable = (Visibility([found] * 22, ["blurred"] * 22) for found in (0.4, 0.9))
    lapse = between(1.0, 1.1, cycles(cut=True, visibility=readable))
    story = watch(drive(WALKS_INTO_THE_PATH), untracked, cycles(visibility=ruined), lapse)
    assert all("blurred" in message.reasons for message in story.messages)


@pytest.mark.parametrize("reported", [False, True])
@pytest.mark.parametrize("fault_s", [0.0, 0.1, 2.0])
def test_a_child_who_sinks_below_a_creeping_vans_view_keeps_their_cue(reported, fault_s):
    world = drive(CHILD_IN_THE_LANE, kmh=4, seconds=14, camera=VAN, brake_at_s=6.3)
    assert max(seen.t_s for seen in exactly(world) if seen.cycle.detections) < 5
    story = watch(world, untracked, black(5.3, 5.3 + fault_s), reported=reported)
    assert story.message_at(6.2).cue == ("unknown" if fault_s > 1 else "warning")
    assert "none" not in {message.cue for message in story.messages}
    assert (story.at(13).cue, story.at(13).why) == ("caution", "below_picture")


def test_a_child_at_a_waiting_bumper_is_never_forgotten_and_moving_off_is_warned_of():
    world = drive(walks_up_to_the_van(), seconds=62, camera=VAN, move_off_at_s=60)
    story = watch(world, untracked)
    assert {message.cue for message in story.messages if message.t < 60} == {"caution"}
    assert story.message_at(60.8).cue == "warning"


def test_a_child_whom_the_detector_loses_while_half_of_them_still_shows_is_kept_too():
    world = drive(walks_up_to_the_van(), kmh=0, seconds=9, camera=VAN)
    two_thirds_show_s = 1.2
    assert watch(world, untracked, gone(two_thirds_show_s)).at(8).why == "below_picture"


def test_a_child_who_is_seen_to_come_out_again_and_leave_is_let_go():
    leaves = Move(at_s=8, heading_deg=25, speed_kmh=5)
    world = drive(walks_up_to_the_van(leaves), kmh=0, seconds=24, camera=VAN)
    story = watch(world, untracked)
    assert story.message_at(7).cue == "caution"
    assert {person.cue for person in story.message_at(23).pedestrians} <= {"none"}


def test_an_adult_who_passes_does_not_stand_in_for_the_child_below():
    passer = Actor(x_m=4, y_m=-14, heading_deg=90, speed_kmh=5)
    story = watch(drive(walks_up_to_the_van(), passer, kmh=0, seconds=20, camera=VAN), untracked)
    assert [person.why for person in story.people[-1]] == ["below_picture"]


@pytest.mark.parametrize("other", [Actor(7, 0.5, stature_m=1.1), Actor(4.5, -2.6, stature_m=1.1)])
def test_another_child_who_comes_into_view_does_not_stand_in_either(other):
    hidden = between(
        0, 6, lambda seen: cycles(detections=[p for p in seen.cycle.detections if p.id == 1])(seen)
    )
    world = drive(walks_up_to_the_van(), other, kmh=0, seconds=9, camera=VAN)
    people = watch(world, hidden, untracked).people[-1]
    assert len(people) == 2 and "below_picture" in {person.why for person in people}


def test_someone_below_the_picture_is_let_go_once_the_vehicle_has_passed_their_place():
    story = watch(drive(CHILD_IN_THE_LANE, kmh=6, seconds=9, camera=VAN), untracked)
    assert story.message_at(4.7).cue == "warning"
    assert (story.message_at(8.5).pedestrians, story.message_at(8.5).reason) == ([], "blind_zone")
