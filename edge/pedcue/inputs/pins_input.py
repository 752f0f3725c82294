"""The indicator's lamps on the Pi's pins.

A small process reads them, because lgpio needs a working folder of its own.
"""

import select
import subprocess
import sys
from collections.abc import Callable

import msgspec

from pedcue.inputs.indicator import LAMPS
from pedcue.inputs.readings import Items, Reading
from pedcue.records import Side
from pedcue.settings.wiring import Indicator
from pedcue.transport.connection import Connection

_RETRY_S = 2.0  # each try starts a Python
_WAIT_S = 0.1


class PinsInput(Connection):
    def __init__(self, settings: Indicator, hear: Callable[[Items], None]) -> None:
        super().__init__("indicator on the pins", _RETRY_S)
        self._pins, self._hear = settings.pins, hear

    def _connect(self) -> None:
        pins = msgspec.json.encode(self._pins).decode()
        self._reader = subprocess.Popen(
            [sys.executable, "-P", "-m", "pedcue.inputs.pins_reader", pins],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def _serve(self) -> None:
        assert self._reader.stdout
        while not self._worker.stopping.is_set():
            if not select.select([self._reader.stdout], [], [], _WAIT_S)[0]:
                continue
            line = self._reader.stdout.readline() or b'"its process has ended"'
            lit = msgspec.json.decode(line, type=dict[Side, bool] | str)
            if isinstance(lit, str):
                raise OSError(lit)
            self._hear(
                Reading(LAMPS[side], float(is_lit), f"GPIO {self._pins[side]}")
                for side, is_lit in lit.items()
            )
            self._note(None)

    def _disconnect(self, orderly: bool) -> None:
        self._reader.communicate()
