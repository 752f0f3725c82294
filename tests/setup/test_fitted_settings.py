"""What the page may save, where that stands among other settings, and how the form reads."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue import PedcueError, Settings
from pedcue.settings.fitted import checked_fitted, may_be_fitted
from pedcue.settings.layers import Layers
from pedcue.settings.toml import fields_of
from pedcue.setup.form import Mistakes, field_groups, read_form, typed_form
from pedcue.update.effective_settings import effective_settings
from pedcue.update.fitting_folder import FittingFolder
from support import rig

WITH_REAR = {"cameras": {"rear": {"source": "/dev/video2"}}}


def unit_with(table, *assignments):
    return Layers((("pedcue.toml", table),), Layers.read([], assignments).assigned)


def test_beside_the_measurements_only_four_settings_are_the_pages():
    allowed = {name for name in fields_of(Settings) if may_be_fitted(name, True, Settings())}
    others = {name for name in allowed if not name.startswith(("camera.", "vehicle."))}
    assert others == {"capture.rotation_deg", "alert.enabled", "can.channel", "can.bitrate"}


@pytest.mark.parametrize(
    ("own", "fitted"),
    [
        (WITH_REAR, {"cameras": {"rear": {"source": "/dev/video3"}}}),
        ({}, {"cameras": {"rear": {"height_m": 1}}}),
        ({}, {"update": {"public_key": "/tmp/mine.pub"}}),
        ({}, {"can": {"channel": "/dev/ttyACM0"}}),
        ({}, {"can": {"channel": "can0", "obd2_requests": "11-bit"}}),
        ({"can": {"channel": "can0", "acknowledge": True}}, {"can": {"bitrate": 250000}}),
        ({"can": {"channel": "can0", "obd2_requests": "11-bit"}}, {"can": {"bitrate": 250000}}),
        ({"can": {"channel": "a"}, "can_cues": {"channel": "a"}}, {"can": {"bitrate": 250000}}),
        ({"can_cues": {"channel": "can0"}}, {"can": {"channel": "can0"}}),
        ({"can": {"channel": "can0"}}, {"can": {"channel": "can1"}}),
        ({"alert": {"enabled": True}}, {"alert": {"enabled": False}}),
    ],
)
def test_no_key_no_path_and_nothing_that_is_sent_can_be_saved_or_smuggled_in(own, fitted, unit):
    layers = unit_with(own, *unit.assignments)
    with pytest.raises(PedcueError, match="only in the unit's own file"):
        checked_fitted(layers, fitted)
    FittingFolder(unit.store.folder).save(fitted | {"vehicle": {"width_m": 2.2}})
    expected = unit_with(own | {"vehicle": {"width_m": 2.2}}, *unit.assignments).settings()
    assert effective_settings(layers) == expected


def test_the_page_wins_over_the_units_file_and_the_fleet_and_set_wins_over_it(unit):
    fleet = b"camera = {height_m = 1.0, left_m = 0.3}\ncues.warn_ttc_s = 4.0"
    unit.keep(unit.stick(2, {"settings.toml": fleet}))
    own = {"camera": {"hfov_deg": 90, "distortion": [-0.1], "height_m": 1.1, "to_bumper_m": 1.5}}
    layers = unit_with(own, *unit.assignments, "vehicle.width_m=2.4")
    fitted = {"camera": {"profile": "pi3", "height_m": 1.2}, "vehicle": {"profile": "van"}}
    FittingFolder(unit.store.folder).save(fitted)
    settings = effective_settings(layers)
    camera = settings.camera
    assert (camera.height_m, camera.to_bumper_m, camera.left_m) == (1.2, 1.5, 0.3)
    assert (camera.hfov_deg, camera.distortion) == (66, ()), "two lenses were mixed"
    assert (settings.vehicle.width_m, settings.vehicle.length_m) == (2.4, 5.6)
    assert settings.cues.warn_ttc_s == 4
    assert "66 degrees across, 1.2 m" in rig.pedcue("doctor", *unit.options).stdout


def test_each_saving_can_be_undone_and_a_damaged_one_gives_way_to_the_one_before(tmp_path):
    folder = FittingFolder(tmp_path)
    for height_m in (1.0, 2.0, 3.0):
        folder.save({"camera": {"height_m": height_m}})
    folder.undo()
    assert folder.read() == {"camera": {"height_m": 2.0}}
    folder.versions()[-1].write_bytes(b"\xff[")
    assert folder.read() == {"camera": {"height_m": 1.0}}
    folder.undo()
    folder.undo()
    assert folder.read() == {}
    with pytest.raises(PedcueError, match="nothing to undo"):
        folder.undo()


@pytest.mark.parametrize("text", ["1.35", " 1,35 ", "1.35 m", "135 cm", "1350mm", "+1.35"])
def test_a_height_is_read_as_people_type_it(text):
    assert read_form({"camera.height_m": text}, Layers(), {}) == {"camera": {"height_m": 1.35}}


@pytest.mark.parametrize(
    ("typed", "field", "words"),
    [
        (
            {"camera.height_m": "135"},
            "camera.height_m",
            "at most 5 m. For centimetres, type 135 cm",
        ),
        ({"camera.height_m": "nan"}, "camera.height_m", "Type a number"),
        ({"camera.height_m": "4 ft"}, "camera.height_m", "Type a number"),
        ({"camera.bonnet": "80"}, "camera.bonnet", "at most 50 %"),
        ({"camera.left_m": "1.9", "camera.side": "right"}, "camera.left_m", "only 1.8 m wide"),
        ({"camera.left_m": "0.3"}, "camera.left_m", "choose its side"),
        ({"cameras.rear.to_bumper_m": "8"}, "cameras.rear.to_bumper_m", "only 4.5 m long"),
        ({"vehicle.profile": "van", "vehicle.wheelbase_m": "6"}, "vehicle.wheelbase_m", "5.6 m"),
        ({"camera.lens": "fisheye"}, "camera.lens", "needs its angle"),
        ({"camera.lens": "standard", "camera.hfov_deg": "160"}, "camera.lens", "a fisheye"),
        ({"vehicle.name": "a\nb"}, "vehicle.name", "one line"),
        ({"vehicle.keeps": "left"}, "vehicle.keeps", "--set"),
    ],
)
def test_a_mistake_is_named_at_its_field(typed, field, words):
    with pytest.raises(Mistakes) as raised:
        read_form(typed, unit_with(WITH_REAR, "vehicle.keeps=right"), {})
    assert list(raised.value.by_field) == [field] and words in raised.value.by_field[field]


def test_the_form_shows_what_it_saved_keeps_the_wiring_and_forgets_an_emptied_field():
    own, wiring = unit_with(WITH_REAR), {"alert": {"enabled": True}}
    typed = {"camera.lens": "pi3", "camera.bonnet": "15", "cameras.rear.rotation_deg": "180"}
    typed |= {"cameras.rear.lens": "fisheye", "cameras.rear.hfov_deg": "170"}
    saved = read_form(
        typed := typed | {"camera.left_m": "0.3", "camera.side": "right"}, own, wiring
    )
    assert saved["camera"]["left_m"] == -0.3
    shown = typed_form(saved, own.settings())
    assert {name: text for name, text in shown.items() if text} == typed
    assert read_form(dict.fromkeys(shown, ""), own, saved) == wiring


NAMES = [f.name for group in field_groups(unit_with(WITH_REAR).settings()).values() for f in group]
TEXTS = st.one_of(
    st.text(max_size=8),
    st.floats(-200, 200).map(str),
    st.sampled_from(["", "1", "170", "180", "fisheye", "standard", "pi3", "bus", "9" * 99]),
)


@given(st.dictionaries(st.sampled_from(NAMES), TEXTS, max_size=3))
def test_whatever_is_typed_is_refused_or_gives_settings_that_a_file_could(typed):
    own = unit_with(WITH_REAR)
    with contextlib.suppress(PedcueError):
        fitted = read_form(typed, own, {})
        assert unit_with(fitted).settings().camera == checked_fitted(own, fitted).settings().camera
