"""WSRF and the box-filter forest: what they learn, and that their files say the same."""

import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.exceptions import ConvergenceWarning

from pedcue import Forest
from pedcue.errors import PedcueError
from pedcue.forest import Axis, kernels, layout
from pedcue_trainer.export.crpf import write_crpf
from pedcue_trainer.models import textures
from pedcue_trainer.models.boxforest import BoxForest, integral_images, random_boxes
from pedcue_trainer.models.slpp import slpp
from pedcue_trainer.models.wsrf import WSRF
from support.drawn_people import draw
from support.random_models import hard_crops

YAW = Axis("yaw", "circular", 12, 0, 30)
SIDE = Axis("side", "class", 2, classes=("left", "right"))
RNG = np.random.default_rng(0)
YAWS_DEG = RNG.uniform(-180, 180, 500)
SIDES = np.where(YAWS_DEG > 0, "right", "left")
CROPS = np.stack([draw(yaw_deg, RNG) for yaw_deg in YAWS_DEG])
TRAIN, TEST = slice(400), slice(400, None)
GREY = {"channels": "grey", "cell_px": 1}


def wsrf(**settings):
    return WSRF(**{"axis": YAW, "trees": 6, "screening": False} | GREY | settings)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (wsrf(), wsrf(axis=SIDE)),
        (wsrf(channels="hog", cell_px=4), wsrf(channels="hog", cell_px=4, axis=SIDE)),
        (BoxForest(axis=YAW, trees=4, filters=200), BoxForest(axis=SIDE, trees=2, kept_rows=3)),
    ],
    ids=["wsrf on grey", "wsrf on hog", "boxes"],
)
def test_a_file_of_two_axes_gives_the_trainers_answers_with_every_kernel(first, second):
    first.fit(CROPS[TRAIN], YAWS_DEG[TRAIN])
    second.fit(CROPS[TRAIN], SIDES[TRAIN])
    assert first.score(CROPS[TEST], YAWS_DEG[TEST]) > -10
    assert second.score(CROPS[TEST], SIDES[TEST]) > 0.9

    data = write_crpf(first.front_, {YAW: first.export(), SIDE: second.export()})
    crops = np.vstack([CROPS, hard_crops(CROPS.shape[1:])])
    reference, *others = (Forest(data, kernel=name).histograms(crops) for name in kernels())
    for model in (first, second):
        answers = reference[model.axis.name]
        assert np.abs(answers - model.predict_proba(crops)).max() < 1e-4
        assert all(np.array_equal(other[model.axis.name], answers) for other in others)


@pytest.mark.parametrize("model", [wsrf(axis=SIDE), BoxForest(axis=SIDE, trees=2, filters=10)])
def test_crops_that_are_all_alike_give_the_labels_shares(model):
    flat = np.full((40, 24, 24, 3), 90, np.uint8)
    forest = model.fit(flat, ["left"] * 30 + ["right"] * 10).compile()
    assert forest.predict(CROPS[:3]).probabilities[:, 0] == pytest.approx(0.75, abs=0.1)


def test_equal_leaves_are_stored_once():
    model = wsrf(axis=SIDE, min_samples=1).fit(CROPS, SIDES)
    _, sections = layout.unpack(write_crpf(model.front_, {SIDE: model.export()}))
    leaves = sections["histograms"].reshape(-1, 2)
    assert len(np.unique(leaves, axis=0)) == len(leaves) < len(sections["tests"])


def test_depth_and_size_stop_a_tree():
    def most_tests(**rule):
        return max(len(tree.tests) for tree in wsrf(**rule).fit(CROPS, YAWS_DEG).trees_)

    assert most_tests(max_depth=2) == 3
    assert most_tests(min_samples=len(CROPS)) == 1
    assert most_tests() > 20


def test_weighting_draws_directions_by_their_eigenvalues():
    def first_share(weighting):
        settings = {"trees": 300, "max_depth": 1, "features_per_node": 1, "weighting": weighting}
        model = wsrf(**settings).fit(CROPS[:100], YAWS_DEG[:100])
        roots = np.concatenate([tree.tests for tree in model.trees_])
        return np.mean(roots == 0), model.parts_["projection"]["eigenvalues"]

    share, eigenvalues = first_share(True)
    assert share == pytest.approx(eigenvalues[0] / eigenvalues.sum(), abs=0.07)
    assert share > first_share(False)[0] + 0.07


