"""A card as Imager leaves it, and a machine that starts from it as a Pi's firmware would.

The facts are from Raspberry Pi's sources: pi-gen for the partitions and cmdline.txt, and rpi-imager
for the files that it adds.
"""

import contextlib
import functools
import glob
import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from support import rig
from support.machine import COUNTED_CLOCK, KERNEL_OPTIONS, PLAIN_CPU, Machine

MB = 1 << 20
BOOT_START_MB, BOOT_MB, ROOT_MB = 8, 200, 1200
PASSWORD_HASH = "$5$imager$ThisIsWhatImagerWroteForTheFittersLogin0000"
WIFI_PASSWORD = "the-depot-s-wifi-password"
IMAGER = {
    "cmdline.txt": "console=serial0,115200 console=tty1 root=PARTUUID=0badcafe-02 rootfstype=ext4 "
    "fsck.repair=yes rootwait resize cfg80211.ieee80211_regdom=GB ds=nocloud;i=rpi-imager-1",
    "config.txt": "auto_initramfs=1\n",
    "meta-data": "instance-id: rpi-imager-1\n",
    "user-data": "#cloud-config\nhostname: depot-pi\nruncmd: [touch /etc/imager-was-here]\n"
    f'user: {{name: fitter, lock_passwd: false, passwd: "{PASSWORD_HASH}"}}\n',
    "network-config": f"# {WIFI_PASSWORD}\nnetwork: {{config: disabled}}\n",
}
_PATIENCE_S = 900
# The verdict needs AVX2. With ERMS, memory would be copied a byte at a time.
_FOR_THE_SERVICE = "-cpu", "Haswell-v4,-erms,-pcid,-x2apic,-tsc-deadline,-invpcid,-spec-ctrl"


def build_system(folder, release):
    script = Path(__file__).with_name("pi_card.sh")
    subprocess.run(
        [script, folder, release], env=os.environ | {"PYTHON": sys.executable}, check=True
    )
    return folder


class _Archive(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class CardMachine(Machine):
    """Its network reaches only the archive, and its page is at `page_port` of the loopback."""

    def __init__(self, folder, system, imager=IMAGER):
        self.folder, self.disk, self._system = folder, folder / "card.raw", system
        self._process, self.page_port = None, rig.free_port()
        self._fat = ["-i", f"{self.disk}@@{BOOT_START_MB}M"]
        root_mb = BOOT_START_MB + BOOT_MB
        with self.disk.open("wb") as file:
            file.truncate(8000 * MB)
        table = f"label-id: 0x0badcafe\n{BOOT_START_MB}M,{BOOT_MB}M,c\n{root_mb}M,{ROOT_MB}M,83\n"
        subprocess.run(["sfdisk", "-q", self.disk], input=table, text=True, check=True)
        subprocess.run(["mformat", *self._fat, "-F", "-T", str(BOOT_MB * 2048)], check=True)
        root = ["-L", "rootfs", "-E", f"offset={root_mb * MB}", "-d", system / "root"]
        subprocess.run(["mkfs.ext4", "-q", *root, self.disk, f"{ROOT_MB}M"], check=True)
        (written := folder / "imager").mkdir()
        shutil.copy(system / "initramfs8", written)
        for name, text in imager.items():
            (written / name).write_text(text)
        self.copy_on(written)
        handler = functools.partial(_Archive, directory=system / "archive")
        self._archive = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=self._archive.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.cut_power()
        self._archive.shutdown()
        self._archive.server_close()
        self.disk.unlink()

    def copy_on(self, folder):
        """As a desktop does, on to the boot partition."""
        subprocess.run(["mcopy", "-so", *self._fat, *folder.iterdir(), "::"], check=True)

    def boot_file(self, name):
        return subprocess.run(["mtype", *self._fat, f"::{name}"], capture_output=True).stdout

    def boot_partition(self):
        with self.disk.open("rb") as file:
            file.seek(BOOT_START_MB * MB)
            return file.read(BOOT_MB * MB)

    def boot(self, *, cable=True, devices=()):
        """Only a start under the overlay runs the service, which needs the counted clock."""
        config = dict(re.findall(r"^(\w+)=(.*)", self.boot_file("config.txt").decode(), re.M))
        cmdline = self.boot_file(config.get("cmdline", "cmdline.txt")).decode().partition("\n")[0]
        # A Pi's kernel has its drivers built in. Debian's first initrd stands for those.
        initrd = self._system / "initrd.img"
        if config.get("auto_initramfs") == "1":
            (initrd := self.folder / "initrd").write_bytes(self.boot_file("initramfs8"))
        options = [*_FOR_THE_SERVICE, *COUNTED_CLOCK] if "overlayroot" in cmdline else [*PLAIN_CPU]
        options += ["-no-reboot", "-kernel", self._system / "vmlinuz", "-initrd", initrd, *devices]
        options += ["-append", cmdline.replace("console=tty1", KERNEL_OPTIONS)]
        archive = f"cmd:socat STDIO TCP:127.0.0.1:{self._archive.server_port}"
        forwards = (
            f"guestfwd=tcp:10.0.2.100:80-{archive},hostfwd=tcp:127.0.0.1:{self.page_port}-:8080"
        )
        options += ["-netdev", f"user,id=cable,restrict=on,{forwards}"]
        self._power_on([*options, "-device", "virtio-net,netdev=cable,romfile="])
        self.plug_cable(cable)
        self.monitor.ask("cont")
        return self

    def plug_cable(self, is_in=True):
        self.monitor.ask("set_link", name="cable", up=is_in)

    def led(self):
        """Each level that it has been given in this start."""
        return (self.folder / "ttyS1").read_text().split()

    def wait_for_console(self, text):
        """It cannot use the guest's clock, since no agent runs before systemd does."""

        def is_there():
            has_ended, said = self._process.poll() is not None, self.journal()
            assert text in said or not (has_ended or "first start failed" in said), said[-4000:]
            return text in said

        try:
            rig.wait_for(is_there, repr(text), _PATIENCE_S, self._unhindered_s)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.journal()[-4000:]}") from None

    def _unhindered_s(self):
        """The host's clock, less the time for which a busy host kept qemu waiting for a core."""
        waits_ns = [0]
        # Threads come and go during the search, and this glob ignores every OSError.
        for path in glob.glob(f"/proc/{self._process.pid}/task/*/schedstat"):  # noqa: PTH207
            with contextlib.suppress(OSError):  # the thread has just ended
                waits_ns.append(int(Path(path).read_text().split()[1]))
        return time.monotonic() - max(waits_ns) / 1e9

    def wait_for_restart(self):
        self.wait_for_console("reboot: Restarting system")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_PATIENCE_S)
        self.cut_power()
