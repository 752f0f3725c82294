import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue.measurements import START_SCORE, SURE_SCORE, Detection, DetectionCycle, Measurements
from pedcue.perception.cadence import Cadence
from support.stories import play

FRAME_PX = (1920, 1080)
DOUBTFUL = (START_SCORE + SURE_SCORE) / 2
WEAK = START_SCORE - 0.15


def person(x_px, height_px=200, feet_px=800):
    half_width = 0.18 * height_px
    return [x_px - half_width, feet_px - height_px, x_px + half_width, feet_px]


def detections(boxes, score=0.8, presence=None):
    scores = np.broadcast_to(score, len(boxes)).tolist()
    pairs = zip(boxes, scores, strict=True)
    return [Detection(tuple(box), score, presence=presence) for box, score in pairs]


def cycle(t_s, found, size_px=FRAME_PX):
    return Measurements(
        frame=0, t_s=t_s, size_px=size_px, cycle=None if found is None else DetectionCycle(found)
    )


def drive(found_at, seconds, fps=30):
    """Each frame's time and people, with the detector run as seldom as in the pipeline."""
    cadence, times_s = Cadence(), (np.arange(round(seconds * fps)) / fps).tolist()
    story = play(cycle(t_s, found_at(t_s) if cadence.is_due(t_s) else None) for t_s in times_s)
    return list(zip(times_s, story.people, strict=True))


def all_ids(frames):
    return {each.id for _, people in frames for each in people}


@pytest.mark.parametrize("fps", [5, 10, 12, 15, 20, 24, 25, 29.97, 30, 50, 59.94, 120])
def test_the_road_is_looked_at_ten_times_a_second_or_on_every_frame(fps):
    cycles = []
    drive(lambda t_s: cycles.append(t_s) or detections([]), 3, fps)
    assert cycles[0] == 0
    assert np.diff(cycles).max() <= max(3 / 29.97, 1 / fps) + 1e-9  # a video's tenth of a second
    if fps > 24:
        assert len(cycles) <= 3 * 16


@pytest.mark.parametrize("score", [0.9, DOUBTFUL])
@pytest.mark.parametrize("appears_s", [0.5, 0.53, 0.56])
def test_a_newcomer_is_reported_within_a_fifth_of_a_second(score, appears_s):
    frames = drive(lambda t_s: detections([person(900)] if t_s >= appears_s else [], score), 1)
    assert next(t_s for t_s, people in frames if people) - appears_s < 0.2


def test_one_doubtful_detection_is_not_reported():
    assert not all_ids(drive(lambda t_s: detections([] if t_s else [person(900)], DOUBTFUL), 1))


def test_weak_detections_keep_a_track_but_never_start_one():
    assert not all_ids(drive(lambda t_s: detections([person(900)], WEAK), 2))
    frames = drive(lambda t_s: detections([person(900)], WEAK if 0.3 < t_s < 0.7 else 0.8), 1)
    assert all([each.id for each in people] == [1] for _, people in frames)


def test_weak_boxes_of_another_size_do_not_lead_a_hidden_persons_track_on_to_a_sign():
    def found_at(t_s):
        return detections([person(900, 200 if t_s < 1 else 260)], 0.8 if t_s < 1 else WEAK)

    frames = drive(found_at, 3)
    assert max(each.box[3] - each.box[1] for _, people in frames for each in people) < 210
    assert not frames[-1][1]


def test_a_post_mistaken_once_for_a_person_fades_though_it_still_scores_weakly():
    frames = drive(lambda t_s: detections([person(900)], 0.15 if t_s else 0.6), 2)
    assert not all_ids(frames[20:])


@pytest.mark.parametrize("fps", [10, 30])
def test_a_walker_hidden_by_a_van_comes_back_with_the_same_id(fps):
    def found_at(t_s):
        return detections([] if 1 < t_s < 1.8 else [person(500 + 170 * t_s)])

    frames = drive(found_at, 3, fps)
    assert all_ids(frames) == {1}
    assert frames[-1][1][0].box == pytest.approx(person(500 + 170 * frames[-1][0]), abs=8)


def test_someone_gone_for_good_is_forgotten():
    frames = drive(lambda t_s: detections([person(900)] if t_s < 0.5 else []), 2)
    assert not frames[-1][1]


