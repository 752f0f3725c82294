"""Clips of an incident: how much of it one shows, and the making of new ones."""

import contextlib
import re
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs

from pedcue.drivelog.reader import LoggedDrive
from pedcue.errors import PedcueError
from pedcue.outputs.blur import HeadBlur
from pedcue.outputs.clip import AFTER_S, BEFORE_S, MOSAIC_NOTE, Clip
from pedcue.outputs.mosaic import Mosaic
from pedcue.outputs.report import Report
from pedcue.outputs.shots import (
    TILE_PX,
    CameraShot,
    HeldPictures,
    Shot,
    ShotPicker,
    cycles_in,
)
from pedcue.records import FRONT, Frame, Image
from pedcue.review.footage import Footage
from pedcue.review.incidents import Incident
from pedcue.sources.video import read_video
from pedcue.storage.files import has_mark

# A review's own clips, and those of the recorder and of reviews by 0.2.0.
_NAMES = (
    re.compile(r"(?P<drive>[0-9a-f]{8})-\d+-from-(?P<start_ms>\d+)(-heads)?\.mp4"),
    re.compile(r"(\d{8}-)?(?P<drive>[0-9a-f]{8})-(?P<start_ms>\d+)\.mp4"),
)
_LONGEST_STEP_S = 0.5
# A power cut takes this much from the end of the recorder's clip, which may then lack the warning.
_UNSYNCED_S = 2.0
_NO_PIXELS, _NOBODY = np.zeros(3, np.uint8), np.zeros((0, 5))


class ClipFile(NamedTuple):
    path: Path
    drive: str
    """The drive's id, or its boot if the recorder made the clip."""
    start_s: float

    @classmethod
    def named(cls, path: Path) -> "ClipFile | None":
        found = next(filter(None, (name.fullmatch(path.name) for name in _NAMES)), None)
        return cls(path, found["drive"], int(found["start_ms"]) / 1000) if found else None

    @property
    def is_mosaic(self) -> bool:
        return has_mark(self.path, MOSAIC_NOTE)


class Showing(NamedTuple):
    clip: ClipFile
    shown_s: float
    """How much it shows of the incident and of the seconds around it."""
    still: Image
    """The frame nearest to the first warning."""


def own_name(incident: Incident, start_s: float, *, blurred: bool) -> str:
    return f"{incident.id}-from-{max(round(start_s * 1000), 0)}{'' if blurred else '-heads'}.mp4"


def window_s(incident: Incident) -> tuple[float, float]:
    return incident.start_s - BEFORE_S, incident.end_s + AFTER_S


def showing(clip: ClipFile, incident: Incident) -> Showing | None:
    """What the clip shows of the incident. None if it lacks the moment of the warning."""
    (first_s, last_s), warned_s = window_s(incident), incident.start_s
    shown_s, before_s, nearest = 0.0, None, None
    for frame in _frames_of(clip.path):
        if (t_s := clip.start_s + frame.t_s) > last_s:
            break
        if before_s is not None and t_s > first_s:
            shown_s += min(t_s - before_s, _LONGEST_STEP_S)
        if nearest is None or abs(t_s - warned_s) < nearest[0]:
            nearest = abs(t_s - warned_s), frame.image
        before_s = t_s
    is_cut_short = not incident.is_complete and before_s is not None and before_s < warned_s
    if nearest is None or nearest[0] > (_UNSYNCED_S if is_cut_short else _LONGEST_STEP_S / 2):
        return None
    return Showing(clip, shown_s, nearest[1])


def cut(
    drive: LoggedDrive,
    incidents: list[Incident],
    footage: Footage,
    folder: Path,
    blur: HeadBlur | None,
) -> dict[str, ClipFile]:
    """A clip for each incident, by its id: of all cameras if all their footage is there."""
    clips: dict[str, ClipFile] = {}
    writers: dict[str, Clip] = {}
    picker, is_mosaic = ShotPicker(), _has_further_footage(drive, incidents, footage)
    try:
        for report, current in _during(drive, incidents):
            for id in writers.keys() - {each.id for each in current}:
                writers.pop(id).close()
            shot = picker.pick(footage.with_pictures(report if is_mosaic else _front_alone(report)))
            if not (shot and shot.pictures):
                continue
            for incident in current:
                if incident.id not in clips:
                    path = folder / own_name(incident, shot.t_s, blurred=bool(blur))
                    clips[incident.id] = ClipFile(path, drive.id, shot.t_s)
                    writers[incident.id] = Clip(path, shot.t_s, blur, is_mosaic=is_mosaic)
                if writer := writers.get(incident.id):
                    writer.add(shot)
    finally:
        for writer in writers.values():
            writer.close()
    return clips


