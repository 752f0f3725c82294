"""The sentences that go out on the serial port."""

import typing
from functools import reduce
from operator import xor

from hypothesis import given
from hypothesis import strategies as st

from pedcue.messages import CUES, Orientation, Reason, Refusal, UpdateOutcome
from pedcue.outputs import sentences
from support.rig import person, report

anything = st.none() | st.floats(allow_nan=False)
share = st.none() | st.floats(0, 1)
angle = st.integers(-179, 180)
facing = st.none() | st.builds(Orientation, st.just("left"), angle, st.none() | angle, st.just(1.0))
people = st.builds(
    person,
    id=st.integers(0, 2**40),
    cue=st.sampled_from(CUES),
    **dict.fromkeys(["x_m", "y_m", "vy_mps", "ttc_s"], anything),
    **{"looking": share, "crossing": share, "body": facing, "head": facing},
)


def fields_of(line):
    assert len(line) <= 82
    assert line[:1] + line[-5:-4] + line[-2:] == b"$*\r\n"
    assert reduce(xor, line[1:-5]) == int(line[-4:-2], 16)
    return line[1:-5].decode("ascii").split(",")


def test_the_checksum_is_that_of_nmea_0183():
    fields = ["GPGLL", "4916.45", "N", "12311.12", "W", "225444", "A", ""]
    assert sentences.sentence(*fields) == b"$GPGLL,4916.45,N,12311.12,W,225444,A,*1D\r\n"


@given(st.lists(people, max_size=12), st.sampled_from(typing.get_args(Reason)), st.integers(0, 900))
def test_sentences_keep_their_length_order_and_count_whatever_the_values(crowd, reason, budget):
    worst = {"status": "degraded", "reason": reason, "age_ms": 10**9, "model": 2**32 - 1}
    message = report(2**40 - 1, cue="warning", pedestrians=crowd, **worst).message
    text = sentences.frame_sentences(message, budget)
    summary, *sent = map(fields_of, text.splitlines(keepends=True))
    assert [int(count) for count in summary[-2:]] == [len(sent), len(crowd) - len(sent)]
    assert [fields[3] for fields in sent] == [each.cue for each in crowd[: len(sent)]]
    assert bool(sent) == bool(crowd)
    assert len(sent) <= 1 or len(text) <= budget


def test_the_longest_person_and_outcome_fit():
    turned = Orientation("left", -179, -179, 1.0)
    numbers = dict.fromkeys(["x_m", "y_m", "vy_mps", "ttc_s"], -1e9)
    longest = person(65535, "warning", body=turned, head=turned, looking=1, crossing=1, **numbers)
    text = sentences.frame_sentences(report(65535, pedestrians=[longest]).message, 999)
    assert fields_of(text.splitlines(keepends=True)[1])[4:8] == [
        "-999.9",
        "-999.9",
        "-99.9",
        "-99.9",
    ]
    for refusal in typing.get_args(Refusal):
        outcome = UpdateOutcome("refused", 2**32 - 1, refusal, "free text, never sent*")
        assert fields_of(sentences.update_sentence(1, outcome))[-1] == refusal


def test_the_most_urgent_persons_kind_road_and_why_follow_the_people():
    rider = person(7, "warning", kind="cyclist", on_road=0.934, why="collision")
    message = report(3, pedestrians=[rider, person(1, "watch", why="near_path")]).message
    *_, last = sentences.frame_sentences(message, 345).splitlines(keepends=True)
    assert fields_of(last) == ["PCUEW", "3", "7", "C", "93", "collision"]
