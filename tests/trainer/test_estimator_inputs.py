"""What an estimator is given is either understood or refused, and never silently misread."""

import numpy as np
import pytest

from pedcue.forest import Axis
from pedcue_trainer import BoxForest
from pedcue_trainer.data.samples import mirrored_bins
from pedcue_trainer.models.deploying import why_not_deployable
from pedcue_trainer.models.targets import read_targets
from support.drawn_people import YAW_DEG, draw

RNG = np.random.default_rng(0)
VIEWS = RNG.choice(list(YAW_DEG), 80)
CROPS = np.stack([draw(YAW_DEG[view], RNG) for view in VIEWS])
SCALES = CROPS, CROPS / 255, CROPS.astype(int)


def forest(**settings):
    return BoxForest(**{"trees": 2, "filters": 50} | settings)


@pytest.mark.parametrize("trained_on", SCALES)
def test_levels_may_have_another_scale_than_in_training(trained_on):
    model = forest().fit(trained_on, VIEWS)
    for crops in SCALES:
        assert np.array_equal(model.predict_proba(crops), model.predict_proba(trained_on))


def test_one_colour_picture_is_not_taken_for_many_grey_ones():
    with pytest.raises(ValueError, match="this is one in RGB"):
        forest().fit(CROPS, VIEWS).predict(CROPS[0])


@pytest.mark.parametrize(("axis", "least"), [(None, 0.95), (Axis("yaw", "circular", 4, 0, 90), -5)])
def test_histograms_can_be_scored_against(axis, least):
    histograms = (VIEWS[:, None] == list(YAW_DEG)).astype(float)
    assert forest(axis=axis).fit(CROPS, histograms).score(CROPS, histograms) > least


def test_a_checkpoint_resumes_only_the_same_fit(tmp_path):
    answers = forest().fit(CROPS, VIEWS, tmp_path).predict_proba(CROPS)
    others = (forest(), CROPS[::-1], VIEWS), (forest(), CROPS, VIEWS[::-1])
    for model, crops, views in (*others, (forest(trees=1), CROPS, VIEWS)):
        with pytest.raises(ValueError, match="other data or parameters"):
            model.fit(crops, views, tmp_path)
    (tmp_path / "tree0001.npz").unlink()
    again = forest().fit(CROPS.copy(), list(VIEWS), tmp_path)
    assert np.array_equal(again.predict_proba(CROPS), answers)


@pytest.mark.parametrize(("fronts", "missing"), [(0, "the front,"), (3, "the back,")])
def test_side_views_do_not_count_as_fronts_or_backs(fronts, missing):
    (target,) = read_targets(["left", "right"] * 9 + ["front"] * fronts, "yaw")
    assert missing in why_not_deployable({target.axis: target.histograms}, None)


def test_a_mirror_turns_roll_round_but_not_pitch():
    roll, pitch = (Axis(name, "linear", 3, -30, 30) for name in ("roll", "pitch"))
    assert (mirrored_bins(roll), mirrored_bins(pitch)) == ([2, 1, 0], [0, 1, 2])
