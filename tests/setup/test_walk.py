"""The walk test through pixels and the real models, in a simulated yard."""

import numpy as np
import pytest
from msgspec.structs import replace

from pedcue import Bundle, PedcueError
from pedcue.settings.layers import load_settings
from pedcue.setup.stations import stations_of
from pedcue.setup.walk import WalkTest
from support import walker

TYPED = ["vehicle.profile=car", "camera.profile=pi3", "camera.height_m=1.3"]
SETTINGS = load_settings([], TYPED)
TRUTH = load_settings([], [*TYPED, "camera.pitch_deg=4", "camera.yaw_deg=-5"])


@pytest.fixture(scope="module")
def stretches():
    """At each station, with a colleague who watches from the side."""
    bundle = Bundle.load()
    pictures = (walker.pictures(TRUTH, each[1:3], others=[(7, -4)]) for each in stations_of(TRUTH))
    return [walker.stretch_of(each, SETTINGS, bundle) for each in pictures]


def walked(stretches, settings=SETTINGS):
    test = WalkTest()
    for station, stretch in zip(stations_of(settings), stretches, strict=False):
        test.visit(station, stretch, 1.78, settings)
    return test


def test_one_walk_gives_the_angles_and_finds_the_walker_at_every_station(stretches):
    result = walked(stretches).result(SETTINGS)
    assert result.is_sound and result.has_new_angles
    assert np.allclose(list(result.angles["front"].values()), (4, -5, 0), atol=0.7)
    aimed = replace(SETTINGS, camera=replace(SETTINGS.camera, **result.angles["front"]))
    result = walked(stretches).result(aimed)
    assert result.is_sound and not result.has_new_angles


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
    stretches, mistake, words
):
    wrong = load_settings([], [*TYPED, f"camera.{mistake}"])
    test = walked(stretches, wrong)
    assert not test.result(wrong).is_sound and words in test.result(wrong).troubles[0]
    assert test.result(SETTINGS).is_sound


def test_it_does_not_pass_unfinished_or_with_the_walker_elsewhere_or_absent(stretches):
    nobody = walker.stretch_of(
        {"front": walker.pictures(TRUTH, (-30, 0))["front"]}, SETTINGS, Bundle.load()
    )
    far, left, right, near = stretches
    for walk in (
        [far, left, right],
        [far] * 4,
        [far, right, left, near],
        [far, left, right, nobody],
        [nobody] * 4,
    ):
        assert not walked(walk).result(SETTINGS).is_sound


def test_a_visit_does_not_count_if_the_vehicle_moved_or_the_picture_was_turned_since(stretches):
    with pytest.raises(PedcueError, match="moved"):
        walked([replace(stretches[0], is_moving=True)])
    turned = load_settings([], [*TYPED, "capture.rotation_deg=180"])
    assert not any(each.is_visited for each in walked(stretches).result(turned).stations)
