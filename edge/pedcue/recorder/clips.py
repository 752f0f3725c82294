"""Clips around warnings, from the last seconds of small pictures, which are held in memory."""

import contextlib
import logging
import math
import os
from collections import deque
from dataclasses import dataclass

from pedcue.errors import PedcueError
from pedcue.outputs.blur import HeadBlur
from pedcue.outputs.clip import AFTER_S, BEFORE_S, LONGEST_S, Clip, clip_name
from pedcue.outputs.report import Output, Report
from pedcue.outputs.shots import Shot, ShotPicker
from pedcue.recorder.logs import LogRecorder
from pedcue.storage.files import open_private

log = logging.getLogger(__name__)

_SYNC_EVERY_S = 0.4


@dataclass(frozen=True, slots=True)
class _ReportWithShot(Report):
    shot: Shot | None = None
    """Its pictures are its own, so they need no copy on their way to another thread."""


class Shrinker:
    """Runs in the frame loop. It passes on only faults, and a few frames that it has shrunk."""

    def __init__(self, output: Output) -> None:
        self._output, self._picker = output, ShotPicker()

    def send(self, report: Report) -> None:
        shot, message = self._picker.pick(report), report.message
        has_frame = report.image is not None and report.measured and report.measured.size_px
        if shot or not (has_frame or message.cameras):
            self._output.send(_ReportWithShot(message, [], report.status, shot=shot))

    def close(self) -> None:
        self._output.close()


class ClipRecorder:
    """Writes only while the log does, since the log has checked that the disk has room."""

    def __init__(self, logs: LogRecorder, blur: HeadBlur | None) -> None:
        self._logs, self._blur = logs, blur
        self._recent: deque[Shot] = deque()
        self._clip: Clip | None = None
        self._warned_s = self._written_s = self._synced_s = self._retry_s = -math.inf

    def send(self, report: Report) -> None:
        message, t_s = report.message, report.message.t
        if message.cue == "warning":
            self._warned_s = t_s
        if isinstance(report, _ReportWithShot) and report.shot:
            self._recent.append(report.shot)
        while self._recent and t_s - self._recent[0].t_s > BEFORE_S:
            self._recent.popleft()
        wanted = t_s - self._warned_s <= AFTER_S and t_s >= self._retry_s
        if self._clip and (not wanted or t_s - self._clip.start_s > LONGEST_S):
            self.close()
        try:
            if wanted and self._recent and (self._clip or self._logs.is_recording):
                self._write(message.boot, t_s)
        except (OSError, PedcueError) as error:
            log.error("a clip is cut short: %s", error)
            self._retry_s = t_s + BEFORE_S
            self.close()

    def close(self) -> None:
        clip, self._clip = self._clip, None
        if clip:
            with contextlib.suppress(OSError, PedcueError):
                clip.close()
                _sync(clip)

    def _write(self, boot: str, t_s: float) -> None:
        if self._clip is None:
            start_s, is_mosaic = self._recent[0].t_s, bool(self._recent[0].cameras)
            path = self._logs.retention.clip(clip_name(boot, start_s))
            open_private(path).close()
            self._clip = Clip(path, start_s, self._blur, is_mosaic=is_mosaic)
            self._written_s = -math.inf
        for shot in self._recent:
            if shot.t_s > self._written_s:
                self._clip.add(shot)
                self._written_s = shot.t_s
        if t_s - self._synced_s >= _SYNC_EVERY_S:
            self._synced_s = t_s
            _sync(self._clip)


def _sync(clip: Clip) -> None:
    with clip.path.open("rb") as file:
        os.fsync(file.fileno())
