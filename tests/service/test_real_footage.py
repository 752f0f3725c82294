"""The main job on real dashcam footage: from a clip to a broker and a serial port."""

from collections import Counter

import numpy as np

from pedcue import default_bundle
from pedcue.forest import active_kernel, kernels
from pedcue.geometry.boxes import iou
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import Jaad
from support.rig import json_lines, pedcue, wait_for

ALERTS = {"caution", "warning"}


def labelled_crosser(shared):
    """Frame by frame, the box of the one person who crosses in clip 46, where in clear view."""
    people = Jaad(shared / "data/jaad").clip("video_0046").people
    (person,) = (person for person in people if person.attributes.get("crossing") == "1")
    return dict(zip(person.frames[person.counted], person.boxes[person.counted], strict=True))


def match(box, people):
    """The one person who fits the labelled box best, if well enough."""
    overlaps = iou(
        box[None], np.array([person["box"] for person in people], np.float32).reshape(-1, 4)
    )[0]
    return people[overlaps.argmax()] if overlaps.max(initial=0) > 0.5 else None


def run_clip(shared, number, *arguments):
    clip = shared / f"data/jaad/JAAD_clips/video_{number:04}.mp4"
    result = pedcue("run", clip, "--jsonl", "-", *arguments)
    assert result.returncode == 0, result.stderr
    return json_lines(result.stdout)


def test_someone_crossing_is_followed_faced_and_announced_everywhere(
    shared, broker, cable, tmp_path
):
    listener = broker.start().subscribe()
    outputs = ["--video", tmp_path / "out.mp4", "--mqtt", broker.url, "--serial", cable.path]
    messages = run_clip(shared, 46, *outputs)

    labelled = labelled_crosser(shared)
    matches = (match(box, messages[frame]["pedestrians"]) for frame, box in labelled.items())
    reports = list(filter(None, matches))
    assert len(reports) > 0.8 * len(labelled)
    (crosser,) = {person["id"] for person in reports}
    views = Counter(person["body"]["view"] for person in reports if person["body"])
    assert views["right"] > len(reports) / 2
    assert ALERTS & {person["cue"] for person in reports}

    wait_for(lambda: not listener.heard("status")[-1]["online"])
    by_mqtt = [person for message in listener.heard("frame") for person in message["pedestrians"]]
    assert ALERTS & {person["cue"] for person in by_mqtt if person["id"] == crosser}
    assert ALERTS & {fields[2] for fields in cable.sentences("PCUEP") if fields[1] == str(crosser)}
    assert next(read_video(tmp_path / "out.mp4")).size_px == (1920, 1080)


def test_an_empty_road_raises_no_warning(shared):
    messages = run_clip(shared, 51)
    assert {message["status"] for message in messages} == {"ok"}
    assert "warning" not in {message["cue"] for message in messages}


def test_inspect_names_a_vector_kernel():
    assert active_kernel() != kernels()[0]
    assert active_kernel() in pedcue("inspect", default_bundle()).stdout
