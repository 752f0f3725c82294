"""A picture belongs to one incident, is never replaced by less, and shows no head unless asked."""

import shutil
from itertools import islice

import msgspec
import numpy as np
import PIL.Image
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

from pedcue.cli.demo import CLIP
from pedcue.outputs.blur import HeadBlur
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.shots import shrunk
from pedcue.recorder.outputs import recorder_outputs
from pedcue.records import Stamp
from pedcue.review.job import review
from pedcue.settings.device import Recorder
from pedcue.sources.video import read_video
from pedcue_trainer.simulate.scenario import Actor
from support import rig
from support.browser import show
from support.drives import crosser, logged, reports, scripted, send
from support.reviews import invoke, table

SETTINGS = "--config", CLIP.with_suffix(".toml")
# A time in the demo, and where the walker truly is then.
NEAR_S, NEAR_BOX = 6.4, (683, 275, 842, 607)
FILES = ("2027_0115_120000_001F.mp4", "2027_0115_120003_002F.mp4", "2027_0115_120007_003F.mp4")


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """The demo as three files of a card, with its warning in the second, and their log."""
    folder = tmp_path_factory.mktemp("filmed")
    (folder / "card").mkdir()
    frames = read_video(CLIP)
    for name, count in zip(FILES, (90, 120, 30), strict=True):
        with Mp4Writer(folder / "card" / name, crf=18, preset="ultrafast") as writer:
            for index, frame in enumerate(islice(frames, count)):
                writer.write(frame.image, index / 30)
    rig.pedcue("run", folder / "card", *SETTINGS, "--log", folder / "monday.mcap")
    (folder / "card").rename(folder / "moved")
    return folder


@pytest.fixture
def desk(filmed, tmp_path):
    """Reviews that log, with only some of the card's files at hand."""

    def reviewed(*files, log=filmed / "monday.mcap", blur=True):
        shutil.rmtree(tmp_path / "card", ignore_errors=True)
        (tmp_path / "card").mkdir()
        for index in files:
            shutil.copy(filmed / "moved" / FILES[index], tmp_path / "card")
        review([log], tmp_path / "out", footage=[tmp_path / "card"], blur=blur)
        clips = [row["clip"] for row in table(tmp_path / "out/incidents.csv")]
        return tmp_path / "out" / clips[0] if any(clips) else None

    return reviewed


def length_s(clip):
    return max(frame.t_s for frame in read_video(clip))


def test_footage_that_has_moved_is_found_and_its_clip_plays(desk, tmp_path, browser, caplog):
    assert desk() is None and f"{FILES[0]}: not found" in caplog.text
    assert length_s(desk(0, 1, 2)) > 7.5
    (video,) = show(browser, tmp_path / "out/index.html")("video")
    browser.execute_script("arguments[0].muted = true; arguments[0].play()", video)
    rig.wait_for(lambda: video.get_property("currentTime") > 0.2, "the clip to play")
    assert video.get_property("videoWidth") == 480


def test_the_names_on_a_card_give_the_time_by_its_own_clock(desk, tmp_path):
    desk()
    (row,) = table(tmp_path / "out/incidents.csv")
    assert (row["utc"], row["dashcam_time"]) == ("", "2027-01-15 12:00:04")
    assert "2027-01-15 12:00:04 by the dashcam" in (tmp_path / "out/index.html").read_text()


