from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pedcue import Forest, default_bundle
from pedcue.forest import kernels, layout
from support.random_models import every_kind, hard_crops, random_parts

MODELS = every_kind() | {path.name: path.read_bytes() for path in default_bundle().glob("*.crpf")}


@pytest.fixture(params=MODELS)
def data(request):
    return MODELS[request.param]


def test_every_kernel_gives_the_bits_of_the_reference(data):
    crops = hard_crops(Forest(data).input_shape)
    reference, *others = (Forest(data, kernel=name).histograms(crops) for name in kernels())
    assert others
    for answers in others:
        np.testing.assert_equal(answers, reference)


def test_an_answer_does_not_depend_on_the_rest_of_the_batch(data):
    forest = Forest(data)
    crops = hard_crops(forest.input_shape)
    with ThreadPoolExecutor(3) as threads:
        alone = [answer.probabilities[0] for answer in threads.map(forest.predict, crops[:, None])]
    np.testing.assert_array_equal(alone, forest.predict(crops).probabilities)


def test_no_crops_give_no_answers(data):
    forest = Forest(data)
    probabilities, angles = forest.predict(np.empty((0, *forest.input_shape), np.uint8))
    assert probabilities.shape == (0, forest.axes[0].bins)
    assert angles.shape == (0,)


def test_the_integer_walk_follows_the_documented_arithmetic():
    fields, sections = random_parts()
    del sections["mirror"]
    data = layout.pack(fields | {"min_reach": 1}, sections)
    forest, (_, file) = Forest(data), layout.unpack(data)
    crops = hard_crops(forest.input_shape)

    def layer(groups, values):
        values, rows = np.pad(values, (0, 32)).astype(np.int64), []
        for bias, shift, first, steps in groups.tolist():
            read = values[file["offsets"][first : first + steps, :, None] + np.arange(32)]
            rows += list(
                (read * file["weights"][first : first + steps]).sum(axis=(0, 2)) + bias >> shift
            )
        return np.array(rows)

    histograms = file["histograms"].reshape(10, -1)
    expected = []
    for features in forest.front.features(crops):
        reach = np.bincount(file["roots"], minlength=10).astype(float)
        for net, (group, child, filter_groups, outputs) in enumerate(file["nets"].tolist()):
            groups = file["groups"][group:]
            hidden = layer(groups[:filter_groups], features.ravel()).clip(0, 127)
            logits = layer(groups[filter_groups : filter_groups + 2], hidden)[:outputs]
            odds = 2 ** ((logits - logits.max()) / 256)
            np.add.at(
                reach, file["children"][child : child + outputs], reach[net] * odds / odds.sum()
            )
            reach[net] = 0
        expected.append(reach @ histograms / (reach @ histograms).sum())
    np.testing.assert_allclose(forest.predict(crops).probabilities, expected, atol=5e-4)
    assert np.std(expected, axis=0).max() > 0.01
