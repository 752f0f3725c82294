"""The drive log in pieces of a minute, so that routine driving can be dropped around incidents."""

import contextlib
import logging
import math

from pedcue.drivelog.writer import DriveLog
from pedcue.errors import PedcueError
from pedcue.outputs.clip import AFTER_S, BEFORE_S
from pedcue.outputs.report import Report
from pedcue.recorder.retention import Retention, piece_label
from pedcue.storage.durable import sync_folder

log = logging.getLogger(__name__)

PIECE_S, _PIECE_BYTES = 60.0, 4 << 20
_RETRY_S = 5.0


class LogRecorder:
    """After an error of the disk it keeps trying, and shows the error as `problem`."""

    def __init__(self, retention: Retention, *, durable: bool) -> None:
        self.name = f"recorder {retention.folder}"
        self.problem: str | None = None
        self.retention, self._durable = retention, durable
        self._piece: DriveLog | None = None
        self._began_s = self._warned_s = self._retry_s = -math.inf
        self._is_kept = False
        self._previous: int | None = None

    @property
    def is_recording(self) -> bool:
        return self._piece is not None

    def send(self, report: Report) -> None:
        t_s = report.message.t
        if report.message.cue == "warning":
            self._warned_s = t_s
        if t_s < self._retry_s:
            return
        try:
            self._record(report, t_s)
        except (OSError, PedcueError) as error:
            self.close()
            problem = error.strerror if isinstance(error, OSError) else str(error)
            if not self.problem:
                log.error("%s: %s; will keep trying", self.name, problem)
            self.problem, self._retry_s = problem, t_s + _RETRY_S
        else:
            if self.problem:
                log.info("%s: recording again", self.name)
            self.problem = None

    def close(self) -> None:
        piece, self._piece = self._piece, None
        if piece:
            with contextlib.suppress(PedcueError):  # what was flushed can still be read
                piece.close()

    def _record(self, report: Report, t_s: float) -> None:
        retention, piece = self.retention, self._piece
        if piece is None or t_s - self._began_s >= PIECE_S or piece.size_bytes > _PIECE_BYTES:
            self._previous = None if piece is None else retention.number
            self._began_s, self._is_kept = t_s, False
            self.close()
            path = retention.next_log()
            label = piece_label(retention.number)
            self._piece = piece = DriveLog(path, durable=self._durable, label=label)
            piece.send(report)
            sync_folder(retention.folder)
        else:
            piece.send(report)
        if t_s - self._warned_s <= AFTER_S and not self._is_kept:
            self._is_kept = True
            retention.keep(retention.number)
            if self._previous and t_s - self._began_s < BEFORE_S:
                retention.keep(self._previous)
            sync_folder(retention.folder)
