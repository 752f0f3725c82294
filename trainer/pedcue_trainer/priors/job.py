"""Recipes of `kind = "priors"`. Each round replays the drives under the last round's priors."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize_scalar
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.records import Floats
from pedcue.settings.toml import convert, load_toml
from pedcue.storage.files import check_replaceable, write_whole
from pedcue.world.priors import EVIDENCE, Behaviour, Existence, Priors
from pedcue_trainer.data.jaad import FPS, UNLABELLED, Jaad, JaadClip
from pedcue_trainer.data.paths import resolve
from pedcue_trainer.drive_logs import logged
from pedcue_trainer.priors.box_errors import box_errors, fit_box_errors
from pedcue_trainer.priors.track_table import SIDEWAYS, track_table

MODEL_NAME = "priors.json"
_MARK = r'\A\{\s*"version": \d+,\s*"boxes":'
_SETTLED_S = 0.5
_KERB_WITHIN_S = 2.5
_SPOILED_SHARE = 0.01
# With a steeper weight, the track of someone who passes behind a van would be deleted.
_MISSED_RANGE = (-4.0, -0.5)
_WALKS_ACROSS = [2, 3]


class PriorsRecipe(msgspec.Struct, forbid_unknown_fields=True):
    kind: Literal["priors"]
    jaad: str
    """A folder in JAAD's layout, with video."""
    split: str = "train"
    unseen: list[str] = []
    """The clips that the detector was not trained on. Together they weigh as much as the rest."""
    model: str | None = None
    """A folder with your own detector or forests."""
    rounds: Annotated[int, msgspec.Meta(ge=1, le=20)] = 3


def fit(recipe_path: Path, out_dir: Path) -> None:
    """The clips' drive logs are kept in `out_dir`, and used again."""
    recipe = load_toml(recipe_path, PriorsRecipe)
    check_replaceable(out_dir / MODEL_NAME, _MARK)
    bundle = Bundle.load(recipe.model and resolve(recipe.model, recipe_path))
    clips = Jaad(resolve(recipe.jaad, recipe_path)).clips(recipe.split)
    if unknown := set(recipe.unseen) - {clip.name for clip in clips}:
        raise PedcueError(f"{recipe_path}: unseen names {min(unknown)}, which is not in the split")
    drives = [logged(clip.video, bundle, out_dir / "logs") for clip in tqdm(clips, "clips")]
    unseen = [clip.name in recipe.unseen for clip in clips]
    errors = [each for pair in zip(clips, drives, strict=True) for each in box_errors(*pair)]
    if not errors:
        raise PedcueError(f"{recipe_path}: nobody who is labelled in these clips was found")

    priors = replace(bundle.priors, boxes=fit_box_errors(errors))
    for _ in range(recipe.rounds):
        models = replace(bundle.world_models, priors=priors)
        tables = [track_table(*pair, models) for pair in zip(clips, drives, strict=True)]
        rows, fresh = np.concatenate(tables), np.repeat(unseen, [*map(len, tables)])
        if not {0, 1} <= set(rows["real"].tolist()):
            raise PedcueError(f"{recipe_path}: the clips must give both true and false boxes")
        weights = np.where(fresh, max(1 / (fresh.mean() or 1) - 1, 1), 1)
        behaviour = _fit_behaviour(rows, clips, priors.behaviour)
        priors = replace(priors, existence=_fit_existence(rows, weights), behaviour=behaviour)
    priors = convert(msgspec.to_builtins(priors), Priors, f"{recipe_path}: the fitted priors")
    write_whole(out_dir / MODEL_NAME, msgspec.json.format(msgspec.json.encode(priors)) + b"\n")
    print(f"{out_dir / MODEL_NAME}: from {len(errors)} people in {len(clips)} clips")


compile_model = fit


