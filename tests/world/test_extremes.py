"""The tracks' arithmetic is C, and a log may hold anything that its schema allows."""

import msgspec
import numpy as np
import pytest

from pedcue.measurements import MAX_DETECTIONS, Detection, DetectionCycle, Flow, Measurements
from pedcue.records import MAX_PEOPLE
from support.stories import play

BOX = (900.0, 500.0, 970.0, 700.0)


def cycle(t_s, people, size_px=(1920, 1080), flow=None):
    return Measurements(
        frame=0, t_s=t_s, size_px=size_px, cycle=DetectionCycle(people, flow, road=1.0)
    )


@pytest.mark.parametrize("field", ["body", "head", "road"])
@pytest.mark.parametrize("length", [0, 3, 100])
def test_readings_of_the_wrong_length_are_refused(field, length):
    with pytest.raises((IndexError, ValueError)):
        play([cycle(0.0, [Detection(BOX, 0.9, **{field: [0.1] * length})])])


@pytest.mark.parametrize("seed", range(5))
def test_boxes_stay_inside_the_frame_whatever_is_measured(seed):
    rng = np.random.default_rng(seed)

    def any_of(*values, count=None):
        return rng.choice(values, count).tolist()

    def person(id):
        box = np.where(rng.random(4) < 0.2, any_of(-1e7, 0.0, 1e7, count=4), BOX).tolist()
        body, head, road = (any_of(0.0, 0.5, 1.0, count=count) for count in (12, 12, 9))
        return Detection(
            tuple(box), any_of(0.0, 0.9, 1.0), id, body, head, any_of(0.0, 1.0), 1.0, road
        )

    drive = [
        cycle(
            t_s,
            [person(id) for id in (None, None, -(1 << 63), 7, 7)],
            (any_of(1, 1920, 1920, 65536), any_of(1, 1080, 1080, 65536)),
            Flow(
                any_of(1e-4, 10), tuple(any_of(-1e3, 0, 1e3, count=2)), 1e-7, any_of(0, 1e3), 1e-7
            ),
        )
        for t_s in np.cumsum(any_of(0, 1e-9, 0.07, 0.07, 1e4, count=200)).tolist()
    ]
    drive = msgspec.json.decode(msgspec.json.encode(drive), type=list[Measurements])
    story = play(drive)
    assert any(story.people)
    for measured, people in zip(drive, story.people, strict=True):
        width, height = measured.size_px
        for left, top, right, bottom in (person.box for person in people):
            assert 0 <= left < right <= width
            assert 0 <= top < bottom <= height


def test_a_full_cycle_of_boxes_on_one_spot_is_associated():
    crowd = [Detection(BOX, 0.99)] * MAX_DETECTIONS
    first, second = play([cycle(0.0, crowd), cycle(0.07, crowd)]).people
    assert len(second) == MAX_PEOPLE
    assert {person.id for person in second} == {person.id for person in first}
