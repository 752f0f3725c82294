"""A reader of a camera's JSON lines that falls behind."""

import json
import os
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from pedcue.outputs.live_pipe import LivePipe
from support.rig import PEDCUE, json_lines, report, wait_for


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "cues")
    return tmp_path / "cues"


def open_reader(fifo):
    return os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)


def send(pipe, numbers):
    for seq in numbers:
        pipe.send(report(seq))


def numbers_in(data):
    return [message["seq"] for message in json_lines(data.decode())]


def test_a_reader_that_looked_away_gets_no_old_all_clear(camera, cable):
    def statuses():
        return [fields[1] for fields in cable.sentences("PCUEF")]

    outputs = ["--jsonl", "-", "--serial", cable.path]
    command = [*PEDCUE, "run", "picamera", "--set", "capture.width_px=320", *outputs]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            wait_for(lambda: "degraded" in statuses())
            camera.set(condition="black")
            wait_for(lambda: statuses()[-20:] == ["fault"] * 20)
            message = json.loads(process.stdout.readline())
        finally:
            process.kill()
    assert (message["reason"], message["cue"]) == ("black", "unknown")


def test_a_quick_reader_gets_every_message_and_a_slow_or_late_one_the_newest(fifo):
    with closing(LivePipe(fifo)) as pipe:
        send(pipe, range(10))
        with open_reader(fifo) as reader:
            for numbers in ([10], [11], range(12, 2000)):
                send(pipe, numbers)
                assert numbers_in(reader.read()) == [numbers[-1]]
        with pytest.raises(BrokenPipeError):
            send(pipe, [2000])


def test_a_line_that_the_reader_has_begun_is_finished(fifo):
    with open_reader(fifo) as reader, closing(LivePipe(fifo)) as pipe:
        send(pipe, [0])
        begun = reader.read(1)
        send(pipe, range(1, 10))
        assert numbers_in(begun + reader.read()) == [0, 9]


def test_what_others_write_into_the_pipe_is_kept(fifo):
    with open_reader(fifo) as reader, closing(LivePipe(fifo)) as pipe:
        send(pipe, [0])
        fifo.write_text('{"seq": "a log line"}\n')
        send(pipe, range(1, 10))
        assert numbers_in(reader.read()) == ["a log line", 9]


def test_a_socket_as_standard_output_never_holds_more_than_one_message(monkeypatch):
    near, far = socket.socketpair()
    with near, far:
        monkeypatch.setattr("sys.stdout", near)
        with closing(LivePipe(Path("-"))) as pipe:
            for numbers in (range(100), range(100, 200)):
                send(pipe, numbers)
                assert numbers_in(far.recv(1 << 20)) == [numbers[0]]
            send(pipe, [200])
            far.close()
            with pytest.raises(BrokenPipeError):
                send(pipe, [201])
