"""What the vehicle keeps of a drive."""

import os
import shutil
import threading
from collections import namedtuple
from dataclasses import replace

import numpy as np
import pytest

from pedcue.errors import PedcueError
from pedcue.inputs import live
from pedcue.inputs.nmea import read_sentence
from pedcue.inputs.signals import Signals
from pedcue.outputs.sentences import sentence
from pedcue.records import Stamp
from pedcue.service.recorder import logs
from pedcue.service.recorder.outputs import recorder_outputs
from pedcue.service.recorder.shelf import Shelf
from pedcue.service.replay import find_drives
from pedcue.settings import Settings
from pedcue.settings.device import Recorder
from pedcue.settings.layers import Layers
from pedcue.sources.video import read_video
from pedcue.update.durable import why_not_lasting
from support.drives import crosser, reports, send
from support.stories import SIZE_PX

MB = 1 << 20
STRIPES = np.broadcast_to(np.uint8(np.arange(SIZE_PX[0]) // 8 % 2 * 255)[:, None], (720, 1280, 3))
RMC = sentence("GPRMC", "235959.50", "A", "4807.038", "N", "01131.000", "W", 10.0, 90.0, "230394")


@pytest.fixture(scope="module")
def drive():
    """Warnings from about 19 to 23 s."""
    return list(reports(crosser(22), seconds=50, image=STRIPES.copy()))


def record(drive, folder, live=False, **settings):
    logs, outputs = recorder_outputs(Recorder(str(folder), **settings), live=live)
    send(drive, *outputs)
    return logs


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_pieces_around_a_warning_are_marked_and_together_replay_exactly(
    drive, tmp_path, monkeypatch
):
    monkeypatch.setattr(logs, "PIECE_S", 8.5)
    record(drive, tmp_path)
    marked = [int(name[:8]) for name in names(tmp_path) if "incident" in name]
    assert (marked, len(names(tmp_path))) == ([2, 3, 4], 6)
    (found,), troubles = find_drives([tmp_path])
    assert not troubles
    again = [report.message.pedestrians for report in found.reports(Layers())]
    assert again == [report.message.pedestrians for report in drive]


def test_no_picture_is_stored_unless_asked_for(drive, tmp_path):
    record(drive, tmp_path)
    assert names(tmp_path) == ["00000001-incident.mcap"]
    assert Settings().recorder.folder is None


@pytest.mark.parametrize("blur", [True, False])
def test_a_clip_runs_from_8_s_before_to_4_s_after_with_heads_blurred(drive, tmp_path, blur):
    record(drive, tmp_path, clips=True, **{} if blur else {"blur_heads": False})
    (path,) = tmp_path.glob("*.mp4")
    warned = [report.message for report in drive if report.message.cue == "warning"]
    frames = list(read_video(path))
    assert path.stem.endswith(f"-{round((warned[0].t - 8) * 1000)}")
    assert frames[-1].t_s == pytest.approx(8 + warned[-1].t - warned[0].t + 4, abs=0.15)

    near = next(m for m in warned if m.pedestrians[0].box[3] - m.pedestrians[0].box[1] > 230)
    image = frames[round((near.t - warned[0].t + 8) * 10)].image
    left, top, right, bottom = np.multiply(near.pedestrians[0].box, 480 / 1280).astype(int)
    head, legs = (image[row, left + 4 : right - 4, 1].std() for row in (top + 8, bottom - 8))
    assert legs > 60 and (head < 20) == blur


def test_a_clip_that_is_never_closed_holds_all_but_its_last_two_seconds(drive, tmp_path):
    _, outputs = recorder_outputs(Recorder(str(tmp_path / "on"), clips=True), live=False)
    for report in drive[:221]:
        for output in outputs:
            output.send(report)
    (path,) = shutil.copytree(tmp_path / "on", tmp_path / "cut").glob("*.mp4")
    start_s = int(path.stem.rpartition("-")[2]) / 1000
    assert start_s + max(frame.t_s for frame in read_video(path)) > 22 - 2
    send([], *outputs)


def fill(folder, sizes_mb):
    for name, size_mb in sizes_mb.items():
        with (folder / name).open("wb") as file:
            file.truncate(size_mb * MB)


def test_the_oldest_routine_goes_first_then_the_oldest_incident_and_never_another_file(tmp_path):
    ours = ["00000001-incident.mcap", "00000001-0badcafe-50.mp4", "00000002.mcap"]
    ours += ["00000003-incident.mcap", "00000004.mcap"]
    fill(tmp_path, dict.fromkeys(ours, 10) | {"notes.mcap": 500, "00000001.mp4": 500})
    gone = []
    for max_mb in (62, 52, 42, 32, 22):
        before = set(names(tmp_path))
        assert Shelf(tmp_path, max_mb * MB, must_last=False).next_log().name > "00000003.mcap"
        gone += before - set(names(tmp_path))
    assert gone == [ours[2], ours[4], ours[1], ours[0]]


def test_a_disk_that_others_fill_costs_routine_driving_but_no_incident(tmp_path, monkeypatch):
    fill(tmp_path, {"00000001-incident.mcap": 10, "00000002.mcap": 10})
    usage = namedtuple("usage", "total used free")(512 * MB, 512 * MB, 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(PedcueError, match="the disk is full"):
        Shelf(tmp_path, 4096 * MB, must_last=False).next_log()
    assert names(tmp_path) == ["00000001-incident.mcap"]


def test_trouble_is_named_once_and_recording_resumes(drive, tmp_path, caplog):
    (folder := tmp_path / "drives").write_text("in the way")
    logs, _ = recorder_outputs(Recorder(str(folder)), live=False)
    for report in drive[:120]:
        logs.send(report)
    assert logs.problem and caplog.text.count("will keep trying") == 1
    folder.unlink()
    send(drive[120:], logs)
    assert (logs.problem, names(folder)) == (None, ["00000001-incident.mcap"])


def test_a_disk_that_stalls_holds_up_no_frame_and_loses_none(drive, tmp_path, monkeypatch):
    if why := why_not_lasting(tmp_path):
        pytest.skip(f"the temporary folder is {why}")
    answers = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: answers.wait())
    _, outputs = recorder_outputs(Recorder(str(tmp_path), clips=True), live=True)
    for report in drive:
        for output in outputs:
            output.send(report)
    answers.set()
    send([], *outputs)
    for thread in threading.enumerate():
        if thread.name == "output":
            thread.join(30)
    assert len(list(find_drives([tmp_path])[0][0].as_given())) == len(drive)


def test_gps_gives_time_and_position_and_the_time_outlasts_the_fix():
    signals = Signals()
    assert signals.stamp(0, 7) == Stamp(7, None, None, None, None)
    signals.hear("gps", 100, read_sentence(RMC.decode()).heard)
    assert signals.stamp(101, 7) == Stamp(7, 764467200.5, "gps", 48.1173, -11.516667)
    assert signals.stamp(160, 66) == Stamp(66, 764467259.5, "gps", None, None)
    assert "48.1" not in str(signals.health("gps", "", None, 101))


def test_the_units_own_clock_counts_only_once_it_is_synchronised(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "SYNCHRONISED", tmp_path / "synchronized")
    inputs = live.LiveInputs(Settings())
    assert inputs.stamp(3) == Stamp(3)
    live.SYNCHRONISED.touch()
    assert inputs.stamp(3).clock == "system"


def test_a_log_holds_each_stamp_once(drive, tmp_path):
    stamps = [Stamp(second, 1e9 + second, "gps") for second in range(3)]
    record([replace(r, stamp=stamps[int(r.message.t)]) for r in drive[:30]], tmp_path)
    assert [r.stamp for r in find_drives([tmp_path])[0][0].as_given()][::10] == stamps
