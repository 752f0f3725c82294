"""Cues on a CAN bus. Nothing opens this unless can_cues.channel is set."""

import math
import time

from can import Message

from pedcue.outputs.can_messages import CueEncoder
from pedcue.outputs.link import Link
from pedcue.settings.wiring import CanCues
from pedcue.transport.can_bus import SEND_TIMEOUT_S, open_bus
from pedcue.transport.can_links import check_certain

_CHECK_EVERY_S = 1.0


class CanLink(Link):
    """`vehicle_channel` is where signals are read, which this link must not be mistaken for."""

    def __init__(self, settings: CanCues, vehicle_channel: str | None = None) -> None:
        super().__init__(f"cues on CAN {settings.channel}")
        self._settings, self._vehicle_channel = settings, vehicle_channel
        self._checked_s = -math.inf
        self._extended = settings.id > 0x7FF
        # In a 29-bit id the lowest byte is J1939's source address, which must stay the same.
        self._id_step = 0x100 if self._extended else 1
        self._encoder = CueEncoder()

    def _connect(self) -> None:
        self._check_certain()
        # An empty filter would let everything in. Our own id matches nothing that arrives.
        self._bus = open_bus(
            self._settings, [(self._settings.id, 0x1FFFFFFF, True)], is_active=True
        )

    def _listen(self) -> None:
        self._bus.recv(0)  # raises once the link has gone
        if time.monotonic() - self._checked_s > _CHECK_EVERY_S:  # a second link may have come
            self._check_certain()

    def _check_certain(self) -> None:
        check_certain(self._settings.channel or "", self._vehicle_channel)
        self._checked_s = time.monotonic()

    def _deliver(self) -> None:
        for clock_ms, report in self._take_fresh()[-1:]:
            payloads = self._encoder.encode(report.message, clock_ms)
            # A replay may have more cameras than the settings, which were checked, know of.
            for place, data in enumerate(payloads[: 5 if self._settings.has_fifth_id else 4]):
                can_id = self._settings.id + place * self._id_step
                frame = Message(arbitration_id=can_id, is_extended_id=self._extended, data=data)
                self._bus.send(frame, SEND_TIMEOUT_S)

    def _disconnect(self, orderly: bool) -> None:
        self._bus.shutdown()
