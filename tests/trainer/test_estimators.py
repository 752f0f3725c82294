"""Every estimator keeps scikit-learn's conventions."""

from importlib import import_module

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from pedcue.forest import Axis
from pedcue_trainer.jobs import ESTIMATORS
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
