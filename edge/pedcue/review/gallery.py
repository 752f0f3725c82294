"""The pictures in a review's folder. An incident's clip is never replaced by a shorter one.

A dashcam writes over its footage, so an earlier review's clip may be all that is left. Nothing here
deletes one.
"""

import logging
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import PIL.Image
from msgspec import Struct

from pedcue.drivelog.finding import DriveFiles
from pedcue.drivelog.reader import LoggedDrive
from pedcue.outputs.blur import HeadBlur
from pedcue.outputs.clip import BEFORE_S, BLURRED_NOTE, LONGEST_S
from pedcue.review import clips
from pedcue.review.clips import ClipFile, Showing
from pedcue.review.footage import Footage
from pedcue.review.incidents import Incident
from pedcue.review.survey import Survey
from pedcue.storage.files import (
    ANNOTATED_VIDEO_NOTE,
    PICTURE_NOTE,
    check_replaceable,
    has_mark,
    replacing,
)

log = logging.getLogger(__name__)

FOLDER, SHARP_FOLDER = "clips", "unblurred"
_AS_MUCH_S = 0.35


class Pictures(Struct, frozen=True):
    """An incident's clip and still. The paths are relative to the page."""

    clip: str
    still: str
    warning_s: float
    """The time of the first warning in the clip."""
    is_whole: bool
    is_mosaic: bool


class Illustration(Struct, frozen=True):
    """An incident's pictures. They are kept until a source appears that is not among `tried`."""

    pictures: Pictures | None
    blurred: bool
    tried: frozenset[str]


