"""Serves the page until it is closed, or nobody uses it."""

import logging
import socket
import threading
import time
from collections.abc import Callable

import waitress

from pedcue.errors import PedcueError
from pedcue.setup.fitting import Fitting
from pedcue.setup.web import MOST_REQUEST_BYTES, make_app
from pedcue.system.worker import Worker

log = logging.getLogger(__name__)

# It closes after this long even if in use, since a phone left in the cab would keep it open.
_LONGEST_S = 2 * 3600
_POLL_S = 0.25
_THREADS = 6


class PageServer:
    def __init__(
        self, fitting: Fitting, key: str, host: str, port: int, stop: threading.Event
    ) -> None:
        self._opened_s = self._used_s = time.monotonic()
        self._stop = stop
        logging.getLogger("waitress").setLevel(logging.ERROR)
        try:
            self._server = waitress.create_server(
                make_app(fitting, key, self._note_use, stop.set),
                host=socket.gethostbyname(host),  # one address, though a name may have several
                port=port,
                ident="",
                threads=_THREADS,
                channel_timeout=30,
                max_request_body_size=MOST_REQUEST_BYTES,
                max_request_header_size=MOST_REQUEST_BYTES,
                outbuf_overflow=64 << 20,  # waitress puts a larger reply on the disk
            )
        except (OSError, ValueError) as error:
            raise PedcueError(f"{host}:{port}: {error}; see --port and --listen") from None
        self.port = int(self._server.effective_port)

    def serve(self, idle_s: float, watch: Callable[[], None]) -> None:
        """`watch` is called now and then, and may raise."""
        Worker("page", self._server.run).start()
        while not self._stop.wait(_POLL_S):
            watch()
            if time.monotonic() > min(self._used_s + idle_s, self._opened_s + _LONGEST_S):
                break
        time.sleep(_POLL_S)  # so that the last reply is sent
        log.info("the fitting page is closed")

    def _note_use(self) -> None:
        self._used_s = time.monotonic()
