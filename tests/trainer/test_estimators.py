"""Every estimator keeps scikit-learn's conventions."""

import pickle
from importlib import import_module

import cv2
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from pedcue.forest import Axis, Forest
from pedcue_trainer import WSRF, BoxForest, CRPForest
from pedcue_trainer.models import base
from pedcue_trainer.recipes.jobs import ESTIMATORS
from support.drawn_people import YAW_DEG, draw

SMALL = {
    "crpforest": {"trees": 1, "max_depth": 2, "min_samples": 30, "filters": 24, "steps": 30},
    "crpnet": {"filters": 24, "steps": 30},
    "boxforest": {"trees": 3, "filters": 100},
    "wsrf": {"trees": 5, "cell_px": 4, "shrinkage": 5},  # ten times more features than crops
    "cnn": {"width": 4, "steps": 40, "learning_rate": 0.02},
}
RNG = np.random.default_rng(0)
VIEWS = RNG.choice(list(YAW_DEG), 240)
CROPS = np.stack([draw(YAW_DEG[view] + RNG.normal(0, 8), RNG) for view in VIEWS])


@pytest.fixture(params=ESTIMATORS)
def model(request):
    module, name = ESTIMATORS[request.param].split(".")
    return getattr(import_module(f"pedcue_trainer.models.{module}"), name)(**SMALL[request.param])


def test_a_clone_has_the_settings_and_nothing_learned(model):
    settings = model.set_params(random_state=7).get_params()
    assert model.fit(CROPS, VIEWS) is model
    assert model.get_params() == clone(model).get_params() == settings
    with pytest.raises(NotFittedError):
        clone(model).predict(CROPS)


def test_cross_validation_scores_it(model):
    assert cross_val_score(model, CROPS, VIEWS, cv=2, error_score="raise").min() > 0.85


def test_a_grid_search_tunes_it_on_angles(model):
    yaws_deg = np.linspace(-90, 90, 240)[np.random.default_rng(1).permutation(240)]
    crops = np.stack(
        [draw(yaw_deg, np.random.default_rng(i)) for i, yaw_deg in enumerate(yaws_deg)]
    )
    coarse, fine = Axis("yaw", "linear", 2, -20, 40), Axis("yaw", "linear", 7, -90, 30)
    model.set_params(**{"max_error": 30} if "max_error" in model.get_params() else {})
    search = GridSearchCV(model, {"axis": [coarse, fine]}, cv=2, error_score="raise")
    assert search.fit(crops, yaws_deg).best_params_ == {"axis": fine}
    assert np.abs(search.predict(crops) - yaws_deg).mean() < 20


def test_the_seed_alone_decides_the_model_and_a_checkpoint_restores_it(model, tmp_path):
    noise = np.random.default_rng(2).integers(256, size=(20, 24, 24, 3), dtype=np.uint8)
    answers = model.fit(CROPS, VIEWS).predict_proba(noise)
    assert np.allclose(answers.sum(axis=1), 1, atol=1e-4)
    again = clone(model).fit(CROPS, VIEWS, tmp_path)
    restored = clone(model).set_params(axis=model.axis_).restore((24, 24), tmp_path)
    other = clone(model).set_params(random_state=1).fit(CROPS, VIEWS)
    assert np.array_equal(again.predict_proba(noise), answers)
    assert np.allclose(restored.predict_proba(noise), answers, atol=1e-5)
    assert not np.allclose(other.predict_proba(noise), answers)


@pytest.mark.parametrize("layers", [1, 3])
def test_a_cnn_hands_over_the_module_that_gives_its_answers(layers):
    from pedcue_trainer.models.cnn import CNN

    model = CNN(layers=layers, **SMALL["cnn"]).fit(CROPS, VIEWS)
    module = model.module()
    planes = torch.from_numpy(model.front_.features(CROPS[:5])).permute(0, 3, 1, 2).float()
    assert sum(isinstance(each, torch.nn.Conv2d) for each in module) == layers
    assert np.allclose(
        module(planes).softmax(1).detach(), model.predict_proba(CROPS[:5]), atol=1e-5
    )


def inapplicable(estimator):
    return {"check_regressors_no_decision_function": "angles come with their histograms"}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        kind(axis=axis, **more)
        for axis in (None, "yaw")
        for kind, more in (
            (CRPForest, {"trees": 1, "max_depth": 1, "filters": 8, "steps": 10}),
            (BoxForest, {"trees": 2, "filters": 20}),
            (WSRF, {"trees": 2, "attempts": 2}),
        )
    ],
    expected_failed_checks=inapplicable,
    xfail_strict=True,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


