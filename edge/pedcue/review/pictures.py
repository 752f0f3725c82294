"""A clip and a still for each incident: the vehicle's own clip, or one cut from the footage."""

import contextlib
import logging
import re
import shutil
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby, takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

import PIL.Image

from pedcue.errors import PedcueError
from pedcue.files import PICTURE_NOTE, bears, fingerprint
from pedcue.outputs import clip
from pedcue.outputs.report import Report
from pedcue.records import Frame, Image
from pedcue.review.incidents import Incident
from pedcue.service.replay import LoggedDrive
from pedcue.sources.images import is_image, read_image
from pedcue.sources.video import read_video

log = logging.getLogger(__name__)

FOLDER = "clips"
_LEAST_LEAD_S = 2.0
_SHOWN = re.compile(rf'(?:src|poster)="({FOLDER}/[0-9a-f-]+\.(?:mp4|jpg))')


class Pictures(NamedTuple):
    """Paths from the page."""

    clip: str
    still: str
    warning_s: float
    """In the clip."""


def gather(
    drive: LoggedDrive, incidents: Sequence[Incident], out: Path, footage: "Footage", *, blur: bool
) -> dict[float, Pictures]:
    """By each incident's `start_s`; those with nothing at hand are left out.

    A dashcam writes over its footage, so an earlier review's clips may be all that is left.
    """
    folder, found = out / FOLDER, {}
    beside = {each for home in {path.parent for path in drive.paths} for each in home.iterdir()}
    earlier = {path for path in folder.glob("*.mp4") if not blur or bears(path, clip.BLURRED_NOTE)}
    at_hand = [_clips_among(beside, drive), _clips_among(earlier, drive)]
    if filmed := [each for each in incidents if each.file_frame is not None]:
        at_hand.insert(0, _cut(drive, filmed, folder, footage, blur=blur))
    for incident in incidents:
        if not (shown := next(filter(None, (_showing(incident, c) for c in at_hand)), None)):
            continue
        source, warning_s, image = shown
        folder.mkdir(exist_ok=True)
        with contextlib.suppress(shutil.SameFileError):
            shutil.copyfile(source, folder / source.name)
        still = Path(clip.clip_name(drive.boot, incident.start_s)).with_suffix(".jpg")
        PIL.Image.fromarray(image).save(folder / still, quality=85, comment=PICTURE_NOTE)
        found[incident.start_s] = Pictures(
            f"{FOLDER}/{source.name}", f"{FOLDER}/{still}", warning_s
        )
    return found


def _showing(incident: Incident, clips: dict[float, Path]) -> tuple[Path, float, Image] | None:
    """The clip, the time of the warning in it, and the picture then."""
    if (start_s := max((s for s in clips if s <= incident.start_s), default=None)) is None:
        return None
    source, warning_s = clips[start_s], incident.start_s - start_s
    image = _frame_at(source, warning_s) if warning_s <= clip.LONGEST_S else None
    return None if image is None else (source, warning_s, image)


def shown_on(page: Path) -> set[Path]:
    """The clips and stills of a page, if it is there."""
    text = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    return {page.parent / name for name in _SHOWN.findall(text)}


class Footage:
    """Finds the files that a log names, and reads them forward."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._name: str | None = None
        self._frames: Iterator[Frame] = iter(())
        self._index = -1
        self._has_missed = False

    def image(self, report: Report, log_folder: Path) -> Image | None:
        name, index = report.message.file, report.message.file_frame
        if name is None or index is None or report.measured is None:
            return None
        if name != self._name or index <= self._index:
            self._name = name
            self._frames = self._read(name, report.measured.file_fingerprint, log_folder)
        self._index = index
        frame = next((each for each in self._frames if each.index >= index), None)
        return frame.image if frame else None

    def _read(self, name: str, mark: int | None, log_folder: Path) -> Iterator[Frame]:
        # A card that is mounted elsewhere keeps the end of each path.
        parts = PurePath(name).parts
        tails = [PurePath(*parts[skip:]) for skip in range(1, len(parts))] or [PurePath(name)]
        places = [folder / tail for folder in self._folders for tail in (PurePath(name), *tails)]
        places += [Path(name), log_folder / name, log_folder / tails[-1]]
        try:
            if path := next(
                (p for p in places if mark is not None and fingerprint(p) == mark), None
            ):
                yield from [Frame(0, 0, read_image(path))] if is_image(path) else read_video(path)
            elif not self._has_missed:
                self._has_missed = True
                log.warning(
                    "%s: not found, so no new clip is cut; --footage says where it is", name
                )
        except (PedcueError, OSError) as error:
            log.warning("%s", error)


def _clips_among(paths: set[Path], drive: LoggedDrive) -> dict[float, Path]:
    named = ((path, clip.NAME.fullmatch(path.name)) for path in paths)
    return {int(n["start_ms"]) / 1000: path for path, n in named if n and n["boot"] == drive.boot}


def _windows(incidents: list[Incident]) -> list[tuple[float, float]]:
    """Incidents that would overlap share a clip, unless that would grow too long."""
    windows: list[tuple[float, float]] = []
    for incident in sorted(incidents, key=lambda each: each.start_s):
        start_s, end_s = incident.start_s - clip.BEFORE_S, incident.end_s + clip.AFTER_S
        if windows and start_s <= windows[-1][1]:
            first_s, last_s = windows.pop()
            if incident.start_s - first_s < clip.LONGEST_S - clip.BEFORE_S:
                start_s, end_s = first_s, max(end_s, last_s)
            else:
                windows.append((first_s, min(last_s, incident.start_s - _LEAST_LEAD_S)))
        windows.append((start_s, end_s))
    return windows


def _cut(
    drive: LoggedDrive, incidents: list[Incident], folder: Path, footage: Footage, *, blur: bool
) -> dict[float, Path]:
    windows = _windows(incidents)

    def window_of(report: Report) -> int | None:
        index = bisect_left(windows, report.message.t, key=lambda window: window[1])
        return index if windows[index][0] <= report.message.t else None

    pacer, clips = clip.Pacer(), {}
    reports = takewhile(lambda report: report.message.t <= windows[-1][1], drive.as_given())
    paced = (report for report in reports if report.measured and pacer.wants(report.measured))
    for window, inside in groupby(paced, window_of):
        with contextlib.ExitStack() as stack:
            writer = None
            for report in () if window is None else inside:
                if (image := footage.image(report, drive.path.parent)) is None:
                    continue
                assert report.measured is not None
                if writer is None:
                    folder.mkdir(exist_ok=True)
                    t_s = report.message.t
                    clips[t_s] = path = folder / clip.clip_name(drive.boot, t_s)
                    writer = stack.enter_context(closing(clip.Clip(path, t_s, blur=blur)))
                writer.add(clip.Picture.of(clip.shrunk(image), report.measured, report.message))
    return clips


def _frame_at(path: Path, t_s: float) -> Image | None:
    with contextlib.suppress(PedcueError):  # a power cut may have ended the clip early
        return next((frame.image for frame in read_video(path) if frame.t_s >= t_s), None)
    return None
