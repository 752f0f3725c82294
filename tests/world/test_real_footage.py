"""The default bundle on real clips, and the scoring of cues itself."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from pedcue.bundle import Bundle
from pedcue.geometry.boxes import iou
from pedcue.pipeline import Pipeline
from pedcue.settings import Settings
from pedcue.sources.video import read_video
from pedcue_trainer.cli import group
from pedcue_trainer.data.jaad import Jaad, JaadClip, Person
from pedcue_trainer.drive_logs import measure, replay
from pedcue_trainer.evaluate import steadiness
from pedcue_trainer.evaluate.cues import CueCounts
from pedcue_trainer.evaluate.damages import scaled
from support.stories import MODELS, SIZE_PX, play, showing

IN_THE_PATH, FAR_ASIDE = [620, 300, 660, 420], [20, 300, 60, 420]


@pytest.fixture(scope="module")
def jaad(shared):
    return Jaad(shared / "data/jaad")


def messages_of(frames):
    return replay(measure(frames, Bundle.load(), Settings()), MODELS)


def test_the_person_who_crosses_in_clip_46_has_caution_in_time(jaad):
    clip, tally = jaad.clip("video_0046"), CueCounts()
    tally.add(clip, messages_of(read_video(clip.video)))
    assert tally.in_time == [True]


@pytest.mark.parametrize("name", ["video_0044", "video_0046"])
def test_the_cues_outlast_each_perturbation(jaad, name):
    video, other = jaad.clip(name).video, jaad.clip("video_0028").video
    outcomes = steadiness.score_clip(video, other, Bundle.load())
    assert len(outcomes) == 4
    for perturbation, (kept, cued) in outcomes.items():
        assert kept >= 0.9 * cued > 20, perturbation


def test_the_man_of_clip_44_keeps_his_id_and_cues_through_a_change_of_size(jaad):
    frames = scaled(islice(read_video(jaad.clip("video_0044").video), 150))
    smaller = [replace(frame, image=cv2.resize(frame.image, (640, 360))) for frame in frames[60:]]
    clean, joined = messages_of(frames), messages_of(frames[:60] + smaller)
    assert len({m.pedestrians[0].id for m in joined[55:]}) == 1
    assert np.mean([a.cue == b.cue for a, b in zip(clean, joined, strict=True)]) >= 0.9


def test_the_crowd_on_the_pavement_of_clip_28_gets_watch_at_most(jaad):
    last = messages_of(islice(read_video(jaad.clip("video_0028").video), 19))[-1]
    assert len(last.pedestrians) >= 6
    assert {person.cue for person in last.pedestrians} <= {"none", "watch"}


@pytest.mark.parametrize("name", ["video_0048", "video_0067"])
def test_a_car_that_has_yielded_and_stopped_gets_no_warning(jaad, name):
    clip = jaad.clip(name)
    messages = messages_of(read_video(clip.video))
    assert "warning" not in {message.cue for message in messages[len(messages) // 2 :]}
    assert "caution" in {message.cue for message in messages[len(messages) // 2 :]}


def test_the_chevron_board_of_clip_67_gets_no_warning_from_those_who_pass_behind_it(jaad):
    clip = jaad.clip("video_0067")
    for message in messages_of(islice(read_video(clip.video), 110)):
        labels = np.vstack([each.boxes[each.frames == message.frame] for each in clip.people])
        warned = [each.box for each in message.pedestrians if each.cue == "warning"]
        assert (iou(np.float32(warned).reshape(-1, 4), labels).max(axis=1) > 0.4).all()


def test_the_empty_road_of_clip_51_raises_no_warning(shared):
    pipeline, frames = Pipeline(), read_video(shared / "data/jaad/JAAD_clips/video_0051.mp4")
    assert "warning" not in {pipeline.step(frame).message.cue for frame in frames}


def test_distances_on_kitti_are_within_eight_per_cent(shared, monkeypatch):
    monkeypatch.setenv("PEDCUE_DATA", str(shared))
    table = CliRunner().invoke(group, ["evaluate", "distance"]).stdout
    medians = [row.split("|")[2].partition("%")[0] for row in table.splitlines() if "| lens" in row]
    assert len(medians) == 3 and max(map(float, medians)) <= 8


def labelled(box, **attributes):
    no, flags = np.zeros(60, np.int8), np.zeros(60, bool)
    crossing = no + (attributes.get("crossing") == "1")
    boxes = np.tile(np.float32(box), (60, 1))
    return Person("0", False, np.arange(60), boxes, flags, ~flags, no, no, crossing, no, attributes)


@pytest.mark.parametrize(
    ("crossing_point", "found_at", "in_time"),
    [(-1, 15, True), (-1, 16, False), (5, 15, True), (40, 40, True), (40, 41, False)],
)
def test_a_crossers_cue_is_due_at_the_crossing_point_or_after_15_frames(
    crossing_point, found_at, in_time
):
    people = [labelled(IN_THE_PATH, crossing="1", crossing_point=str(crossing_point))]
    seen = [showing(n / 30, [IN_THE_PATH] * (n >= found_at), frame=n) for n in range(60)]
    tally = CueCounts()
    tally.add(JaadClip("", None, 60, SIZE_PX, people), play(seen).messages)
    assert (tally.in_time, tally.bystanders) == ([in_time], [])


@pytest.mark.parametrize(
    ("aside_px", "crossing_point", "is_scored"),
    [
        pytest.param([200, 400, 600], -1, False, id="outward on the right"),
        pytest.param([-200, -400, -600], -1, False, id="outward on the left"),
        pytest.param([200, 170, 600], -1, False, id="sways inward by less than their width"),
        pytest.param([200, 150, 600], -1, True, id="first comes inward"),
        pytest.param([200, 0, -600], -1, True, id="crosses the middle"),
        pytest.param([30, 300, 600], -1, True, id="starts in the middle"),
        pytest.param([200, 400, 600], 0, True, id="has a crossing point"),
    ],
)
def test_someone_who_has_crossed_already_is_neither_crosser_nor_bystander(
    aside_px, crossing_point, is_scored
):
    person = labelled(IN_THE_PATH, crossing="1", crossing_point=str(crossing_point))
    shifts_px = np.interp(person.frames, [0, 30, 59], aside_px)
    person = replace(person, boxes=person.boxes + np.outer(shifts_px, [1, 0, 1, 0]))
    unseen = [showing(n / 30, [], frame=n) for n in range(60)]
    tally = CueCounts()
    tally.add(JaadClip("", None, 60, SIZE_PX, [person]), play(unseen).messages)
    assert (tally.in_time, tally.bystanders) == ([False] if is_scored else [], [])


def test_bystanders_are_scored_by_their_share_of_frames():
    people = [labelled(IN_THE_PATH), labelled(FAR_ASIDE, crossing="0")]
    seen = [showing(n / 30, [FAR_ASIDE, IN_THE_PATH][: 1 + (n >= 30)], frame=n) for n in range(60)]
    tally = CueCounts()
    tally.add(JaadClip("", None, 60, SIZE_PX, people), play(seen).messages)
    assert tally.bystanders == [(False, 30, 60), (False, 0, 60)]