def _has_further_footage(drive: LoggedDrive, incidents: list[Incident], footage: Footage) -> bool:
    if not any(each.camera for each in incidents):  # which spares a pass over the log
        return False
    files = {
        (each.file, each.file_fingerprint)
        for report, _ in _during(drive, incidents)
        for each in (report.measured.further if report.measured else ())
        if each.cycle
    }
    return bool(files) and all(name and footage.find(name, mark) for name, mark in files)


def _front_alone(report: Report) -> Report:
    measured = report.measured and structs.replace(report.measured, further=())
    return replace(report, message=structs.replace(report.message, cameras={}), measured=measured)


def blur_again(
    drive: LoggedDrive, sharp: list[tuple[Incident, ClipFile]], folder: Path, blur: HeadBlur
) -> dict[str, ClipFile]:
    """Copies in which both the people of the log and those who can be found now are blurred."""
    logged = _logged_shots(drive, [incident for incident, _ in sharp])
    cameras = {name: () for shot in logged.values() for name in shot.cameras}
    copies = {}
    for incident, clip in sharp:
        path = folder / own_name(incident, clip.start_s, blurred=True)
        is_mosaic = clip.is_mosaic
        with closing(Clip(path, clip.start_s, blur, is_mosaic=is_mosaic)) as writer:
            for frame in _frames_of(clip.path):
                ms = round((t_s := clip.start_s + frame.t_s) * 1000)
                known = next((logged[at] for at in (ms, ms - 1, ms + 1) if at in logged), None)
                shot = replace(known or Shot(t_s, {}, cameras), t_s=t_s)
                writer.add((_with_tiles if is_mosaic else _with_front)(shot, frame.image))
        copies[incident.id] = clip._replace(path=path)
    return copies


def _logged_shots(drive: LoggedDrive, incidents: list[Incident]) -> dict[int, Shot]:
    """What the recorder held at each millisecond. Each image has only its camera's shape."""
    held, shots = HeldPictures(), {}
    for report, _ in _during(drive, incidents):
        message = report.message
        for detected in cycles_in(report.measured):
            blank = np.broadcast_to(_NO_PIXELS, (*detected.size_px[::-1], 3))
            held.keep(detected.camera, message.t, CameraShot.of(blank, detected, message))
        shots[round(message.t * 1000)] = held.shot(message)
    return shots


def _with_front(logged: Shot, image: Image) -> Shot:
    known = logged.pictures.get(FRONT, CameraShot(image, _NOBODY, []))
    return Shot(logged.t_s, {FRONT: replace(known, image=image, cued=[])})


def _with_tiles(logged: Shot, image: Image) -> Shot:
    """Cuts a mosaic into tiles. One with no logged boxes stays empty, as it cannot be blurred."""
    mosaic, pictures = Mosaic(list(logged.cameras), TILE_PX), {}
    for name, picture in logged.pictures.items():
        height, width, _ = picture.image.shape
        left, top, right, bottom = mosaic.place_px(name, mosaic.fitted_px((width, height)))
        pictures[name] = replace(picture, image=np.ascontiguousarray(image[top:bottom, left:right]))
    return replace(logged, pictures=pictures)


def _during(
    drive: LoggedDrive, incidents: list[Incident]
) -> Iterator[tuple[Report, list[Incident]]]:
    """The reports that belong in a clip, with the incidents whose clips they belong in."""
    waiting, current = deque(sorted(incidents, key=window_s)), list[Incident]()
    for report in drive.as_given():
        t_s = report.message.t
        while waiting and window_s(waiting[0])[0] <= t_s:
            current.append(waiting.popleft())
        if not (current := [each for each in current if t_s <= window_s(each)[1]]) and not waiting:
            return
        if current:
            yield report, current


def _frames_of(path: Path) -> Iterator[Frame]:
    with contextlib.suppress(PedcueError, OSError):  # a power cut may have ended it early
        yield from read_video(path)
