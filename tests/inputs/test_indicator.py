"""The direction indicator, from each of its sources."""

import json
import os
from contextlib import closing

import numpy as np
import pytest

from pedcue.errors import PedcueError
from pedcue.inputs import mqtt, serial
from pedcue.inputs.can_decoders import choose_decoders
from pedcue.inputs.can_frames import read_frame
from pedcue.inputs.footage_signals import FootageSignals
from pedcue.inputs.indicator import lamp_readings
from pedcue.inputs.live import LiveInputs
from pedcue.inputs.readings import Reading
from pedcue.inputs.recorded import RecordedInputs
from pedcue.inputs.signals import Signals
from pedcue.outputs.sentences import sentence
from pedcue.records import VehicleMotion
from pedcue.settings.layers import load_settings
from pedcue.settings.wiring import Can
from pedcue.sources.drive import Drive
from pedcue.sources.listing import list_footage
from support.rig import FAKES, pedcue, wait_for

DBC = """BO_ 256 STALK: 8 X
 SG_ Turn : 0|2@1+ (1,0) [0|0] "" X
 SG_ Unnamed : 2|2@1+ (1,0) [0|0] "" X
 SG_ LeftLamp : 4|1@1+ (1,0) [0|0] "" X
 SG_ RightLamp : 5|1@1+ (1,0) [0|0] "" X
VAL_ 256 Turn 3 "none" 2 "Right on" 1 "LEFT" ;
"""


@pytest.fixture
def dbc(tmp_path):
    (tmp_path / "car.dbc").write_text(DBC)
    return str(tmp_path / "car.dbc")


def side_after(heard, source="can", wait_s=0.0):
    signals = Signals()
    signals.hear(source, 0, heard)
    return signals.motion(wait_s).indicator


def sides(is_left_lit, is_right_lit, seconds):
    """Each lamp is reported by itself, 20 times a second. Gives the side after each report."""
    signals, shown = Signals(), []
    for t_s in np.arange(0, seconds, 0.05).tolist():
        for lamp, is_lit in (("indicator_left", is_left_lit), ("indicator_right", is_right_lit)):
            signals.hear("can", t_s, [Reading(lamp, float(is_lit(t_s)))])
            shown.append((t_s, signals.motion(t_s).indicator))
    return lambda start_s, end_s: {side for t_s, side in shown if start_s <= t_s < end_s}


def blinks(start_s, end_s, period_s=0.7):
    return lambda t_s: start_s <= t_s < end_s and (t_s - start_s) % period_s < 0.4 * period_s


@pytest.mark.parametrize("period_s", [0.5, 1.0])
def test_a_blinking_lamp_is_a_steady_side_that_ends_within_a_second(period_s):
    between = sides(blinks(1, 5, period_s), blinks(0, 0), 8)
    assert (between(0, 1), between(1, 5.2), between(6, 8)) == ({None}, {"left"}, {None})


def test_a_change_of_side_shows_at_once():
    between = sides(blinks(0, 3), blinks(3.1, 6), 6)
    assert (between(0, 3.1), between(3.15, 6)) == ({"left"}, {"right"})


def test_hazard_lights_are_no_side_even_if_one_lamp_is_reported_late():
    assert sides(blinks(0, 4), blinks(0.1, 4.1), 7)(0.15, 7) == {None}


def test_the_indicator_alone_is_no_source_of_speed_and_does_not_outlast_its_input():
    signals = Signals()
    signals.hear("mqtt", 0, lamp_readings(True, False))
    assert signals.motion(0.9) == VehicleMotion(indicator="left")
    assert signals.motion(1.1) == VehicleMotion()


@pytest.mark.parametrize(
    ("byte", "side"),
    [(0xC1, "left"), (0xF2, "right"), (0xC0, None), (0xD1, None), (0xCE, None), (0xFF, None)],
)
def test_j1939_gives_the_stalk_unless_the_hazard_lights_are_on(byte, side):
    data = bytes([0xFF, byte, *[0xFF] * 6])
    assert side_after(read_frame(choose_decoders(Can()), 0x0CFDCC21, True, data)) == side


def test_a_control_unit_that_always_says_off_does_not_hide_the_stalk():
    heard = [*lamp_readings(False, False, "address 00"), *lamp_readings(False, True, "address 21")]
    assert side_after(heard) == "right"


@pytest.mark.parametrize(
    ("names", "left", "right", "neither"),
    [
        ("STALK.Turn", 0x01, 0x02, 0x03),
        ('["Unnamed=1", "Unnamed=2"]', 0x04, 0x08, 0x0C),
        ('["LeftLamp", "STALK.RightLamp"]', 0x10, 0x20, 0x30),
    ],
)
def test_a_dbc_has_one_signal_or_one_for_each_side(dbc, names, left, right, neither):
    decoders = choose_decoders(load_settings([], [f"can.dbc={dbc}", f"can.indicator={names}"]).can)
    heard = [read_frame(decoders, 256, False, bytes([b] * 8)) for b in (left, right, neither)]
    # Some are sent only when they change, and otherwise every ten seconds.
    assert [side_after(each, wait_s=10) for each in heard] == ["left", "right", None]


@pytest.mark.parametrize("name", ["Unnamed", "LeftLamp", "LeftLamp,RightLamp", "Turn=1"])
def test_a_signal_that_does_not_tell_the_sides_is_refused_with_what_to_write(dbc, name):
    with pytest.raises(PedcueError, match="a list of two, the left first"):
        choose_decoders(Can(dbc=dbc, indicator=name))


