"""`pedcue run` on files, from the command line."""

import itertools
import json
import os
import resource
import shutil
import signal
import subprocess

import jsonschema
import msgspec
import numpy as np
import PIL.Image
import pytest

from pedcue import default_bundle
from pedcue.messages import CueMessage, EventMessage, FrameMessage, StatusMessage
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.overlay import CUE_COLOURS
from pedcue.sources.video import read_video
from support import rig
from support.rig import json_lines, pedcue, wait_for


def cues(result):
    return [(m["frame"], m["t"], m["cue"], m["pedestrians"]) for m in json_lines(result.stdout)]


def test_one_run_reaches_every_output_and_fits_the_published_schema(
    clip, tracks, broker, cable, tmp_path
):
    listener = broker.start().subscribe()
    outputs = [
        "--jsonl",
        "-",
        "--video",
        tmp_path / "out.mp4",
        "--mqtt",
        broker.url,
        "--serial",
        cable.path,
    ]
    result = pedcue("run", clip, "--boxes", tracks, "--realtime", "--set", "mqtt.unit=u", *outputs)
    messages = json_lines(result.stdout)
    assert result.returncode == 0
    assert "30 frames" in result.stderr
    assert [message["frame"] for message in messages] == list(range(30))
    assert (messages[-1]["cue"], messages[-1]["pedestrians"][0]["id"]) == ("caution", 7)

    wait_for(lambda: listener.heard("status") and not listener.heard("status")[-1]["online"])
    assert listener.heard("frame")[-1] in messages
    assert listener.heard("event")[0]["id"] == 7
    assert cable.sentences("PCUEP")[-1][1:3] == ["7", "caution"]
    assert cable.sentences("PCUET")[-1][1] == messages[0]["boot"]
    schema = json.loads((rig.REPO / "docs" / "messages.schema.json").read_text())
    for leaf in ("frame", "cue", "event", "status"):
        validator = jsonschema.Draft202012Validator(
            schema | {"$ref": f"#/$defs/{leaf.title()}Message"}
        )
        for message in listener.heard(leaf):
            validator.validate(message)
        assert not validator.is_valid(message | {"schema": "one"})

    drawn = list(read_video(tmp_path / "out.mp4"))
    assert len(drawn) == 30
    assert np.abs(drawn[-1].image[6:8, 12:40].mean(axis=(0, 1)) - CUE_COLOURS["caution"]).max() < 40


def json_schema():
    """What docs/messages.schema.json holds."""
    kinds, definitions = msgspec.json.schema_components(
        [FrameMessage, CueMessage, EventMessage, StatusMessage]
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A pedcue message",
        "anyOf": list(kinds),
        "$defs": definitions,
    }


def test_the_published_schema_is_that_of_the_messages():
    published = (rig.REPO / "docs" / "messages.schema.json").read_text()
    assert json.loads(published) == json.loads(json.dumps(json_schema()))


def test_a_file_gives_the_same_cues_every_time_and_as_two_files(clip, tracks, tmp_path):
    whole = pedcue("run", clip, "--boxes", tracks, "--jsonl", "-")
    assert cues(whole) == cues(pedcue("run", clip, "--boxes", tracks, "--jsonl", "-"))
    halves = [
        rig.write_clip(tmp_path / name, 15) for name in ("first half.mp4", "zweite Hälfte.mp4")
    ]
    joined = pedcue("run", *halves, "--boxes", tracks, "--jsonl", "-")
    assert [row[:3] for row in cues(joined)] == [row[:3] for row in cues(whole)]


def test_more_threads_change_no_message(tmp_path):
    with Mp4Writer(tmp_path / "people.mp4") as writer:
        for frame in itertools.islice(read_video(default_bundle().parent / "demo.mp4"), 24):
            writer.write(frame.image, frame.t_s)
    one, four = (
        cues(
            pedcue("run", tmp_path / "people.mp4", "--jsonl", "-", "--set", f"runtime.threads={n}")
        )
        for n in (1, 4)
    )
    assert one[-1][3]
    assert one == four


def test_blind_pictures_are_faults_and_the_run_goes_on(tmp_path):
    pictures = [
        rig.street(),
        np.zeros((180, 320, 3), np.uint8),
        np.full((180, 320, 3), 90, np.uint8),
    ]
    for index, image in enumerate([*pictures, rig.street(333, 777), rig.street(3840, 2160)]):
        PIL.Image.fromarray(image).save(tmp_path / f"{index}.bmp")
    result = pedcue(
        "run", tmp_path, "--set", "camera.fps=10", "--jsonl", "-", "--video", tmp_path / "out.mp4"
    )
    found = [(m["t"], m["status"], m["reason"], m["cue"]) for m in json_lines(result.stdout)]
    assert result.returncode == 0
    assert found[1:3] == [(0.1, "fault", "black", "unknown"), (0.2, "fault", "covered", "unknown")]
    assert [row[1] for row in found] == ["ok", "fault", "fault", "ok", "ok"]


