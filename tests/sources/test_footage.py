"""Video files and image folders, as cameras and people really make them."""

import shutil
import subprocess

import av
import numpy as np
import PIL.Image
import pytest

from pedcue.errors import PedcueError
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.sources.images import list_images, read_folder, read_image
from pedcue.sources.video import read_video, sample_video
from support.rig import blocks

FRAMES = 60


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *map(str, arguments)], check=True)


def picture(index):
    return np.roll(blocks(160, 96), 4 * index, axis=1)


def alike(image, expected):
    return image.shape == expected.shape and np.abs(image.astype(int) - expected).mean() < 12


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("footage") / "original.mp4"
    with Mp4Writer(path, crf=8) as writer:
        for index in range(FRAMES):
            writer.write(picture(index), index / 30)
    return path


X264 = "-c:v libx264 -preset veryfast -crf 12 -g 15"
SOUND = "-f lavfi -i sine=d=2.5 -c:a aac"
FORMS = {
    "plain.mp4": X264,
    "Straße à côté 10:30.MOV": X264,
    "latin-1-tag.mp4": f"{X264} -metadata title=Stra\udcdfe",
    "plain.mkv": X264,
    "streamed.mkv": f"{X264} -live 1",
    "mjpeg.avi": "-c:v mjpeg -q:v 2",
    "plain.ts": X264,
    "camcorder.MTS": f"{X264} -f mpegts -mpegts_m2ts_mode 1",
    "picamera2.mjpeg": "-q:v 2 -f mjpeg",
    "picamera2-with-no-suffix": "-q:v 2 -f mjpeg",
    "thin-pixels.mp4": f"-vf scale=320:96,setsar=1/2 {X264}",
    "thin-pixels.mkv": f"-vf scale=320:96,setsar=1 -aspect 160:96 {X264}",
    "thin-pixels.ts": f"-vf scale=240:96,setsar=2/3 {X264}",
    "raw.h264": X264,
    "hevc-10-bit.mp4": "-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -crf 10",
    "sound-first.mp4": f"{SOUND} -map 1 -map 0 {X264}",
    "sound.avi": "-f lavfi -i sine=d=2.5 -c:a pcm_s16le -c:v mjpeg -q:v 2",
    "sound.mkv": f"{SOUND} {X264}",
    "sound.ts": f"{SOUND} {X264}",
    "rear-camera.mp4": f"-f lavfi -i testsrc=d=2:s=320x240 -map 0 -map 1 {X264}",
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_frames_at_the_same_times(original, tmp_path, name):
    ffmpeg("-i", original, *FORMS[name].split(), f"file:{tmp_path / name}")
    frames = list(read_video(tmp_path / name))
    assert [frame.index for frame in frames] == list(range(FRAMES))
    assert [frame.t_s for frame in frames] == pytest.approx(np.arange(FRAMES) / 30, abs=1e-3)
    assert all(alike(frame.image, picture(frame.index)) for frame in frames)


@pytest.mark.parametrize("name", ["plain.mp4", "plain.ts", "raw.h264", "mjpeg.avi", "sound.mkv"])
@pytest.mark.parametrize(("first", "every"), [(0, 1), (3, 7), (14, 45)])
def test_a_sample_has_the_frames_that_playing_gives(original, tmp_path, name, first, every):
    ffmpeg("-i", original, *FORMS[name].split(), path := tmp_path / name)
    played = [frame.image for frame in read_video(path)][first::every]
    np.testing.assert_array_equal(list(sample_video(path, first, every)), played)


def test_a_recording_that_is_cut_off_is_sampled_as_far_as_it_goes(original, tmp_path):
    ffmpeg("-i", original, *X264.split(), path := tmp_path / "cut.ts")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 1])
    images = list(sample_video(path, 0, 10))
    assert 3 <= len(images) < FRAMES // 10
    assert all(alike(image, picture(10 * number)) for number, image in enumerate(images))


@pytest.mark.filterwarnings("error")
def test_reading_a_video_raises_no_warning(original):
    assert len(list(read_video(original))) == FRAMES


def test_raw_h264_keeps_the_rate_that_it_states(original, tmp_path):
    ffmpeg("-i", original, "-r", 10, "-preset", "ultrafast", tmp_path / "slow.h264")
    assert list(read_video(tmp_path / "slow.h264"))[10].t_s == pytest.approx(1.0)


