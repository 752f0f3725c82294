"""Reads an update from a stick that is not trusted, and that may be pulled out at any time."""

import errno
import os
import stat
from pathlib import Path
from typing import Self

from pedcue.errors import PedcueError
from pedcue.update.manifest import MANIFEST, UPDATE_FOLDER, Refused


class Stick:
    """Opens only the names it is asked for, in any letter case, and follows no link."""

    def __init__(self, root: Path) -> None:
        """`root` is the top of the stick, or the update folder itself."""
        self._fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        if not (self.has(UPDATE_FOLDER) or self.has(MANIFEST)):
            os.close(self._fd)
            raise PedcueError(
                f"{root}: no {UPDATE_FOLDER} folder here; `pedcue-train bundle` makes and signs one"
            )

    def enter_update_folder(self) -> None:
        if self.has(UPDATE_FOLDER):
            root, self._fd = self._fd, self._open(UPDATE_FOLDER)
            os.close(root)

    def has(self, name: str) -> bool:
        return self._spelling(name) is not None

    def read(self, name: str, max_bytes: int) -> bytes:
        """Reads up to `max_bytes` + 1 bytes, so the caller can tell that a file is too large."""
        fd = self._open(name)
        try:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise Refused("unsafe_path", f"{name} is not a plain file")
            with open(fd, "rb", closefd=False) as file:
                return file.read(max_bytes + 1)
        except OSError as error:
            raise _unreadable(name, error) from None
        finally:
            os.close(fd)

    def _spelling(self, name: str) -> str | None:
        try:
            names = os.listdir(self._fd)  # noqa: PTH208
        except OSError as error:
            raise _unreadable(name, error) from None
        return name if name in names else next((n for n in names if n.lower() == name), None)

    def _open(self, name: str) -> int:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            return os.open(self._spelling(name) or name, flags, dir_fd=self._fd)
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise Refused("unsafe_path", f"{name} is a link") from None
            raise _unreadable(name, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._fd)


def _unreadable(name: str, error: OSError) -> Refused:
    return Refused("unreadable", f"{name}: {error.strerror}; was the stick pulled out early?")
