"""The alert in a terminal: a line whenever a lamp changes or the buzzer sounds."""

import click

from pedcue.outputs.alert.danger import danger_in
from pedcue.outputs.alert.signs import DriverAlert, Signs
from pedcue.outputs.report import Report
from pedcue.outputs.terminal import print_above

_COLOURS = {"steady": "yellow", "flashing": "red"}


class AlertPrinter:
    def __init__(self) -> None:
        self._alert = DriverAlert()
        self._shown: Signs | None = None

    def send(self, report: Report) -> None:
        t_s = report.message.t
        self._alert.update(danger_in(report.message, t_s), t_s)
        signs, before = self._alert.signs(t_s), self._shown
        if not report.message.cameras:  # the side lamps show someone close
            signs = signs._replace(close="off")
        self._shown = signs
        beeps = signs.sound and not (before and before.sound)
        if beeps or before is None or signs._replace(sound=before.sound) != before:
            print_above(f"{t_s:5.1f} s  lamps: {_describe(signs, beeps)}")

    def close(self) -> None:
        pass


def _describe(signs: Signs, beeps: bool) -> str:
    parts = [click.style("unknown", "blue") if signs.blind else click.style("ready", "green")]
    if signs.partly_blind:
        parts.append(click.style("a camera has failed", "blue"))
    for zone in ("left", "right", "close", "behind"):
        if (lamp := getattr(signs, zone)) != "off":
            parts.append(click.style(f"{zone} {lamp}", _COLOURS[lamp]))
    return ", ".join(parts + [click.style("BEEP", "red", bold=True)] * beeps)
