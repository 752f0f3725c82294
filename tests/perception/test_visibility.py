"""Blindness is never an empty road: blank pictures, the path's verdict, and damaged footage."""

from itertools import islice, pairwise

import numpy as np
import PIL.Image
import PIL.ImageFilter
import pytest

from pedcue import Bundle, Frame, Pipeline, default_bundle
from pedcue.outputs.overlay import _unreadable, draw_overlay
from pedcue.perception.detector.street import CAUSES_OF_BLINDNESS, visibility_by_column
from pedcue.records import StreetMaps, Tracks
from pedcue.sources.video import read_video
from pedcue.world.sensors.visibility import VisibilityMonitor
from pedcue_trainer.evaluate.damages import DAMAGES, scaled


def maps_with(hole=np.s_[:0], visibility=0.0, cause="obstructed"):
    """People on the road would show in rows 5 and 6 of 10."""
    grid, street_level = np.ones((10, 22)), np.zeros((10, 22))
    grid[hole], street_level[5:7] = visibility, 1
    causes = np.broadcast_to(np.array(CAUSES_OF_BLINDNESS) == cause, (10, 22, 7)).astype(float)
    return StreetMaps(np.zeros((40, 88)), 0.5, grid, street_level, causes)


@pytest.mark.parametrize(
    ("hole", "ahead", "readable"),
    [
        pytest.param(np.s_[:5], 0.5, True, id="the sky"),
        pytest.param(np.s_[7:], 0.5, True, id="the dashboard"),
        pytest.param(np.s_[:, :5], 0.5, True, id="a pillar at the side"),
        pytest.param(np.s_[:, :5], 0.3, False, id="that side, with the camera turned from it"),
        pytest.param(np.s_[5:7, 12:14], 0.5, False, id="a leaf the size of a person"),
        pytest.param(np.s_[:, 20:], 1.4, False, id="the edge nearest a path out of view"),
    ],
)
def test_only_the_part_that_holds_the_path_counts(hole, ahead, readable):
    assert troubles([maps_with(hole)], ahead) == [None if readable else "obstructed"]


def troubles(cycles, ahead=0.5):
    """At 15 cycles a second."""
    monitor, visibilities = VisibilityMonitor(), map(visibility_by_column, cycles)
    return [
        monitor.update(n / 15, visibility, ahead) or monitor.trouble
        for n, visibility in enumerate(visibilities)
    ]


def test_a_camera_that_starts_blind_is_never_called_clear():
    assert troubles([maps_with(np.s_[:], cause="dark")]) == ["dark"]


def test_a_wiper_is_let_pass_and_a_cover_is_reported_within_two_cycles():
    clear, covered = maps_with(), maps_with(np.s_[:])
    assert troubles([clear, covered, clear, clear]) == [None] * 4
    said = troubles([clear, *[covered] * 5, *[clear] * 16])
    assert said == [None] * 2 + ["obstructed"] * 15 + [None] * 5


@pytest.mark.parametrize(
    ("cause", "visibility", "said"),
    [
        ("dark", 0.85, "dark"),
        ("raindrops", 0.85, "raindrops"),
        ("blurred", 0.78, None),
    ],
)
def test_the_share_of_misses_that_makes_the_path_unreadable(cause, visibility, said):
    assert troubles([maps_with(np.s_[:], visibility, cause)]) == [said]


def test_neither_verdict_nor_cause_flickers_near_the_threshold():
    rng = np.random.default_rng(0)
    causes = rng.choice(["blurred", "raindrops"], 300)
    said = troubles([maps_with(np.s_[:], rng.normal(0.75, 0.08), cause) for cause in causes])
    assert sum(before != after for before, after in pairwise(said)) <= 3
    assert said[-1]


def noisy(image, level=2):
    noise = np.random.default_rng(0).normal(0, level, (*image.shape[:2], 1))
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def blurred(image):
    blur = PIL.ImageFilter.GaussianBlur(image.shape[1] / 100)
    return np.asarray(PIL.Image.fromarray(image).filter(blur))


def under_a_cloth(image):
    return noisy(np.zeros_like(image) + np.linspace(20, 120, image.shape[1])[:, None], 6)


SPOILED = {
    ("ok", None): noisy,
    ("fault", "black"): lambda image: noisy(image * 0.02),
    ("fault", "covered"): under_a_cloth,
    ("degraded", "dark"): lambda image: noisy(image * 0.07),
    ("degraded", "washed_out"): lambda image: noisy(image * 0.13 + 180),
    ("degraded", "blurred"): lambda image: noisy(blurred(image)),
}


