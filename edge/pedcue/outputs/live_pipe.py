"""A camera's JSON lines for another program, which must never be served an old one."""

import errno
import fcntl
import os
import select
import stat
import sys
import termios
from pathlib import Path

import msgspec

from pedcue.outputs.report import Report

_READ_AT_ONCE = os.O_RDONLY | os.O_NONBLOCK


def is_pipe(path: Path) -> bool:
    """A socket counts, since some programs give their children one for standard output."""
    if str(path) != "-":
        return path.is_fifo()
    return stat.S_IFMT(os.fstat(sys.stdout.fileno()).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)


class LivePipe:
    """The kernel would queue 64 KB, many seconds of cues, so each line replaces an unread one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._fd = os.dup(sys.stdout.fileno()) if str(path) == "-" else None
        self._line = b""

    def send(self, report: Report) -> None:
        if self._fd is None:
            self._fd = _open_if_it_has_a_reader(self._path)
        if self._fd is None or (unread := _take_back(self._fd)) is None:
            return
        # What is left is the rest of a line that the reader has begun, or another writer's.
        kept = unread.replace(self._line, b"")
        self._line = msgspec.json.encode(report.message) + b"\n"
        data = kept + self._line
        while data:
            data = data[os.write(self._fd, data) :]

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)


def _open_if_it_has_a_reader(path: Path) -> int | None:
    try:
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:
            return None
        raise
    os.set_blocking(fd, True)
    return fd


def _take_back(fd: int) -> bytes | None:
    """Reads back what is unread. None if it cannot, as from a socket or another user's pipe."""
    request = termios.TIOCOUTQ if stat.S_ISSOCK(os.fstat(fd).st_mode) else termios.FIONREAD
    if not (waiting := int.from_bytes(fcntl.ioctl(fd, request, bytes(4)), sys.byteorder)):
        return b""
    try:
        # Open only for now, or the real reader could go away unnoticed.
        with os.fdopen(os.open(f"/proc/self/fd/{fd}", _READ_AT_ONCE), "rb", 0) as pipe:
            return pipe.read(waiting) or b""
    except OSError:
        poll = select.poll()
        poll.register(fd, 0)
        # Once the reader has gone, only a write would say so.
        return b"" if poll.poll(0) else None
