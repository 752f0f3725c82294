"""No trouble hides another."""

import pytest

from pedcue import Frame, Pipeline
from pedcue.messages import REASONS
from support.rig import REPO, street


@pytest.mark.parametrize(
    ("blackened", "status", "cue", "seen"),
    [
        (slice(0), "degraded", "none", []),
        (slice(100, 220), "degraded", "unknown", ["obstructed"]),
        (slice(None), "fault", "unknown", ["black"]),
    ],
)
def test_a_message_carries_every_reason_with_the_worst_first(blackened, status, cue, seen):
    frame = Frame(0, 0.0, street().copy())
    frame.image[:, blackened] = 0
    message = Pipeline(live=True).step(frame, troubles=["slow", "hot"]).message
    assert message.reasons == (*seen, "hot", "slow", "uncalibrated")
    assert (message.status, message.reason, message.cue) == (status, message.reasons[0], cue)


def test_the_manual_lists_the_reasons_in_their_order_of_severity():
    table = (REPO / "docs/reference/outputs.md").read_text().partition("| Status | Reason |")[2]
    assert sorted(REASONS, key=lambda reason: table.index(f"`{reason}`")) == list(REASONS)
