"""Plays footage as `pedcue run` does, and keeps the crops that are labelled on the way."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

import PIL.Image
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.inputs.recorded import RecordedInputs
from pedcue.pipeline import Pipeline
from pedcue.records import Frame, VehicleMotion
from pedcue.settings import Settings
from pedcue.sources.drive import Drive
from pedcue.sources.images import is_image
from pedcue.sources.mot import MotTracks
from pedcue.sources.video import stated_frames
from pedcue.storage.files import printable
from pedcue_trainer.labelling.drives import LabelledPerson, Labeller
from pedcue_trainer.labelling.folder import CROPS, person_name, write_labels
from pedcue_trainer.labelling.journal import Crop, LabelJournal, Reached, View

# Resuming splits the track of anyone in view, so a resume point is seldom noted while someone is.
_NOTE_EVERY_S, _NOTE_ANYWAY_S = 2.0, 120.0


@dataclass(frozen=True)
class LabelConfig:
    footage: list[Path]
    settings: Settings
    boxes: Path | None
    signals: Path | None
    every_s: float

    def digest(self, bundle: Bundle) -> str:
        given = filter(None, [*self.footage, self.boxes, self.signals])
        files = [(path.name, path.stat().st_size) for path in given]
        models = [bundle.body.describe()["format"], bundle.head.describe()["format"]]
        rest = self.settings.camera, self.every_s, bundle.detector.describe()
        return hashlib.sha256(ascii((files, models, rest)).encode()).hexdigest()


def label(
    config: LabelConfig, bundle: Bundle, out: Path
) -> tuple[dict[str, int], PedcueError | None]:
    """Gives the rows of each manifest, and the error of footage that could not be read whole."""
    boxes = MotTracks(config.boxes) if config.boxes else None
    inputs = RecordedInputs(config.signals, config.settings.can) if config.signals else None
    total = sum(1 if is_image(path) else stated_frames(path) for path in config.footage)
    pipeline, labeller = (
        Pipeline(config.settings, bundle, checks=False),
        Labeller(bundle.finder, config.every_s),
    )
    trouble = None

    with closing(LabelJournal(out, config.digest(bundle))) as journal:
        (out / CROPS).mkdir(exist_ok=True)
        start, names = journal.reached, dict[int, str]()
        noted_s, frames = start.t_s, _from(start, config)
        try:
            for frame, at in tqdm(frames, "label", total, initial=start.frame, unit=" frames"):
                is_between_people = names.keys().isdisjoint(labeller.in_view)
                if frame.t_s - noted_s >= (_NOTE_EVERY_S if is_between_people else _NOTE_ANYWAY_S):
                    journal.reach(at)
                    noted_s = frame.t_s
                given = {} if boxes is None else boxes.given_at(frame.index)
                vehicle = inputs.motion(frame.t_s) if inputs else VehicleMotion()
                people = pipeline.step(frame, vehicle=vehicle, **given).message.pedestrians
                cycle = pipeline.measured and pipeline.measured.cycle
                for each in labeller.step(frame, cycle.detections if cycle else [], people):
                    name = person_name(config.footage[at.file], frame.index, each.track)
                    journal.add(_saved(out, names.setdefault(each.track, name), frame, each))
        except PedcueError as error:
            if not all(map(Path.exists, config.footage)):
                raise PedcueError(f"{error}; bring the footage back and run this again") from None
            trouble = error
        rows = write_labels(out, journal.crops)
        journal.finish()
    return rows, trouble


def _from(start: Reached, config: LabelConfig) -> Iterator[tuple[Frame, Reached]]:
    """The frames from there on, numbered and timed as in the whole drive."""
    rest = config.footage[start.file :]
    numbers = {printable(p): n for n, p in enumerate(rest, start.file)}
    first = None
    for frame in dropwhile(
        lambda f: numbers[f.file or ""] == start.file and (f.file_frame or 0) < start.file_frame,
        Drive(rest, config.settings.camera.fps).frames(),
    ):
        first = first or frame
        index, t_s = frame.index - first.index + start.frame, frame.t_s - first.t_s + start.t_s
        at = Reached(numbers[frame.file or ""], frame.file_frame or 0, index, t_s)
        yield replace(frame, index=index, t_s=t_s), at


def _saved(out: Path, person: str, frame: Frame, labelled: LabelledPerson) -> Crop:
    name = f"{CROPS}/{person}_{frame.index:06}.jpg"
    PIL.Image.fromarray(labelled.image).save(out / name, quality=95, subsampling=0)
    parts = {
        part: View(view.view, view.view_yaw_deg, view.confidence, box.round().astype(int).tolist())
        for part, (view, box) in labelled.parts.items()
    }
    return Crop(person, name, parts, labelled.is_person)
