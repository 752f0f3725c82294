"""The serial protocol: sentences in the style of NMEA 0183. See docs/reference/outputs.md."""

from msgspec.structs import astuple

from pedcue.messages import FrameMessage, Orientation, Pedestrian, UpdateOutcome
from pedcue.transport.checksum import nmea_checksum

_WRAP = 65536
_MOST_PLACED = 20  # people whose zones fit in one sentence


def sentence(*fields: object) -> bytes:
    body = ",".join("" if field is None else str(field) for field in fields).encode("ascii")
    return b"$%s*%02X\r\n" % (body, nmea_checksum(body))


def frame_sentences(message: FrameMessage, budget_bytes: int) -> bytes:
    """The summary, then people while they fit. The first, the most urgent, is always sent."""
    seq = message.seq % _WRAP
    people: list[bytes] = []
    budget_bytes -= len(_summary(message, 99, 999))
    urgent = message.pedestrians[:99]
    why = b"".join(_why(seq, person) for person in urgent[:1] if person.why)
    budget_bytes -= len(why) + len(_zones(message, len(urgent)))
    for person in urgent:
        line = _person(seq, person)
        budget_bytes -= len(line)
        if people and budget_bytes < 0:
            break
        people.append(line)
    left_out = min(len(message.pedestrians) - len(people), 999)
    summary = _summary(message, len(people), left_out)
    return b"".join([summary, *people, why, _zones(message, len(people))])


def clock_sentence(message: FrameMessage, clock_ms: int) -> bytes:
    return sentence("PCUET", message.seq % _WRAP, message.boot, clock_ms % 2**32)


def update_sentence(seq: int, outcome: UpdateOutcome) -> bytes:
    return sentence("PCUEU", seq % _WRAP, outcome.state, outcome.version, outcome.refusal)


def _summary(message: FrameMessage, sent: int, left_out: int) -> bytes:
    age_ms = None if message.age_ms is None else min(message.age_ms, 9999)
    return sentence(
        "PCUEF",
        message.seq % _WRAP,
        message.status,
        message.reason,
        message.cue,
        message.valid_ms,
        age_ms,
        message.model,
        sent,
        left_out,
    )


def _person(seq: int, person: Pedestrian) -> bytes:
    return sentence(
        "PCUEP",
        seq,
        person.id % _WRAP,
        person.cue,
        _tenths(person.x_m, 999.9),
        _tenths(person.y_m, 999.9),
        _tenths(person.vy_mps, 99.9),
        _tenths(person.ttc_s, 99.9),
        *_facing(person.body),
        *_facing(person.head),
        _percent(person.looking),
        _percent(person.crossing),
    )


def _why(seq: int, person: Pedestrian) -> bytes:
    kind, on_road = person.kind[0].upper(), _percent(person.on_road)
    return sentence("PCUEW", seq, person.id % _WRAP, kind, on_road, person.why)


def _zones(message: FrameMessage, sent: int) -> bytes:
    """Each zone's cue, and a letter for each sent person's zone. A single camera sends none."""
    if not message.cameras:
        return b""
    placed = message.pedestrians[: min(sent, _MOST_PLACED)]
    letters = "".join(person.zone[0].upper() for person in placed)
    return sentence("PCUEZ", message.seq % _WRAP, *astuple(message.zones), letters)


def _tenths(value: float | None, limit: float) -> str | None:
    return None if value is None else f"{max(-limit, min(value, limit)):z.1f}"


def _percent(probability: float | None) -> int | None:
    return None if probability is None else round(probability * 100)


def _facing(orientation: Orientation | None) -> tuple[str | None, int | None]:
    return (orientation.view[0].upper(), orientation.yaw_deg) if orientation else (None, None)
