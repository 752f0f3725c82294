import json
import os
from itertools import islice

import pytest
from click.testing import CliRunner

from pedcue.cli.bench import command
from pedcue.diagnostics import bench


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    read_video = bench.read_video
    monkeypatch.setattr(bench, "read_video", lambda path: islice(read_video(path), 6))
    monkeypatch.setattr(bench, "_SUSTAINED_FRAMES", 8)
    monkeypatch.setattr(bench, "_ROUNDS", 1)


def test_the_json_names_the_board_and_has_a_row_for_each_number_of_threads():
    figures = json.loads(CliRunner().invoke(command, ["--json"], catch_exceptions=False).stdout)
    assert (figures["frames"], figures["size_px"]) == (12, [1280, 720])
    assert 6 <= figures["detection_cycles"] < 12  # a newcomer gets an extra one
    assert {"board", "kernel", "clock_mhz", "throttling", "person_ms", "frame_ms"} <= figures.keys()
    counts = [row["threads"] for row in figures["by_threads"]]
    assert counts == list(range(1, min(os.cpu_count(), 4) + 1))


def test_the_table_names_each_stage():
    output = CliRunner().invoke(command, [], catch_exceptions=False).stdout
    assert all(name in output for name in ("detection", "orientation", "flow", "when shedding"))
