"""The sentences `$PCUEV,speed,yaw rate*checksum` and `$PCUEI,side*checksum`."""

import re

from pedcue.inputs.indicator import read_word
from pedcue.inputs.readings import Dropped, Items, Reading
from pedcue.transport.checksum import nmea_checksum

_MAX_SENTENCE_BYTES = 82
_NUMBER = rb"([-+]?(?:\d+\.?\d*|\.\d+))?"
_VEHICLE = re.compile(
    rb"\$(PCUEV,%s,%s|PCUEI,(\w*))\*([0-9A-Fa-f]{2})\r?\n?\Z" % (_NUMBER, _NUMBER)
)


def read_line(line: bytes) -> Items:
    if not (found := _VEHICLE.search(line[-_MAX_SENTENCE_BYTES:])):
        if line.strip():
            yield Dropped("a line is not $PCUEV,speed,yaw rate*checksum or $PCUEI,side*checksum")
    elif nmea_checksum(found[1]) != int(found[5], 16):
        yield Dropped("a sentence has the wrong checksum")
    elif found[4] is not None:
        yield from read_word(found[4].decode())
    else:
        if found[2]:
            yield Reading("speed_mps", float(found[2]))
        if found[3]:
            yield Reading("yaw_rate_dps", float(found[3]))
