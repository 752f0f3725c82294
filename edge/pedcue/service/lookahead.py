"""The street network on its own thread, at work on the next look during the rest of this one."""

import threading
from collections import deque
from collections.abc import Callable

from pedcue.perception.search import Found
from pedcue.records import Frame
from pedcue.service.camera_feed import CameraFeed
from pedcue.service.file_feed import FileFeed

_POLL_S = 0.02
_MOST_WAITING = 2  # a camera lends few buffers


class Lookahead:
    """It stays at most one look ahead: any more would only make a live frame older."""

    def __init__(self, feed: FileFeed | CameraFeed, search: Callable[[Frame], Found]) -> None:
        self._feed, self._search = feed, search
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Frame, Found]] = deque()
        self._error: Exception | None = None
        self._closed = self._drained = False
        self._thread = threading.Thread(target=self._work, name="search", daemon=True)

    @property
    def exhausted(self) -> bool:
        return self._drained and not self._waiting

    def take(self, timeout_s: float) -> tuple[Frame, Found] | None:
        """The next frame, with its search. Raises what a search raised."""
        if self._thread.ident is None:
            self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._error or self._drained, timeout_s)
            if self._error and not self._waiting:
                raise self._error
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._thread.ident is not None:
            self._thread.join()
        while self._waiting:
            self._waiting.popleft()[0].release()

    def _work(self) -> None:
        while self._has_room():
            self._search_one()

    def _has_room(self) -> bool:
        def ready() -> bool:
            looks = any(found.maps for _, found in self._waiting)
            return self._closed or not (looks or len(self._waiting) >= _MOST_WAITING)

        with self._changed:
            self._changed.notify_all()
            self._changed.wait_for(ready)
            return not (self._closed or self._drained or self._error)

    def _search_one(self) -> None:
        if frame := self._feed.take(_POLL_S):
            try:
                self._waiting.append((frame, self._search(frame)))
            except Exception as error:
                frame.release()
                self._error = error
        elif isinstance(self._feed, FileFeed):
            self._drained = self._feed.exhausted