def test_raw_h264_that_states_no_rate_takes_the_one_given(original, tmp_path):
    path = tmp_path / "raspivid.h264"
    ffmpeg("-i", original, "-preset", "ultrafast", path)
    # The sequence header of a 160x96 baseline stream, ended before its part on timing.
    fields = "1 1 011 010 0 0001010 00110 1 1 0 0 1".replace(" ", "").ljust(32, "0")
    data = path.read_bytes()
    path.write_bytes(data[:8] + int(fields, 2).to_bytes(4) + data[data.index(b"\0\0\0\1", 8) :])
    frames = list(read_video(path, fps=12))
    assert frames[12].t_s == pytest.approx(1.0)
    assert list(read_video(path))[30].t_s == pytest.approx(1.0)
    assert alike(frames[12].image, picture(12))


def test_a_variable_rate_keeps_the_streams_own_times(tmp_path):
    times_s = [0, 0.03, 0.2, 0.21, 0.9, 0.95]
    with Mp4Writer(tmp_path / "vfr.mp4") as writer:
        for t_s in times_s:
            writer.write(picture(0), t_s)
    assert [frame.t_s for frame in read_video(tmp_path / "vfr.mp4")] == pytest.approx(times_s)


def test_time_runs_on_where_two_recordings_were_joined(original, tmp_path):
    ffmpeg("-i", original, "-c", "copy", tmp_path / "one.ts")
    (tmp_path / "two.ts").write_bytes((tmp_path / "one.ts").read_bytes() * 2)
    times_s = [frame.t_s for frame in read_video(tmp_path / "two.ts")]
    assert times_s == pytest.approx(np.arange(2 * FRAMES) / 30, abs=1e-3)


def test_a_clip_trimmed_without_encoding_is_not_taken_for_cut_off(original, tmp_path):
    ffmpeg("-ss", 0.7, "-i", original, "-c", "copy", tmp_path / "trimmed.mp4")
    assert alike(next(iter(list(read_video(tmp_path / "trimmed.mp4")))).image, picture(21))


def test_side_data_on_ambient_light_does_no_harm(original, tmp_path):
    ffmpeg("-i", original, "-c", "copy", path := tmp_path / "hdr.h264")
    message = bytes.fromhex("00000001 06 9408 002fe9a0 3d13 4042 80")
    path.write_bytes(path.read_bytes().replace(b"\0\0\1\x65", message + b"\0\0\1\x65", 1))
    assert alike(next(read_video(path)).image, picture(0))


def test_a_stated_rate_wins_over_the_files_own(original):
    assert [frame.t_s for frame in read_video(original, fps=4)][:3] == [0, 0.25, 0.5]


def test_wide_pixels_are_stretched(original, tmp_path):
    ffmpeg("-i", original, "-vf", "scale=80:96,setsar=2", tmp_path / "wide.mp4")
    assert next(read_video(tmp_path / "wide.mp4")).size_px == (160, 96)


@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize("matrix", ["bt709", "smpte170m", "bt470bg", "bt2020nc"])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_the_stated_colour_matrix_and_range_are_obeyed(tmp_path, pixels, matrix, levels):
    colour = (200, 60, 40)
    PIL.Image.new("RGB", (32, 32), colour).save(tmp_path / "red.png")
    convert = (
        f"scale=out_color_matrix={matrix.removesuffix('nc')}:out_range={levels},format={pixels}"
    )
    tags = ["-colorspace", matrix, "-color_range", levels]
    ffmpeg("-i", tmp_path / "red.png", "-vf", convert, *tags, "-qp", 0, tmp_path / "red.mp4")
    assert next(read_video(tmp_path / "red.mp4")).image[9, 9].tolist() == pytest.approx(
        colour, abs=3
    )


DISPLAY_MATRICES = {
    "right": (0, 1, -1, 0),
    "upside down": (-1, 0, 0, -1),
    "left": (0, -1, 1, 0),
    "mirrored": (-1, 0, 0, 1),
    "flipped": (1, 0, 0, -1),
    "right and mirrored": (0, 1, 1, 0),
    "left and mirrored": (0, -1, -1, 0),
}