@pytest.fixture(scope="module")
def bundle():
    return Bundle.load()


@pytest.fixture(scope="module")
def street():
    return next(read_video(default_bundle().parent / "demo.mp4")).image


def verdict(bundle, image, **given):
    message = Pipeline(bundle=bundle).step(Frame(0, 0.0, image), **given).message
    return message.status, message.reason


@pytest.mark.parametrize("expected", SPOILED)
def test_sensor_noise_hides_no_spoiled_picture(bundle, street, expected):
    assert verdict(bundle, SPOILED[expected](street)) == expected


@pytest.mark.parametrize(
    ("spoiled", "level", "reason"),
    [
        (("fault", "black"), 255, "dark"),
        (("degraded", "washed_out"), 0, "washed_out"),
        (("degraded", "blurred"), 0, "blurred"),
    ],
    ids=["headlamps in the dark", "pillars in fog", "pillars out of focus"],
)
def test_two_crisp_shapes_do_not_vouch_for_a_spoiled_picture(
    bundle, street, spoiled, level, reason
):
    image = SPOILED[spoiled](street)
    image[250:420, 30:80] = image[250:420, -80:-30] = level
    assert verdict(bundle, image) == ("degraded", reason)


def test_sight_is_judged_when_the_people_come_from_elsewhere(bundle, street, shared):
    nobody = Tracks(np.zeros(0, int), np.zeros((0, 4), np.float32), np.zeros(0), np.zeros(0, bool))
    assert verdict(bundle, street[::-1], tracks=nobody) == ("degraded", "misaimed")
    yolox = Bundle.load(detector=shared / "detectors/yolox_nano_416_fp16.tflite")
    assert verdict(yolox, street[::-1]) == ("degraded", "misaimed")


def test_the_video_shows_the_road_and_what_cannot_be_read(bundle, street):
    height, width = street.shape[:2]
    image, pipeline = street.copy(), Pipeline(bundle=bundle)
    image[:, : width // 3] = 40
    message = pipeline.step(Frame(0, 0.0, image)).message
    change = draw_overlay(image, message, pipeline.maps) - image.astype(int)
    covered, road, sky = change[[height // 2, -20, 20], [width // 6, width // 2, width // 2]]
    assert covered[0] > 40
    assert road[2] > 20 > 0 > road[0]
    assert not sky.any()


@pytest.fixture(scope="module")
def crossing(shared):
    """A second and a half in which a man walks through the path."""
    return scaled(islice(read_video(shared / "data/jaad/JAAD_clips/video_0046.mp4"), 90, 135))


def messages(bundle, frames):
    pipeline = Pipeline(bundle=bundle)
    return [pipeline.step(frame).message for frame in frames]


CAUSES = {
    "smear": {"blurred"},
    "sideways smear": {"blurred"},
    **{each: {"blurred", "compressed"} for each in ("frost", "mosaic", "torn rows")},
    "every second frame black": {"black"},
    "raindrops": {"raindrops"},
    "low sun": {"washed_out"},
    "lamps in the dark": {"dark", "black"},
    "ruinous compression": {"compressed"},
    **{
        each: {"misaimed"}
        for each in ("upside down", "on its side", "rolled", "aimed at the bonnet")
    },
}


MISSED = pytest.mark.xfail(reason="a known limit: see the model card")


@pytest.mark.parametrize(
    "damage", [pytest.param(each, marks=[MISSED] * ("negative" in each)) for each in DAMAGES]
)
def test_the_man_is_cued_or_the_cause_is_named(bundle, crossing, damage):
    clean, spoiled = messages(bundle, crossing), messages(bundle, DAMAGES[damage](crossing))
    cued = [each for before, each in zip(clean, spoiled, strict=True) if before.cue != "none"]
    assert len(cued) > 20
    assert sum(each.cue == "none" for each in cued) <= 0.05 * len(cued)
    if not damage.startswith("unseen"):  # there is no right name for those
        causes = CAUSES.get(damage, {"obstructed", "covered"})
        assert {each.reason for each in spoiled} <= {None, *causes}


def test_legible_footage_stays_ok(bundle, shared):
    frames = read_video(shared / "data/jaad/JAAD_clips/video_0032.mp4")
    assert {each.status for each in messages(bundle, islice(frames, 170, None, 3))} == {"ok"}


@pytest.mark.parametrize("cause", ["dark", "raindrops"])
def test_the_video_marks_the_cells_that_only_just_give_a_reason(cause):
    maps = maps_with(np.s_[:], 0.85, cause)
    assert troubles([maps]) == [cause] and _unreadable(maps, cause)[5:7].all()
