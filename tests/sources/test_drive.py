"""A dashcam's card, and other folders and lists of files, as one drive."""

import itertools
from pathlib import Path

import numpy as np
import PIL.Image
import pynmea2
import pytest

from pedcue.errors import PedcueError
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.sources.drive import Drive
from pedcue.sources.listing import list_footage
from pedcue.sources.video import read_video
from support.rig import blocks, json_lines, pedcue


def driving(index):
    return np.roll(blocks(160, 96), index, axis=1)


def waiting(index):
    """A still scene in which one small figure moves."""
    image = blocks(160, 96).copy()
    image[40:60, index : index + 6] = 0
    return image


def parked(index):
    noise = np.random.default_rng(index).integers(0, 8, (96, 160, 3), np.uint8)
    return blocks(160, 96) + noise


def film(path, indices, scene=driving):
    path.parent.mkdir(parents=True, exist_ok=True)
    with Mp4Writer(path) as writer:
        for count, index in enumerate(indices):
            writer.write(scene(index), count / 30)
    return path


def test_a_card_is_one_drive_and_no_bad_clip_hides_the_rest(tmp_path):
    card = tmp_path / "DCIM" / "Movie"
    film(card / "9_F.MP4", range(6))
    (card / "10_F.MP4").touch()
    cut = film(card / "RO" / "11_F.MP4", range(6, 76)).read_bytes()
    (card / "RO" / "11_F.MP4").write_bytes(cut[: cut.rindex(b"mdat") + 100])
    film(card / "12_F.MP4", range(80, 86))
    film(card / "12_R.MP4", range(6))
    for litter in ("._9_F.MP4", "9_F.THM", "9_F.LRV", "9_F.JPG", "gps.log"):
        (card / litter).write_text("not footage")

    for _ in range(2):  # the second time, the first run's video lies among the clips
        result = pedcue("run", card, "--jsonl", "-", "--video", card / "cues.mp4")
        assert result.returncode == 1
        for told in ("10_F.MP4: the file is empty", "11_F.MP4: the recording is cut off", "2 of 4"):
            assert told in result.stderr
    messages = json_lines(result.stdout)
    assert [m["frame"] for m in messages] == list(range(len(messages)))
    assert np.diff([m["t"] for m in messages]) == pytest.approx(1 / 30, abs=2e-3)
    files = itertools.groupby(messages, lambda m: Path(m["file"]).name)
    played = {name: [m["file_frame"] for m in group] for name, group in files}
    assert list(played) == ["9_F.MP4", "11_F.MP4", "12_F.MP4"]
    assert played["12_F.MP4"] == list(range(6))
    assert len(played["11_F.MP4"]) >= 60


