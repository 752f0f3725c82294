"""A live line in the terminal, and a summary of the run when it ends."""

import contextlib
import os
import shutil
import sys
import time
from collections import Counter

import click

from pedcue.messages import ALERTS, CUES, ZONES, FrameMessage, StatusMessage, describe_health
from pedcue.outputs.report import Report

_REDRAW_S = 0.1
_ERASE_LINE = "\r\x1b[K"


class Terminal:
    def __init__(self, *, redraw: bool) -> None:
        self._redraw = redraw
        self._drawn_s = 0.0
        self._frames = 0
        self._latency_ms = 0.0
        self._most_people = 0
        self._cues: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._alerted_zones: Counter[str] = Counter()

    def send(self, report: Report) -> None:
        message = report.message
        if message.frame is not None:
            self._frames += 1
            self._latency_ms += message.latency_ms
            self._most_people = max(self._most_people, len(message.pedestrians))
            self._cues[message.cue] += 1
            self._reasons.update(f"{message.status} ({reason})" for reason in message.reasons)
            if message.cameras:
                self._reasons.update(troubled_cameras(message))
                self._alerted_zones.update(z for z in ZONES if getattr(message.zones, z) in ALERTS)
        if self._redraw and time.monotonic() - self._drawn_s > _REDRAW_S:
            self._drawn_s = time.monotonic()
            _write(_ERASE_LINE + describe(message)[: shutil.get_terminal_size().columns - 1])

    def close(self) -> None:
        if self._redraw:
            _write(_ERASE_LINE)
        if not self._frames:
            return
        counts = [(cue, self._cues[cue]) for cue in (*reversed(CUES), "unknown")]
        _write(
            f"{self._frames} frames, {self._latency_ms / self._frames:.1f} ms each; "
            f"most people at once: {self._most_people}\nframes by cue: "
            + ", ".join(f"{name} {count}" for name, count in counts if count)
            + "".join(f"; {name} {count}" for name, count in self._reasons.items())
            + "\n"
        )
        if zones := [f"{zone} {count}" for zone, count in self._alerted_zones.most_common()]:
            _write(f"frames with a caution or a warning, by zone: {', '.join(zones)}\n")


def troubled_cameras(message: FrameMessage | StatusMessage) -> list[str]:
    """Names each camera that has a trouble, with its worst reason."""
    return [f"camera {name} ({own[0]})" for name, own in message.cameras.items() if own]


def describe(message: FrameMessage) -> str:
    """One frame in one line, with its most urgent person."""
    status = ", ".join([describe_health(message), *troubled_cameras(message)])
    line = (
        f"{message.t:7.1f} s  {status}  {message.cue.upper()}  people: {len(message.pedestrians)}"
    )
    if message.pedestrians:
        person = message.pedestrians[0]
        line += f"  #{person.id}"
        line += f" zone {person.zone}" if message.cameras else ""
        line += f" body {person.body.view}" if person.body else ""
        line += f" head {person.head.view}" if person.head else ""
        line += f" {person.x_m:.0f} m" if person.x_m is not None else ""
        line += f" contact in {person.ttc_s:.1f} s" if person.ttc_s is not None else ""
    return line


def print_above(line: str) -> None:
    """Prints above the live line. click strips the escape codes unless it is at a terminal."""
    click.echo(f"\x1b[1G\x1b[K{line}", err=True)


def _write(text: str) -> None:
    """Bypasses Python's buffer, whose lock would block other threads while a terminal is paused."""
    with contextlib.suppress(OSError):
        os.write(sys.stderr.fileno(), text.encode())
