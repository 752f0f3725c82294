"""What the service tells systemd. test_machine.py shows what systemd makes of it."""

import socket
from types import SimpleNamespace

import pytest

from pedcue.system import watchdog as systemd


@pytest.fixture
def service(tmp_path, monkeypatch):
    """`limits()` gives the limit, in seconds, of each notice since the last call."""
    clock = SimpleNamespace(now_s=0.0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(systemd, "time", clock)
    monkeypatch.chdir(tmp_path)
    watchdog = systemd.Watchdog({"NOTIFY_SOCKET": "notify", "WATCHDOG_USEC": "3000000"})

    def limits():
        found = []
        try:
            while True:
                fields = dict(line.split("=") for line in manager.recv(999).decode().split("\n"))
                found.append(int(fields["WATCHDOG_USEC"]) / 1e6)
        except BlockingIOError:
            return found

    def publish(count, apart_s=0.25, frame=1):
        for _ in range(count):
            clock.now_s += apart_s
            watchdog.feed(lambda: "ok", has_frame=frame is not None)
        return limits()

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager:
        manager.bind("notify")
        yield SimpleNamespace(publish=publish, limits=limits, patience=watchdog.patience)


def test_the_limit_is_long_until_frames_come_briskly_and_stays_short_through_a_fault(service):
    assert service.publish(5, frame=None) == [30] * 5
    assert service.publish(5, apart_s=4) == [30] * 5
    assert service.publish(4) == [30, 30, 3, 3]
    assert service.publish(2, frame=None) == [3, 3]


def test_a_slow_call_is_announced_before_it_begins_and_retries_feed_no_hung_loop(service):
    assert service.publish(5)[-1] == 3
    with service.patience():
        assert service.limits() == [30]
        assert service.publish(5) == [30] * 5
    for _ in range(3):
        with service.patience():
            assert service.limits() == []
    assert service.publish(3) == [30, 30, 3]
