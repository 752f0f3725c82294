"""The driver's alert: its rules as stories, then its process on gpiozero's mock pins."""

import os
import signal
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from gpiozero import Device, OutputDevice
from msgspec.structs import asdict

from pedcue.diagnostics.pins import exercise_pins
from pedcue.errors import PedcueError
from pedcue.messages import Zones
from pedcue.outputs.alert.danger import danger_in
from pedcue.outputs.alert.driver import drive
from pedcue.outputs.alert.link import AlertLink
from pedcue.outputs.alert.panel import open_panel
from pedcue.outputs.alert.signs import DriverAlert, Signs
from pedcue.settings.layers import load_settings
from pedcue.settings.wiring import Alert
from pedcue.transport import gpio_chip
from support.rig import FAKES, person, report, wait_for

LEFT, RIGHT, READY, UNKNOWN, BUZZER, MUTE = 5, 27, 4, 24, 12, 6
CLEAR = Signs(blind=False, left="off", right="off", sound=False, muted=False)


def tell(alert, t_s, *people, **changes):
    alert.update(danger_in(report(pedestrians=list(people), **changes).message, t_s), t_s)
    return alert.signs(t_s)


@pytest.fixture
def mock_pins(monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    monkeypatch.setenv("GPIOZERO_MOCK_PIN_CLASS", "mockpwmpin")
    monkeypatch.setattr(Device, "pin_factory", None)


@pytest.fixture
def pins(mock_pins, tmp_path, monkeypatch):
    """For processes that the test starts. Gives the (process, level) that a pin has had."""
    monkeypatch.setenv("MOCK_PINS", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(FAKES / "pins"), prepend=os.pathsep)
    (tmp_path / "changes").touch()

    def history(pin):
        rows = (line.split() for line in (tmp_path / "changes").read_text().split("\n")[:-1])
        return [(int(pid), float(level)) for pid, name, level in rows if name == str(pin)]

    return history


def is_on(history):
    return bool(history and history[-1][1])


def test_caution_lights_its_side_and_only_a_warning_sounds_once_for_each_person():
    alert = DriverAlert()
    assert tell(alert, 1, person(1, "watch", y_m=2)) == CLEAR
    assert tell(alert, 2, person(1, "caution", y_m=2)) == CLEAR._replace(left="steady")
    assert tell(alert, 3, person(1, "caution", y_m=0.2))[1:4] == ("steady", "steady", False)
    assert tell(alert, 4, person(1, "warning", y_m=-1))[1:4] == ("off", "flashing", True)
    for t_s, cue in ((5, "warning"), (6, "caution"), (7, "warning")):
        assert not tell(alert, t_s, person(1, cue, y_m=-1)).sound
    assert tell(alert, 8, person(1, "warning"), person(2, "warning")).sound


@pytest.mark.parametrize(
    ("zone", "y_m", "lamps"),
    [
        ("left", None, {"left"}),
        ("right", -0.4, {"right"}),
        ("close", 1.0, {"close", "left"}),
        ("behind", 1.0, {"behind"}),
    ],
)
def test_each_zone_has_its_lamp_and_only_a_warning_sounds(zone, y_m, lamps):
    alert = DriverAlert()
    for t_s, cue, lamp, sound in (
        (1, "caution", "steady", False),
        (2, "warning", "flashing", True),
    ):
        shown = tell(alert, t_s, person(1, cue, zone=zone, y_m=y_m))
        assert shown == CLEAR._replace(sound=sound, **dict.fromkeys(lamps, lamp))


def test_a_failed_camera_has_its_own_sign_and_a_zone_with_no_camera_has_none():
    alert = DriverAlert()
    assert tell(alert, 1, zones=Zones("none"), cameras={"front": (), "rear": ()}) == CLEAR
    assert tell(alert, 2, reasons=("zone_unseen",)) == CLEAR._replace(partly_blind=True)
    assert tell(alert, 3, reasons=("dark", "zone_unseen")) == CLEAR._replace(blind=True)


@pytest.mark.parametrize(
    ("fitted", "lit"), [({}, {LEFT, RIGHT}), ({"close_pin": 20, "behind_pin": 21}, {20, 21})]
)
def test_close_and_behind_have_optional_lamps(mock_pins, fitted, lit):
    with open_panel(asdict(Alert(**fitted))) as panel:
        panel.show(CLEAR._replace(close="steady", behind="steady"), 7.5)
        assert {n for n in (LEFT, RIGHT, 20, 21) if Device.pin_factory.pin(n).state} == lit
        assert not panel.troubles


def test_blindness_silence_and_old_news_are_unknown():
    alert, unknown = DriverAlert(), CLEAR._replace(blind=True)
    assert alert.signs(0) == tell(alert, 1, cue="unknown") == unknown
    assert tell(alert, 2, person(1, "watch"), cue="watch", reasons=("dark",)) == unknown
    assert tell(alert, 3, reasons=("hot",)) == CLEAR
    tell(alert, 4, person(1, "warning"))
    assert alert.signs(4.7) == unknown
    alert.update(danger_in(report(pedestrians=[person(2, "warning")]).message, 5), 6)
    assert alert.signs(6) == unknown


def test_the_mute_stops_only_the_sound_and_ends_by_itself():
    alert = DriverAlert()
    assert tell(alert, 1, person(1, "warning")).sound
    alert.mute(until_s=61)
    assert not alert.signs(1.1).sound
    assert tell(alert, 60, person(2, "warning")) == Signs(
        False, "flashing", "flashing", False, True
    )
    assert tell(alert, 61, person(2, "warning")) == Signs(
        False, "flashing", "flashing", True, False
    )


def test_a_press_mutes_but_a_jammed_button_does_not():
    class Scripted:
        """Stands for the panel, one tick for each state of the button."""

        def __init__(self):
            self.is_pressed, self.presses, self.muted = True, [True, False, True], []

        def show(self, signs, now_s):
            self.muted.append(signs.muted)
            if self.presses:
                self.is_pressed = self.presses.pop(0)
            else:
                os.close(writer)

    (reader, writer), panel = os.pipe(), Scripted()
    drive(panel, 600, reader)
    os.close(reader)
    assert panel.muted == [False, False, False, True]


def test_no_steady_level_says_clear_or_makes_a_sound(mock_pins):
    with open_panel(asdict(Alert())) as panel:
        pin = Device.pin_factory.pin

        def shown(signs):
            levels = []
            for step in range(100):
                panel.show(signs, 7.005 + step / 100)
                levels.append([pin(n).state for n in (LEFT, RIGHT, READY, UNKNOWN, BUZZER)])
            return [round(sum(column)) for column in zip(*levels, strict=True)]

        assert shown(CLEAR) == [0, 0, 15, 0, 0]
        assert shown(CLEAR._replace(muted=True)) == [0, 0, 30, 0, 0]
        assert shown(CLEAR._replace(partly_blind=True)) == [0, 0, 15, 15, 0]
        assert shown(Signs(True, "steady", "flashing", True, False)) == [100, 50, 0, 100, 25]
        assert {each.state for each in pin(BUZZER).states} == {0, 0.5}
        panel.activate({"buzzer"})
        assert pin(BUZZER).frequency == 2700
        panel.activate(set())
        assert pin(BUZZER).frequency is None
    assert not any(pin(number).state for number in (LEFT, UNKNOWN, BUZZER))


def test_a_hung_service_shows_unknown_and_a_dead_one_leaves_everything_off(
    pins, start, clip, tracks
):
    options = ["--loop", "--realtime", "--set", "alert.enabled=true"]
    running = start(clip, "--boxes", tracks, *options)
    wait_for(lambda: is_on(pins(LEFT)))
    running.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: is_on(pins(UNKNOWN)) and not is_on(pins(LEFT)) and not is_on(pins(READY)))
    os.kill(pins(UNKNOWN)[-1][0], signal.SIGABRT)  # as systemd's watchdog does
    running.process.kill()
    wait_for(lambda: not any(is_on(pins(pin)) for pin in (LEFT, RIGHT, READY, UNKNOWN, BUZZER)))


