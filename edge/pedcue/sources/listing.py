"""Which files the names on a command line stand for, and in what order."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.sources.clip_names import copies, in_filmed_order, of_lens, of_other_lenses
from pedcue.sources.images import list_images
from pedcue.storage.files import ANNOTATED_VIDEO_NOTE, has_mark

log = logging.getLogger(__name__)

_CLIP_SUFFIX = re.compile(
    r"\.(mp4|m4v|mov|3gp|mkv|webm|avi|m2ts|mts|ts|mpe?g|wmv|asf|flv|h?26[45]|hevc|mjpe?g)", re.I
)
_STREAM = re.compile(r"([a-z][a-z0-9+]+)://", re.I)
# A card holds a thumbnail or a few snapshots for each clip; a filmed sequence has far more.
_MOST_IMAGES_A_CLIP = 10


def list_footage(sources: Iterable[str], *, other_lenses_are_read: bool = False) -> list[Path]:
    """Every video and image to be played. A path that does not exist is refused at once."""
    paths = []
    for source in sources:
        if stream := _STREAM.match(source):  # the rest is never quoted, as it may hold a password
            raise PedcueError(
                f"{stream[0]}... is a stream; of those, pedcue reads only rtsp://, as a live camera"
            )
        (path := Path(source)).stat()
        paths += _footage_in(path, other_lenses_are_read) if path.is_dir() else [path]
    return paths


def list_lens(card: Path, face: str) -> list[Path]:
    """The clips of a further camera on a card that several lenses share; none on any other."""
    clips = list_clips(card) if card.is_dir() else []
    own = of_lens(of_other_lenses(clips, card), card, face)
    return _without_copies(own, card)


def list_clips(folder: Path) -> list[Path]:
    """The videos in and below a folder, without what is hidden, deleted or annotated by us."""
    clips = [
        path
        for path in folder.rglob("*")
        if _CLIP_SUFFIX.fullmatch(path.suffix)
        and not any(part.startswith((".", "$")) for part in path.relative_to(folder).parts)
        and path.is_file()
        and not _is_annotated(path)
    ]
    return in_filmed_order(clips)


def _footage_in(folder: Path, other_lenses_are_read: bool) -> list[Path]:
    images, clips = list_images(folder), list_clips(folder)
    if not (images or clips):
        raise PedcueError(f"{folder}: no images or videos in it")
    if len(images) > _MOST_IMAGES_A_CLIP * len(clips):
        _log_left_out(clips, folder, "videos beside its images")
        return images
    _log_left_out(images, folder, "images beside its videos")
    others = of_other_lenses(clips, folder)
    if not other_lenses_are_read:
        _log_left_out(others, folder, "clips of its other lenses")
    return _without_copies(_without(others, clips), folder)


def _without_copies(clips: list[Path], folder: Path) -> list[Path]:
    _log_left_out(repeats := copies(clips), folder, "copies of clips")
    return _without(repeats, clips)


def _without(unwanted: list[Path], clips: list[Path]) -> list[Path]:
    left_out = set(unwanted)
    return [clip for clip in clips if clip not in left_out]


def _is_annotated(path: Path) -> bool:
    try:
        return has_mark(path, ANNOTATED_VIDEO_NOTE)
    except OSError:  # the error is reported when the clip is played
        return False


def _log_left_out(left_out: list[Path], folder: Path, what: str) -> None:
    if left_out:
        log.warning("%s: passing over the %s, such as %s", folder, what, left_out[0].name)
