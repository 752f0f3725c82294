"""The default forests on real footage: JAAD's clip 46, which none of them has seen."""

from dataclasses import replace

import numpy as np
import pytest

from pedcue import Bundle, Pipeline
from pedcue.forest import resample
from pedcue.geometry.angles import wrap_deg
from pedcue.perception.orientation import OrientationReader, complete_boxes, find_heads
from pedcue.records import MAX_PEOPLE, Frame, Tracks
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.evaluate.orientation import StreetScores, counted_rows
from pedcue_trainer.simulate import noise

BUNDLE = Bundle.load()
READER = OrientationReader(BUNDLE.body, BUNDLE.head, BUNDLE.finder)


def tracks_of(*boxes):
    count = len(boxes)
    return Tracks(
        np.arange(count), np.array(boxes, np.float32), np.ones(count), np.ones(count, bool)
    )


@pytest.fixture(scope="module")
def clip(shared):
    return Jaad(shared / "data/jaad").clip("video_0046")


@pytest.fixture(scope="module")
def crossing(clip):
    """Every third frame of the crossing, with the walker's box."""
    walker = clip.people[0]
    boxes = dict(zip(walker.frames.tolist(), walker.boxes, strict=True))
    frames = (frame for frame in read_video(clip.video) if frame.index in range(90, 180, 3))
    return [(replace(frame, image=frame.image.copy()), boxes[frame.index]) for frame in frames]


def follow(crossing):
    pipeline = Pipeline(bundle=BUNDLE)
    return [
        pipeline.step(frame, tracks=tracks_of(box)).message.pedestrians for frame, box in crossing
    ]


def test_the_walker_faces_right_throughout(crossing):
    people = [person for (person,) in follow(crossing)]
    assert {person.body.view for person in people[3:]} == {"right"}
    assert np.abs(np.diff([person.body.view_yaw_deg for person in people[3:]])).max() <= 10
    assert all(person.head for person in people)


def test_mirrored_footage_gives_mirrored_angles(crossing):
    mirrored = [
        (
            replace(frame, image=frame.image[:, ::-1].copy()),
            [1920 - box[2], box[1], 1920 - box[0], box[3]],
        )
        for frame, box in crossing
    ]
    for (one,), (other,) in zip(follow(crossing), follow(mirrored), strict=True):
        assert abs(wrap_deg(one.body.view_yaw_deg + other.body.view_yaw_deg)) <= 3
        assert abs(wrap_deg(one.head.view_yaw_deg + other.head.view_yaw_deg)) <= 5


def test_the_head_is_found_in_a_loose_box_too(crossing):
    moved = []
    for frame, box in crossing:
        height = box[3] - box[1]
        loose = box + height * np.array([-0.08, -0.06, 0.2, 0.03], np.float32)
        tight_head, loose_head = find_heads(BUNDLE.finder, frame.image, np.array([box, loose]))
        moved.append(np.abs(tight_head - loose_head).max() / height)
    assert np.median(moved) < 0.03  # a fixed place in the box would have moved by 0.06


def test_a_detectors_errors_do_not_turn_the_head(crossing):
    frames, boxes = zip(*crossing, strict=True)
    shaken = noise.shaken(np.array(boxes), 1080, 0.1, np.random.default_rng(0))
    exact_deg, shaken_deg = (
        np.array([person.head.view_yaw_deg for (person,) in follow(zip(frames, each, strict=True))])
        for each in (boxes, shaken)
    )
    assert np.percentile(np.abs(wrap_deg(exact_deg - shaken_deg)), 90) < 30  # a bin


def test_at_night_the_forest_still_tells_a_person_from_the_road(crossing):
    frame, box = crossing[-1]
    nobody = tracks_of(*([x, 850, x + 60, 1010] for x in range(100, 1800, 150))).boxes
    assert not np.isnan(READER.read(frame.image, nobody).presence).any()
    assert READER.read(frame.image // 4, nobody).presence.max() < 0.5
    assert READER.read(frame.image // 4, tracks_of(box).boxes).presence[0] > 0.5


def test_a_head_too_small_too_dark_or_absent_is_not_read(crossing):
    frame, box = crossing[-1]
    assert READER.read(frame.image, tracks_of(box).boxes).head_read.all()
    scale = 36 / (box[3] - box[1])
    far = resample(frame.image, [0, 0, 1920, 1080], (round(1080 * scale), round(1920 * scale)))[0]
    readings = READER.read(far, tracks_of(box * scale).boxes)
    assert readings.body_read.all() and not readings.head_read.any()
    assert not READER.read(frame.image // 24, tracks_of(box).boxes).head_read.any()
    nobody = [[x, y, x + 60, y + 160] for x in range(100, 1800, 150) for y in (50, 250, 850)]
    assert READER.read(frame.image, tracks_of(*nobody).boxes).head_read.mean() < 0.15


def test_the_walker_is_a_person_on_foot_and_the_street_behind_is_nobody(crossing):
    assert {person.kind for (person,) in follow(crossing)} == {"pedestrian"}
    frame, box = crossing[-1]
    nobody = [[x, y, x + 60, y + 160] for x in range(100, 1800, 150) for y in (50, 250, 850)]
    walker, *street = READER.read(frame.image, tracks_of(box, *nobody).boxes).presence
    assert walker > 0.9
    assert np.median(street) < 0.1


def test_no_boxes_are_no_readings():
    readings = READER.read(np.zeros((90, 160, 3), np.uint8), np.zeros((0, 4), np.float32))
    assert readings.body.shape == readings.head.shape == (0, 12)


def test_someone_cut_by_the_lower_edge_gets_their_legs_back():
    boxes = np.array([[100, 500, 280, 720], [100, 300, 280, 520]], np.float32)
    np.testing.assert_allclose(complete_boxes(boxes, 720)[:, 3], [900, 520])


def test_an_unanswered_box_counts_as_wrong(clip):
    scores = StreetScores(counted_rows(clip, [[]] * clip.frame_count))
    assert len(scores.posed) > 100
    assert scores.view_right().value == scores.view_opposite().value == 0


def test_a_crowd_past_the_limit_is_never_an_empty_road(crossing):
    image = crossing[0][0].image
    crowd = [[x, 600, x + 20, 650] for x in np.linspace(0, 300, MAX_PEOPLE + 1)]
    message = Pipeline(bundle=BUNDLE).step(Frame(0, 0.0, image), tracks=tracks_of(*crowd)).message
    assert (message.status, message.reason) == ("degraded", "crowded")
    assert len(message.pedestrians) == MAX_PEOPLE
    assert message.cue != "none"
