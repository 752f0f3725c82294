"""Real processes, brokers and ptys for the tests and benchmarks of the service."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tty
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from paho.mqtt import client as paho

from pedcue import default_bundle
from pedcue.messages import FrameMessage, Pedestrian, StatusMessage
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.report import Report
from pedcue.sources.video import read_video
from pedcue.update import manifest, signatures
from pedcue.update.install import install
from pedcue.update.stick import Stick
from pedcue.update.store import Store

REPO = Path(__file__).parents[2]
FAKES = Path(__file__).with_name("fakes")
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
PEDCUE = [sys.executable, "-m", "pedcue"]
PICAMERA2 = ["picamera2==0.3.38", "videodev2"]
PATIENCE_S = 60


def wait_for(condition, what="the condition", patience_s=PATIENCE_S, now_s=time.monotonic):
    deadline = now_s() + patience_s
    while not (result := condition()):
        assert now_s() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def pedcue(*arguments, **options):
    command = [*PEDCUE, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def json_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def sentences_in(data, kind):
    """The fields of each whole sentence of that kind."""
    lines = data.decode().split("\r\n")[:-1]
    fields = (line.rpartition("$")[2].partition("*")[0].split(",") for line in lines)
    return [found[1:] for found in fields if found[0] == kind]


@cache
def street(width=320, height=180):
    """A clear view along the demo's simulated street."""
    first = next(read_video(default_bundle().parent / "demo.mp4")).image
    return np.asarray(PIL.ImageOps.fit(PIL.Image.fromarray(first), (width, height)))