@pytest.mark.parametrize(
    ("played", "passed_over"),
    [
        (["100MEDIA/2.MOV", "100MEDIA/10.MOV", "101MEDIA/2.MOV"], ["$RECYCLE.BIN/1.MOV"]),
        (["0101_1200_NF.mp4", "0101_1201_EF.mp4"], ["0101_1200_NR.mp4", ".Trashes/1.mp4"]),
        (["GOPR0006.MP4", "GP010006.MP4", "GX010007.MP4", "GX020007.MP4", "GX010008.MP4"], []),
        (["240612_081500_001_FH.MP4"], ["240612_081500_001_FL.MP4", "240612_081500_001_RH.MP4"]),
        (
            ["2024_0612_081500_001F.MP4", "2024_0612_081600_004F.MP4"],
            ["2024_0612_081500_002I.MP4", "2024_0612_081601_005I.MP4"],
        ),
        (["20240612_081500_01_N_A.MP4"], ["20240612_081500_01_N_B.MP4"]),
        (["2024-06-12_08-15-00-front.mp4"], ["2024-06-12_08-15-00-left_repeater.mp4"]),
        (["FILE240612-081500.MP4", "EMER240612-081600.MP4", "FILE240612-081700.MP4"], []),
        (["20240612_081100.MP4", "20240612_081200.MP4"], ["RO/20240612_081200.MP4"]),
        (["20240612_081500_F.mp4", "20240612_091500.mp4"], ["20240612_081500.mp4"]),
        (["1_F.mp4", "rear-end crash/2_F.mp4"], ["front door/2_R.mp4"]),
        (["0002_20230612_081500.mp4", "0001_20230612_081600.mp4"], []),
        (["take_A.mp4", "take_B.mp4", "turn_left.mp4"], []),
        (["0101_CH1.mp4", "0102_CH1.mp4"], ["0101_CH2.mp4", "0102_CH2.mp4"]),
        (["20240612_081500_F.mp4"], [f"20240612_081500_{lens}.mp4" for lens in "LRB"]),
        (["0101_f.mp4"], ["0101_r.mp4"]),
        (["REC_20240612_081500_F_N.mp4"], ["REC_20240612_081500_R_N.mp4"]),
        (["Front/1.ts", "Front/2.ts"], ["Rear/1.ts"]),
        (["1_R.mp4", "2_R.mp4"], ["1_R.jpg", "2_R.jpg", "snapshot.jpg"]),
        ([f"frame{n}.png" for n in range(11)], ["preview.mp4"]),
    ],
)
def test_a_folder_gives_its_footage_in_order(tmp_path, played, passed_over):
    for name in (*passed_over, *reversed(played)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_footage([str(tmp_path)]) == [tmp_path / name for name in played]


@pytest.mark.parametrize("scene", [driving, waiting])
@pytest.mark.parametrize("overlap", [0, 5, 30])
def test_frames_that_a_clip_repeats_are_played_once(tmp_path, scene, overlap):
    spans = [range(40), range(40 - overlap, 80), range(80 - overlap, 100)]
    clips = [film(tmp_path / f"{n}.mp4", span, scene) for n, span in enumerate(spans)]
    frames = list(Drive(clips).frames())
    assert [frame.t_s for frame in frames] == pytest.approx(np.arange(100) / 30, abs=1e-3)
    assert (frames[40].file, frames[40].file_frame) == (str(clips[1]), overlap)


def test_a_later_trip_gets_its_own_fixes_from_the_clips_joined_logs(tmp_path):
    def fix(day, time, knots, status="A"):
        fields = (time, status, "4807.0", "N", "01131.0", "E", knots, "0", f"{day}0624", "", "")
        return f"{pynmea2.RMC('GP', 'RMC', fields)}\n"

    film(tmp_path / "card/20240612_081500.mp4", range(10))
    film(tmp_path / "card/20240613_074000.mp4", range(50, 60))
    morning = [fix(12, time, "10") for time in ("081500", "081501", "081502", "081501")]
    (tmp_path / "gps.nmea").write_text(
        "".join(morning) + fix(13, "073950", "", "V") + fix(13, "074000", "20")
    )
    result = pedcue("run", tmp_path / "card", "--signals", tmp_path / "gps.nmea", "--jsonl", "-")
    speeds = [message["vehicle"]["speed_mps"] for message in json_lines(result.stdout)]
    assert speeds == [5.14] * 10 + [10.29] * 10


def test_a_still_scene_and_a_clip_named_twice_lose_no_frame(tmp_path):
    still = [film(tmp_path / f"{n}.mp4", range(n, n + 20), parked) for n in (0, 20)]
    twice = [film(tmp_path / "twice.mp4", range(20))] * 2
    assert [len(list(Drive(clips).frames())) for clips in (still, twice)] == [40, 40]


def test_real_clips_that_overlap_by_a_second_give_each_frame_once(shared, tmp_path):
    clip = read_video(shared / "data/jaad/JAAD_clips/video_0044.mp4")
    images = [frame.image[::4, ::4].copy() for frame in itertools.islice(clip, 120)]
    spans = [range(60), range(30, 120)]
    clips = [film(tmp_path / f"{n}.mp4", span, images.__getitem__) for n, span in enumerate(spans)]
    assert [frame.file_frame for frame in Drive(clips).frames()] == [*range(60), *range(30, 90)]


def test_a_bad_image_is_named_and_the_others_keep_their_numbers_and_times(tmp_path):
    for index in range(4):
        PIL.Image.fromarray(driving(index)).save(tmp_path / f"{index}.png")
    (tmp_path / "1.png").write_bytes(b"")
    frames = []
    with pytest.raises(PedcueError, match=r"1 of 4 files .*: 1\.png"):
        frames.extend(Drive(list_footage([str(tmp_path)]), fps=4).frames())
    assert [(frame.index, frame.t_s) for frame in frames] == [(0, 0), (2, 0.5), (3, 0.75)]


def test_a_time_lapse_is_timed_by_the_stated_rate(tmp_path):
    clips = [film(tmp_path / name, range(2)) for name in ("1.mp4", "Stra\udcdfe.mp4")]
    result = pedcue("run", *clips, "--set", "camera.fps=2", "--jsonl", "-")
    assert [message["t"] for message in json_lines(result.stdout)] == [0, 0.5, 1, 1.5]


@pytest.mark.parametrize("scheme", ["rtmp", "https", "udp"])
def test_an_address_is_refused_as_a_stream_without_its_password(scheme):
    with pytest.raises(PedcueError, match=f"{scheme}://... is a stream") as refusal:
        list_footage([f"{scheme}://van:s3cret@camera.invalid/live"])
    assert "s3cret" not in str(refusal.value)