def test_the_pins_process_sounds_and_is_started_again_if_it_dies(pins):
    with closing(AlertLink(Alert(enabled=True))) as link:
        link.start()
        people = (person(id, "warning") for id in range(10**6))

        def sounded_by():
            link.send(report(pedestrians=[next(people)], valid_ms=60_000))
            return {pid for pid, level in pins(BUZZER) if level}

        (first,) = wait_for(sounded_by)
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: sounded_by() - {first})
    wait_for(lambda: not is_on(pins(BUZZER)))


def test_a_busy_pin_is_named_and_leaves_the_others_working(mock_pins):
    with OutputDevice(READY), open_panel(asdict(Alert())) as panel:
        panel.activate({"left", "ready"})
        assert Device.pin_factory.pin(LEFT).state
        (trouble,) = panel.troubles
        assert trouble.startswith("GPIO 4 (alert.ready_pin)")


def test_the_default_pins_are_none_of_the_usual_can_hats():
    pins = {pin for name, pin in asdict(Alert()).items() if name.endswith("_pin")}
    assert not pins & {*range(7, 12), *range(13, 24), 25, 26}


@pytest.mark.parametrize(
    ("labels", "number"),
    [
        ({0: "gpio-brcmstb@107d508500", 15: "pinctrl-rp1", 4: "pinctrl-bcm2712"}, 15),
        ({0: "pinctrl-bcm2711", 1: "raspberrypi-exp-gpio"}, 0),
    ],
)
def test_the_header_s_chip_is_found_by_its_label(tmp_path, monkeypatch, labels, number):
    lgpio = SimpleNamespace(
        error=OSError,
        gpiochip_open=int,
        gpiochip_close=int,
        gpio_get_chip_info=lambda handle: [0, 54, f"gpiochip{handle}", labels[handle]],
    )
    monkeypatch.setitem(sys.modules, "lgpio", lgpio)
    monkeypatch.setattr(gpio_chip, "DEVICES", tmp_path)
    for each in labels:
        (tmp_path / f"gpiochip{each}").touch()
    assert gpio_chip.header_chip() == number


def test_pins_that_do_not_open_are_named(monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "absent")
    with pytest.raises(OSError, match=r"the pins do not open: .*'absent'"):
        AlertLink(Alert(enabled=True)).check()


def test_the_doctor_turns_on_each_pin_alone_and_waits_for_the_button(mock_pins, monkeypatch):
    monkeypatch.setattr("pedcue.diagnostics.pins.ON_S", 0)
    settings = load_settings([], ["alert.enabled=true"])
    steps, order = exercise_pins(settings), (LEFT, RIGHT, READY, UNKNOWN, BUZZER)
    for number in order:
        assert next(steps).startswith(f"GPIO {number} ")
        assert [n for n in order if Device.pin_factory.pin(n).state] == [number]
    assert "press the mute button" in next(steps)
    Device.pin_factory.pin(MUTE).drive_low()
    assert list(steps) == ["The button works."]

    monkeypatch.setattr("pedcue.diagnostics.pins.BUTTON_WAIT_S", 0)
    with pytest.raises(PedcueError, match="GPIO 6: no press"):
        list(exercise_pins(settings))
