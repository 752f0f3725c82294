"""A whole Debian under qemu: a real kernel, udev and systemd, a V4L2 camera, USB, and a power plug.

Its clock counts instructions, so it is always as fast as a small Pi, however busy the host is.
"""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from pathlib import Path

from support import rig

INSTALL = "/srv/pedcue/deploy/install.sh --usb-camera --wheel /srv/pedcue/dist/*.whl"
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qy --no-install-recommends"
INSTALL_PACKAGE = f"{APT} install /srv/packages/pedcue_*.deb"
# On the guest's clock. The host's counts only when the guest does not answer at all.
PATIENCE_S = 150
SILENCE_S = 900
SETTINGS = """
[capture]
source = "/dev/video0"
width_px = 320
fps = 5
[serial]
port = "/dev/ttyS1"
"""
_TOOLS = ("mmdebstrap", "mkfs.ext4", "mformat", "qemu-img", "qemu-system-x86_64", "sfdisk")
COUNTED_CLOCK = ["-icount", "shift=0"]
# No AVX2: qemu 7.2 emulates it slowly, and NumPy crashes on it.
PLAIN_CPU = ["-cpu", "Nehalem"]
# Without norandmaps, qemu would translate the C library again for each process.
KERNEL_OPTIONS = (
    "console=ttyS0 quiet mitigations=off audit=0 systemd.show_status=0 norandmaps"
    " systemd.journald.forward_to_console=1 cryptomgr.notests init_on_alloc=0 nokaslr"
    " modprobe.blacklist=ata_piix,ata_generic,floppy,pcspkr,i2c_piix4,evdev,button,psmouse"
)

Summary = namedtuple("Summary", "seq status reason cue valid_ms age_ms model sent left_out")


def a_frame(model=0):
    return lambda summary: summary.age_ms and summary.model == str(model)


def why_unavailable():
    if os.geteuid() != 0 or not all(map(shutil.which, _TOOLS)):
        return f"needs root, {', '.join(_TOOLS)}"
    return None


def kept_folder(tmp_path_factory):
    """For downloads, which $PEDCUE_MACHINE keeps between runs."""
    kept = os.environ.get("PEDCUE_MACHINE")
    return Path(kept or tmp_path_factory.getbasetemp() / "machine").resolve()


def build(folder, package, key_file):
    """Gives the folder of the disks fresh.img and installed.img, and of their kernel."""
    (files := folder / "etc-pedcue").mkdir(parents=True, exist_ok=True)
    (files / "pedcue.toml").write_text(SETTINGS)
    (files / "signing.pub").write_text(key_file.read_text())
    (wheel,) = package.parent.glob("*x86_64.whl")
    command = [Path(__file__).with_name("machine.sh"), folder, wheel, package, _earlier(package)]
    subprocess.run(command, env=os.environ | {"PYTHON": sys.executable}, check=True)
    return folder


def _earlier(package):
    """The same package under a lower version, since no earlier release had one."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["dpkg-deb", "--control", package, folder], check=True)
        control = Path(folder, "control")
        control.write_text(re.sub("Version: .*", "Version: 0.1.9", control.read_text()))
        subprocess.run("tar --zstd -cf control.tar.zst ./*", shell=True, cwd=folder, check=True)
        earlier = shutil.copy(package, package.with_name("earlier.deb"))
        subprocess.run(["ar", "r", earlier, "control.tar.zst"], cwd=folder, check=True)
    return earlier


def fat_stick(folder):
    """An image of a FAT stick that holds what `folder` does."""
    image = folder.with_suffix(".img")
    subprocess.run(["mformat", "-C", "-T", "131072", "-F", "-i", image, "::"], check=True)
    subprocess.run(["mcopy", "-s", "-i", image, *folder.iterdir(), "::"], check=True)
    return image


class _Channel:
    """qemu's JSON protocol, which both its monitor and its agent in the guest speak."""

    def __init__(self, listener):
        listener.settimeout(SILENCE_S)
        with listener, listener.accept()[0] as connection:
            connection.settimeout(SILENCE_S)
            self._file = connection.makefile("rw")

    def ask(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._file, flush=True)
        for reply in map(json.loads, self._file):
            assert "error" not in reply, reply
            if "return" in reply:
                return reply["return"]
        raise AssertionError("qemu has ended")

    def close(self):
        self._file.close()


