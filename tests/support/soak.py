"""The live service, run flat out in this process while its broker, port and camera keep failing.

So that it takes minutes and not hours, the frames are tiny and come without waiting, and tracks are
given in place of the detector: people who walk across and are replaced, each under a new id.
"""

import random
import signal
import threading
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

from pedcue.errors import PedcueError
from pedcue.pipeline import Pipeline
from pedcue.records import Frame, Tracks
from pedcue.service import session
from pedcue.settings.layers import load_settings
from pedcue.sources import further_cameras
from support import rig

_PERSON_FRAMES = 400
_WARM_UP_SHARE = 0.1


def resident_mb(pid="self", field="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def _memory_mb():
    """All that is resident, and the heap alone: libraries paged out could hide a leak."""
    return resident_mb(), resident_mb(field="RssAnon")


class HastyCamera:
    condition = "well"

    def __init__(self, source, settings):
        if self.condition == "absent":
            raise PedcueError("no camera")
        self._pictures = [rig.street() ^ noise for noise in range(2)]
        self._free = threading.Semaphore(1)
        self._count = 0

    def read(self):
        if self.condition in ("absent", "stalled") or not self._free.acquire(timeout=4):
            time.sleep(0.3)
            raise PedcueError("no frames")
        if self.condition != "well":
            time.sleep(0.02)
        self._count += self.condition != "frozen"
        image = self._pictures[self._count % 2] * (self.condition != "black")
        now_s = time.monotonic()
        return Frame(0, now_s, image, exposed_s=now_s, release=self._free.release)

    def close(self):
        pass


def with_a_walker(step):
    def stepped(pipeline, frame, **options):
        person, along = divmod(frame.index, _PERSON_FRAMES)
        left = 70 + 160 * along / _PERSON_FRAMES
        boxes = np.array([[left, 50, left + 33, 150]], np.float32)
        tracks = Tracks(np.array([person]), boxes, np.ones(1), np.ones(1, bool))
        return step(pipeline, frame, **options | {"tracks": tracks})

    return stepped


class Tally:
    def __init__(self, frames, enough):
        self.frames, self.reasons, self.warm_mb = 0, Counter(), None
        self._wanted, self._enough = frames, enough

    def send(self, report):
        self.reasons[report.message.reason] += 1
        self.frames += report.message.frame is not None
        if self.warm_mb is None and self.frames >= self._wanted * _WARM_UP_SHARE:
            self.warm_mb = _memory_mb()
        if report.message.reason == "stopped":  # the last moment at which the pipeline is alive
            self.last_mb = _memory_mb()
        if self.frames >= self._wanted:
            self._enough.set()

    def close(self):
        pass


def soak(folder, frames, calm_s, seed=0):
    """Runs until `frames` are processed and every kind of fault has come, `calm_s` apart."""
    broker, cable = rig.Broker(folder).start(), rig.Cable(folder / "port").plug()
    stop, enough, chance, thrown = (
        threading.Event(),
        threading.Event(),
        random.Random(seed),
        Counter(),
    )
    tally = Tally(frames, enough)

    def camera(condition):
        return lambda: setattr(HastyCamera, "condition", condition)

    faults = {
        "broker killed": (broker.stop, broker.start),
        "broker stalled": (
            lambda: broker.signal(signal.SIGSTOP),
            lambda: broker.signal(signal.SIGCONT),
        ),
        "port unplugged": (cable.unplug, cable.plug),
        "port unread": (
            lambda: setattr(cable, "reading", False),
            lambda: setattr(cable, "reading", True),
        ),
    } | {
        f"camera {c}": (camera(c), camera("well")) for c in ("absent", "stalled", "frozen", "black")
    }

    def torment():
        try:
            while not (enough.is_set() or stop.is_set()):
                for name in chance.sample(sorted(faults), len(faults)):
                    time.sleep(calm_s)
                    begin, end = faults[name]
                    begin()
                    time.sleep(chance.uniform(0.5, 1.5) * max(calm_s, 0.6))
                    end()
                    thrown[name] += 1
                    cable.received.clear()
            listener = broker.subscribe()
            rig.wait_for(lambda: "ok" in [message["status"] for message in listener.heard("frame")])
            rig.wait_for(lambda: "ok" in [fields[1] for fields in cable.sentences("PCUEF")])
            thrown["recovered"] = 1
        finally:
            stop.set()

    assignments = [
        f"mqtt.url={broker.url}",
        f"serial.port={cable.path}",
        f"update.state_dir={folder}",
    ]
    assignments += [
        f"runtime.status_file={folder}/status",
        "camera.hfov_deg=66",
        "camera.height_m=1.3",
    ]
    settings = load_settings([], assignments)
    config = session.RunConfig(
        ["picamera"], settings, jsonl=Path("/dev/null"), extra_outputs=[tally]
    )
    tormentor = threading.Thread(target=torment)
    with (
        mock.patch.object(further_cameras, "open_camera", HastyCamera),
        mock.patch.object(Pipeline, "step", with_a_walker(Pipeline.step)),
    ):
        tormentor.start()
        try:
            session.run(config, stop)
        finally:
            stop.set()
            tormentor.join()
            broker.stop()
            cable.unplug()
    assert thrown.pop("recovered", 0), "the outputs did not come back"
    return tally, thrown
