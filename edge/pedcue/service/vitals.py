"""The frame rate and the temperature, for the status."""

import time

from pedcue.messages import FrameMessage
from pedcue.system import board

_EVERY_S = 1.0


class Vitals:
    def __init__(self) -> None:
        self.fps: float | None = None
        self.temperature_c: float | None = None
        self._frames, self._since_s = 0, time.monotonic()

    def count(self, message: FrameMessage) -> None:
        self._frames += message.frame is not None
        if (span_s := time.monotonic() - self._since_s) >= _EVERY_S:
            self.fps, self.temperature_c = round(self._frames / span_s, 1), board.temperature_c()
            self._frames, self._since_s = 0, self._since_s + span_s
