"""Several files as one drive: frame numbers and times run on from each to the next."""

import logging
import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pedcue.errors import PedcueError, UnreadFootage
from pedcue.records import LONGEST_PAUSE_S, USUAL_FPS, Frame
from pedcue.sources.clip_names import named_moment_s
from pedcue.sources.images import is_image, read_frame
from pedcue.sources.overlap import OverlapFinder
from pedcue.storage.files import fingerprint, printable

log = logging.getLogger(__name__)

_MOST_NAMED = 5
_CLIPS_AHEAD = 16  # how far decoding may be ahead of the frame loop
_ROUNDING_S = 1e-6
LEAST_PAUSE_S = 3.0  # names give whole seconds, and not always of the first frame


def read_file(path: Path, fps: float | None = None) -> Iterator[Frame]:
    """The frames of a video, or the one frame of an image."""
    if is_image(path):
        yield read_frame(path)
    else:
        from pedcue.sources.video import read_video

        yield from read_video(path, fps)


class Drive:
    """`fps` takes the place of the files' own rate."""

    def __init__(self, paths: Sequence[Path], fps: float | None = None) -> None:
        self._paths = paths
        self._fps = fps
        self._index = 0
        self._t_s = 0.0
        self._round_s: float | None = None
        self.named_start_s: float | None = None
        """When the footage began by the camera's own clock, if the clips' names say."""
        self._pauses = [(0.0, 0.0)]
        """Pairs of a time in the footage, and the total time that the camera was off before it."""
        self._clips: deque[tuple[float, Path | None, float]] = deque(maxlen=_CLIPS_AHEAD)
        """For each of the latest files: when it began to play, its path, and its frame 0's time."""
        self.frames_a_round: int | None = None
        """Known once the footage has been played to its end."""

    def frames(self, *, loop: bool = False) -> Iterator[Frame]:
        """A bad file is passed over or read as far as it goes; PedcueError names it at the end."""
        while True:
            yield from self._round()
            if not loop:
                return

    def time_in_round_s(self, t_s: float) -> float:
        """A frame's time, counted afresh each time the footage loops."""
        return (t_s + _ROUNDING_S) % (self._round_s or math.inf)

    def time_with_pauses_s(self, t_s: float) -> float:
        """As `time_in_round_s`, but counting the pauses between the trips on a card."""
        t_s = self.time_in_round_s(t_s)
        return t_s + self._pauses[bisect_right(self._pauses, (t_s, math.inf)) - 1][1]

    def clip_at(self, t_s: float) -> tuple[Path, float] | None:
        """The clip that a recent frame came from, and the time of that clip's start."""
        for from_s, path, start_s in reversed(tuple(self._clips)):
            if from_s <= t_s + _ROUNDING_S:
                return (path, start_s) if path else None
        return None

    def _note_pause(self, clip: Path, start_s: float) -> None:
        if self._round_s or (moment_s := named_moment_s(clip)) is None:
            return
        self.named_start_s = self.named_start_s or moment_s - start_s
        paused_s = moment_s - start_s - self.named_start_s
        if LEAST_PAUSE_S <= paused_s - self._pauses[-1][1] <= LONGEST_PAUSE_S:
            self._pauses.append((self._t_s, paused_s))

    def _round(self) -> Iterator[Frame]:
        overlap, failed = OverlapFinder(), []
        for number, path in enumerate(self._paths, 1):
            is_clip = not is_image(path)
            can_repeat = is_clip and path.is_file()  # a pipe cannot be read twice
            repeated = overlap.repeated_by(read_file(path, self._fps)) if can_repeat else 0
            if repeated:
                log.info("%s: its first %d frames repeat the clip before", path, repeated)
            try:
                for frame in self._play(path, repeated):
                    if is_clip and number < len(self._paths):
                        overlap.add(frame)
                    yield frame
            except (PedcueError, OSError) as error:
                failed.append(printable(path.name))
                if len(self._paths) == 1:
                    cause = f"{path}: {error.strerror}" if isinstance(error, OSError) else error
                    raise UnreadFootage(str(cause), failed) from None
                log.error("%s", error)
                if not is_clip:  # its place is kept, so that later frames keep their boxes
                    self._index += 1
                    self._t_s += self._usual_step_s
        self._round_s = self._round_s or self._t_s
        self.frames_a_round = self.frames_a_round or self._index
        if failed:
            named = ", ".join(failed[:_MOST_NAMED]) + ", ..." * (len(failed) > _MOST_NAMED)
            cause = f"{len(failed)} of {len(self._paths)} files could not be read whole: {named}"
            raise UnreadFootage(cause, failed)

    def _play(self, path: Path, repeated: int) -> Iterator[Frame]:
        name = printable(path)
        offset_s, mark = None, fingerprint(path)
        for frame in islice(read_file(path, self._fps), repeated, None):
            if offset_s is None:
                offset_s = self._t_s - frame.t_s
                self._note_pause(path, offset_s)
                can_be_read_twice = path.is_file() and not is_image(path)
                self._clips.append((self._t_s, path if can_be_read_twice else None, offset_s))
            index, t_s = self._index, offset_s + frame.t_s
            self._index += 1
            self._t_s = t_s + (frame.t_s / frame.index if frame.index else self._usual_step_s)
            yield replace(
                frame,
                index=index,
                t_s=t_s,
                file=name,
                file_frame=frame.index,
                file_fingerprint=mark,
            )

    @property
    def _usual_step_s(self) -> float:
        return 1 / (self._fps or USUAL_FPS)
