"""Recipes of `kind = "crossing"`: a small net fitted by log loss, so that it is calibrated."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.settings.toml import load_toml
from pedcue.storage.files import check_replaceable, replacing, write_whole
from pedcue.world.risk.crossing import FORMAT_VERSION, CrossingModel
from pedcue.world.risk.crossing_net import FEATURES
from pedcue_trainer.crossing.samples import Samples, collect
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import resolve

MODEL_NAME = "crossing.json"
_STEPS = 150
_SAMPLES_NAME = "samples.npz"
_MODEL_MARK = r'\A\{"version":\d+,"features":'
_SAMPLES_MARK = r"\APK.*crossing\.npy"


class CrossingRecipe(msgspec.Struct, forbid_unknown_fields=True):
    kind: Literal["crossing"]
    labels: str
    """A folder in JAAD's layout, or an archive of one."""
    splits: Annotated[list[str], msgspec.Meta(min_length=1)]
    held_out: str | None = None
    """A JAAD folder whose `test` clips are left out."""
    hidden_units: Annotated[int, msgspec.Meta(ge=1, le=256)] = 16
    weight_decay: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1e-3
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0


def fit(recipe_path: Path, out_dir: Path) -> None:
    """Takes a minute or two, so it starts afresh every time."""
    recipe = load_toml(recipe_path, CrossingRecipe)
    check_replaceable(out_dir / _SAMPLES_NAME, _SAMPLES_MARK)
    check_replaceable(out_dir / MODEL_NAME, _MODEL_MARK)
    jaad = Jaad(resolve(recipe.labels, recipe_path))
    names = {name for split in recipe.splits for name in jaad.names(split)}
    if recipe.held_out:
        names -= set(Jaad(resolve(recipe.held_out, recipe_path)).names("test"))
    print(f"Replaying {len(names)} clips")
    samples = collect(
        [jaad.clip(n) for n in sorted(names)], Bundle.load().world_models, recipe.seed
    )
    if len(np.unique(samples.crossing)) < 2:
        raise PedcueError(f"{recipe_path}: the clips must show people who cross and who do not")
    out_dir.mkdir(parents=True, exist_ok=True)
    with replacing(out_dir / _SAMPLES_NAME) as file:
        np.savez(file, **vars(samples))
    compile_model(recipe_path, out_dir)


def compile_model(recipe_path: Path, out_dir: Path) -> None:
    recipe = load_toml(recipe_path, CrossingRecipe)
    if not (out_dir / _SAMPLES_NAME).is_file():
        raise PedcueError(f"{out_dir}: no {_SAMPLES_NAME}; run `pedcue-train fit` first")
    check_replaceable(out_dir / MODEL_NAME, _MODEL_MARK)
    with np.load(out_dir / _SAMPLES_NAME) as saved:
        samples = Samples(**saved)
    model = train(samples, recipe.hidden_units, recipe.weight_decay, recipe.seed)
    write_whole(out_dir / MODEL_NAME, msgspec.json.encode(model) + b"\n")
    share = samples.crossing.mean()
    print(f"{out_dir / MODEL_NAME}: from {len(samples.rows)} rows, {share:.0%} of them crossing")


def train(samples: Samples, units: int, decay: float, seed: int) -> CrossingModel:
    low, high = np.percentile(samples.rows, [1, 99], axis=0)
    clipped = np.clip(samples.rows, low, high)
    mean, sigma = clipped.mean(axis=0), clipped.std(axis=0) + 1e-3
    inputs = (clipped - mean) / sigma
    # scikit-learn divides its penalty by the sum of the weights.
    alpha = decay * samples.weights.sum()
    net = MLPClassifier([units], solver="lbfgs", alpha=alpha, max_iter=_STEPS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        net.fit(inputs, samples.crossing, sample_weight=samples.weights)
    # The sample weights bias the probabilities, so Platt scaling calibrates them without weights.
    logits = logit(net.predict_proba(inputs)[:, 1:].clip(1e-9, 1 - 1e-9))
    platt = LogisticRegression(C=1e3).fit(logits, samples.crossing)
    (hidden_weights, output_weights), (hidden_biases, output_bias) = net.coefs_, net.intercepts_
    weights = hidden_weights.T / sigma
    return CrossingModel(
        version=FORMAT_VERSION,
        features=list(FEATURES),
        low=low.round(5).tolist(),
        high=high.round(5).tolist(),
        hidden_weights=weights.round(5).tolist(),
        hidden_biases=(hidden_biases - weights @ mean).round(5).tolist(),
        output_weights=(output_weights[:, 0] * platt.coef_.item()).round(5).tolist(),
        output_bias=round(platt.decision_function([output_bias]).item(), 5),
    )
