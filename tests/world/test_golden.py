"""Stored drive logs replay to stored messages. tests/support/golden.py rewrites those."""

import json

import pytest
from mcap.reader import make_reader

from pedcue.drivelog.reader import LoggedDrive
from support import golden, rig


@pytest.mark.parametrize("log", golden.LOGS, ids=lambda log: log.stem)
def test_a_log_replays_to_the_expected_messages(log):
    for message, expected in zip(golden.replayed(log), golden.expected(log), strict=True):
        assert message == expected


def test_the_list_of_events_is_that_of_the_expected_messages():
    assert golden.EVENTS.read_text() == golden.events_text()


def test_a_log_of_release_0_2_0_still_replays_and_reviews(tmp_path):
    log = golden.FOLDER / "demo.mcap"
    with log.open("rb") as file:
        _, _, heading = next(make_reader(file).iter_messages("/drive"))
    assert json.loads(heading.data)["pedcue"] == "0.2.0"

    given = [report.message for report in LoggedDrive(log).as_given()]
    again = rig.json_lines(rig.pedcue("replay", log, "--jsonl", "-").stdout)
    assert [message["t"] for message in again] == [message.t for message in given]
    assert "warning" in {message["cue"] for message in again}
    assert rig.pedcue("review", log, "--out", tmp_path).returncode == 0
    assert "warning" in (tmp_path / "index.html").read_text()