FORMS = {
    "grey": lambda crops: crops.mean(axis=3).astype(np.uint8),
    "floats with a colour axis": lambda crops: crops.mean(axis=3, keepdims=True) / 255,
    "rows": lambda crops: crops.reshape(len(crops), -1).astype(float),
    "50x50": lambda crops: np.stack([cv2.resize(each, (50, 50)) for each in crops]),
    "each its own size": lambda crops: [
        cv2.resize(c, (20 + n % 9, 30)) for n, c in enumerate(crops)
    ],
    "300x300": lambda crops: np.stack([cv2.resize(each, (300, 300)) for each in crops[:80]]),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "estimator",
    [
        CRPForest(channels="gradients", cell_px=4, **SMALL["crpforest"]),
        BoxForest(**SMALL["boxforest"]),
        WSRF(**SMALL["wsrf"] | {"cell_px": 8}),
    ],
    ids=lambda each: type(each).__name__,
)
def test_pictures_may_be_grey_or_of_any_size(estimator, form):
    crops = FORMS[form](CROPS)
    model = clone(estimator).fit(crops, VIEWS[: len(crops)])
    assert model.score(crops, VIEWS[: len(crops)]) > 0.85
    if form in ("grey", "50x50"):
        compiled = model.classes_[model.compile().predict(crops).probabilities.argmax(axis=1)]
        assert np.mean(compiled == model.predict(crops)) > 0.95


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("axis", [None, ("yaw", "pitch"), Axis("yaw", "linear", 7, -90, 30)])
def test_yaw_and_pitch_are_one_y(model, axis):
    rng = np.random.default_rng(3)
    angles_deg, crops = (
        rng.uniform(-60, 60, (240, 2)),
        rng.integers(40, 60, (240, 24, 24), np.uint8),
    )
    for crop, (x, y) in zip(crops, (12 + angles_deg / 8).astype(int), strict=True):
        crop[y - 3 : y + 3, x - 3 : x + 3] = 230
    if "steps" in model.get_params():
        model.set_params(steps=120)  # a place takes longer to learn than a view
    model.set_params(axis=axis).fit(crops, angles_deg)
    assert model.predict(crops).shape == (240, 2) and len(model.predict_proba(crops)) == 2
    assert model.score(crops, angles_deg) > -15
    if not model.why_not_compiled():
        assert list(model.compile().histograms(crops)) == ["yaw", "pitch"]


@pytest.mark.parametrize(
    ("model", "crops", "y", "words"),
    [
        (CRPForest(), CROPS.transpose(0, 3, 1, 2), VIEWS, "X must be"),
        (CRPForest(), CROPS, VIEWS[1:], "240 crops but 239 labels"),
        (CRPForest(), CROPS, np.linspace(0, 1, 240), 'give axis="yaw"'),
        (CRPForest(axis="yaw"), CROPS, ["up"] * 240, "angles must be numbers"),
        (CRPForest(axis=["yaw", "pitch"]), CROPS, np.arange(240), "y has 1 columns"),
        (CRPForest(trees=0), CROPS, VIEWS, "trees = 0"),
        (CRPForest(cell_px=4), CROPS, VIEWS, "pixels and grey take 1"),
        (CRPForest(backbone="resnet"), CROPS, VIEWS, "backbone must be"),
    ],
)
def test_a_mistake_is_named(model, crops, y, words):
    with pytest.raises(ValueError, match=words):
        model.fit(crops, y)


@pytest.mark.parametrize(
    ("model", "y", "words"),
    [
        (WSRF(texture="lbp", channels="grey", cell_px=1, axis="yaw"), VIEWS, "does not compile"),
        (BoxForest(axis="yaw"), np.linspace(-90, 90, 240), "a circular axis"),
        (BoxForest(axis=Axis("yaw", "circular", 12, 0, 30)), np.linspace(-90, 90, 240), "the back"),
        (BoxForest(axis="yaw"), VIEWS, None),
    ],
)
def test_a_model_that_no_unit_could_run_says_so_before_it_trains(
    model, y, words, caplog, monkeypatch
):
    base._say_once.cache_clear()
    monkeypatch.setattr(type(model), "learn", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(CROPS, y)
    assert words in caplog.text if words else not caplog.text


@pytest.mark.parametrize("backbone", ["head", pytest.param("imagenet", marks=pytest.mark.slow)])
def test_a_backbone_is_one_argument_and_goes_into_pickles_and_files(backbone, tmp_path):
    model = CRPForest(backbone=backbone, backbone_steps=100, axis="yaw", **SMALL["crpforest"])
    assert model.fit(CROPS[:100], VIEWS[:100]).score(CROPS[100:], VIEWS[100:]) > -30
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(CROPS), model.predict(CROPS))
    (forest := model.compile()).save(tmp_path / "new/head.crpf")
    assert forest.backbone is not None
    for again in (Forest.load(tmp_path / "new/head.crpf"), pickle.loads(pickle.dumps(forest))):
        assert np.array_equal(again.predict(CROPS).angles, forest.predict(CROPS).angles)
