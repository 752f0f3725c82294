"""Body view, looking and yaw: of single crops, and as the product reports them along tracks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.forest import Forest
from pedcue.forest.axes import peak_deg
from pedcue.geometry.angles import VIEWS, YAW_CENTRES_DEG, view_index
from pedcue.messages import Pedestrian
from pedcue.perception.orientation import OrientationReader, yaw_axis
from pedcue.pipeline import Pipeline
from pedcue.records import Tracks
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import UNLABELLED, JaadClip
from pedcue_trainer.data.manifest import manifest_samples
from pedcue_trainer.evaluate.intervals import Estimate, bootstrap, share
from pedcue_trainer.evaluate.scores import Scores, calibration_error, score_axis
from pedcue_trainer.recipes.schema import ManifestSource

Answer = tuple[Pedestrian, int]
"""What was published, and the view that this frame's crop gives alone."""

_ROW = np.dtype(
    [
        ("person", "U32"),
        ("height_px", "f4"),
        *((name, "i1") for name in ("true_view", "true_looking", "walking", "view", "crop_view")),
        *((name, "f4") for name in ("confidence", "looking")),
    ]
)


def labelled_tracks(clip: JaadClip) -> Iterator[Tracks]:
    """For each frame, what `--boxes` would give; an id is an index into `clip.people`."""
    boxes = np.full((clip.frame_count, len(clip.people), 4), np.nan, np.float32)
    for index, person in enumerate(clip.people):
        inside = person.frames < clip.frame_count
        boxes[person.frames[inside], index] = person.boxes[inside]
    for row in boxes:
        ids = np.flatnonzero(row[:, 3] > row[:, 1])
        yield Tracks(ids, row[ids], np.ones(len(ids)), np.ones(len(ids), np.bool_))


def play(clip: JaadClip, bundle: Bundle) -> Iterator[list[Answer]]:
    pipeline = Pipeline(bundle=bundle, checks=False)
    reader = OrientationReader(bundle.body, bundle.head, bundle.finder)
    for frame, tracks in zip(read_video(clip.video), labelled_tracks(clip), strict=False):
        readings = reader.read(frame.image, tracks.boxes)
        views = view_index(peak_deg(readings.body, YAW_CENTRES_DEG))
        by_id = dict(zip(tracks.ids[readings.body_read], views[readings.body_read], strict=True))
        people = pipeline.step(frame, tracks=tracks).message.pedestrians
        yield [(person, by_id.get(person.id, UNLABELLED)) for person in people]


def counted_rows(clip: JaadClip, frames: Iterable[list[Answer]]) -> np.ndarray:
    """A row for each counted box. A missing answer counts as a wrong view, not looking."""
    answers = {(frame, each[0].id): each for frame, people in enumerate(frames) for each in people}
    rows = []
    for index, person in enumerate(clip.people):
        for row in np.flatnonzero(person.counted):
            given, crop_view = answers.get((person.frames[row], index), (None, UNLABELLED))
            body = given.body if given else None
            rows.append(
                (
                    person.name,
                    person.boxes[row, 3] - person.boxes[row, 1],
                    person.sound_view[row],
                    person.looking[row],
                    person.walking[row],
                    VIEWS.index(body.view) if body else UNLABELLED,
                    crop_view,
                    body.confidence if body else np.nan,
                    (given and given.looking) or 0.0,
                )
            )
    return np.array(rows, _ROW)


@dataclass(frozen=True)
class StreetScores:
    rows: np.ndarray

    @property
    def posed(self) -> np.ndarray:
        return self.rows[self.rows["true_view"] != UNLABELLED]

    @property
    def people(self) -> int:
        return len(np.unique(self.posed["person"]))

    def view_right(self, column: str = "view") -> Estimate:
        return share(self.posed[column] == self.posed["true_view"], self.posed["person"])

    def view_opposite(self) -> Estimate:
        return share(self.posed["view"] == (self.posed["true_view"] + 2) % 4, self.posed["person"])

    def calibration_error(self) -> Estimate:
        rows = self.posed[self.posed["view"] != UNLABELLED]
        confidence, right = rows["confidence"], rows["view"] == rows["true_view"]
        return bootstrap(lambda at: calibration_error(confidence[at], right[at]), rows["person"])

    def looking_auc(self) -> Estimate:
        rows = self.rows[self.rows["true_looking"] != UNLABELLED]
        truth, given = rows["true_looking"], rows["looking"]
        if len(np.unique(truth)) < 2:
            return Estimate(np.nan, np.nan, np.nan)

        def auc(at: np.ndarray) -> float:
            return roc_auc_score(truth[at], given[at]) if np.ptp(truth[at]) else np.nan

        return bootstrap(auc, rows["person"], draws=200)


def score_clips(clips: list[JaadClip], bundle: Bundle) -> dict[str, StreetScores]:
    """For everyone, and for each group of people in which someone has a view."""
    posed = tqdm(list(filter(_has_sound_views, clips)), leave=False)
    rows = np.concatenate([counted_rows(clip, play(clip, bundle)) for clip in posed])
    heights_px = rows["height_px"]
    groups = {
        "everyone": rows,
        "walking": rows[rows["walking"] == 1],
        "standing": rows[rows["walking"] == 0],
        "under 100 px": rows[heights_px < 100],
        "100 to 200 px": rows[(heights_px >= 100) & (heights_px < 200)],
        "200 px and more": rows[heights_px >= 200],
    }
    scores = {name: StreetScores(each) for name, each in groups.items()}
    return {name: each for name, each in scores.items() if len(each.posed)}


def _has_sound_views(clip: JaadClip) -> bool:
    return any((person.sound_view != UNLABELLED).any() for person in clip.people)


def single_crop_scores(manifest: Path, body: Forest, test_rows_only: bool) -> Scores:
    axis, source = yaw_axis(body, "body"), ManifestSource(path="")
    marked = manifest_samples(manifest, None, source, [axis], body.front)
    samples = [sample for sample, is_test in marked if is_test or not test_rows_only]
    answers = body.histograms(np.stack([sample.crop for sample in samples]))
    return score_axis(axis, answers[axis.name], samples)
