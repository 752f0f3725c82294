"""Forests on learned channels, as the runtime loads and runs them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pedcue import Forest, PedcueError
from pedcue.forest import layout
from support.random_models import BINS, hard_crops, random_model, random_parts

GOOD = random_model(channels="pixels", backbone=True)
FOREST = Forest(GOOD)
CROPS = hard_crops(FOREST.input_shape)


def test_only_a_file_with_a_backbone_needs_version_2():
    assert layout.unpack(GOOD)[0]["version"] == 2
    assert layout.unpack(random_model())[0]["version"] == 1
    with pytest.raises(PedcueError):
        Forest(GOOD[:4] + b"\x01" + GOOD[5:])


def test_channels_fill_the_range_that_the_kernels_take():
    features = FOREST.backbone.features(CROPS)
    assert (features.min(), features.max()) == (0, 127)


def test_a_mirrored_crop_gets_the_mirrored_answer():
    plain, mirrored = (FOREST.predict(c).probabilities for c in (CROPS[3:], CROPS[3:, :, ::-1]))
    assert plain.std(axis=0).max() > 0.001
    np.testing.assert_allclose(mirrored, plain[:, -np.arange(BINS)])


def test_threads_may_share_it_and_no_crops_are_no_answers():
    expected = FOREST.predict(CROPS).probabilities
    with ThreadPoolExecutor(4) as pool:
        for answer in pool.map(FOREST.predict, [CROPS] * 40):
            np.testing.assert_array_equal(answer.probabilities, expected)
    assert FOREST.predict(CROPS[:0]).probabilities.shape == (0, BINS)


@pytest.mark.parametrize(
    ("section", "row", "field", "value"),
    [
        ("stem_layers", 0, "operation", 3),
        ("stem_layers", 0, "size", 5),  # more weights than there are
        ("stem_layers", 0, "stride", 0),
        ("stem_layers", 0, "zero_point", 128),
        ("stem_layers", 1, "outputs", 4),  # a depthwise layer keeps its depth
        ("stem_layers", 1, "stride", 2),  # the sum's two sides would differ
        ("stem_layers", 1, "scale", np.nan),
        ("stem_layers", 2, "other", 3),  # itself
        ("stem_layers", 2, "other", 0),  # of another shape
        ("stem_layers", 3, "relu", 0),  # channels below 0
        ("stem_layers", 3, "zero_point", -128),
        ("stem_rows", 0, "bias", 2**31 - 1),
        ("stem_rows", 9, "scale", 1e6),
    ],
)
def test_a_backbone_that_breaks_a_rule_is_refused(section, row, field, value):
    fields, sections = random_parts(channels="pixels", backbone=True)
    sections[section] = np.array(sections[section], layout.SECTIONS[section])
    sections[section][field][row] = value
    with pytest.raises(PedcueError, match="model: bad stem"):
        Forest(layout.pack(fields, sections))


@settings(max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["stem_layers", "stem_rows"]),
            st.integers(0, 79),
            st.binary(min_size=1, max_size=1),
        ),
        max_size=3,
    )
)
def test_litert_runs_whatever_the_loader_accepts(edits):
    fields, sections = layout.unpack(GOOD)
    for name, index, byte in edits:
        sections[name] = sections[name].copy()
        sections[name].view(np.uint8)[index] = byte[0]
    try:
        forest = Forest(layout.pack(fields, sections))
    except PedcueError as error:
        assert "bad stem" in str(error) or "bad splits" in str(error)
    else:
        assert forest.backbone.features(CROPS[:4]).max() <= 127
        np.testing.assert_allclose(forest.predict(CROPS[:4]).probabilities.sum(axis=1), 1)
