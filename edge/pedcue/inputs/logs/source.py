"""A file of signals as bytes or lines, with a limit on how much is read without a reading."""

import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pedcue.errors import PedcueError

MOST_IDLE_LINES = 200_000
"""The limit before the first reading, and then for each second. A full CAN bus gives 20,000."""

_LONGEST_LINE = 4096
_START_BYTES = 64 << 10
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}


class LogSource:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise PedcueError(f"{path}: not a plain file, which it must be as it is read twice")
        self.path, self.line = path, 0
        """The number of the last line, or frame, that was read."""
        self._last_allowed = MOST_IDLE_LINES
        with self.opened() as file:
            self.start = file.read(_START_BYTES)

    def allow_more(self) -> None:
        self._last_allowed = self.line + MOST_IDLE_LINES

    def count(self, lines: int = 1) -> None:
        self.line += lines
        if self.line > self._last_allowed:
            raise self.refuse(
                f"more than {MOST_IDLE_LINES:,} lines without a speed or a yaw rate, "
                "or in one second"
            )

    def refuse(self, cause: str) -> PedcueError:
        return PedcueError(f"{self.path}, line {self.line}: {cause}")

    def lines(self) -> Generator[str, None, None]:
        """Bytes that are not UTF-8 are replaced, since a serial line has noise."""
        self.line = 0
        self.allow_more()
        with self.opened() as file:
            text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
            while line := text.readline(_LONGEST_LINE):
                self.count(1 if len(line) < _LONGEST_LINE else 100)
                yield line

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        try:
            with _OPENERS.get(self.path.suffix.lower(), open)(self.path, "rb") as file:
                yield file
        except (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error) as error:
            raise PedcueError(f"{self.path}: cannot be unpacked: {error}") from None
