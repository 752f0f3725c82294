"""The lamps, the buzzer and the button, through gpiozero.

A pin may keep its level when its program is killed, so no steady level says "clear" or makes a
sound: the ready lamp must blink, and a passive buzzer needs a square wave.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from gpiozero import InputDevice, OutputDevice, PWMOutputDevice

from pedcue.errors import PedcueError
from pedcue.outputs.alert.signs import Signs

OUTPUTS = ("left", "right", "ready", "unknown", "buzzer")
_FLASH_S = 0.2
_BLINK_S = 0.15


class Panel:
    def __init__(self, settings: Mapping[str, Any], stack: contextlib.ExitStack) -> None:
        self._lamps = {
            name: stack.enter_context(OutputDevice(settings[f"{name}_pin"]))
            for name in OUTPUTS[:-1]
        }
        self._buzzer = stack.enter_context(
            PWMOutputDevice(settings["buzzer_pin"], frequency=settings["buzzer_hz"])
        )
        self._button = stack.enter_context(InputDevice(settings["mute_pin"], pull_up=True))
        self._active: set[str] = set()

    @property
    def is_pressed(self) -> bool:
        return bool(self._button.is_active)

    def activate(self, names: set[str]) -> None:
        """Turns on these of OUTPUTS, and the others off."""
        for name in names ^ self._active:
            if name == "buzzer":
                self._buzzer.value = 0.5 * (name in names)
            else:
                self._lamps[name].value = name in names
        self._active = names

    def show(self, signs: Signs, now_s: float) -> None:
        flash = now_s % _FLASH_S < _FLASH_S / 2
        lit = {"off": False, "steady": True, "flashing": flash}
        blinks = now_s % 1 // _BLINK_S in ((0, 2) if signs.muted else (0,))
        levels = {
            "left": lit[signs.left],
            "right": lit[signs.right],
            "ready": blinks and not signs.blind,
            "unknown": signs.blind,
            "buzzer": signs.sound and flash,
        }
        self.activate({name for name, level in levels.items() if level})


@contextlib.contextmanager
def open_panel(settings: Mapping[str, Any]) -> Iterator[Panel]:
    """`settings` are those of [alert]. Everything is turned off at the end."""
    # gpiozero would fall back on drivers that have no PWM, or do not know a Pi 5.
    os.environ.setdefault("GPIOZERO_PIN_FACTORY", "lgpio")
    with contextlib.ExitStack() as stack:
        # lgpio makes a pipe in the working folder, which under systemd is read-only.
        with contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())):
            try:
                panel = Panel(settings, stack)
            except Exception as error:  # gpiozero and lgpio each have their own kinds
                raise PedcueError(f"the pins do not open: {str(error) or repr(error)}") from None
        stack.callback(panel.activate, set())
        yield panel
