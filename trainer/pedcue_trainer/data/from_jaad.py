"""Samples from JAAD's clips: bodies by their pose label, heads by `look` and pose together."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from pedcue.bundle import default_bundle
from pedcue.errors import PedcueError
from pedcue.forest import CropFrontEnd, Forest
from pedcue.geometry.angles import VIEWS
from pedcue.perception.orientation import MIN_HEAD_HEIGHT_PX, complete_boxes, find_heads
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import UNLABELLED, Jaad, Person
from pedcue_trainer.data.samples import CropSample, Guess, Label, cut_sample, view_label
from pedcue_trainer.recipes.schema import JaadSource, Part

MIN_BODY_PX = 50


def jaad_samples(
    root: Path, source: JaadSource, part: Part, front: CropFrontEnd
) -> Iterator[CropSample]:
    if part == "finder":
        raise PedcueError(f"{root}: JAAD has no head boxes to train a finder on")
    finder = Forest.load(default_bundle() / "finder.crpf") if part == "head" else None
    for clip in tqdm(Jaad(root).clips(source.split), "JAAD", leave=False):
        rows = defaultdict(list)
        for person in clip.people:
            tall = person.boxes[:, 3] - person.boxes[:, 1] >= MIN_BODY_PX
            usable = tall & ~person.occluded & (person.sound_view != UNLABELLED)
            for row in (usable & (person.frames % source.every == 0)).nonzero()[0]:
                rows[person.frames[row]].append((person, row))
        for frame in read_video(clip.video) if rows else ():
            for person, row in rows.get(frame.index, ()):
                name = f"{person.name}@{frame.index}"
                box = complete_boxes(person.boxes[[row]], frame.size_px[1])
                if finder is None:
                    yaw = view_label(VIEWS[person.view[row]])
                    labels = {"yaw": yaw, "head_yaw": _head_yaw(person, row), "presence": "person"}
                    yield cut_sample(
                        front, frame.image, box[0], name, clip.name + "/" + person.name, labels
                    )
                    continue
                head = find_heads(finder, frame.image, box)[0]
                if head[3] - head[1] >= MIN_HEAD_HEIGHT_PX:
                    labels = {"yaw": _head_yaw(person, row), "presence": "head"}
                    yield cut_sample(
                        front, frame.image, head, name, clip.name + "/" + person.name, labels
                    )


def _head_yaw(person: Person, row: int) -> Label:
    """Someone who looks faces the camera, as far as the neck turns; others follow their body."""
    view, looking = VIEWS[person.view[row]], person.looking[row]
    body_deg = {"front": 0, "right": 90, "back": 180, "left": -90}[view]
    if looking == 1:
        return (Guess(body_deg / 6 if view != "back" else 0, 20 if view != "back" else 40),)
    if view == "front":
        return Guess(45, 22), Guess(-45, 22)
    return (Guess(body_deg, 30),)
