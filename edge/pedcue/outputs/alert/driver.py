"""The small process that owns the pins, so that it goes on when the service hangs or dies.

It takes [alert] as JSON in its argument and a `Danger` on each line of its input, and ends with
that input. Its first line of output is JSON: whether any pin is open, and what is wrong with
others. After that it prints PRESSED or HELD when the button is pressed or held.
"""

import contextlib
import json
import math
import os
import select
import signal
import sys
import time

import msgspec

from pedcue.errors import PedcueError
from pedcue.outputs.alert.panel import Panel, open_panel
from pedcue.outputs.alert.signs import HELD, PRESSED, Danger, DriverAlert

_TICK_S = 0.02
_HELD_S = 5.0


def drive(panel: Panel, mute_s: float, lines_fd: int) -> None:
    alert, unfinished = DriverAlert(), b""
    was_pressed = True  # only a new press counts, so a jammed button cannot mute for good
    held_at_s = math.inf
    while True:
        if select.select([lines_fd], [], [], _TICK_S)[0]:
            if not (data := os.read(lines_fd, 1 << 16)):
                return
            *lines, unfinished = (unfinished + data).split(b"\n")
            for line in lines:
                alert.update(msgspec.json.decode(line, type=Danger), time.monotonic())
        now_s, is_pressed = time.monotonic(), panel.is_pressed
        if is_pressed and not was_pressed:
            alert.mute(until_s=now_s + mute_s)
            held_at_s = now_s + _HELD_S
            _report_button(PRESSED)
        elif is_pressed and now_s > held_at_s:
            held_at_s = math.inf
            _report_button(HELD)
        was_pressed = is_pressed
        panel.show(alert.signs(now_s), now_s)


def _report_button(event: bytes) -> None:
    with contextlib.suppress(OSError):  # a service that hangs reads nothing
        os.write(sys.stdout.fileno(), event)


def main() -> None:
    # A terminal and systemd signal every process of the service. This one has to be the last.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGABRT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    settings = json.loads(sys.argv[1])
    try:
        with open_panel(settings) as panel:
            print(json.dumps([True, "; ".join(panel.troubles)]), flush=True)
            os.set_blocking(sys.stdout.fileno(), False)
            drive(panel, settings["mute_s"], sys.stdin.fileno())
    except PedcueError as error:
        print(json.dumps([False, str(error)]))


if __name__ == "__main__":
    main()