def test_a_cut_off_file_gives_its_frames_and_then_an_error(tmp_path):
    whole = rig.write_clip(tmp_path / "cut.mp4", 90).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: whole.rindex(b"mdat") + 100])
    result = pedcue("run", tmp_path / "cut.mp4", "--jsonl", "-")
    assert result.returncode == 1
    assert "cut off" in result.stderr
    assert 60 <= len(json_lines(result.stdout)) < 90


def test_own_models_are_filled_up_from_the_default_with_a_notice(clip, tracks, tmp_path):
    shutil.copy(default_bundle() / "head.crpf", tmp_path)
    result = pedcue("run", clip, "--boxes", tracks, "--model", tmp_path)
    assert result.returncode == 0
    assert "using the default detector.tflite, body.crpf, finder.crpf" in result.stderr


def test_no_refusal_costs_an_input_or_an_earlier_output(clip, tracks, tmp_path):
    shutil.copy(clip, tmp_path / "in.mp4")
    shutil.copy(tracks, tmp_path / "tracks.txt")
    (tmp_path / "link.mp4").symlink_to("in.mp4")
    (tmp_path / "larger.txt").write_text("1,1,1700,600,60,160\n")
    (tmp_path / "old.jsonl").write_text("an earlier run\n")
    PIL.Image.fromarray(rig.street()).save(tmp_path / "1.png")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    refusals = {
        "in.mp4 --video link.mp4": "is an input",
        "in.mp4 --boxes tracks.txt --jsonl ./tracks.txt": "is an input",
        ". --jsonl 1.png": "is an input",
        "in.mp4 --jsonl new.mp4 --video new.mp4": "the same file",
        "old.jsonl --jsonl new.jsonl": "not a video",
        "--jsonl in.mp4 1.png": "in.mp4: may be your only copy",
        "in.mp4 --boxes larger.txt --jsonl old.jsonl": "1 of its 1 boxes lie outside",
        "in.mp4 missing.mp4 --jsonl old.jsonl": "missing.mp4: No such file",
        "in.mp4 --detector tracks.txt --jsonl old.jsonl": "tracks.txt",
        "in.mp4 --video nowhere/out.mp4 --jsonl old.jsonl": "nowhere",
        "picamera --boxes tracks.txt": "a camera goes alone",
    }
    for arguments, cause in refusals.items():
        result = pedcue("run", *arguments.split(), cwd=tmp_path)
        assert result.returncode == 1, arguments
        assert cause in result.stderr, arguments
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_closed_pipe_ends_the_run_quietly(clip, tracks):
    command = [*rig.PEDCUE, "run", clip, "--boxes", tracks, "--loop", "--jsonl", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        looped = [json.loads(process.stdout.readline()) for _ in range(45)][-1]
        process.stdout.close()
        assert b"Error" not in process.communicate(timeout=rig.PATIENCE_S)[1]
    assert (looped["frame"], looped["t"], len(looped["pedestrians"])) == (44, 1.467, 1)


@pytest.mark.parametrize(("option", "name"), [("--jsonl", "out.jsonl"), ("--video", "out.mp4")])
def test_a_full_disk_is_named_and_what_was_written_can_be_read(
    clip, tracks, tmp_path, option, name
):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    out = tmp_path / name
    result = pedcue("run", clip, "--boxes", tracks, "--loop", option, out, preexec_fn=limit_files)
    assert result.returncode == 1
    assert f"{name}: File too large" in result.stderr
    if option == "--jsonl":
        assert [json.loads(line)["seq"] for line in out.read_text().splitlines()][:2] == [0, 1]
    else:
        assert next(read_video(out)).size_px == (320, 180)


def test_ctrl_c_leaves_whole_files(clip, tracks, start, tmp_path):
    running = start(
        clip, "--boxes", tracks, "--loop", "--realtime", "--video", tmp_path / "out.mp4"
    )
    running.next_with(cue="caution")
    assert running.stop(signal.SIGINT) == 130
    assert len(list(read_video(tmp_path / "out.mp4"))) == len(running.messages())


def test_a_terminal_shows_a_live_line(clip, tracks, cable):
    with open(os.open(cable.path, os.O_WRONLY | os.O_NOCTTY), "wb") as terminal:  # noqa: PTH123
        subprocess.run(
            [*rig.PEDCUE, "run", clip, "--boxes", tracks, "--realtime"], stderr=terminal, check=True
        )
    wait_for(lambda: b"30 frames" in cable.received)
    assert b"CAUTION  people: 1  #7" in cable.received
