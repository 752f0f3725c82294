"""The service's end of the socket. It does almost no work unless a request is waiting."""

import contextlib
import logging
import math
import os
import queue
import resource
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec
import numpy as np

from pedcue.errors import PedcueError
from pedcue.outputs.alert.link import AlertLink
from pedcue.outputs.mosaic import has_failed
from pedcue.outputs.report import FurtherView, Report
from pedcue.records import FRONT, Image
from pedcue.settings.wiring import Bus
from pedcue.system.worker import Worker
from pedcue.tap import protocol
from pedcue.tap.protocol import (
    CameraPose,
    CollectWindow,
    FindBitrate,
    GetLiveState,
    LiveState,
    MeasurementWindow,
    TryOutput,
)
from pedcue.world.ground_view import GroundView

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOVING_MPS = 0.3
# New settings reset the estimate of speed for a moment, which must not count as standing still.
_STANDING_AFTER_S = 2.0
_FRAME_WAIT_S = 5.0
_LONGEST_WINDOW_S = 20.0
_MOST_CLIENTS = 8
_MOST_REQUEST_BYTES = 1024


class Wiring(Protocol):
    @property
    def alert(self) -> AlertLink | None: ...

    def find_bitrate(self) -> Bus: ...


class Tap:
    """It is the last of the outputs, so every cue has been sent before it copies a picture."""

    def __init__(self, status_file: Path, wiring: Wiring | None) -> None:
        """`wiring` is None when the service plays recorded footage."""
        self._path, self._wiring = protocol.socket_beside(status_file), wiring
        self._readers: tuple[Callable[[Report], None], ...] = ()
        self._readers_lock = threading.Lock()
        self._clients = threading.BoundedSemaphore(_MOST_CLIENTS)
        self._moved_s = -math.inf
        self._long_presses = 0
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            if self._path.is_socket():
                self._path.unlink()
            os.fchmod(self._listener.fileno(), 0o600)  # bind gives the file this mode
            self._listener.bind(str(self._path))
            self._listener.listen()
        except OSError as error:
            log.warning("%s: %s; the fitting page cannot be used", self._path, error)
        else:
            Worker("tap", self._accept).start()

    def send(self, report: Report) -> None:
        if self._moves(report):
            self._moved_s = time.monotonic()
        if (alert := self._alert) and alert.long_presses != self._long_presses:
            self._long_presses = alert.long_presses
            if alert.long_presses and not self._is_moving:
                Worker("button", self._open_setup).start()
        for reader in self._readers:
            reader(report)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        if self._path.is_socket():
            self._path.unlink()

    @property
    def _alert(self) -> AlertLink | None:
        return self._wiring.alert if self._wiring else None

    @property
    def _is_moving(self) -> bool:
        return time.monotonic() - self._moved_s < _STANDING_AFTER_S

    def _moves(self, report: Report) -> bool:
        """Motion in recorded footage does not count, since that is not the vehicle being fitted."""
        reported, used = report.measured and report.measured.vehicle, report.message.vehicle
        if not self._wiring and used.source not in ("mqtt", "serial"):
            return False
        speeds_mps = used.speed_mps, reported.speed_mps if reported else None
        return any(abs(each or 0) > _MOVING_MPS for each in speeds_mps)

    def _open_setup(self) -> None:
        log.info("the button was held, so the fitting page opens")
        (flag := self._path.with_name(protocol.OPEN_SETUP)).unlink(missing_ok=True)
        flag.touch()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # raised once the listener is closed
            while self._clients.acquire():
                connection = Connection(self._listener.accept()[0].detach())
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        try:
            with connection, contextlib.suppress(OSError, EOFError, msgspec.DecodeError):
                if connection.poll(_FRAME_WAIT_S):
                    asked = connection.recv_bytes(_MOST_REQUEST_BYTES)
                    for part in self._reply(msgspec.msgpack.decode(asked, type=protocol.Request)):
                        connection.send_bytes(part)
        finally:
            self._clients.release()

    def _reply(self, request: protocol.Request) -> list[bytes | memoryview]:
        """The reply and then any pictures. If the request is refused, the reply is a string."""
        reply: object = None
        pictures: list[Image] = []
        try:
            match request:
                case GetLiveState():
                    reply, pictures = self._live_state(request.cameras)
                case CollectWindow():
                    reply = self._collect(request)
                case _ if self._is_moving:
                    raise PedcueError("the vehicle is moving")
                case TryOutput() if (alert := self._alert) and alert.connected:
                    alert.try_output(request.name)
                case FindBitrate() if self._wiring:
                    reply = self._wiring.find_bitrate()
                case _:
                    raise PedcueError("that is not wired to this unit")
        except PedcueError as error:
            reply = str(error)
        return [msgspec.msgpack.encode(reply), *(each.reshape(-1).data for each in pictures)]

    @contextlib.contextmanager
    def _reading_reports(self, read: Callable[[Report], T]) -> Iterator[Callable[[], T]]:
        """Gives a function that waits for the next result of `read`.

        `read` runs on the frame loop for each report, since its pictures are valid only there.
        """
        results: queue.SimpleQueue[T] = queue.SimpleQueue()

        def reader(report: Report) -> None:
            results.put(read(report))

        def next_result() -> T:
            try:
                return results.get(timeout=_FRAME_WAIT_S)
            except queue.Empty:
                raise PedcueError("the service is busy starting") from None

        with self._readers_lock:
            self._readers += (reader,)
        try:
            yield next_result
        finally:
            with self._readers_lock:
                self._readers = tuple(each for each in self._readers if each is not reader)

    def _live_state(self, cameras: tuple[str, ...]) -> tuple[LiveState, list[Image]]:
        def read(report: Report) -> tuple[LiveState, list[Image]] | None:
            measured, settings, alert = report.measured, report.settings, self._alert
            if not (settings and measured and (measured.size_px or measured.troubles)):
                return None  # this report is only about the further cameras
            views = {FRONT: FurtherView(report.image, None, report.ground), **report.further}
            images = {name: view.image for name, view in views.items() if view.image is not None}
            live = LiveState(
                report.message,
                settings,
                {name: _pose(view.ground) for name, view in views.items() if view.ground},
                {name: (image.shape[1], image.shape[0]) for name, image in images.items()},
                self._wiring is not None,
                self._is_moving,
                alert.presses if alert else 0,
            )
            return live, [np.array(images[name], order="C") for name in cameras if name in images]

        with self._reading_reports(read) as next_result:
            while not (result := next_result()):
                pass
        return result

    def _collect(self, request: CollectWindow) -> MeasurementWindow:
        began_s, cycles = time.monotonic(), Counter[str]()
        window = MeasurementWindow([], [], [], None, False, 0)
        with self._reading_reports(
            lambda r: (r.measured, r.stages_ms, r.message, r.models)
        ) as next_result:
            while (lasted_s := time.monotonic() - began_s) < _LONGEST_WINDOW_S:
                measured, stages_ms, message, window.models = next_result()
                assert measured
                window.measured.append(measured)
                window.stages_ms.append(dict(stages_ms))
                window.ages_ms += [] if message.age_ms is None else [message.age_ms]
                window.is_moving |= self._is_moving
                if measured.size_px:
                    cycles[FRONT] += bool(measured.cycle)
                cycles.update(each.camera for each in measured.further if each.cycle)
                others = (n for n, why in message.cameras.items() if not has_failed(why))
                fewest = min((cycles[n] for n in (*cycles, *others)), default=request.least_cycles)
                if lasted_s >= request.least_s and fewest >= request.least_cycles:
                    break
        window.peak_memory_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        return window


def _pose(ground: GroundView) -> CameraPose:
    ahead, left, down = ground.lens.axes[2].tolist()
    pitch_rad, yaw_rad = math.atan2(down, math.hypot(ahead, left)), math.atan2(left, ahead)
    return CameraPose(math.degrees(pitch_rad), math.degrees(yaw_rad), ground.viewpoint.height_m)
