"""The walk test through pixels and the real models, in a simulated yard."""

import numpy as np
import pytest
from msgspec.structs import replace

from pedcue import Bundle, PedcueError
from pedcue.settings.layers import load_settings
from pedcue.setup.marks import marks_of
from pedcue.setup.walk import WalkTest
from support import walker

TYPED = ["vehicle.profile=car", "camera.profile=pi3", "camera.height_m=1.3"]
SETTINGS = load_settings([], TYPED)
TRUTH = load_settings([], [*TYPED, "camera.pitch_deg=4", "camera.yaw_deg=-5"])


@pytest.fixture(scope="module")
def windows():
    """At each mark, with a colleague who watches from the side."""
    bundle = Bundle.load()
    pictures = (walker.pictures(TRUTH, each[1:3], others=[(7, -4)]) for each in marks_of(TRUTH))
    return [walker.window_of(each, SETTINGS, bundle) for each in pictures]


def walked(windows, settings=SETTINGS):
    test = WalkTest()
    for mark, window in zip(marks_of(settings), windows, strict=False):
        test.visit(mark, window, 1.78, settings)
    return test


def test_one_walk_gives_the_angles_and_finds_the_walker_at_every_mark(windows):
    result = walked(windows).result(SETTINGS)
    assert result.has_passed and result.has_new_angles
    assert np.allclose(list(result.angles["front"].values()), (4, -5, 0), atol=0.7)
    aimed = replace(SETTINGS, camera=replace(SETTINGS.camera, **result.angles["front"]))
    result = walked(windows).result(aimed)
    assert result.has_passed and not result.has_new_angles


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("height_m=1.7", "about 1.3 m above the road"),
        ("profile=pi3-wide", "° across"),
        ("to_bumper_m=3.0", "behind the front bumper"),
        ("left_m=0.6", "of the centre line"),
    ],
)
def test_a_wrong_measurement_fails_and_is_named_and_mending_it_needs_no_new_walk(
    windows, mistake, words
):
    wrong = load_settings([], [*TYPED, f"camera.{mistake}"])
    test = walked(windows, wrong)
    assert not test.result(wrong).has_passed and words in test.result(wrong).troubles[0]
    assert test.result(SETTINGS).has_passed


def test_it_does_not_pass_unfinished_or_with_the_walker_elsewhere_or_absent(windows):
    nobody = walker.window_of(
        {"front": walker.pictures(TRUTH, (-30, 0))["front"]}, SETTINGS, Bundle.load()
    )
    far, left, right, near = windows
    for walk in (
        [far, left, right],
        [far] * 4,
        [far, right, left, near],
        [far, left, right, nobody],
        [nobody] * 4,
    ):
        assert not walked(walk).result(SETTINGS).has_passed


def test_a_visit_does_not_count_if_the_vehicle_moved_or_the_picture_was_turned_since(windows):
    with pytest.raises(PedcueError, match="moved"):
        walked([replace(windows[0], is_moving=True)])
    turned = load_settings([], [*TYPED, "capture.rotation_deg=180"])
    assert not any(each.is_visited for each in walked(windows).result(turned).marks)
