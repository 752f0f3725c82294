"""Listens to a GPS receiver on a serial port, and never writes to it."""

from collections.abc import Callable

from pedcue.inputs.nmea import read_sentence
from pedcue.inputs.readings import Items
from pedcue.settings.wiring import Gps
from pedcue.transport.connection import POLL_S, Connection
from pedcue.transport.serial_port import SerialPort


class GpsInput(Connection):
    def __init__(self, settings: Gps, hear: Callable[[Items], None]) -> None:
        super().__init__(f"GPS {settings.port}")
        self._port = SerialPort(settings.port, settings.baud)
        self._hear = hear

    def _connect(self) -> None:
        self._port.open()

    def _serve(self) -> None:
        while not self._worker.stopping.wait(POLL_S):
            for line in self._port.take_lines():
                self._hear(read_sentence(line.decode("ascii", "replace")).heard)
            self._note(None)

    def _disconnect(self, orderly: bool) -> None:
        self._port.close()