def _fit_existence(rows: np.ndarray, weights: Floats) -> Existence:
    known = ~np.isnan(rows["real"]) & rows["seen"]
    evidence, real, weights = rows["evidence"][known], rows["real"][known], weights[known]
    # The clips have few false boxes that are off the ground or duplicates. So each true box is
    # copied with each of those faults, and the copies count as false boxes of a small weight.
    spoiled = np.tile(evidence[real == 1], (2, 1, 1))
    for copy, kind in zip(spoiled, ("off_the_ground", "duplicate"), strict=True):
        copy[:, EVIDENCE.index(kind)] = copy[:, EVIDENCE.index("cycles")]
    false = np.vstack([*spoiled])
    model = LogisticRegression(max_iter=500).fit(
        np.vstack([evidence, false]),
        np.append(real, np.zeros(len(false))),
        np.append(weights, np.full(len(false), _SPOILED_SHARE)),
    )

    # A hidden track counts as real if it is later matched to a labelled person again.
    last_real_s = {row["who"]: row["t_s"] for row in rows[rows["seen"] & (rows["real"] != 0)]}
    hidden = rows[~rows["seen"] & (rows["who"] != "")]
    returns = np.array([last_real_s.get(row["who"], 0) > row["t_s"] for row in hidden])
    odds = hidden["evidence"] @ model.coef_[0] + model.intercept_

    def loss(weight: float) -> float:
        return np.logaddexp(0, (odds + weight * hidden["unseen_s"]) * (1 - 2 * returns)).sum()

    missed = minimize_scalar(loss, bounds=_MISSED_RANGE).x
    return Existence(*np.hstack([model.intercept_, *model.coef_, missed]).round(3).tolist())


def _fit_behaviour(rows: np.ndarray, clips: list[JaadClip], before: Behaviour) -> Behaviour:
    """One step of expectation and maximisation. What the drives do not show stays as it was."""
    rows = rows[(rows["real"] == 1) & rows["seen"] & (rows["age_s"] > _SETTLED_S)]
    _, who, counts = np.unique(rows["who"], return_inverse=True, return_counts=True)
    each_once = rows["modes"] / counts[who, None]
    shares = (each_once.sum(axis=0) + 1) / (len(counts) + len(SIDEWAYS))
    weights = each_once[:, _WALKS_ACROSS] + 1e-9
    paces = np.abs(rows["vy_mps"][:, _WALKS_ACROSS])
    pace = np.average(paces, weights=weights)
    spread = (paces - pace) ** 2 + rows["vy_variance"][:, _WALKS_ACROSS]
    fitted = (
        shares[0],
        shares[1:][SIDEWAYS[1:] == 0].sum(),
        shares[SIDEWAYS != 0].sum(),
        pace,
        np.sqrt(np.average(spread, weights=weights)),
        _sojourn_s(clips) or before.sojourn_s,
        _passes_kerb(rows) or before.passes_kerb,
    )
    return Behaviour(*np.round(fitted, 3).tolist())


def _sojourn_s(clips: list[JaadClip]) -> float | None:
    """The mean time in one mode, from how often the labels change between walking and standing."""
    people = [p.walking for clip in clips for p in clip.people if (p.walking != UNLABELLED).all()]
    if not (changes := sum(np.count_nonzero(np.diff(each)) for each in people)):
        return None
    walking = np.concatenate(people)
    # A switch of mode can draw the same mode again, so there are more switches than changes.
    return float(2 * walking.mean() * (1 - walking.mean()) * len(walking) / FPS / changes)


def _passes_kerb(rows: np.ndarray) -> float | None:
    """Of those who head for the road, the share who step on to it, judged by the road map.

    The clips have few such people, so this is the 90th percentile of the share's posterior.
    """
    outcomes = []
    for who in np.unique(rows["who"][rows["who"] != ""]):
        own = rows[rows["who"] == who]
        sides = [own["modes"][:, way * SIDEWAYS > 0].sum(axis=1) for way in (1, -1)]
        heads = (np.transpose(sides) * own["road_aside"]).sum(axis=1) > 0.7
        if len(starts_s := own["t_s"][heads & (own["on_road"] < 0.3)]):
            later = own[own["t_s"] > starts_s[0]]
            passed = (later["on_road"] > 0.5).any()
            if passed or later["t_s"].max(initial=0) > starts_s[0] + _KERB_WITHIN_S:
                outcomes.append(passed)
    passed = sum(outcomes)
    return beta.ppf(0.9, passed + 1, len(outcomes) - passed + 1) if outcomes else None
