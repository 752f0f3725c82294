"""What the vehicle keeps of a drive."""

import os
import shutil
import threading
from collections import namedtuple
from dataclasses import replace

import numpy as np
import pytest

from pedcue.drivelog.finding import find_drives
from pedcue.drivelog.reader import LoggedDrive
from pedcue.drivelog.writer import DriveLog
from pedcue.errors import PedcueError
from pedcue.inputs import live
from pedcue.inputs.nmea import read_sentence
from pedcue.inputs.signals import Signals
from pedcue.outputs.sentences import sentence
from pedcue.recorder import logs
from pedcue.recorder.outputs import recorder_outputs
from pedcue.recorder.retention import Retention, piece_label
from pedcue.records import Stamp
from pedcue.settings import Settings
from pedcue.settings.device import Recorder
from pedcue.settings.layers import Layers
from pedcue.sources.video import read_video
from pedcue.storage.durable import why_not_lasting
from pedcue.storage.files import ANNOTATED_VIDEO_NOTE
from support import rig
from support.drives import crosser, logged, reports, scripted, send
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


def drive_in(folder):
    (found,), troubles, _ = find_drives([folder])
    assert not troubles
    return LoggedDrive(*found.paths)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_pieces_around_a_warning_are_marked_and_together_replay_exactly(
    drive, tmp_path, monkeypatch
):
    monkeypatch.setattr(logs, "PIECE_S", 8.5)
    record(drive, tmp_path)
    marked = [int(name[:8]) for name in names(tmp_path) if "incident" in name]
    assert (marked, len(names(tmp_path))) == ([2, 3, 4], 6)
    again = [report.message.pedestrians for report in drive_in(tmp_path).reports(Layers())]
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


def fill(folder, *ours):
    """Files of 10 MB that begin as the recorder's do."""
    for name in ours:
        if name.endswith(".mp4"):
            (folder / name).write_text(ANNOTATED_VIDEO_NOTE)
        else:
            label = piece_label(int(name[:8]))
            send(scripted([], 1), DriveLog(folder / name, durable=False, label=label))
        os.truncate(folder / name, 10 * MB)


def next_log(folder, max_mb, **settings):
    return Retention(Recorder(str(folder), max_mb, **settings), must_last=False).next_log()


OURS = ["00000001-incident.mcap", "00000001-0badcafe-50.mp4", "00000002.mcap"]
OURS += ["00000003-incident.mcap", "00000004.mcap"]


def test_the_oldest_routine_goes_first_and_then_if_asked_the_oldest_incident(tmp_path):
    fill(tmp_path, *OURS)
    gone = []
    for max_mb in (62, 52, 42, 32, 22):
        before = set(names(tmp_path))
        assert next_log(tmp_path, max_mb, overwrite_incidents=True).name > "00000003.mcap"
        gone += before - set(names(tmp_path))
    assert gone == [OURS[2], OURS[4], OURS[1], OURS[0]]


def test_no_incident_is_deleted_unasked(tmp_path):
    fill(tmp_path, *OURS)
    with pytest.raises(PedcueError, match=r"incidents fill recorder\.max_mb"):
        next_log(tmp_path, 32)
    assert names(tmp_path) == sorted([*OURS[:2], OURS[3]])


def test_a_file_that_only_has_the_name_of_a_piece_is_not_counted_numbered_on_or_touched(tmp_path):
    fill(tmp_path, "00000001.mcap", "00000002.mcap")
    logged(tmp_path / "20261231.mcap", scripted([], 1))  # by `run --log`
    shutil.copy(tmp_path / "00000001.mcap", tmp_path / "00000009.mcap")
    shutil.copy(rig.REPO / "tests/world/golden/bend.mcap", tmp_path / "20270101.mcap")
    for name in ("00000003-incident.mcap", "00000001-0badcafe-50.mp4", "notes.mcap"):
        (tmp_path / name).write_text("mine")
        os.truncate(tmp_path / name, 500 * MB)
    (tmp_path / "00000005.mcap").mkdir()
    before = names(tmp_path)
    assert next_log(tmp_path, 33).name == "00000004.mcap" and names(tmp_path) == before
    next_log(tmp_path, 12, overwrite_incidents=True)
    assert set(before) - set(names(tmp_path)) == {"00000001.mcap", "00000002.mcap"}


def test_the_pieces_of_0_2_0_become_private_and_go_in_their_turn(tmp_path):
    old = shutil.copy(rig.REPO / "tests/world/golden/bend.mcap", tmp_path / "00000007.mcap")
    old.chmod(0o644)
    assert next_log(tmp_path, 32).name == "00000008.mcap" and not old.stat().st_mode & 0o007
    next_log(tmp_path, 12)
    assert not old.exists()


def test_others_can_read_neither_logs_nor_clips(drive, tmp_path):
    record(drive, tmp_path, clips=True)
    assert [path.stat().st_mode & 0o027 for path in tmp_path.iterdir()] == [0, 0]


def test_a_disk_that_others_fill_costs_routine_driving_but_no_incident(tmp_path, monkeypatch):
    fill(tmp_path, "00000001-incident.mcap", "00000002.mcap")
    usage = namedtuple("usage", "total used free")(512 * MB, 512 * MB, 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(PedcueError, match="the disk is full"):
        next_log(tmp_path, 4096, overwrite_incidents=True)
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
    assert len(list(drive_in(tmp_path).as_given())) == len(drive)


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
    assert [r.stamp for r in drive_in(tmp_path).as_given()][::10] == stamps
