"""MQTT against a real mosquitto, and serial against a real pty, while both misbehave."""

import itertools
import logging
import os
import signal
import socket
import ssl
import subprocess
import termios
import time

import pytest
from paho.mqtt import client as paho

from pedcue import __version__
from pedcue.errors import PedcueError
from pedcue.inputs.live import LiveInputs
from pedcue.messages import EventMessage, UpdateOutcome
from pedcue.outputs.mqtt import MqttLink
from pedcue.outputs.sentences import sentence
from pedcue.outputs.serial import SerialLink
from pedcue.outputs.wiring import make_links
from pedcue.records import VehicleMotion
from pedcue.settings import Settings
from pedcue.settings.device import Mqtt, Serial
from support.rig import pedcue, person, report, wait_for

numbers = itertools.count()


@pytest.fixture
def started():
    links = []

    def started(link):
        link.start()
        links.append(link)
        return link

    yield started
    for link in links:
        link.close()


def send_until(link, condition, **changes):
    """Sends reports as a frame loop would."""
    return wait_for(lambda: link.send(report(next(numbers), **changes)) or condition())


def test_only_status_is_retained_and_it_ends_as_offline(broker, started):
    early = broker.start().subscribe()
    link = started(MqttLink(Mqtt(broker.url, unit="van-7")))
    send_until(link, lambda: early.heard("frame"), cue="warning")
    assert early.heard("status")[0]["online"]
    link.close()
    wait_for(lambda: not early.heard("status")[-1]["online"])

    late = broker.subscribe()
    late.publish("pedcue/marker", "0")
    wait_for(lambda: late.heard("marker"))
    assert late.topics() == {"pedcue/van-7/status", "pedcue/marker"}
    assert [status["online"] for status in late.heard("status")] == [False]


def test_the_cue_topic_has_each_change_and_a_slow_heartbeat(broker, started):
    listener = broker.start().subscribe()
    link = started(MqttLink(Mqtt(broker.url)))
    send_until(link, lambda: len(listener.heard("cue")) >= 3)
    beats = listener.heard("cue")[:3]
    assert all(b["clock_ms"] - a["clock_ms"] >= 250 for a, b in itertools.pairwise(beats))
    assert {beat["valid_ms"] for beat in beats} == {250 + 300}

    cues = ["warning", "warning", "unknown", "none", "watch"]
    for cue in cues:
        link.send(report(next(numbers), cue=cue, valid_ms=60_000))
    wait_for(lambda: listener.heard("cue")[-1]["cue"] == "watch")
    changes = [cue for cue, _ in itertools.groupby(m["cue"] for m in listener.heard("cue"))]
    assert changes == ["none", *cues[1:]]


def test_a_broker_that_comes_late_or_restarts_gets_no_old_cue(broker, started, caplog):
    link = started(MqttLink(Mqtt(broker.url)))
    for _ in range(2):
        wait_for(lambda: not link.connected)
        for _ in range(1000):
            link.send(report(next(numbers), cue="warning"))
        time.sleep(0.3)
        listener = broker.start().subscribe()
        send_until(
            link, lambda listener=listener: listener.heard("frame") and listener.heard("status")
        )
        assert {message["cue"] for message in listener.heard("frame")} == {"none"}
        broker.stop()
    assert caplog.text.count("will keep trying") == 1


def test_cues_from_while_the_broker_was_stalled_are_never_delivered(broker, started):
    listener = broker.start().subscribe()
    link = started(MqttLink(Mqtt(broker.url)))
    send_until(link, lambda: listener.heard("frame"))
    time.sleep(0.3)
    broker.signal(signal.SIGSTOP)
    time.sleep(0.1)
    for _ in range(10):
        link.send(report(next(numbers), cue="warning"))
        time.sleep(0.02)
    time.sleep(0.3)
    broker.signal(signal.SIGCONT)
    send_until(link, lambda: listener.heard("frame")[-1]["cue"] == "watch", cue="watch")
    assert "warning" not in {message["cue"] for message in listener.heard("frame")}


