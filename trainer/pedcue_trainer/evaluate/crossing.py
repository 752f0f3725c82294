"""The benchmark of Kotseruba, Rasouli and Tsotsos (WACV 2021), on all of JAAD's pedestrians."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from pedcue.records import Flags, Floats
from pedcue.settings import Settings
from pedcue.world import Models, World
from pedcue.world.risk.crossing_net import FEATURES, CrossingNet
from pedcue_trainer.crossing.replay import LabelledDetections, person_detections, tracked
from pedcue_trainer.crossing.samples import collect
from pedcue_trainer.data.jaad import JaadClip, Person
from pedcue_trainer.evaluate.intervals import Estimate, bootstrap
from pedcue_trainer.evaluate.scores import calibration_bins, calibration_error

SEEN_FRAMES = 16
_WINDOWS_AT_ONCE = 200
_FRAMES_TO_EVENT = range(30, 61, 3)
# The rule calls someone a crosser if a steady walk ends this near the middle of the lane.
# This reach has the best F1 on the training list.
_RULE_REACH_M = 4.0


class Discrimination(NamedTuple):
    auc: Estimate
    f1: Estimate


class CrossingScores(NamedTuple):
    windows: int
    people: int
    crossing_share: float
    variants: dict[str, Discrimination]
    calibration_error: float
    calibration_bins: Floats


@dataclass(frozen=True)
class Predictions:
    """A row for each window of SEEN_FRAMES."""

    people: NDArray[np.str_]
    crosses: Flags
    probability: Floats
    walk_rule: Floats
    """The rule that the model has to beat: how near the path a steady walk leads in 2 s."""


def score_crossing(clips: list[JaadClip], models: Models) -> CrossingScores:
    plain = predict(clips, models)
    by_model = {
        "the model": plain,
        "head and body off": predict(clips, models, oriented=False),
        "with the detector's errors": predict(clips, models, shaken=True),
    }
    variants = {
        name: _discrimination(each, each.probability, 0.5) for name, each in by_model.items()
    }
    variants["a rule: walking on"] = _discrimination(plain, plain.walk_rule, -_RULE_REACH_M)
    samples = collect(clips, models, seed=0, ways=("whole",))
    probabilities = CrossingNet(models.crossing).predict(samples.rows)
    return CrossingScores(
        windows=len(plain.people),
        people=len(set(plain.people)),
        crossing_share=float(plain.crosses.mean()),
        variants=variants,
        calibration_error=calibration_error(probabilities, samples.crossing),
        calibration_bins=calibration_bins(probabilities, samples.crossing),
    )


def _discrimination(predictions: Predictions, scores: Floats, threshold: float) -> Discrimination:
    truth, said = predictions.crosses, scores >= threshold

    def f1(rows: NDArray[np.intp]) -> float:
        return float(2 * (truth & said)[rows].sum() / (truth[rows].sum() + said[rows].sum()))

    people = predictions.people
    auc = bootstrap(lambda rows: roc_auc_score(truth[rows], scores[rows]), people, draws=200)
    return Discrimination(auc, bootstrap(f1, people))


def predict(
    clips: list[JaadClip], models: Models, oriented: bool = True, shaken: bool = False
) -> Predictions:
    """The benchmark gives the labelled boxes; `shaken` adds the detector's errors to them."""
    rng = np.random.default_rng(0)
    people: list[Person] = []
    windows: dict[tuple[int, int], list[LabelledDetections]] = {}
    for clip in clips:
        for person in clip.people:
            event = _event_row(person)
            if person.is_group or event < SEEN_FRAMES + _FRAMES_TO_EVENT[-1]:
                continue
            whole = person_detections(person, 0, clip.size_px, rng)
            if not shaken:
                whole = replace(whole, boxes=person.boxes)
            for ahead in _FRAMES_TO_EVENT:
                window = whole[event - ahead - SEEN_FRAMES : event - ahead]
                frames, ids = np.arange(SEEN_FRAMES), np.full(SEEN_FRAMES, len(people))
                windows.setdefault(clip.size_px, []).append(replace(window, frames=frames, ids=ids))
                people.append(person)

    probability, walk_rule = np.zeros((2, len(people)))
    for size_px, parts in windows.items():
        for first in range(0, len(parts), _WINDOWS_AT_ONCE):
            # Windows start together in one world, so that none can learn from an earlier one.
            detections = LabelledDetections.join(parts[first : first + _WINDOWS_AT_ONCE])
            world = World(Settings(), models)
            for measured in (detections if oriented else detections.unread()).drive(size_px):
                world.step(measured)
            known, _, rows = tracked(world)
            features = dict(zip(FEATURES, rows.T, strict=True))
            probability[known] = CrossingNet(models.crossing).predict(rows)
            walk_rule[known] = 2 * np.maximum(features["inward_mps"], 0) - features["offset_m"]
    return Predictions(
        people=np.array([person.name for person in people]),
        crosses=np.array([person.is_crosser for person in people]),
        probability=probability,
        walk_rule=walk_rule,
    )


def _event_row(person: Person) -> int:
    """How many rows of the track lead up to the crossing point, or nearly to the track's end."""
    point = int(person.attributes.get("crossing_point", -1))
    return len(person.frames) - 2 if point < 0 else int(np.sum(person.frames <= point))