def test_another_video_of_the_same_name_is_not_shown(filmed, tmp_path):
    other = bytearray((filmed / "moved" / FILES[1]).read_bytes())
    other[len(other) // 2 + 9] ^= 1
    (tmp_path / FILES[1]).write_bytes(other)
    assert (
        "<video" not in review([filmed / "monday.mcap"], tmp_path, footage=[tmp_path]).read_text()
    )


def test_without_the_file_of_the_warning_there_is_no_clip(desk):
    assert desk(0, 2) is None


@pytest.mark.parametrize("forgetful", [False, True])
def test_a_clip_grows_with_more_footage_and_never_shrinks(desk, tmp_path, forgetful):
    assert 3.5 < length_s(desk(1)) < 4.1
    assert "Part of the incident is not in it" in (tmp_path / "out/index.html").read_text()
    whole = desk(0, 1, 2).read_bytes()
    for files in ((0, 2), (1,), ()):
        if forgetful:
            shutil.rmtree(tmp_path / "out/.pedcue-cache")
        assert desk(*files).read_bytes() == whole


def test_mondays_only_clip_outlasts_a_review_of_tuesday(desk, tmp_path):
    monday = (clip := desk(1)).read_bytes()
    assert desk(log=logged(tmp_path / "tuesday.mcap", scripted([(5, 6, 1, 2.0)], 12))) is None
    assert clip.read_bytes() == monday and desk() == clip


def detail(clip, t_s, box):
    """In the top seventh of a box on the demo's picture, and in its lower half."""
    image = next(frame.image for frame in read_video(clip) if frame.t_s >= t_s - 0.02)
    left, top, right, bottom = np.multiply(box, image.shape[1] / 1280).astype(int)
    inside = image[top + 4 : bottom - 4, left + 4 : right - 4].mean(axis=2)
    steps = np.abs(np.diff(inside, axis=1))
    middle = slice(steps.shape[1] // 3, -steps.shape[1] // 5)
    return steps[: len(steps) // 7, middle].max(), steps[len(steps) // 2 :].max()


def test_a_clip_with_heads_is_blurred_for_the_page_and_kept_aside(desk, tmp_path):
    sharp = (first := desk(0, 1, 2, blur=False)).read_bytes()
    head, legs = detail(first, NEAR_S, NEAR_BOX)
    blurred = desk()
    assert detail(blurred, NEAR_S, NEAR_BOX) == (
        pytest.approx(0, abs=head / 3),
        pytest.approx(legs, rel=0.4),
    )
    assert sorted(tmp_path.glob("out/clips/*")) == [blurred.with_suffix(".jpg"), blurred]
    assert [each.read_bytes() for each in tmp_path.glob("out/unblurred/*.mp4")] == [sharp]
    assert "with heads shown" in (tmp_path / "out/index.html").read_text()
    assert desk(blur=False).read_bytes() == sharp


@pytest.mark.parametrize("how", ["footage", "recorder", "sharp recorder"])
def test_heads_are_blurred_though_the_log_knows_of_only_one_box(tmp_path, how):
    px_per_m = {frame: 985 / (56 - 8 * frame / 30) for frame in range(1, 160)}
    rows = (
        f"{n},1,{640 - 0.3 * k},{360 - 0.4 * k},{0.6 * k},{1.7 * k}\n" for n, k in px_per_m.items()
    )
    (tmp_path / "boxes.txt").write_text("".join(rows))
    (tmp_path / "speed.csv").write_text("t_s,speed_mps\n" + "".join(f"{t},8\n" for t in range(9)))
    video = shutil.copy(CLIP, tmp_path / "drive.mp4")
    options = ["--boxes", tmp_path / "boxes.txt", "--signals", tmp_path / "speed.csv"]
    options += [
        "--set",
        f"recorder.folder={tmp_path}/van",
        "--set",
        f"recorder.clips={how != 'footage'}".lower(),
    ]
    options += ["--set", f"recorder.blur_heads={how != 'sharp recorder'}".lower()]
    rig.pedcue("run", video, *SETTINGS, *options)
    if how != "footage":
        video.unlink()
    review([tmp_path / "van"], tmp_path / "out")
    (clip,) = tmp_path.glob("out/clips/*.mp4")
    start_s = int(clip.stem.rpartition("-")[2]) / 1000
    with Mp4Writer(tmp_path / "plain.mp4", crf=28) as plain:
        plain.write(shrunk(next(f.image for f in read_video(CLIP) if f.t_s >= NEAR_S - 0.02)), 0)
    head = detail(tmp_path / "plain.mp4", 0, NEAR_BOX)[0]
    assert detail(clip, NEAR_S - start_s, NEAR_BOX)[0] < head / 3


def test_the_blur_takes_only_the_head_whatever_else_was_found_on_the_body():
    stripes = np.broadcast_to(np.uint8(np.arange(400) % 2 * 255)[:, None], (400, 400, 3)).copy()
    striding, legs, coat = (0.3, 0.1, 0.7, 0.8), (0.35, 0.5, 0.65, 0.8), (0.35, 0.3, 0.6, 0.6)
    blur, canvas = HeadBlur(searches=False), PIL.Image.fromarray(stripes)
    people = blur.people(stripes, np.array([(*striding, 0.9), (*legs, 0.3), (*coat, 0.2)]))
    blur.apply(canvas, people, people + np.array([0, 0.1, 0, 0.1, 0]))
    rows = np.flatnonzero((np.asarray(canvas) != stripes).any(axis=(1, 2))) / 400
    assert rows.min() < 0.1 and 0.1 + 0.7 / 7 < rows.max() < 0.1 + 0.7 / 4


def record(folder, drive, *, closes=True):
    _, outputs = recorder_outputs(Recorder(str(folder), clips=True), live=False)
    for report in drive:
        for output in outputs:
            output.send(report)
    if not closes:
        shutil.copytree(folder, folder.with_name("after the cut"))
    send([], *outputs)


def test_each_of_two_incidents_close_together_gets_its_own_recorded_clip(tmp_path):
    drive = reports(crosser(12), crosser(19.5), seconds=26, image=rig.street(1280, 720))
    record(tmp_path / "van", drive)
    assert (
        len(recorded := sorted(tmp_path.glob("van/*.mp4"), key=lambda p: int(p.stem.split("-")[2])))
        == 2
    )
    review([tmp_path / "van"], tmp_path / "out")
    rows = sorted(table(tmp_path / "out/incidents.csv"), key=lambda row: float(row["t_s"]))
    shown = [(tmp_path / "out" / row["clip"]).read_bytes() for row in rows]
    assert shown == [path.read_bytes() for path in recorded]


def test_two_vans_that_drew_the_same_boot_keep_their_own_clips(tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda _: "0badcafe")
    for name, image in (("a", rig.street(1280, 720)), ("b", rig.blocks(1280, 720))):
        record(tmp_path / name, reports(crosser(6), seconds=8, image=image, name=name))
    review([tmp_path / "a", tmp_path / "b"], tmp_path / "out")
    rows = table(tmp_path / "out/incidents.csv")
    assert len({row["link"] for row in rows}) == 2
    for row in rows:
        (own,) = tmp_path.glob(f"{row['vehicle']}/*.mp4")
        assert (tmp_path / "out" / row["clip"]).read_bytes() == own.read_bytes()


def test_an_incident_that_a_power_cut_ended_is_marked_and_keeps_its_clip(tmp_path):
    drive = reports(Actor(120, 0), seconds=14, image=rig.street(1280, 720))
    record(tmp_path / "van", (each for each in drive if each.message.t < 10.5), closes=False)
    page = review([tmp_path / "after the cut"], tmp_path / "out").read_text()
    (row,) = table(tmp_path / "out/incidents.csv")
    assert row["complete"] == "no" and row["clip"]
    assert "Incomplete" in page and "at most" in page


@pytest.mark.parametrize(
    ("lost_s", "complete"), [((0, 0), "yes"), ((1, 2), "yes"), ((5, 6), "no"), ((7, 8), "no")]
)
def test_so_is_one_with_a_gap_in_it_or_at_its_start(tmp_path, lost_s, complete):
    drive = (r for r in scripted([(6, 9, 1, 2.0)], 20) if not lost_s[0] <= r.message.t < lost_s[1])
    review([logged(tmp_path / "a.mcap", drive)], tmp_path)
    assert [row["complete"] for row in table(tmp_path / "incidents.csv")] == [complete]


def edited(source, path, topic, edit):
    with source.open("rb") as old, path.open("wb") as new:
        writer, channels = Writer(new), {}
        writer.start()
        for _, channel, message in make_reader(old).iter_messages():
            record = msgspec.json.decode(message.data)
            if channel.topic == topic and message.sequence == 12:
                edit(record)
            if channel.topic not in channels:
                channels[channel.topic] = writer.register_channel(channel.topic, "json", 0)
            data = msgspec.json.encode(record)
            writer.add_message(channels[channel.topic], message.log_time, data, 0, message.sequence)
        writer.finish()
    return path


@pytest.mark.parametrize(
    ("topic", "edit", "cause"),
    [
        ("/cues", lambda it: it.update(pedestrians=[]), "not that of the first person"),
        ("/cues", lambda it: it["pedestrians"][0].update(box=[30, 70, 10, 10]), "reversed"),
        ("/cues", lambda it: it["pedestrians"][0].update(x_m=1e308), "x_m"),
        ("/cues", lambda it: it["vehicle"].update(yaw_rate_dps=1e308), "yaw_rate_dps"),
        ("/cues", lambda it: it.update(t=1e308), r"$.t"),
        ("/cues", lambda it: it.update(file_frame=10**400), "file_frame"),
        ("/stamp", lambda it: it.update(t_s=-1e15), "t_s"),
        ("/stamp", lambda it: it.update(utc_s=-1e15), "utc_s"),
        ("/stamp", lambda it: it.update(latitude_deg=1e308), "latitude_deg"),
    ],
)
def test_a_log_that_was_edited_into_nonsense_is_named_and_the_rest_is_shown(
    tmp_path, topic, edit, cause
):
    drive = scripted([(6, 9, 1, 2.0)], 20, stamp=lambda t_s: Stamp(t_s, 1.8e9 + t_s, "gps", 48, 11))
    log = edited(logged(tmp_path / "whole.mcap", drive), tmp_path / "a.mcap", topic, edit)
    code, output = invoke(log, "--out", tmp_path)
    assert code == 1 and "a.mcap: damaged at 6.0 s" in output and cause in output
    assert len(table(tmp_path / "incidents.csv")) == 1
