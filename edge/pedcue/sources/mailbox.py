"""Hands frames from one thread to another, one at a time."""

import threading

from pedcue.records import Frame


class Mailbox:
    """It owns a frame until that is taken, and releases one that is replaced."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._frame: Frame | None = None
        self._closed = False

    @property
    def exhausted(self) -> bool:
        return self._closed and self._frame is None

    def replace(self, frame: Frame | None) -> None:
        """For a camera: the newest frame pushes out one that was not taken in time."""
        with self._changed:
            dropped, self._frame = self._frame, frame
            self._changed.notify_all()
        if dropped:
            dropped.release()

    def put(self, frame: Frame) -> bool:
        """For a file: waits for the slot, so that no frame is lost. False once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._frame is None or self._closed)
            if not self._closed:
                self._frame = frame
                self._changed.notify_all()
            return not self._closed

    def take(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._frame is not None or self._closed, timeout_s)
            frame, self._frame = self._frame, None
            self._changed.notify_all()
            return frame

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
