"""The installed service on a whole machine. Booting is slow, so each test is a long story."""

import contextlib
import re
import subprocess

import pytest

from pedcue import PedcueError, default_bundle
from pedcue.drivelog.finding import find_drives
from pedcue.drivelog.reader import LoggedDrive
from pedcue.review.job import review
from pedcue.sources.video import read_video
from support import machine_buses
from support.machine import INSTALL_PACKAGE, SETTINGS, a_frame, fat_stick
from support.reviews import table

pytestmark = pytest.mark.slow

OVERLAY = "overlayroot=tmpfs"  # all that raspi-config adds, and all that it can take away again
USE_PARTITION = """
cp /usr/share/pedcue/var-lib-pedcue.mount /etc/systemd/system/
systemctl enable --now var-lib-pedcue.mount
chown pedcue: /var/lib/pedcue
"""
RECORDER = '[recorder]\nfolder = "/var/lib/pedcue/drives"\nclips = true\n'
SLOW_IMPORTS = """
import ctypes, sys, time
class Slow:
    def find_spec(name, *_):
        if name == "pedcue.sources.usb":
            time.sleep(1)  # until the service is ready, and so is watched
            ctypes.PyDLL(None).sleep(6)  # holds the GIL
sys.meta_path.insert(0, Slow)
"""
CLOSE_WHILE_A_FRAME_IS_HELD = """
import av.logging
from pedcue.settings.device import Capture
from pedcue.sources.camera import open_camera
camera = open_camera("/dev/video0", Capture(width_px=320, fps=5))
frame = camera.read()
av.logging.set_level(av.logging.WARNING)
with av.logging.Capture() as complaints:
    camera.close()
    del camera, frame
print(complaints)
"""
# The camera's bars show nobody, so this hands the live recorder a man who is driven at.
AN_INCIDENT = """
import time, numpy as np
from pedcue import Bundle, Settings
from pedcue.measurements import Detection, DetectionCycle, Measurements
from pedcue.outputs.report import Report
from pedcue.recorder.outputs import recorder_outputs
from pedcue.settings.device import Recorder
from pedcue.world import World
world = World(Settings(), Bundle.load().world_models)
_, outputs = recorder_outputs(Recorder("/var/lib/pedcue/drives", clips=True), live=True)
image = np.arange(90 * 160 * 3, dtype=np.uint8).reshape(90, 160, 3)
for frame in range(400):
    t_s = frame / 10
    people = [Detection((75, 35, 85, 65), 0.9, 1)] * (t_s >= 9)
    measured = Measurements(frame=frame, t_s=t_s, size_px=(160, 90), cycle=DetectionCycle(people))
    step = world.step(measured)
    for person in step.message.pedestrians:
        step.message.cue = person.cue = "warning"
    for output in outputs:
        output.send(Report.of(step, measured, world, image=image))
    print(f"at {t_s} s")
    time.sleep(0.1 if t_s > 7 else 0.01)
"""


def a_fault(reason):
    return lambda summary: (summary.reason, summary.cue) == (reason, "unknown")