@pytest.mark.parametrize("name", DISPLAY_MATRICES)
def test_the_display_matrix_is_obeyed_as_a_player_would(tmp_path, name):
    with av.open(tmp_path / "turned.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "8"}, width=160, height=96)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(0).copy(), "rgb24")))
        container.mux(stream.encode(None))
    # The matrix in the track header, as a phone writes it.
    data = bytearray((tmp_path / "turned.mp4").read_bytes())
    a, b, c, d = DISPLAY_MATRICES[name]
    at = data.index(b"tkhd") + 44
    data[at : at + 20] = (np.array([a, b, 0, c, d]) << 16).astype(">i4").tobytes()
    (tmp_path / "turned.mp4").write_bytes(data)
    ffmpeg("-i", tmp_path / "turned.mp4", tmp_path / "shown.png")
    (frame,) = read_video(tmp_path / "turned.mp4")
    assert alike(frame.image, read_image(tmp_path / "shown.png"))
    assert not alike(frame.image, picture(0))


CUT_FORMS = {
    "indexed.mp4": f"{X264} -movflags faststart",
    "fragments.mp4": f"{X264} -movflags frag_keyframe+empty_moov",
    **{
        name: FORMS[name]
        for name in ("plain.mkv", "streamed.mkv", "mjpeg.avi", "plain.ts", "raw.h264")
    },
}


@pytest.mark.parametrize("name", CUT_FORMS)
def test_a_cut_off_recording_is_read_as_far_as_it_goes_and_then_refused(original, tmp_path, name):
    path = tmp_path / name
    ffmpeg("-i", original, "-vf", "noise=alls=8:allf=t", *CUT_FORMS[name].split(), path)
    whole = path.read_bytes()
    for share in (0.47, 0.71, 0.93):
        path.write_bytes(whole[: int(len(whole) * share) | 1])
        frames = []
        with pytest.raises(PedcueError, match=f"{name}: the recording is cut off"):
            frames.extend(read_video(path))
        assert (share - 0.25) * FRAMES < len(frames) < FRAMES


def test_files_that_hold_no_footage_are_refused_with_the_cause(original, tmp_path):
    ffmpeg("-i", original, "-c", "copy", tmp_path / "whole.mp4")
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.2", tmp_path / "sound.m4a")
    ffmpeg("-f", "lavfi", "-i", "color=s=8200x16:d=0.04", "-c:v", "mjpeg", tmp_path / "vast.avi")
    (tmp_path / "unclosed.mp4").write_bytes((tmp_path / "whole.mp4").read_bytes()[:9000])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("FFmpeg would draw this as a video.\n" * 200)
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    causes = {
        "unclosed.mp4": "cut off before it was closed",
        "empty.mp4": "empty",
        "notes.txt": "not a video",
        "list.ffconcat": "not a video",
        "sound.m4a": "no video",
        "vast.avi": "8192 pixels",
    }
    for name, cause in causes.items():
        with pytest.raises(PedcueError, match=f"{name}: .*{cause}"):
            next(read_video(tmp_path / name))


def test_images_of_every_kind_become_the_same_upright_rgb(tmp_path):
    rgb = picture(0)
    grey = np.dstack([rgb[..., 1]] * 3)
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(rgb)).save(
        tmp_path / "turned.JPG", exif=exif, quality=98, subsampling=0
    )
    PIL.Image.fromarray(rgb).convert("RGBA").save(tmp_path / "alpha.png")
    PIL.Image.fromarray(rgb).quantize().save(tmp_path / "palette.png")
    PIL.Image.fromarray(grey[..., 0]).save(tmp_path / "grey.png")
    PIL.Image.fromarray(grey[..., 0].astype(np.uint16) * 257).save(tmp_path / "grey16.png")
    for path in tmp_path.iterdir():
        assert alike(read_image(path), grey if "grey" in path.name else rgb), path.name


def test_a_folder_is_read_in_counting_order_without_its_litter(tmp_path):
    names = ["frame2.png", "Frame9.JPEG", "frame10.PNG", "frame100.png"]
    for name in names:
        PIL.Image.fromarray(picture(0)).save(tmp_path / name)
    for litter in ("._frame2.png", "Thumbs.db", "notes.txt"):
        (tmp_path / litter).write_text("not a picture")
    (tmp_path / "old.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == names
    assert [frame.t_s for frame in read_folder(tmp_path, fps=10)] == [0, 0.1, 0.2, 0.3]


def test_bad_images_and_empty_folders_are_refused_by_name(tmp_path):
    with pytest.raises(PedcueError, match="no images"):
        read_folder(tmp_path, 30)
    PIL.Image.fromarray(picture(0)).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:2000])
    (tmp_path / "text.png").write_text("hello")
    PIL.Image.new("1", (9000, 20)).save(tmp_path / "vast.png")
    for name, cause in {
        "cut.jpg": "truncated",
        "text.png": "not an image",
        "vast.png": "8192",
    }.items():
        with pytest.raises(PedcueError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)
