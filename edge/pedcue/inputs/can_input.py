"""Listens to a live CAN bus. It sends only OBD-II requests, and those only when asked to."""

import math
import time
from collections.abc import Callable

from can import Message

from pedcue.inputs import obd2
from pedcue.inputs.can_decoders import choose_decoders
from pedcue.inputs.can_frames import read_frame
from pedcue.inputs.readings import Heard
from pedcue.settings.wiring import Can
from pedcue.transport.can_bus import SEND_TIMEOUT_S, open_bus
from pedcue.transport.connection import Connection

_REQUEST_EVERY_S = 0.2
_WAIT_S = 0.1


class CanInput(Connection):
    def __init__(self, settings: Can, hear: Callable[[Heard], None]) -> None:
        super().__init__(f"CAN {settings.channel}")
        self._settings = settings
        self._decoders = choose_decoders(settings)
        self._hear = hear

    def _connect(self) -> None:
        wanted = [(d.can_id, d.mask, d.extended) for d in self._decoders]
        self._bus = open_bus(self._settings, wanted, sends=self._settings.sends)

    def _serve(self) -> None:
        asked_s = -math.inf
        while not self._worker.stopping.is_set():
            if self._settings.sends and time.monotonic() - asked_s >= _REQUEST_EVERY_S:
                asked_s = time.monotonic()
                self._ask_for_speed()
            if frame := self._bus.recv(_WAIT_S):
                can_id, data = frame.arbitration_id, bytes(frame.data)
                self._hear(read_frame(self._decoders, can_id, frame.is_extended_id, data))
            self._note(None)

    def _ask_for_speed(self) -> None:
        can_id = obd2.REQUEST_IDS[self._settings.obd2_requests]
        request = Message(arbitration_id=can_id, is_extended_id=can_id > 0x7FF, data=obd2.REQUEST)
        self._bus.send(request, SEND_TIMEOUT_S)

    def _disconnect(self, orderly: bool) -> None:
        self._bus.shutdown()