def test_speed_comes_in_over_mqtt_unless_retained_absurd_or_stale(broker, started):
    vehicle = broker.start().subscribe()
    vehicle.publish("pedcue/u/vehicle", '{"speed_mps": 1}', qos=1, retain=True).wait_for_publish()
    inputs = LiveInputs(settings := Settings(mqtt=Mqtt(broker.url, unit="u")))
    link = started(*make_links(settings, inputs))
    send_until(link, lambda: vehicle.heard("frame"))
    for payload in (b"\xff", b"[" * 100_000, b'{"speed_mps": 1e9}'):
        vehicle.publish("pedcue/u/vehicle", payload, qos=1).wait_for_publish()
    send_until(link, lambda: vehicle.heard("frame")[-1]["cue"] == "watch", cue="watch")
    wait_for(lambda: len(inputs.health()[0].dropped) == 4)
    assert inputs.health()[0].signals == []

    def heard():
        vehicle.publish("pedcue/u/vehicle", '{"speed_mps": 8.5}')
        return inputs.motion() == VehicleMotion(8.5, None, "mqtt")

    wait_for(heard)
    wait_for(lambda: inputs.motion() == VehicleMotion())


def test_tls_and_a_password_work_and_the_password_is_never_logged(
    broker, started, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    key, cert, passwords = (str(tmp_path / name) for name in ("key", "cert", "passwords"))
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=broker"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True
    )
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "van", "s3cret/é"], check=True)
    (tmp_path / "secret").write_text("s3cret/é\r\n", encoding="utf-8-sig")
    broker.start(f"certfile {cert}\nkeyfile {key}\npassword_file {passwords}")
    listener = broker.subscribe(
        prepare=lambda c: (c.tls_set(cert), c.username_pw_set("van", "s3cret/é"))
    )
    place = f"127.0.0.1:{broker.port}"

    login = {"username": "van", "password_file": str(tmp_path / "secret")}
    send_until(
        started(MqttLink(Mqtt(f"mqtts://{place}", ca_file=cert, **login))),
        lambda: listener.heard("frame"),
    )
    MqttLink(Mqtt(f"mqtts://van:s3cret%2F%C3%A9@{place}", ca_file=cert)).check()

    wrong = started(MqttLink(Mqtt(f"mqtts://van:s3cret-not@{place}", ca_file=cert)))
    untrusted = started(MqttLink(Mqtt(f"mqtts://{place}", **login)))
    wait_for(lambda: "refuses the login" in wrong.problem and "certificate" in untrusted.problem)
    assert "s3cret" not in caplog.text


def test_a_ca_made_as_mosquitto_documents_is_trusted_under_strict_defaults(
    broker, tmp_path, monkeypatch
):
    def as_in_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    new = "req -newkey ed25519 -nodes"
    for command in (
        f"{new} -x509 -extensions v3_ca -subj /CN=ca -keyout ca.key -out ca.crt",
        f"{new} -subj /CN=localhost -keyout broker.key -out broker.csr",
        "x509 -req -in broker.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out broker.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    broker.start(
        f"allow_anonymous true\ncertfile {tmp_path}/broker.crt\nkeyfile {tmp_path}/broker.key"
    )
    trusted = str(tmp_path / "ca.crt")
    MqttLink(Mqtt(f"mqtts://localhost:{broker.port}", ca_file=trusted)).check()
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        MqttLink(Mqtt(f"mqtts://127.0.0.1:{broker.port}", ca_file=trusted)).check()


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:1883",
        "http://127.0.0.1:1",
        "mqtt://van:s3cret@127.0.0.1:x",
        "mqtt://van:s3cret#@127.0.0.1",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(PedcueError, match="mqtt://HOST:PORT") as refusal:
        MqttLink(Mqtt(url))
    assert "s3cret" not in str(refusal.value)


def test_serial_carries_on_after_being_unplugged_and_sends_nothing_old(cable, started):
    link = started(SerialLink(Serial(str(cable.path))))
    crowd = [person(99, "caution")] + [person(id, "watch") for id in range(40)]
    outcome = UpdateOutcome("refused", 4, "older")
    send_until(link, lambda: cable.sentences("PCUEU"), pedestrians=crowd, update=outcome)
    sent, left_out = map(int, cable.sentences("PCUEF")[0][-2:])
    assert sent + left_out == 41
    assert 1 < sent < 41
    assert cable.sentences("PCUEP")[0][1:3] == ["99", "caution"]
    assert cable.sentences("PCUEU")[0][1:] == ["refused", "4", "older"]

    cable.unplug()
    send_until(link, lambda: not link.connected, cue="warning")
    time.sleep(0.3)
    cable.received.clear()
    cable.plug()
    send_until(link, lambda: cable.sentences("PCUEF"))
    assert {fields[3] for fields in cable.sentences("PCUEF")} == {"none"}


def test_serial_survives_a_far_end_that_stops_reading(cable, started):
    link = started(SerialLink(Serial(str(cable.path), baud=4_000_000)))
    send_until(link, lambda: cable.sentences("PCUEF"))
    cable.reading = False
    send_until(link, lambda: link.problem, pedestrians=[person(id) for id in range(99)])
    cable.reading = True
    send_until(link, lambda: cable.sentences("PCUEF")[-1][3:4] == ["watch"], cue="watch")


