"""Where the forests' time goes, and what a board that is short of time gives up."""

import numpy as np
import pytest

from pedcue.measurements import ROAD_STEPS
from pedcue.perception.attention import Attention
from pedcue.perception.detection_stage import DetectionStage
from pedcue.perception.effort import EFFORTS, FULL_EFFORT, LoadShedder

NEAR, DISTANT = 300, 80


def ages_s(people, reads_per_s=FULL_EFFORT.reads_per_s, looks=45):
    """[looks, people]: how old each one's reading is. A person is a height, a score and road."""
    heights, scores, road = np.array(people, float).T
    left = 200.0 * np.arange(len(people))
    boxes = np.column_stack([left, 0 * left, left + heights / 3, heights])
    attention, ages = Attention(), []
    for t_s in np.arange(looks) / 15:
        beside = road[:, None].repeat(len(ROAD_STEPS), axis=1)
        rows = attention.choose(t_s, boxes, scores, beside, 1080, reads_per_s)
        ages.append(t_s - np.array(attention.keep(rows, [t_s] * len(rows)), float))
    return np.array(ages)


def test_only_the_distant_on_the_pavement_and_weak_boxes_wait():
    people = [(NEAR, 0.9, 0), (DISTANT, 0.9, 1), (DISTANT, 0.9, 0), (NEAR, 0.3, 1), (NEAR, 0.1, 1)]
    assert (ages_s(people) == 0).mean(axis=0) == pytest.approx([1, 1, 0.25, 0.25, 0], abs=0.03)


def test_a_crowd_is_read_in_turns_and_whoever_is_on_the_road_more_often():
    ages = ages_s([(NEAR, 0.9, 1)] * 4 + [(DISTANT, 0.9, 0)] * 8)
    assert (ages[10:] == 0).sum(axis=1).mean() < 6
    assert ages[:, :4].mean() < ages[:, 4:].mean() / 3


@pytest.mark.parametrize("effort", EFFORTS)
def test_nobody_goes_without_a_fresh_reading_however_large_the_crowd(effort):
    assert ages_s([(DISTANT, 0.9, 0)] * 60, effort.reads_per_s).max() < 0.4


def test_a_reading_passes_neither_to_a_stranger_nor_back_in_time():
    attention, road = Attention(), np.zeros((1, len(ROAD_STEPS)))

    def chosen(t_s, left):
        box = np.array([[left, 0, left + 30, DISTANT]], float)
        rows = attention.choose(t_s, box, np.ones(1), road, 1080, 0)
        attention.keep(rows, ["read"] * len(rows))
        return rows

    assert [chosen(*each) for each in ((5, 0), (5.05, 2), (5.1, 30), (0, 30))] == [
        [0],
        [],
        [0],
        [0],
    ]


def levels(loads, seconds):
    """`loads` are the shares of the time that each effort would take."""
    shedder, level, found = LoadShedder(), 0, []
    for t_s in np.arange(seconds * 30) / 30:
        level = EFFORTS.index(shedder.effort(t_s, loads(t_s)[level] / 30, 0.001))
        found.append(level)
    return found


@pytest.mark.parametrize(
    ("loads", "level"), [((0.8, 0.7, 0.5), 0), ((0.95, 0.8, 0.55), 1), ((1.2, 1.0, 0.7), 2)]
)
def test_a_board_sheds_no_more_than_it_must_and_stays_there(loads, level):
    assert set(levels(lambda _: loads, 30)[45:]) == {level}


def test_the_work_is_taken_up_again_once_the_crowd_has_gone():
    found = levels(lambda t_s: (1.2, 1.0, 0.7) if t_s < 5 else (0.45, 0.4, 0.3), 20)
    assert (found[140], found[-1]) == (2, 0)


def test_the_least_effort_still_looks_ten_times_a_second():
    stage = DetectionStage()
    assert sum(stage.is_due(index / 30, EFFORTS[-1].look_gap_s) for index in range(90)) == 30
