"""Starts the service that the page needs: through systemd on a unit, or itself on a desktop."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.outputs.status_file import SYSTEM_STATUS_FILE
from pedcue.setup.access import KEY_FILE, new_key, read_key
from pedcue.sources.camera import is_camera
from pedcue.storage.files import open_private
from pedcue.tap.protocol import OPEN_SETUP, socket_beside

_UNIT = Path("/usr/lib/systemd/system/pedcue-setup.service")
_POLL_S, _STOP_S = 0.05, 5.0


def is_installed() -> bool:
    return _UNIT.exists() and Path("/run/systemd/system").exists()


def open_on_unit() -> str:
    """Has systemd serve the page, without root and with its Wi-Fi network. Gives the key."""
    if os.geteuid() != 0:
        raise PedcueError("on a unit, run: sudo pedcue setup")
    if not KEY_FILE.exists():
        with open_private(KEY_FILE) as file:
            shutil.chown(KEY_FILE, group="pedcue")
            file.write(f"{new_key()}\n".encode())
            file.flush()
            os.fsync(file.fileno())
    key = read_key()
    # The file is made as the service's user, who owns its folder and must be able to replace it.
    for command, user in (
        (["systemctl", "start", "pedcue.service"], None),
        (["touch", str(SYSTEM_STATUS_FILE.with_name(OPEN_SETUP))], "pedcue"),
        (["systemctl", "start", _UNIT.name], None),
    ):
        if subprocess.run(command, user=user).returncode:
            raise PedcueError("the page does not open; see: journalctl -u pedcue -u pedcue-setup")
    return key


@contextlib.contextmanager
def own_run(
    source: str, config_files: Sequence[Path], assignments: Sequence[str], status_file: Path
) -> Iterator[Callable[[], None]]:
    """Starts `pedcue run` as a process. Gives a function that raises if that has ended."""
    command = [sys.executable, "-P", "-m", "pedcue", "run"]
    command += [] if is_camera(source) else ["--loop", "--realtime"]
    command += [f"--config={path}" for path in config_files]
    command += [*(f"--set={each}" for each in assignments), "--", source]
    with tempfile.TemporaryFile("w+") as said, subprocess.Popen(command, stderr=said) as run:

        def check() -> None:
            if run.poll() is not None:
                said.seek(0)
                raise PedcueError(
                    said.read().rpartition("Error: ")[2].strip() or "the run has ended"
                )

        try:
            while not socket_beside(status_file).exists():
                check()
                time.sleep(_POLL_S)
            yield check
        finally:
            run.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(_STOP_S)
            run.kill()
