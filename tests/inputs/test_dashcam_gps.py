"""The GPS that comes with a dashcam's clips, and its transport streams."""

import shutil
import subprocess

import pytest

from inputs.test_signal_logs import fix
from pedcue.errors import PedcueError
from pedcue.inputs.recorded import RecordedInputs
from pedcue.settings.wiring import Can
from support.rig import json_lines, pedcue, write_clip

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)


def speeds_mps(footage):
    messages = json_lines(pedcue("run", footage, "--jsonl", "-").stdout)
    return [each["vehicle"]["speed_mps"] for each in messages]


def with_subtitles(folder, text):
    (folder / "gps.srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{text}\n")
    clip = write_clip(folder / "plain.mp4", 3)
    ffmpeg("-i", clip, "-i", folder / "gps.srt", "-c", "copy", "-c:s", "mov_text", folder / "a.mp4")
    return folder / "a.mp4"


def test_each_clip_takes_the_nmea_file_of_its_own_name(tmp_path):
    (tmp_path / "GPS").mkdir()
    for name, time, knots in (("120000", "120000", 9.72), ("130000", "130000", 19.44)):
        write_clip(tmp_path / f"20260101_{name}_F.mp4", 3)
        (tmp_path / f"GPS/20260101_{name}.NMEA").write_bytes(fix(time, knots))
    assert speeds_mps(tmp_path) == [5] * 3 + [10] * 3


@needs_ffmpeg
def test_nmea_in_a_subtitle_track_is_found(tmp_path):
    clip = with_subtitles(tmp_path, f"gsensori,4,512;{fix('120000', 19.44).decode().strip()}")
    assert speeds_mps(clip) == [10] * 3


@needs_ffmpeg
def test_a_maker_s_own_format_is_refused_as_that(tmp_path):
    clip = with_subtitles(tmp_path, "ZxA9 00ff 1b2c")
    with pytest.raises(PedcueError, match="maker's own format"):
        RecordedInputs(clip, Can())
    assert len(speeds_mps(clip)) == 3


@needs_ffmpeg
def test_a_stream_that_begins_in_the_middle_of_a_ts_file_costs_no_frame(tmp_path):
    clip = write_clip(tmp_path / "plain.mp4", 20)
    ffmpeg("-i", clip, "-c", "copy", tmp_path / "clip.ts")
    # One private packet, on a stream that no table announces, after all that FFmpeg probes.
    packet = b"\x47\x43\x00\x10\x00\x00\x01\xbf\x00\xb2".ljust(188, b"A")
    padding = b"\x47\x1f\xff\x10".ljust(188, b"\xff") * 30_000
    with (tmp_path / "clip.ts").open("ab") as file:
        file.write(padding + packet * 2)
    assert len(speeds_mps(tmp_path / "clip.ts")) == 20


def test_a_clip_with_no_gps_does_not_take_that_of_a_shorter_name(tmp_path):
    for name in ("trip1.mp4", "trip10.mp4"):
        write_clip(tmp_path / name, 3)
    (tmp_path / "trip1.nmea").write_bytes(fix("120000", 19.44))
    assert 10 not in speeds_mps(tmp_path / "trip10.mp4")
