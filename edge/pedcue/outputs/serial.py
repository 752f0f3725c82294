"""A serial port that may be unplugged at any time."""

import select
import time
from collections.abc import Callable

from pedcue.outputs import sentences
from pedcue.outputs.link import Link
from pedcue.settings import device
from pedcue.transport.serial_port import WRITE_TIMEOUT_S, SerialPort

_BITS_PER_BYTE = 10
# One frame's sentences leave the wire before the next frame is due at 30 frames a second.
_LINE_TIME_S = 0.03
_DRAIN_POLL_S = 0.002
_UPDATE_REPEAT_S = 1.0


class SerialLink(Link):
    def __init__(
        self, settings: device.Serial, on_line: Callable[[bytes], None] | None = None
    ) -> None:
        super().__init__(f"serial port {settings.port}")
        self._port = SerialPort(settings.port, settings.baud)
        self._on_line = on_line
        self._budget_bytes = int(settings.baud / _BITS_PER_BYTE * _LINE_TIME_S)
        self._update_sent: tuple[object, float] = (None, 0.0)

    def _connect(self) -> None:
        self._port.open()

    def _listen(self) -> None:
        for line in self._port.take_lines():
            if self._on_line:
                self._on_line(line)

    def _deliver(self) -> None:
        self._drain()
        if not (reports := self._take_fresh()):
            return
        # A slow line skips frames, and never falls behind.
        clock_ms, report = reports[-1]
        message, outcome = report.message, report.status.update
        text = sentences.frame_sentences(message, self._budget_bytes)
        text += sentences.clock_sentence(message, clock_ms)
        sent, sent_s = self._update_sent
        if outcome and (outcome != sent or time.monotonic() - sent_s > _UPDATE_REPEAT_S):
            self._update_sent = outcome, time.monotonic()
            text += sentences.update_sentence(message.seq, outcome)
        self._port.write(text)

    def _drain(self) -> None:
        """Waits until the driver's buffer is empty, since what waits there grows stale."""
        deadline_s = time.monotonic() + WRITE_TIMEOUT_S
        while not self._has_room() or self._port.out_waiting:
            if time.monotonic() > deadline_s:
                raise TimeoutError("the far end has stopped reading")
            time.sleep(_DRAIN_POLL_S)

    def _has_room(self) -> bool:
        """Waits here, since pyserial's write would spin on a port that takes nothing."""
        return bool(select.select([], [self._port], [], WRITE_TIMEOUT_S)[1])

    def _disconnect(self, orderly: bool) -> None:
        try:
            if self._port.is_open and not orderly:
                self._port.reset_output_buffer()  # or closing would wait, and send it late
        finally:
            self._port.close()
