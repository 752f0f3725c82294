"""A live camera, watched, reopened when it fails, and always offering its newest frame."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from pedcue.errors import Ended, PedcueError, Unplugged
from pedcue.messages import Reason
from pedcue.records import Frame
from pedcue.sources.camera import CameraDevice, shown_name
from pedcue.sources.freeze import FreezeCheck
from pedcue.sources.mailbox import Mailbox
from pedcue.system.watchdog import watchdog
from pedcue.system.worker import Worker

log = logging.getLogger(__name__)

STALLED_S = 0.25
REOPEN_S = 0.5
FROZEN_REOPEN_S = 2.0
# A call into the driver that takes this long is stuck in the kernel, and only a new process helps.
STUCK_S = 5.0
STUCK_OPENING_S = 30.0
# After a bad start picamera2 may fail in this process for good, and leaks descriptors at each try.
FRUITLESS_TRIES = 20
_SAME_OUTAGE_S = 10.0


class CameraFeed:
    def __init__(
        self, source: str, open_camera: Callable[[], CameraDevice], started_s: float | None = None
    ) -> None:
        """Its frames' times count from `started_s`, on the monotonic clock, or else from now."""
        self.source, self.name = source, shown_name(source)
        self.exhausted = False
        """True after the last frame. Only standard input ever ends."""
        self._fatal: PedcueError | None = None
        self._is_frozen = False
        self._open_camera = self._opened_by = open_camera
        self._mailbox = Mailbox()
        self.started_s = time.monotonic() if started_s is None else started_s
        self._trouble: Reason | None = "starting"
        self.problem: str | None = None
        self._fresh_s = self._asked_s = time.monotonic()
        self._watched_s = 0.0
        self._fruitless_tries = 0
        self._stuck_at_s = math.inf
        self._failed_s = -math.inf
        self._count = 0
        self._freeze = FreezeCheck()
        self._worker = Worker("camera", self._keep_open)

    def start(self) -> None:
        self._worker.start()

    def reopen(self, open_camera: Callable[[], CameraDevice]) -> None:
        """Switches to a new way of opening the camera. No older frame is handed out after this."""
        self._open_camera, self._trouble = open_camera, "starting"

    def now_s(self) -> float:
        """The time now, on the same clock as the frames' `t_s`."""
        return time.monotonic() - self.started_s

    def trouble(self) -> Reason | None:
        """Why no frames are coming; None if they are. Raises when only a new process can help."""
        if self._fatal:
            raise self._fatal
        now_s = time.monotonic()
        # While a slow import holds the GIL every thread stands still; that time does not count.
        self._watched_s += min(now_s - self._asked_s, STALLED_S)
        self._asked_s = now_s
        if self._watched_s > self._stuck_at_s:
            raise PedcueError(f"{self.name}: the camera's driver has hung")
        if self._fruitless_tries >= FRUITLESS_TRIES:
            raise PedcueError(f"{self.name}: no picture in {FRUITLESS_TRIES} tries: {self.problem}")
        return (
            (self._trouble or "stalled")
            if now_s - self._fresh_s > STALLED_S or not self._count
            else None
        )

    def take(self, timeout_s: float) -> Frame | None:
        frame = self._mailbox.take(timeout_s)
        if frame and self._opened_by is not self._open_camera:
            frame.release()
            return None
        return frame

    def close(self) -> None:
        self._worker.stop()

    def _keep_open(self) -> None:
        while not self._worker.stopping.is_set() and self._fruitless_tries < FRUITLESS_TRIES:
            try:
                with self._deadline(STUCK_OPENING_S), watchdog.patience():
                    self._opened_by = self._open_camera
                    camera = self._opened_by()
            # libcamera and FFmpeg raise many kinds of error, and all mean that there is no camera.
            except Exception as error:
                self._note("no_camera", error)
            else:
                self._use(camera)
            self._worker.stopping.wait(REOPEN_S)

    def _use(self, camera: CameraDevice) -> None:
        try:
            self._capture(camera)
        except Ended as end:
            self.problem, self.exhausted = str(end), end.is_orderly
            self._fatal = None if end.is_orderly else PedcueError(f"{self.name}: {end}")
            self._worker.stopping.set()
        except Exception as error:
            self._note("frozen" if self._trouble == "frozen" else "stalled", error)
        try:
            with self._deadline(STUCK_S):
                self._mailbox.replace(None)
                camera.close()
        except Exception as error:
            log.debug("%s: while closing: %s", self.name, error)

    def _capture(self, camera: CameraDevice) -> None:
        opened_s = time.monotonic()
        while not self._worker.stopping.is_set() and self._opened_by is self._open_camera:
            with self._deadline(STUCK_S):
                frame = camera.read()
            if not frame.is_predicted:
                self._is_frozen = self._freeze.is_repeat(frame.image)
            if self._is_frozen:
                frame.release()
                self._trouble = "frozen"
                if time.monotonic() - max(self._fresh_s, opened_s) > FROZEN_REOPEN_S:
                    raise PedcueError("the picture is frozen")
                continue
            self._mailbox.replace(replace(frame, index=self._count, t_s=frame.t_s - self.started_s))
            self._fresh_s, self._trouble, self.problem = time.monotonic(), None, None
            self._count += 1
            self._fruitless_tries = 0

    def _note(self, trouble: Reason, error: Exception) -> None:
        if time.monotonic() - self._failed_s > _SAME_OUTAGE_S:
            log.warning("%s: %s; will keep trying", self.name, error)
        self._failed_s = time.monotonic()
        self.problem, self._trouble = str(error), trouble
        self._fruitless_tries += not isinstance(error, Unplugged)

    @contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        self._stuck_at_s = self._watched_s + seconds
        try:
            yield
        finally:
            self._stuck_at_s = math.inf
