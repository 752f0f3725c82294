"""What the vehicle's outputs share: each has a thread, and sends only what is fresh."""

import threading
import time
from abc import abstractmethod
from collections import deque
from dataclasses import replace

from pedcue.outputs.report import Report
from pedcue.transport.connection import POLL_S, RETRY_S, Connection

_QUEUE_LENGTH = 64


class Link(Connection):
    """`send` never waits. A report that is not out within its `valid_ms` is dropped."""

    def __init__(self, name: str, retry_s: float = RETRY_S) -> None:
        super().__init__(name, retry_s)
        self._queue: deque[tuple[int, Report]] = deque(maxlen=_QUEUE_LENGTH)
        self._queued = threading.Event()
        self._run_has_failed = False

    def send(self, report: Report) -> None:
        self._queue.append((_clock_ms(), replace(report, image=None, further={})))
        self._queued.set()

    def note_ending(self, kind: type[BaseException] | None, *_: object) -> None:
        """Notes whether the run failed. Call it with `__exit__`'s arguments, before `close`."""
        self._run_has_failed = kind is not None

    def check(self) -> None:
        """Opens the link and closes it again, sending nothing."""
        self._connect()
        try:
            self._listen()
        finally:
            self._disconnect(orderly=True)

    @abstractmethod
    def _listen(self) -> None:
        """Takes in what has arrived, without waiting."""

    @abstractmethod
    def _deliver(self) -> None:
        """Waits until the far end can take more, and only then sends `_take_fresh()`."""

    def _take_fresh(self) -> list[tuple[int, Report]]:
        """The reports that are still valid, each with its time, from which a receiver sees lag."""
        waiting = [self._queue.popleft() for _ in range(len(self._queue))]
        now_ms = _clock_ms()
        return [(ms, report) for ms, report in waiting if now_ms - ms < report.message.valid_ms]

    def _serve(self) -> None:
        while self._queue or not self._worker.stopping.is_set():
            self._queued.wait(POLL_S)
            self._queued.clear()
            self._listen()
            if self._queue:
                self._deliver()
                self._note(None)


def _clock_ms() -> int:
    return time.monotonic_ns() // 1_000_000
