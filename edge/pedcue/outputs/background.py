"""Keeps a slow disk, a full pipe or a paused terminal from holding up a live camera."""

import contextlib
import logging
import queue
from dataclasses import replace

from pedcue.errors import PedcueError
from pedcue.outputs.report import Output, Report
from pedcue.records import Image
from pedcue.system.worker import Worker

log = logging.getLogger(__name__)


class Background:
    """Runs an output on its own thread. When that falls behind, the oldest reports are dropped."""

    def __init__(self, output: Output, *, pictures: bool = False, waiting: int = 0) -> None:
        """`waiting` is how many reports may wait, if not the usual number."""
        self._output = output
        self._pictures = pictures
        self._queue: queue.Queue[Report | None] = queue.Queue(waiting or (2 if pictures else 64))
        self._error: Exception | None = None
        self._worker = Worker("output", self._work)
        self._worker.start()

    def send(self, report: Report) -> None:
        if isinstance(self._error, BrokenPipeError):
            raise self._error
        if self._error is None:
            further = {n: v._replace(image=self._own(v.image)) for n, v in report.further.items()}
            self._put(replace(report, image=self._own(report.image), further=further))

    def close(self) -> None:
        self._put(None)
        self._worker.stop()
        if self._error:
            raise self._error

    def _own(self, borrowed: Image | None) -> Image | None:
        return borrowed.copy() if self._pictures and borrowed is not None else None

    def _put(self, report: Report | None) -> None:
        if self._queue.full():
            with contextlib.suppress(queue.Empty):
                self._queue.get_nowait()
        self._queue.put_nowait(report)

    def _work(self) -> None:
        try:
            try:
                while report := self._queue.get():
                    self._output.send(report)
            finally:
                self._output.close()
        except (OSError, PedcueError) as error:
            self._error = error
            if not isinstance(error, BrokenPipeError):
                log.error("%s; that output has ended, the others go on", error)