def test_the_hardened_service_outlives_its_camera_its_port_its_bus_and_a_hang(machine):
    # At a boot, the service may try the camera before udev has given it to the group video.
    machine.boot().run("udevadm settle; systemctl restart pedcue")
    machine.next_summary(a_frame())
    at_start = len(machine.journal())
    pid = machine.show("MainPID")
    assert "Seccomp:\t2" in machine.run(f"cat /proc/{pid}/status")

    machine.set_camera("inject_v4l2_buf_flag_error")
    for _ in range(2):
        machine.next_summary(a_frame())
    assert "keep trying" not in machine.journal()[at_start:], (
        "a torn frame was taken for a lost camera"
    )
    machine.set_camera("disconnect")
    machine.wait_for_journal("No such device")
    machine.set_camera("horizontal_movement", 3)  # still bars under a running clock
    machine.next_summary(a_fault("frozen"))
    machine.set_camera("horizontal_movement", 6)
    machine.next_summary(a_frame())
    assert machine.show("MainPID") == pid

    machine.wait_for(lambda: machine.show("WatchdogUSec") == "3s", "the short limit")
    machine.run("systemctl kill --signal=STOP pedcue")
    machine.wait_for_journal("Watchdog timeout (limit 3s)")
    machine.next_summary(a_frame())
    machine.run("systemctl stop pedcue")
    assert (machine.show("Result"), machine.show("ExecMainStatus")) == ("success", "0")

    machine.write("/tmp/close.py", CLOSE_WHILE_A_FRAME_IS_HELD)
    assert machine.run("/opt/pedcue/bin/python /tmp/close.py") == "[]"

    machine.run("sed -i s/ttyS1/ttyUSB0/ /etc/pedcue/pedcue.toml; rmmod vivid")
    machine_buses.set_up(machine)
    machine.run("systemctl start pedcue")
    for port in ("plugged", "replugged"):
        machine.plug_serial_adapter(port)
        machine.next_summary(a_fault("no_camera"), port)
        machine.unplug(port)
        machine.wait_for(lambda: "ttyUSB" not in machine.run("ls /dev"), "the adapter to go")
    machine_buses.check_buses(machine)
    machine.run("modprobe vivid")
    machine.wait_for(lambda: "uncalibrated" in machine.show("StatusText"), "the camera")
    # The bus says 36 km/h, and the camera's colour bars stand still.
    machine.wait_for(lambda: "speed_disputed" in machine.show("StatusText"), "the bus's speed")
    machine_buses.check_link_modes(machine)
    machine_buses.check_requests_and_fd(machine)


def test_neither_slow_imports_nor_a_damaged_partition_stop_a_start(machine, tmp_path):
    partition = new_partition(tmp_path)
    subprocess.run(["debugfs", "-w", "-R", "clri <2>", partition], check=True)
    subprocess.run(["debugfs", "-w", "-R", "ssv state 2", partition], check=True)
    machine.boot(partition=partition).run("systemctl stop pedcue")
    assert "failed" in machine.run(USE_PARTITION, check=False)
    machine.write("/opt/pedcue/lib/python3.11/site-packages/slow.py", SLOW_IMPORTS)
    machine.write("/opt/pedcue/lib/python3.11/site-packages/slow.pth", "import slow")
    machine.run("systemctl start pedcue")
    machine.next_summary(a_frame())
    assert machine.show("NRestarts") == "0"


def test_under_the_overlay_a_stick_s_update_outlives_power_cuts_and_a_late_partition(
    machine, signer, tmp_path
):
    partition = new_partition(tmp_path)
    machine.boot(partition=partition).run(f"systemctl stop pedcue\n{USE_PARTITION}\nsync")
    machine.cut_power()

    machine.boot(OVERLAY, partition=partition)
    assert machine.run("findmnt -no FSTYPE /") == "overlay"
    machine.set_camera("horizontal_movement", 3)  # leaves the one processor to the commands
    assert "read-only or an overlay" in machine.run(f"{INSTALL_PACKAGE} --reinstall", check=False)
    files = {"crossing.json": (default_bundle() / "crossing.json").read_bytes()}
    files["settings.toml"] = b"camera = {hfov_deg = 60, height_m = 1.3}"
    machine.insert(fat_stick(signer.stick(7, files)))
    machine.wait_for_journal("version 7 is on trial")
    machine.set_camera("horizontal_movement", 6)
    machine.next_summary(a_frame(model=7))
    machine.wait_for(lambda: "pedcue-sticks" not in machine.run("cat /proc/mounts"), "unmounting")
    machine.cut_power()

    machine.boot(OVERLAY, partition=partition, stick=fat_stick(signer.stick(8)))
    machine.set_camera("horizontal_movement", 3)
    machine.wait_for(lambda: "8-" in machine.run("ls /var/lib/pedcue/slots", False), "the copy")
    machine.cut_power()

    machine.boot(OVERLAY).next_summary(a_frame(model=0))
    machine.attach(partition)
    machine.next_summary(a_frame(model=7))
    machine.wait_for(lambda: "settings 7" in machine.show("StatusText"), "the stick's settings")
    assert machine.show("NRestarts") == "0"