def blocks(width=320, height=180, seed=0):
    """A test pattern with edges and colour everywhere. It shows no street, so it is never `ok`."""
    colours = np.random.default_rng(seed).integers(30, 226, (height // 10 + 1, width // 10 + 1, 3))
    return colours.astype(np.uint8).repeat(10, axis=0).repeat(10, axis=1)[:height, :width]


def write_clip(path, frames=30):
    with Mp4Writer(path, crf=12) as writer:
        for index in range(frames):
            writer.write(street(), index / 30)
    return path


def write_tracks(path, frames=30):
    """Someone who stands straight ahead."""
    path.write_text("".join(f"{frame},7,145,60,30,80\n" for frame in range(1, frames + 1)))
    return path


def person(id=1, cue="none", **changes):
    unknown = dict.fromkeys(
        ["body", "head", "looking", "crossing", "x_m", "y_m", "vy_mps", "ttc_s"]
    )
    return Pedestrian(
        **{"id": id, "box": (10, 10, 30, 70), "score": 0.9, "cue": cue} | unknown | changes
    )


def report(seq=0, *, events=(), update=None, **changes):
    fields = {"boot": "0badcafe", "seq": seq, "frame": seq, "t": seq / 30, "latency_ms": 1.0}
    fields |= {"status": "ok", "model": 0, "calibrated": True, "cue": "none", "pedestrians": []}
    message = FrameMessage(**fields | changes)
    status = StatusMessage(online=True, status=message.status, model=message.model, update=update)
    return Report(message, list(events), status)


class Running:
    """`pedcue run` as a process, with its messages."""

    def __init__(self, folder, *arguments, env=None, stdin=None):
        self._lines, self._log = folder / "live.jsonl", folder / "live.log"
        self._lines.write_text("")
        with self._log.open("w") as log:
            command = [*PEDCUE, "run", *map(str, arguments), "--jsonl", self._lines]
            self.process = subprocess.Popen(
                command, stdin=stdin, stderr=log, env=os.environ | (env or {})
            )

    def messages(self):
        return json_lines(self._lines.read_text())

    def log(self):
        return self._log.read_text()

    def next_with(self, **fields):
        """Waits for a message, newer than this call, that has these fields."""
        seen = len(self.messages())

        def found():
            assert self.process.poll() is None, self.log()
            return next((m for m in self.messages()[seen:] if fields.items() <= m.items()), None)

        return wait_for(found, fields)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)


def install_picamera2(folder):
    """Without its other dependencies, some of which build only on a Pi."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*pip, *PICAMERA2], check=True)
    return folder


class FakeCamera:
    """Steers fakes/libcamera, which lies under the real picamera2 of the folder `picamera2`."""

    def __init__(self, folder, picamera2, scene=None, board="pi4", module="imx708"):
        self.folder, self._picamera2 = folder, picamera2
        folder.mkdir()
        self.showing(street() if scene is None else scene)
        paths = [FAKES, picamera2, *filter(None, [os.environ.get("PYTHONPATH")])]
        self.env = {"FAKE_CAMERA": str(folder), "PYTHONPATH": ":".join(map(str, paths))}
        self.set(board=board, module=module, condition="well", dma_heap="", violations="")

    def showing(self, scene):
        np.save(self.folder / "draft.npy", scene)
        (self.folder / "draft.npy").replace(self.folder / "scene.npy")
        return self

    def on_port_0(self):
        """A second camera. This one is on port 1."""
        return FakeCamera(self.folder / "port0", self._picamera2)

    def set(self, **settings):
        for name, value in settings.items():
            (self.folder / "draft").write_text(value)
            (self.folder / "draft").replace(self.folder / name)

    def violations(self):
        return (self.folder / "violations").read_text()


class Broker:
    """A mosquitto of our own, on a free port of the loopback."""

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        self._process = None
        self._clients = []

    def start(self, settings="allow_anonymous true", listener=True):
        listen = f"listener {self.port} 127.0.0.1" if listener else ""
        self._config.write_text(f"user root\n{listen}\n{settings}\n")
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_for(self._is_listening, "the broker")
        return self

    def _is_listening(self):
        assert self._process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def signal(self, number):
        self._process.send_signal(number)

    def stop(self):
        for client in self._clients:
            client.disconnect()
        self._clients.clear()
        if self._process:
            self._process.kill()
            self._process.wait()

    def subscribe(self, topic="pedcue/#", prepare=lambda client: None):
        """A client whose `heard(leaf)` gives the messages so far."""
        client, subscribed, got = (
            paho.Client(paho.CallbackAPIVersion.VERSION2),
            threading.Event(),
            [],
        )
        client.heard = lambda leaf: [json.loads(m.payload) for m in got if m.topic.endswith(leaf)]
        client.topics = lambda: {message.topic for message in got}
        client.on_message = lambda _, __, message: got.append(message)
        client.on_connect = lambda *_: client.subscribe(topic)
        client.on_subscribe = lambda *_: subscribed.set()
        prepare(client)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        assert subscribed.wait(PATIENCE_S)
        return client


class Cable:
    """A pty behind a fixed name, as /dev/serial/by-id gives a USB adapter."""

    def __init__(self, path):
        self.path = path
        self.received = bytearray()
        self.reading = True
        self._reader = None

    def plug(self):
        self.far_end, self._near_end = os.openpty()
        tty.setraw(self._near_end)
        self.path.symlink_to(os.ttyname(self._near_end))
        self._plugged = True
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        return self

    def unplug(self):
        if self._reader:
            self.path.unlink()
            self._plugged = False
            self._reader.join()
            self._reader = None
            os.close(self.far_end)
            os.close(self._near_end)

    def sentences(self, kind):
        return sentences_in(bytes(self.received), kind)

    def _read(self):
        while self._plugged:
            if select.select([self.far_end] * self.reading, [], [], 0.02)[0]:
                with contextlib.suppress(OSError):
                    self.received += os.read(self.far_end, 65536)


class Unit:
    """A vehicle's key and state folder, and sticks for it."""

    def __init__(self, folder):
        self.folder, self.key_file = folder, folder / "signing.pub"
        self.key = Ed25519PrivateKey.generate()
        pem = self.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        self.key_file.write_bytes(pem)
        self.store = Store(folder / "state")
        self.assignments = [
            f"update.state_dir={self.store.folder}",
            f"update.public_key={self.key_file}",
        ]
        self.options = [word for assignment in self.assignments for word in ("--set", assignment)]

    def stick(self, version, files=None, key=None, **changes):
        """Signs whatever it is given, which `pedcue-train bundle` would not."""
        files = files or {"crossing.json": (default_bundle() / "crossing.json").read_bytes()}
        entries = {name: manifest.SignedFile.of(data) for name, data in files.items()}
        fields = {
            "compatible": manifest.COMPATIBLE,
            "version": version,
            "files": entries,
            "answers": {},
        }
        signed = manifest.Manifest(**fields | changes).encode()
        files = files | {
            manifest.MANIFEST: signed,
            manifest.SIGNATURE: signatures.sign(signed, key or self.key),
        }
        folder = Path(tempfile.mkdtemp(prefix="stick", dir=self.folder)) / manifest.UPDATE_FOLDER
        folder.mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data)
        return folder.parent

    def install(self, root, self_test=lambda folder: None):
        """Without the self-test unless asked, since that costs a process."""
        with Stick(root) as stick:
            return install(stick, self.store, str(self.key_file), self_test)[0]

    def keep(self, root):
        slot = self.install(root)
        with self.store.edit() as state:
            state.commit(slot)
        return slot
