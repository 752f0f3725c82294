"""One JSON line for each frame."""

import contextlib
import os
import sys
from collections import deque
from pathlib import Path

import msgspec

from pedcue.errors import PedcueError
from pedcue.outputs.report import Report
from pedcue.storage.files import has_content

MARK = r'\A\{"schema":\d+,"boot":"\w+","seq":\d+,"frame":'
_MOST_HELD_LINES = 1000


class JsonLines:
    """Writes to `path`, or to standard output for "-". A file only ever holds whole lines.

    An old file is kept until the first frame comes. Faults before that are held back until then.
    """

    def __init__(self, path: Path) -> None:
        self._name = "standard output" if str(path) == "-" else path
        self._path = path
        self._fd: int | None = None
        self._holds_old_run = False
        self._lines: deque[bytes] = deque(maxlen=_MOST_HELD_LINES)
        if str(path) == "-":
            self._fd = os.dup(sys.stdout.fileno())
        elif not path.is_fifo():
            self._fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
            self._holds_old_run = has_content(path)

    def send(self, report: Report) -> None:
        if self._fd is None:  # not before now, since opening a named pipe waits for its reader
            self._fd = os.open(self._path, os.O_WRONLY)
        self._lines.append(msgspec.json.encode(report.message) + b"\n")
        if self._holds_old_run:
            if report.message.frame is None:
                return
            os.ftruncate(self._fd, 0)
            self._holds_old_run = False
        while self._lines:
            self._write(self._fd, self._lines.popleft())

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)

    def _write(self, fd: int, line: bytes) -> None:
        written = 0
        try:
            while written < len(line):
                written += os.write(fd, line[written:])
        except BrokenPipeError:
            raise
        except OSError as error:
            if written:
                with contextlib.suppress(OSError):
                    os.ftruncate(fd, os.lseek(fd, -written, os.SEEK_CUR))
            raise PedcueError(f"{self._name}: {error.strerror}") from None
