"""The one rule on what a command may overwrite, and the one way to replace a file whole."""

import contextlib
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from pedcue.errors import PedcueError

PICTURE_NOTE = "Drawn by pedcue"
"""Goes into the metadata of every plot and picture."""
ANNOTATED_VIDEO_NOTE = "Cues drawn by pedcue"

PRIVATE_MODE = 0o640
"""For files with positions or pictures, which not every user of the computer may read."""

_SEARCHED_BYTES = 32 << 10
_forced = ContextVar("forced", default=False)


@contextmanager
def forcing(force: bool = True) -> Iterator[None]:
    """What --force does: inside, `check_replaceable` refuses nothing."""
    token = _forced.set(force)
    try:
        yield
    finally:
        _forced.reset(token)


def check_replaceable(path: Path, mark: str | None = None) -> None:
    """Call it before the work begins. Refuses a file that has content but lacks `mark`.

    Each kind of output has its own mark, so that it never overwrites another kind. An output that
    may be the only copy of something, such as a recording, has no mark.
    """
    if _forced.get() or not has_content(path) or (mark and has_mark(path, mark)):
        return
    raise PedcueError(
        f"{path}: may be your only copy of something, so it is never overwritten without --force"
    )


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def has_mark(path: Path, mark: str) -> bool:
    """Whether the regular expression `mark` is found near the file's start or end."""
    if not has_content(path):
        return False
    with path.open("rb") as file:
        start = file.read(_SEARCHED_BYTES)
        file.seek(max(len(start), path.stat().st_size - _SEARCHED_BYTES))
        return re.search(mark.encode(), start + file.read(), re.DOTALL) is not None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def open_private(path: Path) -> BinaryIO:
    """Empties the file, or makes it, for its owner to write and their group to read."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, PRIVATE_MODE)
    make_private(path)
    return os.fdopen(descriptor, "wb")


def make_private(path: Path) -> None:
    with contextlib.suppress(PermissionError):  # FAT has no modes
        if path.is_file() and (mode := path.stat().st_mode & 0o777) & ~PRIVATE_MODE:
            path.chmod(mode & PRIVATE_MODE)


def printable(path: Path | str) -> str:
    """The path as valid Unicode. A file's name may be any bytes."""
    return os.fsencode(path).decode(errors="replace")


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def fingerprint(path: Path) -> int | None:
    """A checksum of the file's middle and size. Dashcams reuse both names and sizes."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        file.seek((size := path.stat().st_size) // 2)
        return zlib.crc32(file.read(_SEARCHED_BYTES), size % (1 << 32))
