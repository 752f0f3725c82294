"""MQTT: `pedcue/<unit>/frame`, `/cue`, `/event` and a retained `/status` out; `/vehicle` in.

Cues go at QoS 0, so that neither client nor broker keeps them for later. A stalled broker's socket
would still store them, so each batch waits for the broker to answer a harmless request first.
"""

import codecs
import re
import socket
import ssl
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import msgspec
from msgspec.structs import replace
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from pedcue.errors import PedcueError
from pedcue.messages import CueMessage, Ending, FrameMessage, StatusMessage
from pedcue.outputs.link import Link
from pedcue.outputs.report import Report
from pedcue.settings.device import Mqtt
from pedcue.system import board
from pedcue.transport.connection import POLL_S

_KEEPALIVE_S = 2
# An earlier connection's last will can arrive after our status, so the status is repeated.
# That also keeps its frame rate and temperature fresh.
_STATUS_REPEAT_S = 5.0
_CUE_REPEAT_MS = 250
# A will is fixed at login, so the time in it is renewed by logging in again at a standstill.
_WILL_LASTS_S = 300.0
_PORTS = {"mqtt": 1883, "mqtts": 8883}


class MqttLink(Link):
    """`on_vehicle` gets each payload of that topic, and whether it was retained."""

    def __init__(
        self, settings: Mqtt, on_vehicle: Callable[[bytes, bool], None] | None = None
    ) -> None:
        try:
            url = urlsplit(settings.url or "")
            self._host, self._port = url.hostname or "", url.port or _PORTS[url.scheme]
            if (
                not self._host
                or url.scheme not in _PORTS
                or url.path.strip("/")
                or url.query
                or url.fragment
            ):
                raise ValueError
        except (KeyError, ValueError):
            # Never quoted, as it may hold a password.
            raise PedcueError("mqtt.url must be mqtt://HOST:PORT or mqtts://HOST:PORT") from None
        super().__init__(f"{url.scheme}://{self._host}:{self._port}")
        self._username = unquote(url.username) if url.username else settings.username
        self._password = (
            unquote_to_bytes(url.password) if url.password else _read_password(settings)
        )
        if self._password and not self._username:
            raise PedcueError("a password needs mqtt.username")
        if url.scheme == "mqtt" and (settings.ca_file or settings.cert_file):
            raise PedcueError("a certificate is set, so mqtt.url must begin with mqtts://")
        self._tls = _tls_context(settings) if url.scheme == "mqtts" else None
        own_name = re.sub(r"[^\w.-]", "", board.serial_number() or socket.gethostname())
        self._topic = f"pedcue/{settings.unit or own_name}"
        self._client_id = f"pedcue{uuid.uuid4().hex[:16]}"
        self._on_vehicle, self._sends_frames = on_vehicle, settings.frames
        self._offline_status, self._will_s = _offline_status(StatusMessage(online=False)), 0.0
        self._answered = False
        self._status: StatusMessage | None = None
        self._status_s = 0.0
        self._cue: CueMessage | None = None

    def check(self) -> None:
        """Logs in and out again, publishing nothing."""
        self._log_in(will=False)
        self._client.disconnect()

    def _connect(self) -> None:
        self._log_in(will=True)
        self._client.subscribe(f"{self._topic}/vehicle")
        self._status = self._cue = None

    def _log_in(self, will: bool) -> None:
        # A new client each time: nothing of an earlier connection is left to be sent.
        client = paho.Client(
            CallbackAPIVersion.VERSION2, self._client_id, reconnect_on_failure=False
        )
        self._client = client
        client.connect_timeout = _KEEPALIVE_S
        client.username_pw_set(self._username, self._password)  # type: ignore[arg-type]
        if self._tls:
            client.tls_set_context(self._tls)
        if will:
            client.will_set(
                f"{self._topic}/status", self._offline_payload("loss"), qos=1, retain=True
            )
            self._will_s = time.monotonic()
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_unsubscribe = self._on_answer
        client.on_message = self._on_message
        client.connect(self._host, self._port, _KEEPALIVE_S)
        self._run_until(client.is_connected)

    def _listen(self) -> None:
        self._turn(0)

    def _deliver(self) -> None:
        waiting = tuple(self._queue)
        if self._needs_new_will(newest := waiting[-1][1]):
            self._offline_status = _offline_status(newest.status)
            self._client.disconnect()
            self._connect()
        if not (self._sends_frames or any(self._has_news(*each) for each in waiting)):
            for _ in waiting:  # with nothing to send, the ping is saved too
                self._queue.popleft()
            return
        # Unsubscribing from what was never subscribed does nothing, yet must be acknowledged.
        self._answered = False
        self._client.unsubscribe(f"{self._topic}/ping")
        self._run_until(lambda: self._answered)
        for clock_ms, report in self._take_fresh():
            if self._status_is_due(report.status):
                self._status, self._status_s = report.status, time.monotonic()
                self._publish("status", _dated(report.status), retain=True)
            if self._cue_is_due(report.message, clock_ms):
                self._publish_cue(report.message, clock_ms)
            if self._sends_frames:
                self._publish("frame", report.message)
            for event in report.events:
                self._publish("event", event)

    def _needs_new_will(self, report: Report) -> bool:
        is_idle = report.message.vehicle.speed_mps == 0 and report.message.cue == "none"
        is_old = time.monotonic() - self._will_s > _WILL_LASTS_S
        return (is_idle and is_old) or _offline_status(report.status) != self._offline_status

    def _offline_payload(self, ended_by: Ending) -> bytes:
        return msgspec.json.encode(_dated(replace(self._offline_status, ended_by=ended_by)))

    def _has_news(self, clock_ms: int, report: Report) -> bool:
        is_due = self._status_is_due(report.status) or self._cue_is_due(report.message, clock_ms)
        return is_due or bool(report.events)

    def _status_is_due(self, status: StatusMessage) -> bool:
        is_old = time.monotonic() - self._status_s > _STATUS_REPEAT_S
        return is_old or status.differs_from(self._status)

    def _cue_is_due(self, frame: FrameMessage, clock_ms: int) -> bool:
        last = self._cue
        if last is None or (frame.cue, frame.zones) != (last.cue, last.zones):
            return True
        return clock_ms - last.clock_ms >= _CUE_REPEAT_MS

    def _publish_cue(self, frame: FrameMessage, clock_ms: int) -> None:
        self._cue = CueMessage(
            boot=frame.boot,
            seq=frame.seq,
            clock_ms=clock_ms,
            valid_ms=_CUE_REPEAT_MS + frame.valid_ms,
            cue=frame.cue,
            zones=frame.zones,
        )
        self._publish("cue", self._cue)

    def _disconnect(self, orderly: bool) -> None:
        try:
            if orderly:  # which sends no will
                word = self._offline_payload("error" if self._run_has_failed else "switch_off")
                sent = self._client.publish(f"{self._topic}/status", word, qos=1, retain=True)
                self._run_until(sent.is_published)
                self._client.disconnect()
        finally:
            if connection := self._client.socket():
                connection.close()

    def _publish(self, leaf: str, message: msgspec.Struct, retain: bool = False) -> None:
        self._client.publish(f"{self._topic}/{leaf}", msgspec.json.encode(message), retain=retain)

    def _run_until(self, done: Callable[[], bool]) -> None:
        """Runs the client until `done`. The keepalive limits the wait."""
        while not done():
            self._turn(POLL_S)

    def _turn(self, timeout_s: float) -> None:
        if code := self._client.loop(timeout_s):
            raise ConnectionError(paho.error_string(code).rstrip("."))

    def _on_socket_open(self, client: object, userdata: object, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(
        self, client: object, userdata: object, flags: object, code: Any, _: Any
    ) -> None:
        if code.is_failure:
            raise ConnectionError(f"the broker refuses the login: {code}")

    def _on_answer(self, *_: object) -> None:
        self._answered = True

    def _on_message(self, client: object, userdata: object, message: paho.MQTTMessage) -> None:
        if self._on_vehicle:
            self._on_vehicle(bytes(message.payload), message.retain)


def _offline_status(status: StatusMessage) -> StatusMessage:
    """The status that is published for a unit that has gone offline."""
    kept = {name: getattr(status, name) for name in ("name", "boot", "model", "settings", "update")}
    return StatusMessage(online=False, reason="stopped", reasons=("stopped",), **kept)


def _dated(status: StatusMessage) -> StatusMessage:
    return replace(status, utc_s=round(time.time()))


def _read_password(settings: Mqtt) -> bytes | None:
    if settings.password_file is None:
        return None
    return Path(settings.password_file).read_bytes().removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")


def _tls_context(settings: Mqtt) -> ssl.SSLContext:
    files = settings.ca_file
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        # Python 3.13 sets this, and so refuses a CA made as mosquitto-tls(7) says.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.cert_file:
            files = " or ".join(filter(None, (settings.cert_file, settings.key_file)))
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise PedcueError(f"{files}: cannot be used for TLS: {error.strerror}") from None
    return context
