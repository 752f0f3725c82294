"""The recorder's folder: what its files are called, which are its own, and which go first."""

import contextlib
import itertools
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from pedcue.drivelog.container import written_by
from pedcue.drivelog.reader import read_opening
from pedcue.errors import PedcueError
from pedcue.settings.device import Recorder
from pedcue.storage.durable import make_folder, why_not_lasting
from pedcue.storage.files import ANNOTATED_VIDEO_NOTE, has_mark, make_private

_NAME = re.compile(r"(\d{8})(\.mcap|-incident\.mcap|-[0-9a-f]{8}-\d+\.mp4)")
_HEADROOM_BYTES = 12 << 20
"""What may be written before room is made again."""
_MOST_LEFT_FREE_BYTES = 200 << 20


class _File(NamedTuple):
    is_incident: bool
    number: int
    path: Path
    size_bytes: int


def piece_label(number: int) -> str:
    """It goes into a piece's header, and with the file's name shows that the recorder wrote it."""
    return f"recorder piece {number}"


class Retention:
    """Files are numbered, since a Pi has no clock that outlasts a power cut.

    A file is counted and removed only if both its name and its content show it to be ours.
    """

    def __init__(self, settings: Recorder, *, must_last: bool) -> None:
        self.folder, self.number = Path(settings.folder or ""), 0
        self._settings, self._must_last = settings, must_last
        self._verdicts: dict[tuple[str, int], bool] = {}

    def check(self) -> None:
        # Without its disk, the folder may lie on a root that is kept in memory.
        if self._must_last and (why := why_not_lasting(self.folder)):
            raise PedcueError(f"{self.folder} is {why}")

    def next_log(self) -> Path:
        self.check()
        make_folder(self.folder)
        named = [found for path in self.folder.iterdir() if (found := _NAME.fullmatch(path.name))]
        files = self._own_among(named)
        self._make_room([each for each in files if each.number != self.number], files)
        newest = max([self.number, *(each.number for each in files)])
        taken = {int(found[1]) for found in named}
        self.number = next(each for each in itertools.count(newest + 1) if each not in taken)
        return self._log(self.number)

    def clip(self, name: str) -> Path:
        return self.folder / f"{self.number:08}-{name}"

    def keep(self, number: int) -> None:
        """Marks a log that this run has written as part of an incident. It may be open."""
        if (path := self._log(number)).exists():
            path.rename(path.with_stem(f"{path.stem}-incident"))

    def _log(self, number: int) -> Path:
        return self.folder / f"{number:08}.mcap"

    def _own_among(self, names: list[re.Match[str]]) -> list[_File]:
        """The recorder's own files, in the order of deletion: routine logs first, oldest first."""
        files, known, self._verdicts = [], self._verdicts, {}
        for name in names:
            with contextlib.suppress(OSError):  # someone may be moving it away
                status = (path := self.folder / name[0]).lstat()
                key = name[0], status.st_mtime_ns
                self._verdicts[key] = known[key] if key in known else _is_own(path, int(name[1]))
                if self._verdicts[key]:
                    if key not in known:
                        make_private(path)
                    files.append(_File(name[2] != ".mcap", int(name[1]), path, status.st_size))
        return sorted(files)

    def _make_room(self, spare: list[_File], files: list[_File]) -> None:
        """Deletes files, leaving room for updates. No incident is deleted for another's files."""
        disk, used = shutil.disk_usage(self.folder), sum(each.size_bytes for each in files)
        left_free = min(_MOST_LEFT_FREE_BYTES, disk.total // 4)
        free, cap = disk.free, (self._settings.max_mb << 20) - _HEADROOM_BYTES
        for file in spare:
            if used <= cap and free >= left_free:
                break
            if file.is_incident and not (
                self._settings.overwrite_incidents and used > min(cap, disk.total // 2)
            ):
                break
            file.path.unlink(missing_ok=True)
            used, free = used - file.size_bytes, free + file.size_bytes
        if free < left_free // 2:
            raise PedcueError(f"{self.folder}: the disk is full")
        kept = sum(each.size_bytes for each in files if each.is_incident)
        if kept > cap and not self._settings.overwrite_incidents:
            raise PedcueError(
                f"{self.folder}: incidents fill recorder.max_mb; copy them off and delete them, "
                "or set recorder.overwrite_incidents"
            )


def _is_own(path: Path, number: int) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix == ".mp4":
        return has_mark(path, ANNOTATED_VIDEO_NOTE)
    with path.open("rb") as file:
        writer = written_by(file) or ""
    if writer.startswith("pedcue "):
        return writer.endswith(f" {piece_label(number)}")
    # The pieces of 0.2.0 have no label. They count from 1, so a number that is a date is a user's.
    with contextlib.suppress(PedcueError):
        header = read_opening(path)[1] if number < 1_000_000 else None
        return header is not None and header.pedcue == "0.2.0"
    return False
