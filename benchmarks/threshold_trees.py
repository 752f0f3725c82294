"""WSRF's trees in our runtime, beside the same trees compiled by tl2cgen and in scikit-learn.

Our runtime cannot be handed projected values, so its time always includes the front end and the
projection, and it adds up whole histograms. The peers' leaves hold only a mean angle. In the
"trees" rows the front end is tiny (8x8 grey) and the peers are given their values for nothing.
In the "whole" rows (HOG) they get our front end and project with BLAS, on their own clock.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import tl2cgen
import treelite
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree._tree import NODE_DTYPE, Tree

import pedcue_trainer
from pedcue.forest import resample
from pedcue_trainer.data.dataset import load_dataset
from pedcue_trainer.models.wsrf import WSRF
from pedcue_trainer.recipes.schema import load_recipe

RECIPE = Path(pedcue_trainer.__file__).parent / "recipes/papers/pointing_wsrf.toml"
BATCHES = (1, 8, 256)
ROUNDS = 200


def as_scikit_learn(model, values):
    """A stock forest whose trees are replaced by the model's."""
    forest = RandomForestRegressor(model.trees).fit(values[:2], [0, 1])
    for stock, ours in zip(forest.estimators_, model.trees_, strict=True):
        tests = len(ours.tests)
        nodes = np.zeros(tests + len(ours.histograms), NODE_DTYPE)
        nodes["left_child"] = nodes["right_child"] = -1
        nodes["left_child"][:tests], nodes["right_child"][:tests] = ours.children.T
        nodes["feature"][:tests], nodes["threshold"][:tests] = ours.tests, ours.thresholds
        means = np.append(np.zeros(tests), ours.histograms @ model.axis.centres)
        state = {"max_depth": model.max_depth, "node_count": len(nodes), "nodes": nodes}
        stock.tree_ = Tree(values.shape[1], np.ones(1, np.intp), 1)
        stock.tree_.__setstate__(state | {"values": means.reshape(-1, 1, 1)})
    return forest


def as_matrix(values):
    return tl2cgen.DMatrix(values.astype(np.float64))


def peers(model, values, folder):
    """Each at its best: tl2cgen with branch hints, scikit-learn without its input checks."""
    forest = as_scikit_learn(model, values)
    imported = treelite.sklearn.import_model(forest)
    hints, library = folder / f"{model.channels}.json", folder / f"{model.channels}.so"
    tl2cgen.annotate_branch(imported, as_matrix(values), hints, nthread=1)
    settings = {"annotate_in": str(hints)}
    tl2cgen.export_lib(imported, "gcc", library, settings, nthread=1, options=["-march=native"])
    compiled = tl2cgen.Predictor(library, nthread=1)
    trees = [stock.tree_ for stock in forest.estimators_]
    return {
        "tl2cgen": lambda rows: compiled.predict(as_matrix(rows)).ravel(),
        "scikit-learn": lambda rows: sum(tree.predict(rows) for tree in trees).ravel() / len(trees),
    }


def compare(label, model, train, yaws_deg, test, folder):
    forest = model.fit(train, yaws_deg).compile()
    weights = model.parts_["projection"]["weights"].T.astype(np.float32)

    def project(crops):
        return model.front_.features(crops).reshape(len(crops), -1).astype(np.float32) @ weights

    values = project(test)
    for name, peer in peers(model, project(train), folder).items():
        assert np.abs(peer(values) - forest.predict(test).angles).mean() < 0.01, name
        for batch in BATCHES:
            spans_s = []
            # Other crops each round, or the processor would learn the branches by heart.
            for start in np.arange(ROUNDS) * batch % (len(test) - batch):
                crops, ready = test[start : start + batch], values[start : start + batch]
                before = time.perf_counter()
                forest.predict(crops)
                between = time.perf_counter()
                peer(ready if label == "trees" else project(crops))
                spans_s.append((between - before, time.perf_counter() - between))
            yield f"WSRF {label}, {batch} at a time: {name}", *np.median(spans_s, axis=0).tolist()


def rows():
    """(name, our seconds, the peer's seconds) for a call: medians of one interleaved run."""
    recipe = load_recipe(RECIPE)
    dataset = load_dataset(recipe, RECIPE)
    yaws_deg = [sample.labels["yaw"][0].value for sample in dataset.train]
    train, test = (
        np.stack([sample.crop for sample in part]) for part in (dataset.train, dataset.test)
    )
    small_train, small_test = (
        np.vstack([resample(crop, (0, 0, 64, 64), (8, 8)) for crop in part])
        for part in (train, test)
    )
    axis = recipe.declared_axes[0]
    tiny = WSRF(axis=axis, channels="grey", cell_px=1, screening=False)
    with tempfile.TemporaryDirectory() as folder:
        return [
            *compare("trees", tiny, small_train, yaws_deg, small_test, Path(folder)),
            *compare("whole", WSRF(axis=axis), train, yaws_deg, test, Path(folder)),
        ]


if __name__ == "__main__":
    for name, ours_s, peer_s in rows():
        print(f"{name:<42}{ours_s * 1e6:9.1f} us {peer_s * 1e6:9.1f} us {peer_s / ours_s:6.2f}x")
