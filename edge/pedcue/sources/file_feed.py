"""Recorded footage, decoded one frame ahead of the loop."""

import itertools
import time
from typing import TYPE_CHECKING

from pedcue.records import Frame
from pedcue.sources.mailbox import Mailbox
from pedcue.system.worker import Worker

if TYPE_CHECKING:
    from pedcue.sources.drive import Drive

_LONGEST_DECODE_S = 1.0


class FileFeed:
    def __init__(self, drive: "Drive", *, realtime: bool = False, loop: bool = False) -> None:
        self._drive = drive
        frames = drive.frames(loop=loop)
        # The first frame is read here, so that a bad source is refused before any output is opened.
        first = next(frames)
        self.size_px = first.size_px
        self._frames = itertools.chain([first], frames)
        self._realtime = realtime
        self._mailbox = Mailbox()
        self._error: BaseException | None = None
        self._worker = Worker("decoder", self._decode)

    def start(self) -> None:
        self._worker.start()

    @property
    def exhausted(self) -> bool:
        return self._mailbox.exhausted

    @property
    def finished(self) -> bool:
        """True once every frame has been taken. Raises the error that ended the footage early."""
        if self._mailbox.exhausted and self._error:
            raise self._error
        return self._mailbox.exhausted

    def take(self, timeout_s: float) -> Frame | None:
        return self._mailbox.take(timeout_s)

    def index_in_footage(self, frame: Frame) -> int:
        """The frame's number, counted afresh each time the footage loops."""
        length = self._drive.frames_a_round
        return frame.index % length if length else frame.index

    def close(self) -> None:
        self._mailbox.close()
        self._worker.stop(_LONGEST_DECODE_S)

    def _decode(self) -> None:
        started_s = time.monotonic()
        try:
            for frame in self._frames:
                if self._realtime:
                    self._worker.stopping.wait(started_s + frame.t_s - time.monotonic())
                if not self._mailbox.put(frame):
                    break
        except BaseException as error:
            self._error = error
        self._mailbox.close()
