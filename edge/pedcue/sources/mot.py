"""Outside tracks or detections, checked against the footage that they claim to describe."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Detections, Tracks
from pedcue.sources.box_table import NO_ID, read_box_table

log = logging.getLogger(__name__)

MAX_BOXES_A_FRAME = 1000
# Trackers let a box drift out of the frame now and then.
_MAX_SHARE_OUTSIDE = 0.1
# Boxes made for 720 lines fill this share of each side of 1080.
_SMALLER_FOOTAGE = 2 / 3
_MAX_SHARE_UNCOVERED = 0.1


class MotTracks:
    """A whole file, checked at once and then looked up by frame."""

    def __init__(self, path: Path) -> None:
        self._path, table = path, read_box_table(Path(path))
        order = np.lexsort((table.ids, table.frames))
        self._indices = table.frames[order].astype(np.int64)
        self._ids = table.ids[order].astype(np.int64)
        self._boxes = table.boxes[order].astype(np.float32)
        self._boxes[:, 2:] += self._boxes[:, :2]
        self._scores = table.scores[order].astype(np.float32)
        self.has_ids = NO_ID not in self._ids
        """If not, the boxes are detections, which pedcue tracks itself."""
        if not len(order):
            log.warning("%s holds no tracks, so nobody will be reported", path)
            return
        twice = np.flatnonzero((np.diff(self._indices) == 0) & (np.diff(self._ids) == 0))
        if self.has_ids and twice.size:
            frame, track = self._indices[twice[0]] + table.first_frame, self._ids[twice[0]]
            raise PedcueError(f"{path}: id {track} appears twice in frame {frame}")
        if table.boxes.max() <= 1:
            raise PedcueError(f"{path}: boxes must be in pixels, not in shares of the frame")
        indices, counts = np.unique(self._indices, return_counts=True)
        if counts.max() > MAX_BOXES_A_FRAME:
            raise PedcueError(
                f"{path}: frame {indices[counts.argmax()] + table.first_frame} has {counts.max()} "
                f"boxes; the limit is {MAX_BOXES_A_FRAME}"
            )

    def check_fit(self, size_px: tuple[int, int]) -> None:
        """Refuses boxes that cannot belong to frames of this size, and warns of doubtful ones."""
        if not len(self._boxes):
            return
        starts, ends = self._boxes[:, :2], self._boxes[:, 2:]
        frame = f"the {size_px[0]}x{size_px[1]} frame"
        outside = np.any(starts >= size_px, axis=1)
        if np.mean(outside) > _MAX_SHARE_OUTSIDE:
            raise PedcueError(
                f"{self._path}: {np.sum(outside)} of its {len(outside)} boxes lie outside "
                f"{frame}; were they made for footage of another size?"
            )
        sizes = ends - starts
        misshapen = np.any(ends > size_px, axis=1) | (sizes[:, 0] > sizes[:, 1])
        if np.all(sizes > starts) and np.mean(misshapen) > 0.5:
            raise PedcueError(
                f"{self._path}: its boxes look like corners, not left, top, width, height; "
                "if so, begin it with the header frame,id,left,top,right,bottom"
            )
        in_the_corner = np.all(ends <= np.multiply(size_px, _SMALLER_FOOTAGE))
        if in_the_corner and np.median(ends[:, 1]) <= size_px[1] / 2:
            log.warning(
                "%s: its people stand in the upper left of %s, above a level camera's horizon; "
                "if the boxes were made for smaller footage, the cues are wrong",
                self._path,
                frame,
            )

    def check_length(self, frames: int) -> None:
        """Warns if the boxes end long before the footage does, or long after it."""
        covered = int(self._indices.max(initial=-1)) + 1
        if covered and abs(covered - frames) > _MAX_SHARE_UNCOVERED * frames:
            log.warning(
                "%s: its boxes end after %d frames and the footage after %d%s",
                self._path,
                covered,
                frames,
                ", so nobody was reported in the rest" if covered < frames else "",
            )

    def given_at(self, frame: int) -> dict[str, Any]:
        """One frame's boxes, as the argument `tracks` or `detections` of `Pipeline.step`."""
        people = self.at(frame)
        if self.has_ids:
            return {"tracks": people}
        order = np.argsort(-people.scores, kind="stable")  # as a detector gives them
        return {"detections": Detections(people.boxes[order], people.scores[order])}

    def at(self, index: int) -> Tracks:
        """The people in the frame that the source counts as `index`, from 0."""
        rows = slice(*self._indices.searchsorted([index, index + 1]))
        ids = self._ids[rows]
        return Tracks(ids, self._boxes[rows], self._scores[rows], np.ones(len(ids), bool))
