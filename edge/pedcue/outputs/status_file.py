"""A small file that tells `pedcue status` how the running service is doing."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import msgspec

from pedcue.inputs.health import InputHealth
from pedcue.messages import StatusMessage
from pedcue.outputs.report import Report
from pedcue.storage.files import write_whole

SYSTEM_STATUS_FILE = Path("/run/pedcue/status.json")
MARK = r'\A\{"status":\{"schema":'
WORKING = "working"
_REWRITE_S = 1.0
_STALE_S = 3.0


class Watched(Protocol):
    name: str
    problem: str | None


class Snapshot(msgspec.Struct):
    status: StatusMessage
    written_s: float
    """On the monotonic clock, which all processes share."""
    fps: float
    links: dict[str, str]
    inputs: list[InputHealth] = []


class StatusFile:
    def __init__(
        self,
        path: Path,
        links: Callable[[], dict[str, str]],
        inputs: Callable[[], list[InputHealth]],
    ) -> None:
        self._path = path
        path.touch()  # so that a bad path is found now
        self._links, self._inputs = links, inputs
        self._last = Snapshot(StatusMessage(online=False), time.monotonic(), 0.0, {})

    def send(self, report: Report) -> None:
        now_s, last = time.monotonic(), self._last
        if now_s - last.written_s < _REWRITE_S and not report.status.differs_from(last.status):
            return
        fps = report.status.fps or 0.0
        self._last = Snapshot(report.status, now_s, fps, self._links(), self._inputs())
        write_whole(self._path, msgspec.json.encode(self._last))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def read_snapshot(path: Path) -> Snapshot | None:
    """None unless a frame loop has written it lately."""
    try:
        snapshot = msgspec.json.decode(path.read_bytes(), type=Snapshot)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return snapshot if 0 <= time.monotonic() - snapshot.written_s < _STALE_S else None
