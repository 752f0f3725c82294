"""Where the forests' time goes, and what a board that is short of time gives up."""

import numpy as np
import pytest

from pedcue.measurements import ROAD_STEPS
from pedcue.perception.cadence import FULL_PACE, Cadence
from pedcue.perception.effort import EFFORTS, FULL_EFFORT, LoadShedder, Work
from pedcue.perception.read_schedule import Attributes, ReadSchedule

NEAR, DISTANT = 300, 80


def ages_s(people, reads_per_s=FULL_EFFORT.reads_per_s, cycles=60, between=False):
    """[cycles, people]: how old each one's reading is. A person is a height, a score and road.
    There may be a frame `between` two cycles."""
    heights, scores, road = np.array(people, float).T
    left = 200.0 * np.arange(len(people))
    boxes = np.column_stack([left, 0 * left, left + heights / 3, heights])
    schedule, ages = ReadSchedule(), []
    for t_s in np.arange(cycles) / 10:
        beside = road[:, None].repeat(len(ROAD_STEPS), axis=1)
        rows = schedule.choose(t_s, boxes, scores, beside, 1080, reads_per_s)
        kept = schedule.keep(t_s, rows, [Attributes(riding=t_s)] * len(rows))
        ages.append(t_s - np.array([each.riding for each in kept], float))
        if between:
            rows, _ = schedule.catch_up(later_s := t_s + 1 / 30, reads_per_s)
            schedule.keep(later_s, rows, [Attributes(riding=later_s)] * len(rows))
    return np.array(ages)


def test_a_newcomer_is_read_in_every_cycle_and_then_in_every_second():
    assert (ages_s([(NEAR, 0.9, 1)], cycles=10)[:, 0] == 0).tolist() == [True] * 4 + [
        False,
        True,
    ] * 3


def test_the_distant_on_the_pavement_and_weak_boxes_wait_longer():
    people = [(NEAR, 0.9, 0), (DISTANT, 0.9, 1), (DISTANT, 0.9, 0), (NEAR, 0.3, 1), (NEAR, 0.1, 1)]
    shares = (ages_s(people)[6:] == 0).mean(axis=0)
    assert shares == pytest.approx([1 / 2, 1 / 2, 1 / 3, 1 / 3, 0], abs=0.03)


def test_a_crowd_is_read_in_turns_and_whoever_is_on_the_road_more_often():
    ages = ages_s([(NEAR, 0.9, 1)] * 4 + [(DISTANT, 0.9, 0)] * 8)
    assert (ages[10:] == 0).sum(axis=1).mean() < 6
    assert ages[:, :4].mean() < ages[:, 4:].mean() * 2 / 3


@pytest.mark.parametrize("between", [False, True])
@pytest.mark.parametrize("effort", EFFORTS)
def test_nobody_goes_without_a_fresh_reading_however_large_the_crowd(effort, between):
    assert ages_s([(DISTANT, 0.9, 0)] * 60, effort.reads_per_s, between=between).max() < 0.4


def test_no_cycle_waits_for_someone_known_if_a_frame_between_cycles_can_read_them():
    ages = ages_s([(NEAR, 0.9, 1)] * 3, between=True)
    assert not ages[0].any()
    assert ages[2:].min() > 0 and ages.max() < 0.2


def test_a_weak_box_that_is_new_is_read_in_time_to_be_held_against_it():
    schedule, road = ReadSchedule(), np.ones((1, len(ROAD_STEPS)))
    for t_s in (0, 0.066):
        post = np.array([[600 * t_s, 0, 30 + 600 * t_s, DISTANT]])
        assert schedule.choose(t_s, post, np.array([0.3]), road, 1080, 75) == [0]
        schedule.keep(t_s, [0], [Attributes(presence=0.0)])
        schedule.catch_up(t_s + 0.033, 75)


def test_between_cycles_a_walker_is_read_once_and_where_they_have_got_to():
    schedule, road = ReadSchedule(), np.ones((1, len(ROAD_STEPS)))
    for t_s in (0, 0.1):
        boxes = np.array([[100 * t_s, 0, 100 + 100 * t_s, NEAR]])
        rows = schedule.choose(t_s, boxes, np.ones(1), road, 1080, 0)
        schedule.keep(t_s, rows, [Attributes()] * len(rows))
    assert schedule.catch_up(0.14, 75)[1] == pytest.approx(np.array([[14, 0, 114, NEAR]]))
    assert schedule.catch_up(0.18, 75)[0] == []


