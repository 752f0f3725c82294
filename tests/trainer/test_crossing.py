import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue.bundle import default_bundle
from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.scene import Vehicle
from pedcue.world.risk.crossing import CrossingModel
from pedcue.world.risk.crossing_net import FEATURES, CrossingNet
from pedcue_trainer.crossing import job
from pedcue_trainer.crossing.samples import Samples
from pedcue_trainer.simulate.scenario import Actor
from support.stories import CAMERA, drive, watch

SHIPPED = (default_bundle() / "crossing.json").read_bytes()


def crossing(actor, keeps="right"):
    settings = Settings(camera=CAMERA, vehicle=Vehicle(keeps=keeps))
    return watch(drive(actor, kmh=15), settings=settings).at(2.0).crossing


def test_walking_at_the_road_outranks_facing_it_which_outranks_walking_along_it():
    walking_in = crossing(Actor(18, -5.3, heading_deg=90, speed_kmh=5))
    facing = crossing(Actor(18, -2.5, heading_deg=90))
    walking_along = crossing(Actor(15, -2.5, speed_kmh=5))
    assert walking_in > 0.6 and walking_in > facing > walking_along and walking_along < 0.3


def test_left_hand_traffic_is_the_mirror_image():
    mirrored = crossing(Actor(18, 2.5, heading_deg=-90), keeps="left")
    assert mirrored == pytest.approx(crossing(Actor(18, -2.5, heading_deg=90)), abs=0.08)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2, "novelty": 1}, "version 2"),
        ({"features": ["speed"]}, "other features"),
        ({"low": [0.0]}, "differ in size"),
        ({"output_bias": 1e300}, "output_bias"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_by_name(tmp_path, change, cause):
    path = tmp_path / "crossing.json"
    path.write_text(json.dumps(json.loads(SHIPPED) | change))
    with pytest.raises(PedcueError, match=rf"crossing\.json.*{cause}"):
        CrossingModel.load(path)


@given(st.integers(0, len(SHIPPED)), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_file_is_refused_or_gives_probabilities(tmp_path_factory, at, cut, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(SHIPPED[:at] + inserted + SHIPPED[at + cut :])
    try:
        model = CrossingModel.load(path)
    except PedcueError as error:
        assert "damaged.json" in str(error)
    else:
        assert 0 <= CrossingNet(model).predict(np.ones((1, len(FEATURES))))[0] <= 1


def test_training_recovers_known_odds_whatever_the_weights():
    rng = np.random.default_rng(0)
    rows = rng.normal(5, 3, (6000, len(FEATURES)))
    truth = 1 / (1 + np.exp(5 - rows[:, 2]))
    crossed = rng.random(len(rows)) < truth
    model = job.train(Samples(rows, crossed, 1.0 + 3 * crossed), units=3, decay=1e-2, seed=0)
    assert np.abs(CrossingNet(model).predict(rows) - truth).mean() < 0.04


def test_a_recipe_trains_on_real_labels_and_leaves_out_test_clips(shared, tmp_path, capsys):
    recipe = tmp_path / "recipe.toml"
    jaad = json.dumps(str(shared / "data/jaad"))
    recipe.write_text(
        f'kind = "crossing"\nlabels = {jaad}\nheld_out = {jaad}\nsplits = ["train", "test"]\n'
    )
    job.fit(recipe, tmp_path / "run")
    assert "Replaying 20 clips" in capsys.readouterr().out
    with np.load(tmp_path / "run/samples.npz") as samples:
        said = CrossingNet(CrossingModel.load(tmp_path / "run/crossing.json")).predict(
            samples["rows"]
        )
        assert said[samples["crossing"]].mean() > 3 * said[~samples["crossing"]].mean()
