"""Keeps the camera's learned angles and bonnet from one drive to the next, in the state folder."""

import contextlib
import logging
import math
import time
from pathlib import Path

import msgspec

from pedcue.measurements import Mounting
from pedcue.settings.scene import Camera
from pedcue.storage.durable import replace_whole
from pedcue.system.worker import Worker

log = logging.getLogger(__name__)

FILE_NAME = "mounting.json"

_POLL_S = 0.5
# An SD card wears, so only a real change is written, and seldom.
_CHANGE_DEG, _CHANGE_SHARE, _WRITE_EVERY_S = 0.2, 0.03, 60.0

_Lens = tuple[float | None, str, tuple[float, ...], tuple[float, float]]


class SavedMounting(msgspec.Struct, frozen=True):
    source: str
    lens: _Lens
    """The angles hold only for the lens that they were worked out with."""
    mounting: Mounting

    def fits(self, source: str, lens: _Lens) -> bool:
        return (self.source, self.lens) == (source, lens)


class MountingMemory:
    """It reads and writes on a thread of its own, since the disk may be slow or mounted late."""

    def __init__(self, state_dir: Path, source: str) -> None:
        self._path, self._source = state_dir / FILE_NAME, source
        self._saved: SavedMounting | None = None
        self._learned: SavedMounting | None = None
        self._warned = False
        self._worker = Worker("mounting", self._work)
        self._worker.start()

    def exchange(self, camera: Camera, learned: Mounting | None) -> Mounting | None:
        """Takes the angles learned on this drive, and gives those remembered for this lens."""
        lens = camera.hfov_deg, camera.lens_model, camera.distortion, camera.centre
        saved = self._saved
        if learned:
            self._learned = SavedMounting(self._source, lens, learned)
        return saved.mounting if saved and saved.fits(self._source, lens) else None

    def close(self) -> None:
        self._worker.stop()

    def _work(self) -> None:
        due_s, closing = -math.inf, False
        while True:
            if self._saved is None:  # a damaged file is replaced once the angles are learned
                with contextlib.suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
                    self._saved = msgspec.json.decode(self._path.read_bytes(), type=SavedMounting)
            learned, due = self._learned, closing or time.monotonic() >= due_s
            if learned and due and self._has_changed(learned):
                self._write(learned)
                due_s = time.monotonic() + _WRITE_EVERY_S
            if closing:
                return
            closing = self._worker.stopping.wait(_POLL_S)

    def _has_changed(self, learned: SavedMounting) -> bool:
        if not ((saved := self._saved) and saved.fits(learned.source, learned.lens)):
            return True
        old, new = saved.mounting, learned.mounting
        if math.dist((old.pitch_deg, old.yaw_deg), (new.pitch_deg, new.yaw_deg)) > _CHANGE_DEG:
            return True
        if not (old.bonnet and new.bonnet):
            return new.bonnet is not None
        return max(abs(a - b) for a, b in zip(old.bonnet, new.bonnet, strict=True)) > _CHANGE_SHARE

    def _write(self, learned: SavedMounting) -> None:
        try:
            replace_whole(self._path, msgspec.json.encode(learned))
            self._saved = learned
        except OSError as error:
            if not self._warned:
                log.warning("%s: %s; the mounting is not remembered", self._path, error.strerror)
            self._warned = True
