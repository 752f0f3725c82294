"""The footage of a further camera, kept in step with that of the front one."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.measurements import FurtherFrame
from pedcue.records import Frame
from pedcue.settings import Settings
from pedcue.settings.cameras import face_of
from pedcue.sources.camera import is_camera
from pedcue.sources.camera_feed import STALLED_S
from pedcue.sources.drive import LEAST_PAUSE_S, Drive
from pedcue.sources.file_feed import FileFeed
from pedcue.sources.further_cameras import GatheredFrames
from pedcue.sources.listing import list_footage, list_lens

log = logging.getLogger(__name__)

_POLL_S = 0.1
_SAME_MOMENT_S = 0.004


def footage_of(name: str, settings: Settings, front: Sequence[str]) -> list[Path]:
    """With no source of its own, a camera's clips are looked for on the front one's card."""
    source, face = (
        settings.cameras[name].source,
        face_of(settings.all_cameras[name], settings.vehicle),
    )
    if source is None or is_camera(source):
        if not (clips := [clip for card in front for clip in list_lens(Path(card), face)]):
            log.warning("the camera %s has no footage; give it with --camera %s=FILE", name, name)
        return clips
    if clips := list_lens(Path(source), face):
        return clips
    clips = list_footage([source])
    if Path(source).is_dir() and Path(source).resolve() in (Path(each).resolve() for each in front):
        raise PedcueError(f"{source}: no clip in it is named as that of a {face} camera")
    return clips


class FurtherFootage:
    """Clips that have the time in their names are matched by it, and others from their starts."""

    def __init__(self, name: str, paths: Sequence[Path], fps: float | None, front: Drive) -> None:
        self.name, self._paths, self._fps, self._front = name, paths, fps, front
        self._feed: FileFeed | None = None
        self._now_s = -math.inf
        self._last: Frame | None = None
        self._next: Frame | None = None
        self._open()

    def add_frame(self, gathered: GatheredFrames, t_s: float) -> None:
        """Adds the frame that goes with the front camera's frame at `t_s`, or a fault."""
        now_s = self._front.time_with_pauses_s(t_s)
        if now_s < self._now_s:  # the footage loops
            self._open()
        self._now_s, before = now_s, self._last
        while (frame := self._upcoming()) and self._time_s(frame) <= now_s + _SAME_MOMENT_S:
            self._last, self._next = frame, None
        age_s = now_s - self._time_s(self._last) if self._last else math.inf
        if self._last is None or age_s > max(STALLED_S, 1.5 / (self._fps or math.inf)):
            gathered.measured.append(FurtherFrame(self.name, t_s, ("no_camera",)))
            return
        gathered.images[self.name] = self._last.image
        if self._last is not before:
            gathered.frames[self.name] = replace(self._last, t_s=t_s - age_s)

    def check(self) -> None:
        """Raises what ended the footage early, if anything did."""
        ended = self._feed and self._feed.finished
        if ended and self._last and self._time_s(self._last) < self._now_s - LEAST_PAUSE_S:
            log.warning("%s: ends before the front camera's footage does", self._paths[-1])

    def close(self) -> None:
        if self._feed:
            self._feed.close()

    def _open(self) -> None:
        self.close()
        self._drive, self._last, self._next = Drive(self._paths, self._fps), None, None
        if self._paths:
            self._feed = FileFeed(self._drive)
            self._feed.start()

    def _upcoming(self) -> Frame | None:
        while self._feed and not (self._next or self._feed.exhausted):
            self._next = self._feed.take(_POLL_S)
        return self._next

    def _time_s(self, frame: Frame) -> float:
        """The frame's time on the front camera's clock. Names are too coarse for small offsets."""
        own_s, front_s = self._drive.named_start_s, self._front.named_start_s
        later_s = own_s - front_s if own_s and front_s else 0.0
        return self._drive.time_with_pauses_s(frame.t_s) + later_s * (abs(later_s) >= LEAST_PAUSE_S)
