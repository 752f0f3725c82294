"""Runs the street network on its own thread, while the frame loop finishes the last frame."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Protocol

from pedcue.perception.detection_stage import Detected
from pedcue.records import Frame
from pedcue.system.worker import Worker

_POLL_S = 0.02
_STOP_S = 1.5  # a detection cycle on the slowest board
_MOST_WAITING = 2  # each holds one of the camera's few buffers


class Feed(Protocol):
    @property
    def exhausted(self) -> bool: ...

    def take(self, timeout_s: float) -> Frame | None: ...


class Lookahead:
    """It stays at most one detection cycle ahead of the frame loop.

    A frame that waits only grows older. So for a `live` camera it starts each cycle late enough
    that it ends just as the loop comes back for it.
    """

    def __init__(self, feed: Feed, detect: Callable[[Frame], Detected], live: bool = False) -> None:
        self._feed, self._detect, self._live = feed, detect, live
        self._cycle_taken_s: float | None = None
        self._loop_busy_s = self._start_at_s = 0.0
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Frame, Detected]] = deque()
        self._error: Exception | None = None
        self._started = self._drained = False
        self._worker = Worker("detection", self._work)

    @property
    def exhausted(self) -> bool:
        return self._drained and not self._waiting

    def take(self, timeout_s: float | None) -> tuple[Frame, Detected] | None:
        """The next frame, with what was detected in it. Raises what `detect` raised."""
        if not self._started:
            self._started = True
            self._worker.start()
        with self._changed:
            if self._cycle_taken_s is not None:
                self._loop_busy_s = time.monotonic() - self._cycle_taken_s
                self._cycle_taken_s, self._start_at_s = None, 0.0
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting or self._error or self._drained, timeout_s)
            if self._error and not self._waiting:
                raise self._error
            if not self._waiting:
                return None
            _, found = taken = self._waiting.popleft()
            if self._live and found.maps:
                self._cycle_taken_s = time.monotonic()
                self._start_at_s = self._cycle_taken_s + self._loop_busy_s - found.took_s
            self._changed.notify_all()
            return taken

    def close(self) -> None:
        with self._changed:
            self._worker.stopping.set()
            self._changed.notify_all()
        self._worker.stop(_STOP_S)
        while self._waiting:
            self._waiting.popleft()[0].release()

    def _work(self) -> None:
        while self._has_room():
            self._detect_one()

    def _has_room(self) -> bool:
        def ready() -> bool:
            has_cycle = any(found.maps for _, found in self._waiting)
            return self._worker.stopping.is_set() or not (
                has_cycle or len(self._waiting) >= _MOST_WAITING
            )

        with self._changed:
            self._changed.notify_all()
            self._changed.wait_for(ready)
            if (early_s := self._start_at_s - time.monotonic()) > 0:
                self._changed.wait(early_s)
            return not (self._worker.stopping.is_set() or self._drained or self._error)

    def _detect_one(self) -> None:
        if frame := self._feed.take(_POLL_S):
            try:
                self._waiting.append((frame, self._detect(frame)))
            except Exception as error:
                frame.release()
                self._error = error
        else:
            self._drained = self._feed.exhausted
