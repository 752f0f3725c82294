"""JAAD (Rasouli, Kotseruba and Tsotsos, 2017): dashcam clips with boxes and behaviour."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from pedcue.errors import PedcueError
from pedcue.geometry.angles import VIEWS
from pedcue.records import Boxes, Flags
from pedcue.storage.tables import read_rows
from pedcue_trainer.data.archive import read_files

FPS = 30.0
COUNTED_HEIGHT_SHARE = 0.07
UNLABELLED = -1
_GRACE_FRAMES = 15

Labels = NDArray[np.int8]


@dataclass(frozen=True)
class Person:
    """One labelled track. Arrays have a row for each of `frames`; a missing label is -1."""

    name: str
    is_group: bool
    frames: NDArray[np.int64]
    boxes: Boxes
    occluded: Flags
    counted: Flags
    """Unoccluded, not a group, and at least 7% of the frame's height."""
    view: Labels
    """Index into VIEWS."""
    looking: Labels
    crossing: Labels
    walking: Labels
    attributes: dict[str, str]
    """`crossing`, `crossing_point`, `age` and more; empty without behaviour labels."""

    @property
    def sound_view(self) -> Labels:
        """`view`, but only where `looking` is labelled too. Elsewhere it is hardly above chance."""
        return np.where(self.looking == UNLABELLED, UNLABELLED, self.view).astype(np.int8)

    @property
    def is_crosser(self) -> bool:
        return self.attributes.get("crossing") == "1"

    @property
    def due_frame(self) -> int:
        """The last frame in which a crosser's cue is in time."""
        first_counted = int(self.frames[self.counted][0])
        return max(int(self.attributes["crossing_point"]), first_counted + _GRACE_FRAMES)


@dataclass(frozen=True)
class JaadClip:
    name: str
    video: Path
    frame_count: int
    size_px: tuple[int, int]
    people: list[Person]


class Jaad:
    """A folder in JAAD's own layout, or a tar archive of its labels."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = read_files(root, (".xml", ".txt"))

    def names(self, split: str) -> list[str]:
        """The clips of a split in `split.csv`, or of an official list such as `default/test`."""
        if (official := self._files.get(f"split_ids/{split}.txt")) is not None:
            listed = official.decode().split()
        else:
            rows = read_rows(self._root / "split.csv")
            listed = [row.cells[0] for row in rows if row.cells[-1].lower() == split]
        names = [name for name in listed if f"annotations/{name}.xml" in self._files]
        if not names:
            raise PedcueError(f"{self._root}: no labelled clip in the split {split!r}")
        return names

    def clips(self, split: str) -> list[JaadClip]:
        return [self.clip(name) for name in self.names(split)]

    def clip(self, name: str) -> JaadClip:
        root = self._xml(f"annotations/{name}.xml")
        width, height, frame_count = (
            int(root.findtext(f"meta/task/{tag}", "0"))
            for tag in ("original_size/width", "original_size/height", "size")
        )
        poses = {track.get("id"): track for track in self._extra(name, "appearance")}
        attributes = {each.get("id"): each.attrib for each in self._extra(name, "attributes")}
        people = []
        for track in root.iter("track"):
            if person := track.findtext("box/attribute[@name='id']"):
                people.append(
                    _person(person, track, poses.get(person), attributes.get(person, {}), height)
                )
        return JaadClip(
            name=name,
            video=self._root / "JAAD_clips" / f"{name}.mp4",
            frame_count=frame_count,
            size_px=(width, height),
            people=people,
        )

    def _extra(self, name: str, kind: str) -> list[Element]:
        path = f"annotations_{kind}/{name}_{kind}.xml"
        return list(self._xml(path)) if path in self._files else []

    def _xml(self, path: str) -> Element:
        try:
            return ElementTree.fromstring(self._files[path])
        except (KeyError, ElementTree.ParseError) as error:
            raise PedcueError(f"{self._root / path}: missing or damaged ({error})") from None


def _person(
    name: str, track: Element, poses: Element | None, attributes: dict[str, str], height_px: int
) -> Person:
    elements = [box for box in track.iter("box") if box.get("outside") != "1"]
    states = [{each.get("name"): each.text for each in box} for box in elements]
    frames = np.array([int(box.attrib["frame"]) for box in elements], dtype=np.int64)
    corners = [[box.attrib[key] for key in ("xtl", "ytl", "xbr", "ybr")] for box in elements]
    boxes = np.array(corners, dtype=np.float32).reshape(-1, 4)
    views = {
        int(box.attrib["frame"]): index
        for box in (poses if poses is not None else [])
        for index, view in enumerate(VIEWS)
        if box.get(f"pose_{view}") == "1"
    }

    def label(key: str, positive: str) -> Labels:
        values = [state[key] == positive if key in state else UNLABELLED for state in states]
        return np.array(values, dtype=np.int8)

    is_group = track.get("label") == "people"
    occluded = label("occlusion", "none") == 0
    tall = boxes[:, 3] - boxes[:, 1] >= COUNTED_HEIGHT_SHARE * height_px
    return Person(
        name=name,
        is_group=is_group,
        frames=frames,
        boxes=boxes,
        occluded=occluded,
        counted=~occluded & tall & (not is_group),
        view=np.array([views.get(frame, UNLABELLED) for frame in frames], dtype=np.int8),
        looking=label("look", "looking"),
        crossing=label("cross", "crossing"),
        walking=label("action", "walking"),
        attributes=attributes,
    )
