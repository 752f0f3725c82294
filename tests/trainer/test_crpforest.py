import numpy as np
import pytest
import torch
from sklearn.model_selection import cross_val_score

from pedcue.forest import Axis
from pedcue_trainer.models.crpforest import CRPForest, CRPNet, nets_of
from pedcue_trainer.models.information import information_gain
from pedcue_trainer.models.nets import crammer_singer, sparse_projection
from support.drawn_people import YAW_DEG, draw

SMALL = {"filters": 24, "steps": 50}


def pictures(count, seed):
    rng = np.random.default_rng(seed)
    views = rng.choice(list(YAW_DEG), count)
    return np.stack([draw(YAW_DEG[view] + rng.normal(0, 20), rng) for view in views]), views


TRAIN, TEST = pictures(600, 0), pictures(1000, 1)


@pytest.mark.parametrize(
    "model",
    [
        CRPNet(**SMALL),
        CRPNet(loss="softmax", channels="gradients", cell_px=3, **SMALL),
        CRPForest(trees=2, max_depth=2, min_samples=50, **SMALL),
        CRPForest(trees=2, max_depth=2, min_samples=50, stochastic=False, **SMALL),
        CRPForest(trees=1, max_depth=2, leaf_per_class=True, leaf_refinements=5, **SMALL),
    ],
    ids=["net", "net on gradients", "forest", "hard splits", "leaf per class"],
)
def test_it_learns_and_int8_loses_at_most_half_a_point(model):
    crops, views = TEST
    accuracy = model.fit(*TRAIN).score(crops, views)
    probabilities = model.compile().predict(crops).probabilities
    assert accuracy > 0.9
    assert np.mean(model.classes_[probabilities.argmax(axis=1)] == views) >= accuracy - 0.005
    assert np.abs(probabilities - model.predict_proba(crops)).mean() < 0.02


def test_crops_sorted_by_class_cross_validate_well():
    crops, views = TRAIN
    order = np.argsort(views)
    assert cross_val_score(CRPNet(**SMALL), crops[order], views[order], cv=2).min() > 0.85


def test_angles_are_learned_round_the_circle():
    rng = np.random.default_rng(0)
    yaws_deg = rng.uniform(-180, 180, 900)
    crops = np.stack([draw(yaw_deg, rng) for yaw_deg in yaws_deg])
    model = CRPNet(axis=Axis("yaw", "circular", 12, 0, 30), loss="softmax", filters=40, steps=80)
    angles = model.fit(crops[:700], yaws_deg[:700]).compile().predict(crops[700:]).angles
    assert np.abs((angles - yaws_deg[700:] + 180) % 360 - 180).mean() < 12


@pytest.mark.parametrize(
    ("rule", "nets"),
    [({}, 3), ({"max_depth": 1}, 1), ({"min_samples": 599}, 1), ({"min_gain_bits": 3}, 1)],
)
def test_each_stopping_rule_stops_a_tree(rule, nets):
    model = CRPForest(**{"trees": 1, "max_depth": 2, "min_samples": 1} | SMALL | rule).fit(*TRAIN)
    (tree,) = model.parts_.values()
    assert len(nets_of(tree)) == nets
    assert len(tree["histograms"]) == 2 * nets + 1


def test_the_default_splits_a_small_set_but_a_given_min_samples_is_kept():
    crops, views = (each[:240] for each in TRAIN)
    assert CRPForest(trees=1, **SMALL).fit(crops, views).score(*TEST) > 0.9
    (tree,) = CRPForest(trees=1, min_samples=200, **SMALL).fit(crops, views).parts_.values()
    assert len(nets_of(tree)) == 1


def test_filters_are_zero_outside_their_rectangles():
    net = nets_of(CRPNet(**SMALL).fit(*TRAIN).parts_["tree0000"])[0]
    for weights, (top, left, bottom, right) in zip(net.filters, net.rectangles, strict=True):
        inside = weights.reshape(24, 24, 3)[top:bottom, left:right]
        assert np.count_nonzero(inside) == np.count_nonzero(weights) > 0


def test_the_hinge_wants_a_lead_of_one_over_the_best_wrong_class():
    scores = torch.tensor([[2.0, 0.5, 0.0], [1.0, 0.7, 2.0], [1.0, 0.7, 0.4]])
    wanted = torch.tensor([[1.0, 0, 0], [1.0, 0, 0], [0.5, 0.5, 0]])
    np.testing.assert_allclose(crammer_singer(scores, wanted), [0, 2, 0.4], atol=1e-6)


def test_the_projection_is_sparse_signs_and_uses_every_filter():
    matrix = sparse_projection(50, 100, 2, np.random.default_rng(0))
    assert set(matrix.ravel()) == {-1, 0, 1}
    assert (np.abs(matrix).sum(axis=0) == 1).all()


def test_information_gain_is_in_bits():
    counts = np.array([[[5.0, 0], [0, 5]], [[2, 2], [3, 3]]])
    np.testing.assert_allclose(information_gain(counts), [1, 0], atol=1e-9)