def test_the_toyota_s_indicator_is_read_and_never_goes_stale(shared):
    logs = shared / "data/vehicle"
    settings = Can(dbc=str(logs / "toyota.dbc"), indicator="TURN_SIGNALS")
    inputs = RecordedInputs(logs / "toyota.log.xz", settings)
    for t_s in range(9, 60):
        assert inputs.motion(t_s).indicator is None
        assert [each.state for each in inputs.health()[0].signals] == ["in use"] * 2


@pytest.mark.parametrize(
    ("word", "side"), [("left", "left"), ("R", "right"), ("hazard", None), (None, None)]
)
def test_mqtt_and_serial_name_the_side(word, side):
    for source, heard in (
        ("mqtt", mqtt.read_payload(json.dumps({"indicator": word}).encode())),
        ("serial", list(serial.read_line(sentence("PCUEI", word)))),
    ):
        assert [type(item) for item in heard] == [Reading] * 2
        assert side_after(heard, source) == side


@pytest.mark.parametrize("value", [1, True, "up", ["left"]])
def test_what_names_no_side_is_dropped_and_the_speed_kept(value):
    payload = json.dumps({"indicator": value, "speed_mps": 3}).encode()
    dropped, speed = mqtt.read_payload(payload)
    assert "must be left, right" in dropped.cause and speed == Reading("speed_mps", 3)


@pytest.mark.parametrize(
    "text",
    [
        "t_s,speed_mps,indicator\n0,3,\n2,3,left\n4,3\n6,3,right\n8,3,hazard\n",
        "Time (s);Turn signal;Speed (km/h)\n0;Off;9\n2; Left ;9\n4;-;9\n6;R;9\n8;BOTH;9\n",
        "t_s,left blinker,blinker_right\n0,0,0\n2,1,0\n4,,\n6,FALSE,TRUE\n8,1,1",
        "t_s,indicator\n0,\n2,left\n4,\n6,right\n8,none\n",
    ],
)
def test_a_table_has_a_column_for_the_side_or_one_for_each_lamp(tmp_path, text):
    (tmp_path / "signals.csv").write_text(text)
    inputs = RecordedInputs(tmp_path / "signals.csv", Can())
    shown = [inputs.motion(t_s + 1.5).indicator for t_s in range(0, 10, 2)]
    assert shown == [None, "left", None, "right", None]


def test_a_table_with_numbers_for_sides_still_gives_its_speed_and_says_why(tmp_path, caplog):
    (tmp_path / "signals.csv").write_text("t_s,speed_mps,indicator\n0,3,1\n1,3,1\n")
    motion = RecordedInputs(tmp_path / "signals.csv", Can()).motion(1)
    assert (motion.speed_mps, motion.indicator) == (3, None)
    assert caplog.text.count("indicator must be left, right, hazard or none, not '1'") == 1


def test_the_indicator_does_not_hide_a_misnamed_speed(tmp_path):
    (tmp_path / "signals.csv").write_text("t_s,velocity,indicator\n0,3,left\n")
    with pytest.raises(PedcueError, match="the headings must include"):
        RecordedInputs(tmp_path / "signals.csv", Can())


def test_footage_takes_a_wired_indicator_with_no_wired_speed(clip):
    live = LiveInputs(load_settings())
    live.on_mqtt_message(b'{"indicator": "right"}', False)
    signals = FootageSignals(live, Drive(list_footage([str(clip)]), None))
    assert signals.motion(0).indicator == "right"


@pytest.fixture
def pins(tmp_path, monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    monkeypatch.setenv("MOCK_PINS", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(FAKES / "pins"), prepend=os.pathsep)
    return ["indicator.left_pin=20", "indicator.right_pin=21"]


def test_a_pin_that_is_pulled_to_ground_is_a_lit_lamp(pins, tmp_path):
    with closing(LiveInputs(load_settings([], pins))) as inputs:
        inputs.start()
        wait_for(lambda: inputs.health()[0].is_fresh)
        assert inputs.motion() == VehicleMotion()
        (tmp_path / "low-21").touch()
        wait_for(lambda: inputs.motion() == VehicleMotion(indicator="right"))
        (tmp_path / "low-20").touch()
        wait_for(lambda: inputs.motion() == VehicleMotion())


def test_status_shows_the_pins_like_any_other_input(pins, tmp_path, start, clip, tracks):
    (tmp_path / "low-20").touch()
    status_file = f"runtime.status_file={tmp_path / 'status.json'}"
    options = [word for each in (*pins, status_file) for word in ("--set", each)]
    start(clip, "--boxes", tracks, "--loop", "--realtime", *options)
    wanted = "input    indicator on the pins: arriving\n           indicator_left 1 from GPIO 20, "
    wait_for(lambda: wanted in pedcue("status", *options).stdout)


def test_pins_that_do_not_open_or_have_another_use_are_named(pins, monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "absent")
    with closing(LiveInputs(load_settings([], pins))) as inputs:
        inputs.start()
        wait_for(lambda: "the pins do not open" in inputs.health()[0].problem)
    assert load_settings([], ["indicator.left_pin=5"]).indicator.pins == {"left": 5}
    with pytest.raises(PedcueError, match="GPIO 5 has two uses"):
        load_settings([], ["indicator.left_pin=5", "alert.enabled=true"])
