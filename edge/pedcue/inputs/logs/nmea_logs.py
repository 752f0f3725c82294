"""NMEA in a file of its own, or in a video's subtitle track."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.inputs.logs.source import LogSource
from pedcue.inputs.nmea import is_rmc, read_sentence
from pedcue.inputs.readings import Located, Reading, Record, on_its_day
from pedcue.records import LONGEST_PAUSE_S
from pedcue.sources.subtitles import read_subtitles

_SENTENCE = re.compile(rb"\$[A-Z]{5},|\bG[A-Z]RMC,")
# BlackVue and others put their own clock before each sentence.
_STAMP = re.compile(r"\[(\d{10,14})\]")
_LONGEST_REPEAT_S = 5.0  # where the logs of a dashcam's clips have been joined
_USUAL_PERIOD_S, _LONGEST_PERIOD_S = 1.0, 2.0


def is_nmea(start: bytes) -> bool:
    return bool(_SENTENCE.search(start))


def read_nmea_log(source: LogSource) -> Iterator[Record]:
    is_stamped = _STAMP.match(source.start.decode("utf-8-sig", "replace").lstrip())
    return _by_stamps(source) if is_stamped else _by_fixes(source)


def read_nmea_subtitles(video: Path) -> Iterator[Record]:
    yield Record(0.0, [])
    try:
        for t_s, text in read_subtitles(video):
            for sentence in re.split(r"[\n;]", text):
                yield Record(t_s, list(read_sentence(sentence).heard) if is_rmc(sentence) else [])
    except OSError as error:
        raise PedcueError(f"{video}: {error.strerror}") from None


def _by_stamps(source: LogSource) -> Iterator[Record]:
    last_s = 0.0
    for line in source.lines():
        t_s = int(stamp[1]) / 1000 if (stamp := _STAMP.match(line)) else None
        if t_s is None or not 0 < last_s - t_s <= _LONGEST_REPEAT_S:
            last_s = t_s or last_s
            yield Record(t_s, list(read_sentence(line).heard))


def _by_fixes(source: LogSource) -> Iterator[Record]:
    if (start_s := _cold_start_s(source)) is not None:
        yield Record(start_s, [])
    last_s = utc_offset_s = None
    for line in source.lines():
        t_s, heard = read_sentence(line)
        utc_s = next((each.utc_s for each in heard if isinstance(each, Located)), None)
        if t_s is not None and last_s is not None:
            # A later date wins, since a card may hold trips that are days apart.
            dated_s = utc_s - utc_offset_s if utc_s and utc_offset_s else last_s
            t_s = on_its_day(t_s, dated_s if 0 < dated_s - last_s <= LONGEST_PAUSE_S else last_s)
            has_fix = any(isinstance(each, Reading) for each in heard)
            if t_s < last_s and (not has_fix or last_s - t_s <= _LONGEST_REPEAT_S):
                continue
        if t_s is not None:
            last_s = t_s
            if utc_s:  # a date that lags at midnight must not make the next look like a pause
                utc_offset_s = max(utc_s - t_s, utc_offset_s or 0)
        yield Record(t_s, list(heard))


def _cold_start_s(source: LogSource) -> float | None:
    """When the log began, if its first sentences have no time. It counts back at their rate."""
    times_s = (read_sentence(line).time_of_day_s for line in source.lines() if is_rmc(line))
    for untimed, first_s in enumerate(times_s):
        if first_s is not None:
            period_s = next(filter(None, islice(times_s, 1)), first_s) - first_s
            period_s = period_s if 0 < period_s <= _LONGEST_PERIOD_S else _USUAL_PERIOD_S
            return first_s - untimed * period_s if untimed else None
    return None
