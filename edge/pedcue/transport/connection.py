"""A thread that keeps a port, a bus or a broker connected, however often it goes away."""

import logging
import threading
import time
from abc import ABC, abstractmethod

from pedcue.system.worker import STOP_S, Worker

log = logging.getLogger(__name__)

POLL_S = 0.02
RETRY_S = 0.5
_SETTLED_S = 10.0


class Connection(ABC):
    def __init__(self, name: str, retry_s: float = RETRY_S) -> None:
        self.name = name
        self.connected = False
        self.problem: str | None = "connecting"
        self._retry_s = retry_s
        self._failed_s: float | None = None
        self._tried = threading.Event()
        self._worker = Worker(name, self._keep_connected)

    def start(self) -> None:
        self._worker.start()

    def wait_for_first_try(self, timeout_s: float) -> None:
        self._tried.wait(timeout_s)

    def close(self) -> None:
        self._worker.stop(STOP_S if self.connected else 0.0)

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _serve(self) -> None:
        """Works until the worker is stopping, or raises."""

    @abstractmethod
    def _disconnect(self, orderly: bool) -> None: ...

    def _keep_connected(self) -> None:
        while not self._worker.stopping.is_set():
            try:
                self._connect()
                self.connected = True
                self._tried.set()
                self._serve()
            # Sockets, TLS, termios and each library raise their own kinds; none may end this.
            except Exception as error:
                self.connected = False
                self._note(str(error) or type(error).__name__)
                self._tried.set()
            try:
                self._disconnect(orderly=self.connected)
            except Exception as error:
                log.debug("%s: while closing: %s", self.name, error)
            self._worker.stopping.wait(self._retry_s)

    def _note(self, problem: str | None, *, retries: bool = True) -> None:
        """One line in the log when an outage begins and one when it is over, however it flaps."""
        is_news, self.problem = problem != self.problem, problem
        if problem:
            if self._failed_s is None or (is_news and not retries):
                log.warning("%s: %s%s", self.name, problem, "; will keep trying" * retries)
            self._failed_s = time.monotonic()
        elif self._failed_s is not None and time.monotonic() - self._failed_s > _SETTLED_S:
            log.info("%s: working again", self.name)
            self._failed_s = None