def test_a_runner_who_moves_more_than_their_width_each_frame_keeps_an_id():
    assert all_ids(drive(lambda t_s: detections([person(200 + 800 * t_s)]), 1.8, fps=10)) == {1}


@pytest.mark.parametrize("fps", [10, 30])
def test_two_people_who_pass_each_other_keep_their_ids(fps):
    def found_at(t_s):
        boxes = [person(700 + 170 * t_s), person(1100 - 170 * t_s, 190)]
        return detections(boxes[:1] if abs(boxes[0][0] - boxes[1][0]) < 40 else boxes)

    frames = drive(found_at, 2.5, fps)
    last = frames[-1][1]
    assert all_ids(frames) == {1, 2}
    assert [each.id for each in sorted(last, key=lambda each: each.box)] == [2, 1]


@pytest.mark.parametrize(
    ("second_box", "score", "ids"),
    [
        pytest.param([870, 600, 930, 700], DOUBTFUL, {1}, id="a torso"),
        pytest.param([840, 560, 945, 800], 0.8, {1}, id="with the sign behind"),
        pytest.param(person(935), 0.8, {1, 2}, id="a companion"),
        pytest.param(person(900, 110), 0.8, {1, 2}, id="a child in front"),
    ],
)
def test_a_second_box_on_a_tracked_person(second_box, score, ids):
    def found_at(t_s):
        return detections([person(900), second_box], [0.8, score] if t_s > 0.3 else [0.8, WEAK])

    assert all_ids(drive(found_at, 1)) == ids


def test_legs_going_behind_a_car_do_not_change_the_id():
    def found_at(t_s):
        left, top, right, bottom = person(900)
        return detections([[left, top, right, bottom - 90 * (t_s > 1)]])

    assert all_ids(drive(found_at, 2)) == {1}


def test_an_approaching_box_is_steadier_than_the_detections_and_does_not_lag():
    rng = np.random.default_rng(0)
    noise_px = 3

    def truth(t_s):
        height_px = 400 / (5 - t_s)
        x_px, feet_px = 960 - (4 - 0.8 * t_s) * height_px, 540 + 0.76 * height_px
        return np.array(person(x_px, height_px, feet_px))

    frames = drive(lambda t_s: detections([truth(t_s) + rng.normal(0, noise_px, 4)]), 3)
    errors = np.array([people[0].box - truth(t_s) for t_s, people in frames[20:]])
    assert np.abs(errors.mean(axis=0)).max() < 1.5
    assert errors.std() < noise_px


@pytest.mark.parametrize("t_s", [0.0, 60.0])
def test_a_leap_in_time_ends_tracks_and_ids_are_not_reused(t_s):
    found = detections([person(600, 200, 600)])
    assert [people[0].id for people in play([cycle(5.0, found), cycle(t_s, found)]).people] == [
        1,
        2,
    ]


_found = st.tuples(st.floats(0, 1900), st.floats(0, 1060), st.floats(1, 1080), st.floats(0.1, 1))


@given(st.lists(st.tuples(st.floats(0, 0.4), st.lists(_found, max_size=5)), max_size=15))
def test_whatever_is_detected_tracks_are_distinct_and_inside_the_frame(steps):
    times_s = np.cumsum([step_s for step_s, _ in steps]).tolist()
    found = [
        [Detection((x, y, x + size, y + size), score) for x, y, size, score in each]
        for _, each in steps
    ]
    for people in play(map(cycle, times_s, found)).people:
        assert len({each.id for each in people}) == len(people)
        for left, top, right, bottom in (each.box for each in people):
            assert 0 <= left < right <= FRAME_PX[0] and 0 <= top < bottom <= FRAME_PX[1]
        assert all(0 <= each.score <= 1 for each in people)


def test_the_forest_decides_a_doubtful_box():
    def reported(presence):
        return all_ids(drive(lambda t_s: detections([person(900)], DOUBTFUL, presence), 2))

    assert reported(0.9) and reported(None) and not reported(0.01)


def test_a_sure_person_outlasts_a_few_bad_crops():
    frames = drive(lambda t_s: detections([person(900)], 0.8, 0.01 if 0.5 < t_s < 1.3 else 0.9), 2)
    assert all(people for _, people in frames)


def test_a_traffic_signal_that_hangs_above_the_road_is_nobody():
    hanging = detections([person(960, 110, feet_px=250)], 0.65)
    assert not all_ids(drive(lambda t_s: hanging, 2))
