"""The one way to run a background thread, and to stop it without hanging on it."""

import threading
from collections.abc import Callable

STOP_S = 0.4


class Worker:
    """Runs `work`, which returns once `stopping` is set.

    The thread is a daemon, since one that is stuck in a driver or on a disk must not hold the exit.
    """

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=work, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout_s: float = STOP_S) -> bool:
        """False if the thread is still at work after `timeout_s`."""
        self.stopping.set()
        if self._thread.is_alive():
            self._thread.join(timeout_s)
        return not self._thread.is_alive()