class Machine:
    """Starts from a copy of `disk`, beside which the kernel lies, and keeps what it writes."""

    def __init__(self, folder, disk):
        self.folder, self.disk = folder, folder / "disk.qcow2"
        self._kernel_folder = disk.parent
        self._process = None
        command = ["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", disk, self.disk]
        subprocess.run(command, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut_power()

    def boot(self, kernel_options="", *, partition=None, stick=None):
        """`partition` and `stick` are images of disks that are there from the start."""
        options = [*PLAIN_CPU, *COUNTED_CLOCK, "-device", "qemu-xhci"]
        options += ["-kernel", self._kernel_folder / "vmlinux"]
        options += ["-initrd", self._kernel_folder / "initrd.img"]
        self._power_on([*options, "-append", f"root=/dev/vda {KERNEL_OPTIONS} {kernel_options}"])
        if partition:
            self.attach(partition)
        if stick:
            self.insert(stick)
        self.monitor.ask("cont")
        self._agent.ask("guest-ping")
        return self

    def _power_on(self, options):
        """It waits for the monitor's `cont`."""
        command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-m", "1024", "-S"]
        command += [*options, "-device", "virtio-rng"]
        command += ["-drive", f"file={self.disk},if=virtio,format={self.disk.suffix[1:]}"]
        command += ["-serial", f"file:{self.folder}/console"]
        command += ["-serial", f"file:{self.folder}/ttyS1"]
        with tempfile.TemporaryDirectory() as short:  # a socket's path has at most 107 bytes
            monitor, agent = (
                socket.create_server(f"{short}/{name}", family=socket.AF_UNIX)
                for name in ("monitor", "agent")
            )
            command += ["-qmp", f"unix:{short}/monitor", "-device", "virtio-serial"]
            command += ["-chardev", f"socket,id=agent,path={short}/agent"]
            command += ["-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
            self.monitor, self._agent = _Channel(monitor), _Channel(agent)
        self.monitor.ask("qmp_capabilities")

    def cut_power(self):
        """Whatever the guest has not yet sent to its disks is lost."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
            self.monitor.close()
            self._agent.close()

    def attach(self, partition):
        self._add_disk("virtio-blk-pci", partition)

    def insert(self, stick):
        self._add_disk("usb-storage", stick)

    def _add_disk(self, kind, image):
        self.monitor.ask("blockdev-add", driver="file", filename=str(image), **{"node-name": kind})
        self.monitor.ask("device_add", driver=kind, drive=kind)

    def plug_serial_adapter(self, port):
        """An FTDI adapter, whose far end `summaries(port)` reads."""
        backend = {"type": "file", "data": {"out": str(self.folder / port)}}
        self.monitor.ask("chardev-add", id=port, backend=backend)
        self.monitor.ask("device_add", driver="usb-serial", chardev=port, id=port)

    def unplug(self, port):
        self.monitor.ask("device_del", id=port)

    def run(self, script, check=True):
        """As root. Gives the output, with that of errors."""
        arguments = {"path": "/bin/sh", "arg": ["-ec", f"exec 2>&1\n{script}"]}
        pid = self._agent.ask("guest-exec", **arguments, **{"capture-output": True})["pid"]

        def ended():
            status = self._agent.ask("guest-exec-status", pid=pid)
            return status["exited"] and status

        status = self.wait_for(ended, script)
        output = base64.b64decode(status.get("out-data", "")).decode().strip()
        assert not check or status.get("exitcode") == 0, f"{script}\n{output}"
        return output

    def write(self, path, text):
        data = base64.b64encode(text.encode()).decode()
        self.run(f"echo {data} | base64 -d | install -D -m644 /dev/stdin {path}")

    def show(self, name, unit="pedcue"):
        return self.run(f"systemctl show --value -p {name} {unit}")

    def journal(self):
        """Of this boot. Reading it costs the guest nothing, and works after a power cut."""
        return (self.folder / "console").read_text(errors="replace")

    def set_camera(self, control, value=1):
        """One of vivid's controls, which include faults of every kind."""
        # Just after a boot, udev may still be about to set the camera's movement.
        self.run(f"udevadm settle; v4l2-ctl --set-ctrl {control}={value}")

    def next_summary(self, condition, port="ttyS1"):
        """Waits for a PCUEF sentence, newer than this call, that meets the condition."""
        seen = len(self.summaries(port))
        return self.wait_for(
            lambda: next(filter(condition, self.summaries(port)[seen:]), None), "a sentence"
        )

    def summaries(self, port="ttyS1"):
        sent = (self.folder / port).read_bytes()
        return [Summary(*fields) for fields in rig.sentences_in(sent, "PCUEF")]

    def wait_for(self, condition, what):
        deadline_s = self.now_s() + PATIENCE_S
        while not (result := condition()):
            assert self.now_s() < deadline_s, f"gave up on {what}\n{self.journal()[-4000:]}"
            time.sleep(0.25)
        return result

    def wait_for_journal(self, text):
        self.wait_for(lambda: text in self.journal(), repr(text))

    def now_s(self):
        return self._agent.ask("guest-get-time") / 1e9