def test_the_recorder_outlives_a_missing_a_frozen_and_a_full_disk_and_a_power_cut(
    machine, tmp_path
):
    partition = new_partition(tmp_path)
    machine.boot(partition=partition).run(f"systemctl stop pedcue\n{USE_PARTITION}")
    machine.write("/etc/pedcue/pedcue.toml", SETTINGS + RECORDER)
    machine.run("sync")
    machine.cut_power()

    def ages_ms(frames=8):
        seen = len(machine.summaries())
        machine.wait_for(lambda: len(machine.summaries()) >= seen + frames, "frames")
        return [int(each.age_ms) for each in machine.summaries()[seen:]]

    machine.boot(OVERLAY).next_summary(a_frame())
    machine.wait_for_journal("drives is on an overlay that is kept in memory")
    ages_ms()
    usual_ms = max(ages_ms())
    machine.attach(partition)
    machine.wait_for_journal("recording again")
    machine.run("fsfreeze --freeze /var/lib/pedcue")
    assert max(ages_ms(20)) < 2 * usual_ms
    machine.run("fsfreeze --unfreeze /var/lib/pedcue")
    machine.run("cat /dev/zero > /var/lib/pedcue/filler", check=False)
    machine.wait_for_journal("No space left on device; will keep trying")
    assert max(ages_ms()) < 2 * usual_ms
    machine.run("rm /var/lib/pedcue/filler")
    machine.wait_for(lambda: machine.journal().count("recording again") == 2, "the recorder")
    ages_ms(13)
    machine.cut_power()
    assert "Watchdog" not in machine.journal()

    copy_off(partition, tmp_path)
    drive = LoggedDrive(*find_drives([tmp_path / "drives"]).drives[-1].paths)
    *_, before, last = (report.message for report in drive.as_given())
    lost = int(machine.summaries()[-1].seq) - last.seq
    assert 0 <= lost * (last.t - before.t) <= 2
    assert drive.cut_off and not list(tmp_path.glob("drives/*.mp4"))


def test_an_incident_that_ends_in_a_power_cut_keeps_its_clip(machine, tmp_path):
    partition = new_partition(tmp_path)
    machine.boot(partition=partition).run(f"systemctl stop pedcue\n{USE_PARTITION}")
    machine.write("/srv/incident.py", AN_INCIDENT)
    machine.run("systemd-run --uid pedcue /opt/pedcue/bin/python -u /srv/incident.py")
    machine.wait_for_journal("at 12.0 s")
    machine.cut_power()
    cut_s = float(re.findall(r"at (\S+) s", machine.journal())[-1])

    copy_off(partition, tmp_path)
    review([tmp_path / "drives"], tmp_path / "out")
    (row,) = table(tmp_path / "out/incidents.csv")
    assert (row["t_s"], row["complete"]) == ("9.0", "no")
    assert 9 + float(row["length_s"]) >= cut_s - 2
    shown_s = []
    with contextlib.suppress(PedcueError):  # it may end in the middle of a picture
        shown_s.extend(1 + frame.t_s for frame in read_video(tmp_path / "out" / row["clip"]))
    assert shown_s[-1] >= cut_s - 2 and len(shown_s) >= 90


def copy_off(partition, folder):
    subprocess.run(["e2fsck", "-fy", partition], capture_output=True)
    subprocess.run(["debugfs", "-R", f"rdump /drives {folder}", partition], check=True)


def new_partition(folder):
    subprocess.run(["mkfs.ext4", "-q", "-L", "pedcue", folder / "state.img", "64M"], check=True)
    return folder / "state.img"
