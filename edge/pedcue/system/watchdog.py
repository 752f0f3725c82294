"""The sd_notify protocol: ready, alive, stopping."""

import contextlib
import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping

_BEAT_S = 0.25
_LONG_LIMIT_S = 30.0
# The short limit waits for this many frames, since a new model's first frame is its slowest.
_TIMELY_FRAMES = 3


class Watchdog:
    """The short time limit in pedcue.service holds only while frames come on time.

    Before that, and around a call that is known to be slow, the limit is longer: a restart would
    only run into the same delay again.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        address = environment.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._limit_s = int(environment.get("WATCHDOG_USEC", 0)) / 1e6
        self._lock = threading.Lock()
        self._reported_s = self._fed_s = -math.inf
        self._slow_calls = self._timely_frames = 0

    def feed(self, describe_status: Callable[[], str], *, has_frame: bool) -> None:
        with self._lock:
            now_s = time.monotonic()
            if self._slow_calls or now_s - self._reported_s > self._limit_s / 2:
                self._timely_frames = 0
            elif has_frame:
                self._timely_frames += 1
            self._reported_s = now_s
            if now_s - self._fed_s >= _BEAT_S:
                ready = ["READY=1"] if self._fed_s == -math.inf else []
                status = f"STATUS={describe_status()}"
                if self._notify(*ready, "WATCHDOG=1", *self._limit(), status):
                    self._fed_s = now_s

    @contextlib.contextmanager
    def patience(self) -> Iterator[None]:
        """Lengthens the limit around a call, on any thread, that may hold the GIL for long."""
        with self._lock:
            was_short, self._timely_frames = self._timely_frames >= _TIMELY_FRAMES, 0
            self._slow_calls += 1
            # systemd takes a new limit as a sign of life. If a thread that retries sent one each
            # time, a hung frame loop would go unnoticed.
            if was_short:
                self._notify(*self._limit())
        try:
            yield
        finally:
            with self._lock:
                self._slow_calls -= 1

    def close(self) -> None:
        self._notify("STOPPING=1")

    def _limit(self) -> list[str]:
        is_short = self._timely_frames >= _TIMELY_FRAMES
        limit_s = self._limit_s if is_short else max(self._limit_s, _LONG_LIMIT_S)
        return [f"WATCHDOG_USEC={round(limit_s * 1e6)}"] if self._limit_s else []

    def _notify(self, *lines: str) -> bool:
        """False if systemd's queue is full."""
        try:
            if self._address:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                    sender.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, self._address)
        except OSError:
            return False
        return True


watchdog = Watchdog(os.environ)
"""systemd watches the process as a whole. Without systemd, this does nothing."""