def test_screening_keeps_only_the_better_trees():
    unscreened = wsrf().fit(CROPS, YAWS_DEG)
    limit = np.median(unscreened.errors_)
    screened = wsrf(screening=True, max_error=limit).fit(CROPS, YAWS_DEG)
    assert unscreened.trees_grown_ == len(screened.trees_) == 6 < screened.trees_grown_
    assert screened.errors_.max() < limit < unscreened.errors_.max()


def test_screening_that_no_tree_can_pass_says_so():
    with pytest.warns(
        ConvergenceWarning, match=r"none of 5 trees .* best out-of-bag error was \d.*0.01"
    ):
        wsrf(screening=True, max_error=0.01, attempts=5).fit(CROPS, YAWS_DEG)


def test_trees_are_as_alike_as_the_tests_that_they_share():
    stumps = wsrf(max_depth=1, features_per_node=1, trees=12).fit(CROPS, YAWS_DEG)
    roots = np.concatenate([tree.tests for tree in stumps.trees_])
    same = (roots[:, None] == roots)[np.triu_indices(12, 1)]
    assert 0 < same.mean() < 1
    assert np.array_equal(stumps.similarities_, same)


@pytest.mark.parametrize("samples", [30, 120], ids=["fewer samples than features", "more"])
def test_slpp_solves_its_eigenproblem(samples):
    rng, classes = np.random.default_rng(0), np.arange(samples) % 3
    features = (
        rng.integers(60, size=(3, 40))[classes] + rng.integers(60, size=(samples, 40))
    ).astype(np.uint8)
    within, between = np.zeros((2, 40, 40))
    for label in range(3):
        points = features[classes == label] - features.mean(axis=0)
        apart = points[:, None] - points
        squares = np.square(apart).sum(axis=2)
        heat = np.exp(-squares / (squares.mean() + 1))
        within += np.einsum("ij,ijk,ijl->kl", heat / heat.sum(), apart, apart) * len(points) / 2
        between += len(points) * np.outer(points.mean(axis=0), points.mean(axis=0))
    wanted, vectors = eigh(between, within + (0.5 * np.trace(within) / 40 + 1) * np.eye(40))

    directions, eigenvalues = slpp(features, classes, shrinkage=0.5)
    assert eigenvalues == pytest.approx(wanted[:-3:-1], rel=1e-3)
    assert abs(np.corrcoef(directions[0], vectors[:, -1])[0, 1]) > 0.999


@pytest.mark.parametrize("texture", ["gabor", "lbp"])
def test_a_texture_learns_but_does_not_compile(texture, tmp_path):
    # With fewer crops than features, the default shrinkage overfits.
    model = wsrf(texture=texture, memory=str(tmp_path), shrinkage=10)
    model.fit(CROPS[TRAIN], YAWS_DEG[TRAIN])
    assert model.score(CROPS[TEST], YAWS_DEG[TEST]) > -YAW.step / 2
    with pytest.raises(PedcueError, match=texture):
        model.compile()


def test_a_texture_of_channels_that_are_no_picture_is_refused():
    with pytest.raises(ValueError, match='give channels="grey"'):
        WSRF(texture="gabor").fit(CROPS, YAWS_DEG)


def test_stripes_light_the_wavelet_of_their_period_and_direction():
    stripes = np.tile(64 + 20 * np.cos(2 * np.pi * np.arange(64) / 8), (64, 1)).astype(np.uint8)
    responses = textures.gabor(np.stack([stripes, stripes.T])).reshape(2, 40, -1).mean(axis=2)
    assert [divmod(each.argmax(), 8) for each in responses] == [(2, 0), (2, 4)]


def test_patterns_ignore_any_brightening_that_keeps_the_order():
    grey = np.random.default_rng(0).integers(16, size=(2, 64, 64), dtype=np.uint8)
    features = textures.lbp(grey)
    assert features.shape == (2, 16 * 256)
    assert np.array_equal(features, textures.lbp(grey**2 + 3))
    assert not np.array_equal(*features)


def test_four_corners_give_a_boxs_sum():
    features = np.random.default_rng(0).integers(128, size=(2, 5, 7, 3), dtype=np.uint8)
    table = integral_images(features)
    for corners, area in zip(*random_boxes(50, (5, 7, 3), 1.0, RNG), strict=True):
        (top, bottom), (left, right), (channel, _) = np.unravel_index(corners[[0, 3]], (6, 8, 3))
        inside = features[:, top:bottom, left:right, channel]
        assert inside[0].size == area
        assert np.array_equal([1, -1, -1, 1] @ table[corners], inside.sum(axis=(1, 2)))
