"""A GPS receiver's speed, course, time and position, from NMEA 0183's sentence RMC."""

import contextlib
import datetime
import re
from typing import NamedTuple

import pynmea2

from pedcue.inputs.readings import Dropped, Item, Items, Located, Reading

_MPS_PER_KNOT = 1852 / 3600
# A receiver's binary messages, or a logger's own stamps, may share the line. Dashcams drop the $.
_RMC = re.compile(r"(?<![A-Z])(?!P)[A-Z]{2}RMC,[^$*]*(\*\w\w)?", re.ASCII)
_MADE_UP = {"M": "typed in by hand", "S": "simulated"}


class Fix(NamedTuple):
    time_of_day_s: float | None
    heard: Items


def is_rmc(line: str) -> bool:
    return bool(_RMC.search(line))


def read_sentence(line: str) -> Fix:
    if not (found := _RMC.search(line)):
        is_noise = line.strip() and not re.search(r"[$!][A-Z]{4}", line)
        return Fix(None, [Dropped("a line is not NMEA")] if is_noise else [])
    try:
        rmc = pynmea2.parse(found[0], check=True)
    except pynmea2.ParseError:
        return Fix(None, [Dropped("a sentence has no checksum, or the wrong one")])
    # pynmea2 hands over as text any field that it cannot convert.
    time, time_s = rmc.timestamp, None
    if isinstance(time, datetime.time):
        time_s = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
    if how := _MADE_UP.get(rmc.mode_indicator):
        return Fix(time_s, [Dropped(f"the receiver says that its fix is {how}")])
    # Not its `is_valid`, which refuses the navigational status V that most new receivers send.
    if rmc.status != "A" or rmc.mode_indicator == "N" or not isinstance(rmc.spd_over_grnd, float):
        return Fix(time_s, [Dropped("the receiver has no fix")])
    heard: list[Item] = [Reading("speed_mps", rmc.spd_over_grnd * _MPS_PER_KNOT)]
    if isinstance(rmc.true_course, float):
        heard.append(Reading("course_deg", rmc.true_course))
    with contextlib.suppress(TypeError, ValueError):  # a field is empty or malformed
        located = Located(rmc.datetime.timestamp(), rmc.latitude, rmc.longitude)
        on_earth = abs(located.latitude_deg) <= 90 and abs(located.longitude_deg) <= 180
        if rmc.lat and rmc.lon and on_earth and located.utc_s > 0:
            heard.append(located)
    return Fix(time_s, heard)
