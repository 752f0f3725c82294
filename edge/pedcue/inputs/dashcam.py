"""The GPS that a dashcam keeps with each clip: NMEA in a file beside it, or in a subtitle track."""

import contextlib
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pedcue.errors import PedcueError
from pedcue.inputs.signals import Signals
from pedcue.records import Stamp, VehicleMotion
from pedcue.settings.wiring import Can
from pedcue.sources.subtitles import has_subtitles

if TYPE_CHECKING:
    from pedcue.inputs.logs.playback import Playback

log = logging.getLogger(__name__)

_GPS_SUFFIXES, _OTHER_SUFFIXES = (".nmea", ".nma", ".gps"), (".log", ".txt")

ClipAt = Callable[[float], tuple[Path, float] | None]
"""From a frame's time to the clip that it is from, and the time of that clip's first frame."""


class DashcamGps:
    """It is used without being asked for, so an unreadable file gives one warning and no error."""

    def __init__(self, clip_at: ClipAt) -> None:
        self._clip_at, self._signals = clip_at, Signals()
        self._clip: tuple[Path, float] | None = None
        self._playback: Playback | None = None
        self._files_near = cache(_files_near)
        self._is_announced = self._has_complained = False

    def motion(self, t_s: float) -> VehicleMotion:
        try:
            if (clip := self._clip_at(t_s)) != self._clip:
                self._clip, self._playback = clip, None
                self._playback = self._open(clip[0]) if clip else None
            if clip and self._playback:
                for heard_s, heard in self._playback.until(t_s - clip[1] + 1e-6):
                    self._signals.hear("gps", clip[1] + max(heard_s, 0), heard)
        except (PedcueError, OSError) as error:
            self._playback = None
            if not self._has_complained:
                self._has_complained = True
                log.warning("no GPS is used from %s", error)
        motion = self._signals.motion(t_s)
        if motion.source and self._clip and not self._is_announced:
            self._is_announced = True
            log.info("%s: using the GPS that came with it", self._clip[0])
        return motion

    def stamp(self, frame_s: float) -> Stamp:
        return self._signals.stamp(frame_s, frame_s)

    def _open(self, clip: Path) -> "Playback | None":
        # One file may serve all lenses, and then lacks the letter that tells them apart.
        stem, near = clip.stem.lower(), self._files_near(clip.parent)
        names = stem, re.sub(r"[_-]*[a-z]$", "", stem)
        beside = [path for name in names for path in near.get(name, ())]
        if not (beside or has_subtitles(clip)):
            return None
        from pedcue.inputs.logs.kinds import open_log
        from pedcue.inputs.logs.playback import Playback

        for path in beside:
            may_not_be_gps = path.suffix.lower() in _OTHER_SUFFIXES
            with contextlib.suppress(*[PedcueError] * may_not_be_gps):
                if (found := open_log(path, Can())).source == "gps":
                    return Playback(found)
        return Playback(open_log(clip, Can())) if has_subtitles(clip) else None


def _files_near(folder: Path) -> dict[str, list[Path]]:
    """The possible GPS files by their stems, from the folder or a GPS folder in or beside it."""
    folder, files = folder.absolute(), dict[str, list[Path]]()
    around = (*folder.glob("*"), *folder.parent.glob("*"))
    for home in (folder, *(each for each in around if each.name.lower() in ("gps", "nmea"))):
        for path in sorted(home.glob("*.*")):
            if path.suffix.lower() in _GPS_SUFFIXES + _OTHER_SUFFIXES:
                files.setdefault(path.stem.lower(), []).append(path)
    return files
