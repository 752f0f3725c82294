"""The footage that a log was made from, wherever it is now."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from pedcue.errors import PedcueError
from pedcue.measurements import FurtherFrame, Measurements
from pedcue.outputs.report import FurtherView, Report
from pedcue.records import FRONT, Frame, Image
from pedcue.sources.drive import read_file
from pedcue.storage.files import fingerprint

log = logging.getLogger(__name__)


class Footage:
    """Finds the files that one drive's log names, and reads them forward."""

    def __init__(self, folders: Sequence[Path], log_folder: Path) -> None:
        self._folders, self._log_folder = folders, log_folder
        self._found: dict[tuple[str, int | None], Path | None] = {}
        self._playing: dict[str, tuple[str, int, Iterator[Frame]]] = {}
        """For each camera: a file, the last frame that was asked for, and those after it."""

    @property
    def missing(self) -> list[str]:
        return [name for (name, _), path in self._found.items() if path is None]

    def find(self, name: str, mark: int | None) -> Path | None:
        """The file with this name and fingerprint. A name is not enough, as dashcams reuse them."""
        if (name, mark) not in self._found:
            # A card that is mounted elsewhere keeps the end of each path.
            parts, home = PurePath(name).parts, self._log_folder
            tails = [PurePath(*parts[skip:]) for skip in range(len(parts))]
            places = [folder / tail for folder in self._folders for tail in tails]
            places += [Path(name), home / name, home / PurePath(name).name]
            self._found[name, mark] = next((p for p in places if _is_marked(p, mark)), None)
        return self._found[name, mark]

    def with_pictures(self, report: Report) -> Report:
        """The report, with the picture of each camera that has a detection cycle in it."""
        if (measured := report.measured) is None:
            return report
        further = {e.camera: FurtherView(self._image(e.camera, e)) for e in measured.further}
        return replace(report, image=self._image(FRONT, measured), further=further)

    def _image(self, camera: str, measured: Measurements | FurtherFrame) -> Image | None:
        name, index = measured.file, measured.file_frame
        if name is None or index is None or measured.cycle is None:
            return None
        playing, last, frames = self._playing.get(camera, ("", index, iter(())))
        if name != playing or index <= last:
            path = self.find(name, measured.file_fingerprint)
            frames = _frames_of(path) if path else iter(())
        self._playing[camera] = name, index, frames
        return next((each.image for each in frames if each.index >= index), None)


def _is_marked(path: Path, mark: int | None) -> bool:
    try:
        return mark is not None and fingerprint(path) == mark
    except OSError:
        return False


def _frames_of(path: Path) -> Iterator[Frame]:
    try:
        yield from read_file(path)
    except (PedcueError, OSError) as error:
        log.warning("%s", error)
