"""Writes that survive a power cut, and the test of whether a folder can keep them."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from pedcue.storage.files import write_whole

MOUNT_TABLE = Path("/proc/self/mounts")
_IN_MEMORY = ("tmpfs", "ramfs", "devtmpfs")
_NO_ATOMIC_RENAME = ("vfat", "msdos", "exfat")


def write_synced(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(folder: Path) -> None:
    if not folder.parent.is_dir():
        make_folder(folder.parent)
    if not folder.is_dir():
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def replace_whole(path: Path, data: bytes) -> None:
    """After a cut at any moment, `path` holds all of the old data or all of the new."""
    write_whole(path, data)
    sync_folder(path.parent)


class _Mount(NamedTuple):
    device: str
    point: str
    kind: str
    options: str


def why_not_lasting(folder: Path) -> str | None:
    """None if what is written in `folder` will be there after a restart."""
    mount = _mount_of(folder.resolve())
    if upper := re.search(r"\bupperdir=([^,]+)", mount.options):
        # A read-only Pi's overlay is in memory, whereas a container's is on the host's disk.
        in_memory = _mount_of(Path(upper[1])).kind in _IN_MEMORY
        if in_memory or mount.device == "overlayroot":
            return "on an overlay that is kept in memory"
    if mount.kind in _IN_MEMORY:
        return f"on {mount.kind}, which is kept in memory"
    if mount.kind in _NO_ATOMIC_RENAME:
        return f"on {mount.kind}, which a power cut can corrupt"
    return "on a read-only file system" if "ro" in mount.options.split(",") else None


def _mount_of(path: Path) -> _Mount:
    lines = os.fsdecode(MOUNT_TABLE.read_bytes()).splitlines()
    mounts = (_Mount(*map(_unescaped, line.split(" ")[:4])) for line in reversed(lines))
    above = (mount for mount in mounts if path.is_relative_to(mount.point))
    return max(above, key=lambda mount: len(mount.point), default=_Mount("", "", "", ""))


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)