class Gallery:
    def __init__(self, out: Path, footage: Sequence[Path], *, blur: bool) -> None:
        self._out, self._footage = out, footage
        self._blur = HeadBlur(searches=True) if blur else None
        self._clips_in = cache(_clips_by_drive)

    def put_sharp_clips_aside(self) -> None:
        """Moves unblurred clips out of the page's folder if the page says heads are blurred."""
        folder, aside = self._out / FOLDER, self._out / SHARP_FOLDER
        for clip in (each for same in _clips_by_drive(folder).values() for each in same):
            if not self._blur or not _shows_heads(clip.path):
                continue
            # 0.2.0 named a still for its incident, and not for its clip.
            stills = [p for p in folder.glob(f"{clip.drive}-*.jpg") if "-from-" not in p.name]
            aside.mkdir(exist_ok=True)
            for path in filter(Path.exists, (clip.path, clip.path.with_suffix(".jpg"), *stills)):
                # One that is there already may be the longer.
                twin = aside / path.name
                if not twin.exists() or twin.stat().st_size < path.stat().st_size:
                    path.replace(twin)
                else:
                    path.unlink()

    @cached_property
    def sharp_clips(self) -> int:
        """The number of unblurred clips that have been put aside."""
        return len(list((self._out / SHARP_FOLDER).glob("*.mp4")))

    def illustrate(
        self,
        files: DriveFiles,
        survey: Survey,
        incidents: Sequence[Incident],
        before: dict[str, Illustration],
    ) -> dict[str, Illustration]:
        """Each incident's pictures, by its id. Those in `before` are kept if nothing is new."""
        footage, blurred = Footage(self._footage, files.paths[0].parent), bool(self._blur)
        done, tried, todo = {}, {}, {}
        for incident in incidents:
            old = before.get(incident.id)
            is_usable = old and old.blurred == blurred and self._is_there(old.pictures)
            if not (old and is_usable and old.pictures and old.pictures.is_whole):
                tried[incident.id] = self._sources(files, survey, incident, footage)
            if old and is_usable and tried.get(incident.id, frozenset()) <= old.tried:
                done[incident.id] = old
            else:
                todo[incident.id] = incident
        if todo:
            with tempfile.TemporaryDirectory(prefix=".drafts-", dir=self._out) as drafts:
                best = self._best(files, survey, list(todo.values()), footage, Path(drafts))
                for id, incident in todo.items():
                    pictures = self._publish(best[id], incident, survey) if id in best else None
                    done[id] = Illustration(pictures, blurred, tried[id])
            if missing := footage.missing:
                text = "%s: not found, so no new clip is cut; --footage says where it is"
                log.warning(text, missing[0])
        return done

    def _is_there(self, pictures: Pictures | None) -> bool:
        return not pictures or all(
            (self._out / p).exists() for p in (pictures.clip, pictures.still)
        )

    def _sources(
        self, files: DriveFiles, survey: Survey, incident: Incident, footage: Footage
    ) -> frozenset[str]:
        played = survey.files_between(*clips.window_s(incident))
        filmed = (
            each.name for each in played if each.name and footage.find(each.name, each.fingerprint)
        )
        recorded = self._recorded(incident, files)
        return frozenset((*filmed, *(f"{c.path.name} {c.path.stat().st_size}" for c in recorded)))

    def _recorded(self, incident: Incident, files: DriveFiles) -> list[ClipFile]:
        return self._clips_for(incident, files.boot, {path.parent for path in files.paths})

    def _clips_for(self, incident: Incident, drive: str, folders: set[Path]) -> list[ClipFile]:
        return [
            clip
            for folder in sorted(folders)
            for clip in self._clips_in(folder).get(drive, ())
            if -1 < incident.start_s - clip.start_s <= BEFORE_S + LONGEST_S and clip.path.is_file()
        ]

    def _best(
        self,
        files: DriveFiles,
        survey: Survey,
        incidents: list[Incident],
        footage: Footage,
        drafts: Path,
    ) -> dict[str, Showing]:
        """The best clip of each incident: an earlier review's, the recorder's, or a new cut."""
        folders = {self._out / FOLDER, self._out / SHARP_FOLDER}
        best, wanting, drive = {}, [], LoggedDrive(*files.paths)
        for incident in incidents:
            at_hand = self._clips_for(incident, survey.id, folders)
            at_hand += self._recorded(incident, files)
            ours = (clip for clip in at_hand if has_mark(clip.path, ANNOTATED_VIDEO_NOTE))
            if found := self._choose([clips.showing(clip, incident) for clip in ours], incident):
                best[incident.id] = found
            is_enough = found and self._suits(found) and _is_whole(found, incident, survey)
            # A new cut may lack a camera's footage, and would then show less.
            is_enough = is_enough or (found and found.clip.is_mosaic)
            file = survey.files_between(incident.start_s, incident.start_s)[0]
            if not is_enough and file.name and footage.find(file.name, file.fingerprint):
                wanting.append(incident)
        fresh = clips.cut(drive, wanting, footage, drafts, self._blur) if wanting else {}
        for incident in (each for each in wanting if each.id in fresh):
            rivals = [best.get(incident.id), clips.showing(fresh[incident.id], incident)]
            if found := self._choose(rivals, incident):
                best[incident.id] = found
        sharp = [each for each in incidents if each.id in best and not self._suits(best[each.id])]
        if self._blur and sharp:
            pairs = [(incident, best.pop(incident.id).clip) for incident in sharp]
            copies = clips.blur_again(drive, pairs, drafts, self._blur)
            best |= {i.id: found for i in sharp if (found := clips.showing(copies[i.id], i))}
        return best

    def _suits(self, shown: Showing) -> bool:
        return has_mark(shown.clip.path, BLURRED_NOTE) == bool(self._blur)

    def _choose(self, rivals: list[Showing | None], incident: Incident) -> Showing | None:
        """The clip that shows the most. Among equals, one that needs no blurring or copying."""
        rivals = [each for each in rivals if each and each.clip.is_mosaic] or rivals
        most_s = max((each.shown_s for each in rivals if each), default=0)
        return max(
            (each for each in rivals if each and each.shown_s >= most_s - _AS_MUCH_S),
            key=lambda each: (self._suits(each), each.clip.path.name.startswith(f"{incident.id}-")),
            default=None,
        )

    def _publish(self, shown: Showing, incident: Incident, survey: Survey) -> Pictures:
        source, start_s = shown.clip.path, shown.clip.start_s
        name = clips.own_name(incident, start_s, blurred=has_mark(source, BLURRED_NOTE))
        clip = self._out / FOLDER / name
        clip.parent.mkdir(exist_ok=True)
        if source != clip:
            check_replaceable(clip, ANNOTATED_VIDEO_NOTE)
            with source.open("rb") as original, replacing(clip) as copy:
                shutil.copyfileobj(original, copy)
        check_replaceable(still := clip.with_suffix(".jpg"), PICTURE_NOTE)
        PIL.Image.fromarray(shown.still).save(still, quality=85, comment=PICTURE_NOTE)
        paths = f"{FOLDER}/{clip.name}", f"{FOLDER}/{still.name}"
        is_whole = _is_whole(shown, incident, survey)
        return Pictures(*paths, incident.start_s - start_s, is_whole, shown.clip.is_mosaic)


def _is_whole(shown: Showing, incident: Incident, survey: Survey) -> bool:
    first_s, last_s = clips.window_s(incident)
    return shown.shown_s >= min(last_s, survey.end_s) - max(first_s, survey.start_s) - _AS_MUCH_S


def _shows_heads(path: Path) -> bool:
    if "-from-" in path.name and not path.stem.endswith("-heads"):
        return False
    return has_mark(path, f"{ANNOTATED_VIDEO_NOTE}(?!, heads blurred)")


def _clips_by_drive(folder: Path) -> dict[str, list[ClipFile]]:
    found = defaultdict(list)
    for clip in filter(None, map(ClipFile.named, sorted(folder.glob("*.mp4")))):
        found[clip.drive].append(clip)
    return found
