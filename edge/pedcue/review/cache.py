"""What earlier reviews into a folder worked out, so that a log is read only when it is new."""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from pedcue import __version__
from pedcue.drivelog.finding import DriveFiles
from pedcue.drivelog.reader import Opening, read_opening
from pedcue.review.reviewed import Reviewed
from pedcue.world.parameters import PARAMETERS

FOLDER = ".pedcue-cache"

T = TypeVar("T")

_OPENINGS = "openings.json"
_DRIVE_FILE = re.compile(r"[0-9a-f]{16}\.json")


def digest(*parts: object) -> str:
    """A short hash of the parts and of pedcue's version."""
    text = ascii((__version__, *parts))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def settings_digest(layers: object) -> str:
    return digest(layers, PARAMETERS)


class Cache:
    """Everything in it can be computed again, so a file that does not open is no error."""

    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER
        self._known = self._read(_OPENINGS, dict[str, Opening]) or {}
        self._openings: dict[str, Opening] = {}
        self._states: dict[Path, str] = {}
        self._in_use: set[str] = set()

    def opening_of(self, log: Path) -> Opening:
        """A log is taken to be the same while its path, size and time are."""
        status = log.stat()
        state = digest(os.fspath(log.absolute()), status.st_size, status.st_mtime_ns)
        self._states[log] = state
        self._openings[state] = self._known.get(state) or read_opening(log)[0]
        return self._openings[state]

    def logs_digest(self, drive: DriveFiles) -> str:
        return digest(*(self._states[log] for log in drive.paths))

    def load(self, drive: DriveFiles) -> Reviewed | None:
        self._in_use.add(name := self._name(drive))
        found = self._read(name, Reviewed)
        return found if found and found.logs_digest == self.logs_digest(drive) else None

    def save(self, drive: DriveFiles, reviewed: Reviewed) -> None:
        self._write(self._name(drive), reviewed)

    def finish(self) -> None:
        """Deletes the drives that the page leaves out, since the folder may be passed on."""
        self._write(_OPENINGS, self._openings)
        for path in self.folder.iterdir():
            if _DRIVE_FILE.fullmatch(path.name) and path.name not in self._in_use:
                path.unlink()

    def _name(self, drive: DriveFiles) -> str:
        return f"{digest(drive.vehicle, drive.boot)}.json"

    def _read(self, name: str, kind: type[T]) -> T | None:
        with contextlib.suppress(OSError, ValueError):
            return msgspec.json.decode((self.folder / name).read_bytes(), type=kind)
        return None

    def _write(self, name: str, value: object) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(msgspec.json.encode(value))
