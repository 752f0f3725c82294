"""Starts the process that owns the pins, and tells it what each frame means."""

import select
import subprocess
import sys
import time

import msgspec

from pedcue.outputs.alert.danger import danger_in
from pedcue.outputs.alert.signs import HELD, PRESSED
from pedcue.outputs.link import Link
from pedcue.settings.wiring import Alert

_RETRY_S = 2.0  # each try starts a Python
_TRIAL_S = 2.0


class AlertLink(Link):
    def __init__(self, settings: Alert) -> None:
        super().__init__("alert on the pins", _RETRY_S)
        self.presses = self.long_presses = 0
        self._trial: tuple[str | None, float] = None, 0.0
        self._pin_errors = ""
        """What is wrong with the pins that did not open."""
        module, argument = "pedcue.outputs.alert.driver", msgspec.json.encode(settings).decode()
        self._command = [sys.executable, "-P", "-m", module, argument]

    def try_output(self, name: str) -> None:
        """Turns one lamp or the buzzer on by itself for a moment, unless there is a warning."""
        self._trial = name, time.monotonic() + _TRIAL_S

    def _connect(self) -> None:
        self._driver = subprocess.Popen(
            self._command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._driver.stdout
        answer = self._driver.stdout.readline() or b'[false, "its process does not start"]'
        is_open, self._pin_errors = msgspec.json.decode(answer, type=tuple[bool, str])
        if not is_open:
            raise OSError(self._pin_errors)

    def check(self) -> None:
        super().check()
        if self._pin_errors:
            raise OSError(self._pin_errors)

    def _note(self, problem: str | None, *, retries: bool = True) -> None:
        super()._note(problem or self._pin_errors or None, retries=bool(problem))

    def _listen(self) -> None:
        if self._driver.poll() is not None:
            raise OSError("its process has ended")
        assert self._driver.stdout
        if select.select([self._driver.stdout], [], [], 0)[0]:
            events = self._driver.stdout.read(1024)
            self.presses += events.count(PRESSED)
            self.long_presses += events.count(HELD)

    def _deliver(self) -> None:
        assert self._driver.stdin
        for clock_ms, report in self._take_fresh():
            danger = danger_in(report.message, clock_ms / 1000)
            if time.monotonic() < self._trial[1] and not danger.warned_ids:
                danger = msgspec.structs.replace(danger, tried=self._trial[0])
            self._driver.stdin.write(msgspec.json.encode(danger) + b"\n")

    def _disconnect(self, orderly: bool) -> None:
        self._driver.communicate()
