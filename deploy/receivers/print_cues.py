#!/usr/bin/env python3
"""Prints pedcue's cue whenever it changes. Silence, lag and noise read as "unknown".

Usage: print_cues.py [--zones] /dev/ttyUSB0
       print_cues.py [--zones] mqtt://HOST:PORT/UNIT

With --zones, it also prints each zone's cue, as in "left caution".
"""

import json
import math
import sys
import time
from collections.abc import Iterator
from functools import reduce
from operator import xor
from typing import NamedTuple
from urllib.parse import urlsplit

POLL_S = 0.02
DRIFT = 0.005  # how much our clock may gain on pedcue's
ZONES = ("ahead", "close", "left", "right", "behind")


class Cue(NamedTuple):
    seq: int
    cue: str
    valid_ms: int


class Zones(NamedTuple):
    seq: int
    cues: dict[str, str]


class Clock(NamedTuple):
    """When the cue before it was made, on the clock of that start of pedcue."""

    boot: str
    clock_ms: int


Heard = Cue | Zones | Clock | None  # None when a short wait has brought nothing


class Receiver:
    def __init__(self) -> None:
        self._cue = Cue(-1, "unknown", 0)
        self._clock: Clock | None = None
        self._heard_ms = -math.inf
        self._made_ms = math.inf  # on our clock
        self._late = False
        self._zones: dict[str, str] = {}
        self._zones_heard_ms = -math.inf

    def hear(self, heard: Heard, now_ms: float) -> None:
        if isinstance(heard, Clock):
            self._read_clock(heard, now_ms)
        elif isinstance(heard, Zones):
            if heard.seq == self._cue.seq:  # they are as old as the cue of their own frame
                self._zones, self._zones_heard_ms = heard.cues, self._heard_ms
        elif heard and heard.seq != self._cue.seq:  # the same number again is a stuck sender
            self._cue, self._heard_ms = heard, now_ms

    def cue(self, now_ms: float) -> str:
        age_ms = now_ms - min(self._heard_ms, self._made_ms)
        return "unknown" if age_ms > self._cue.valid_ms else self._cue.cue

    def zone_cue(self, zone: str, now_ms: float) -> str:
        age_ms = now_ms - min(self._zones_heard_ms, self._made_ms)
        return "unknown" if age_ms > self._cue.valid_ms else self._zones.get(zone, "unknown")

    def _read_clock(self, clock: Clock, now_ms: float) -> None:
        """The quickest message so far is taken to have no lag."""
        last, self._clock = self._clock, clock
        if last and last.boot == clock.boot and last.clock_ms <= clock.clock_ms:
            # No drift is allowed while late, or a steady lag would in time be taken for drift.
            passed_ms = (clock.clock_ms - last.clock_ms) * (1 if self._late else 1 + DRIFT)
            self._made_ms = min(self._made_ms + passed_ms, now_ms)
        else:
            self._made_ms = now_ms
        self._late = now_ms - self._made_ms > self._cue.valid_ms


def from_serial(device: str) -> Iterator[Heard]:
    import serial

    unfinished = b""
    with serial.Serial(device, 115200, timeout=POLL_S) as port:
        while True:
            *lines, unfinished = (unfinished[-82:] + port.read(512)).split(b"\n")
            yield from map(read_sentence, lines)
            yield None


def read_sentence(line: bytes) -> Heard:
    body, _, checksum = line.rpartition(b"$")[2].rstrip().partition(b"*")
    if checksum != b"%02X" % reduce(xor, body, 0):
        return None
    match body.decode(errors="replace").split(","):
        case ["PCUEF", seq, _, _, cue, valid_ms, *_] if seq.isdigit() and valid_ms.isdigit():
            return Cue(int(seq), cue, int(valid_ms))
        case ["PCUEZ", seq, *cues] if seq.isdigit():
            return Zones(int(seq), dict(zip(ZONES, cues, strict=False)))
        case ["PCUET", _, boot, clock_ms, *_] if clock_ms.isdigit():
            return Clock(boot, int(clock_ms))
    return None


def from_mqtt(address: str) -> Iterator[Heard]:
    import queue

    from paho.mqtt import client as mqtt

    url, payloads = urlsplit(address), queue.SimpleQueue[bytes]()
    if not (unit := url.path.strip("/")):
        sys.exit("name the unit: mqtt://HOST:PORT/UNIT")
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe(f"pedcue/{unit}/cue")
    client.on_message = lambda _, __, message: payloads.put(message.payload)
    client.reconnect_delay_set(1, 1)
    client.connect_async(url.hostname, url.port or 1883, keepalive=5)
    client.loop_start()
    while True:
        try:
            message = json.loads(payloads.get(timeout=POLL_S))
            yield Cue(message["seq"], message["cue"], int(message["valid_ms"]))
            yield Zones(message["seq"], dict(message.get("zones", {})))
            yield Clock(message["boot"], int(message["clock_ms"]))
        except (queue.Empty, ValueError, KeyError, TypeError):
            yield None


def main(address: str, zones: tuple[str, ...] = ()) -> None:
    receiver, shown, zones_shown = Receiver(), "unknown", dict.fromkeys(zones, "unknown")
    print(shown, flush=True)
    try:
        for heard in (from_mqtt if address.startswith("mqtt://") else from_serial)(address):
            now_ms = time.monotonic() * 1000
            receiver.hear(heard, now_ms)
            if (cue := receiver.cue(now_ms)) != shown:
                print(shown := cue, flush=True)
            for zone in zones:
                if (cue := receiver.zone_cue(zone, now_ms)) != zones_shown[zone]:
                    zones_shown[zone] = cue
                    print(zone, cue, flush=True)
    except OSError as error:
        print("unknown", flush=True)
        sys.exit(str(error))


if __name__ == "__main__":
    addresses = [word for word in sys.argv[1:] if word != "--zones"]
    if len(addresses) != 1:
        sys.exit(__doc__)
    main(addresses[0], ZONES if "--zones" in sys.argv else ())
