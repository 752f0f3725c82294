"""The fitting page's end of the socket."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Image
from pedcue.settings.wiring import Bus
from pedcue.tap import protocol
from pedcue.tap.protocol import LiveState, MeasurementWindow

_REPLY_WAIT_S = 90.0


class TapClient:
    def __init__(self, status_file: Path) -> None:
        self.status_file = status_file

    def live_state(self, cameras: Sequence[str] = ()) -> tuple[LiveState, dict[str, Image]]:
        """A camera that has failed has no picture."""
        with self._request(protocol.GetLiveState(tuple(cameras)), LiveState) as (live, connection):
            shapes = {n: (*live.sizes_px[n][::-1], 3) for n in cameras if n in live.sizes_px}
            return live, {
                name: np.frombuffer(connection.recv_bytes(), np.uint8).reshape(shape)
                for name, shape in shapes.items()
            }

    def collect(self, least_s: float, least_cycles: int = 0) -> MeasurementWindow:
        with self._request(protocol.CollectWindow(least_s, least_cycles), MeasurementWindow) as (
            window,
            _,
        ):
            return window

    def try_output(self, name: str) -> None:
        with self._request(protocol.TryOutput(name), None):
            pass

    def find_bitrate(self) -> Bus:
        with self._request(protocol.FindBitrate(), Bus) as (bus, _):
            return bus

    @contextmanager
    def _request(self, request: protocol.Request, kind: Any) -> Iterator[tuple[Any, Connection]]:
        try:
            with Client(str(protocol.socket_beside(self.status_file)), "AF_UNIX") as connection:
                connection.send_bytes(msgspec.msgpack.encode(request))
                if not connection.poll(_REPLY_WAIT_S):
                    raise TimeoutError
                reply = msgspec.msgpack.decode(connection.recv_bytes(), type=str | kind)
                if isinstance(reply, str):
                    raise PedcueError(reply)
                yield reply, connection
        except (OSError, EOFError):
            raise PedcueError("the service does not answer; it may be starting") from None