def test_a_blocked_port_is_waited_for_and_not_tried_again_and_again(cable, started, monkeypatch):
    def counting(fd, data, write=os.write):
        writes.append(fd)
        return write(fd, data)

    writes = []
    port = os.open(cable.path, os.O_RDWR | os.O_NOCTTY)
    termios.tcflow(port, termios.TCOOFF)
    monkeypatch.setattr(os, "write", counting)
    link = started(SerialLink(Serial(str(cable.path))))
    send_until(link, lambda: link.problem not in (None, "connecting"), cue="warning")
    assert not writes
    assert link.problem == "the far end has stopped reading"
    termios.tcflow(port, termios.TCOON)
    os.close(port)
    assert send_until(link, lambda: cable.sentences("PCUEF"))


def test_a_wrong_port_is_named_for_what_it_is_and_never_written_to(cable, started, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    first = started(SerialLink(Serial(str(cable.path))))
    wait_for(lambda: first.connected)
    for path, cause in ((cable.path, "in use"), (tmp_path / "notes.txt", "not a serial port")):
        with pytest.raises(OSError, match=cause):
            SerialLink(Serial(str(path))).check()
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_speed_comes_in_over_serial_among_noise(cable, started):
    inputs = LiveInputs(settings := Settings(serial=Serial(str(cable.path))))
    link = started(*make_links(settings, inputs))
    wait_for(lambda: link.connected)

    def heard():
        os.write(cable.far_end, bytes(range(256)) + sentence("PCUEV", 8.5, -3))
        return inputs.motion() == VehicleMotion(8.5, -3.0, "serial")

    wait_for(heard)


def retained_status(broker):
    listener = broker.subscribe()
    return wait_for(lambda: listener.heard("status"))[-1]


@pytest.mark.parametrize(
    ("how", "ended_by"), [(signal.SIGTERM, "switch_off"), (signal.SIGKILL, "loss")]
)
def test_a_parked_unit_can_be_told_from_a_dead_one(broker, start, clip, how, ended_by):
    listener, began_s = broker.start().subscribe(), time.time()
    running = start(
        clip, "--loop", "--realtime", "--mqtt", broker.url, "--set", "vehicle.name=Van 7"
    )
    wait_for(lambda: listener.heard("frame"))
    running.stop(how)
    wait_for(lambda: not listener.heard("status")[-1]["online"])
    status = retained_status(broker)
    assert (status["ended_by"], status["name"], status["model"]) == (ended_by, "Van 7", 0)
    assert status["version"] == __version__ and began_s - 1 <= status["utc_s"] <= time.time() + 1


def test_a_run_that_fails_is_no_clean_switch_off(broker, clip, tmp_path):
    (tmp_path / "junk.mp4").write_text("junk")
    assert pedcue("run", clip, tmp_path / "junk.mp4", "--mqtt", broker.start().url).returncode == 1
    assert retained_status(broker)["ended_by"] == "error"


def test_the_will_follows_a_change_of_models(broker, started):
    listener = broker.start().subscribe()
    link = started(MqttLink(Mqtt(broker.url)))
    for model in (3, 4):
        send_until(
            link, lambda m=model: m in [s["model"] for s in listener.heard("frame")], model=model
        )
    assert all(status["online"] for status in listener.heard("status"))
    link._client.socket().shutdown(socket.SHUT_RDWR)
    wait_for(lambda: not listener.heard("status")[-1]["online"])
    assert (listener.heard("status")[-1]["ended_by"], listener.heard("status")[-1]["model"]) == (
        "loss",
        4,
    )


def test_without_frames_the_broker_is_asked_only_when_there_is_news(broker, started, monkeypatch):
    asked, ask = [], paho.Client.unsubscribe
    monkeypatch.setattr(paho.Client, "unsubscribe", lambda *how: asked.append(1) or ask(*how))
    listener = broker.start().subscribe()
    link = started(MqttLink(Mqtt(broker.url, unit="u", frames=False)))
    send_until(link, lambda: len(listener.heard("cue")) >= 4)
    assert len(asked) <= len(listener.heard("cue")) + 2
    event = EventMessage(
        boot="0badcafe", seq=0, frame=0, t=0, event="begin", id=1, cue="watch", previous="none"
    )
    send_until(link, lambda: listener.heard("event"), events=[event])
    assert listener.topics() == {f"pedcue/u/{leaf}" for leaf in ("cue", "event", "status")}