def test_weak_boxes_get_their_turn_in_a_crowd_on_the_road():
    ages = ages_s([(NEAR, 0.9, 1)] * 20 + [(NEAR, 0.3, 1)] * 3)
    assert (ages[10:, 20:] == 0).any(axis=0).all()


def chosen(*cycles):
    """The rows that must be read at each cycle: a time, the boxes' left edges, and optionally
    their score and what the forests say of them."""
    schedule = ReadSchedule()

    def cycle(t_s, lefts, score=1.0, presence=1.0):
        boxes = np.array([[left, 0, left + 30, DISTANT] for left in lefts], float)
        road, spare = np.zeros((len(lefts), len(ROAD_STEPS))), 75 * (score < 0.4)
        rows = schedule.choose(t_s, boxes, np.full(len(lefts), score), road, 1080, spare)
        schedule.keep(t_s, rows, [Attributes(presence=presence)] * len(rows))
        return rows

    return [cycle(*each) for each in cycles]


def test_a_reading_passes_neither_to_a_stranger_nor_back_in_time():
    assert chosen((5, [0]), (5.05, [2]), (5.1, [30]), (0, [30])) == [[0], [], [0], [0]]


def test_a_newcomer_is_read_in_an_extra_cycle_and_while_in_doubt():
    schedule, box = ReadSchedule(), np.array([[0, 0, 100, NEAR]], float)
    for t_s, score, presence in (0, 0.5, 0.8), (0.033, 0.5, 0.1), (0.067, 0.3, 0.1):
        rows = schedule.choose(t_s, box, np.array([score]), np.ones((1, len(ROAD_STEPS))), 1080, 45)
        assert rows == [0]
        schedule.keep(t_s, rows, [Attributes(presence=presence)])


def test_someone_who_steps_out_from_behind_another_gets_a_reading_of_their_own():
    assert chosen((0, [0]), (0.05, [8, 1])) == [[0], [0]]


@pytest.mark.parametrize(("score", "presence"), [(0.3, 1.0), (0.9, 0.1)])
def test_a_strong_box_does_not_keep_what_was_read_of_a_doubtful_one(score, presence):
    assert chosen((0, [0], score, presence), (0.05, [0]), (0.1, [0])) == [[0], [0], []]


def efforts(board, seconds, fps=30):
    """`board` gives, by the time, a cycle's network and other work in ms, and the people in view.
    Reading one takes 14 ms. Newcomers follow one another, so the board hurries if it may."""
    shedder, cadence, found = LoadShedder(), Cadence(), [FULL_EFFORT]
    for t_s in np.arange(seconds * fps) / fps:
        network_ms, other_ms, people = board(t_s)
        work, effort = Work(), found[-1]
        if cadence.is_due(t_s, FULL_PACE.no_faster_than(effort.least_gap_s)):
            cadence.hurry()
            reads = min(people, effort.reads_per_s / (15 if effort.least_gap_s < 0.1 else 10))
            work = Work(network_ms / 1000, reads * 0.014, other_ms / 1000)
        found.append(shedder.effort(t_s, work))
    return [(each.reads_per_s, each.least_gap_s < 0.1) for each in found]


@pytest.mark.parametrize(
    ("board", "reads_per_s", "looks_often"),
    [
        ((55, 25, 1), 45, True),
        ((50, 32, 9), 20, True),
        ((70, 25, 1), 45, False),
        ((95, 60, 9), 20, False),
    ],
)
def test_a_board_sheds_no_more_than_it_must_and_stays_there(board, reads_per_s, looks_often):
    assert set(efforts(lambda _: board, 30)[75:]) == {(reads_per_s, looks_often)}


def test_a_slow_camera_does_not_make_it_change_its_mind():
    assert len(set(efforts(lambda _: (48, 10, 1), 30, fps=20)[50:])) == 1


def test_the_work_is_taken_up_again_on_a_board_that_is_never_idle():
    found = efforts(lambda t_s: (80, 60, 9) if t_s < 5 else (48, 25, 1), 20)
    assert (found[140], found[-1]) == ((20, False), (45, True))


def test_the_least_effort_still_has_ten_cycles_a_second():
    cadence, pace = Cadence(), FULL_PACE.no_faster_than(EFFORTS[-1].least_gap_s)
    assert sum(cadence.is_due(index / 30, pace) for index in range(90)) == 30
