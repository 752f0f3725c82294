"""The street network's thread."""

import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from pedcue import Frame
from pedcue.perception.detection_stage import Detected
from pedcue.service import lookahead
from pedcue.service.lookahead import Lookahead


class Feed:
    """Always has a frame. Every second one has a detection cycle."""

    def __init__(self):
        self.given, self.released = 0, []
        self.searched = [threading.Event() for _ in range(9)]

    def take(self, timeout_s):
        index, self.given = self.given, self.given + 1
        image = np.zeros((2, 2, 3), np.uint8)
        return Frame(index, index / 30, image, release=lambda: self.released.append(index))

    def detect(self, frame):
        self.searched[frame.index].set()
        return Detected(None, None if frame.index % 2 else "maps", 0)


def test_the_next_cycle_is_searched_during_this_one_and_no_frame_beyond_it():
    feed = Feed()
    with closing(Lookahead(feed, feed.detect)) as ahead:
        assert ahead.take(10)[0].index == 0
        assert feed.searched[2].wait(10)
        assert not feed.searched[3].wait(0.1)
    assert feed.released == [1, 2]


def test_a_cameras_next_cycle_waits_for_a_slow_taker(monkeypatch):
    now_s = [0]
    monkeypatch.setattr(lookahead, "time", SimpleNamespace(monotonic=lambda: now_s[0]))
    feed = Feed()
    with closing(Lookahead(feed, feed.detect, live=True)) as ahead:
        ahead.take(10)
        now_s[0] += 100
        assert [ahead.take(10)[0].index for _ in range(2)] == [1, 2]
        assert not feed.searched[3].wait(0.1)
        assert ahead.take(10)[0].index == 3  # back sooner than expected


def test_an_error_comes_after_the_frames_before_it_and_loses_no_buffer():
    feed = Feed()
    with closing(Lookahead(feed, lambda each: 1 / (2 - each.index) and feed.detect(each))) as ahead:
        assert [ahead.take(10)[0].index for _ in range(2)] == [0, 1]
        with pytest.raises(ZeroDivisionError):
            ahead.take(10)
    assert feed.released == [2]
