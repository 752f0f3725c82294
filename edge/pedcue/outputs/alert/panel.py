"""The lamps, the buzzer and the button, through gpiozero.

A pin may keep its level when its program is killed, so no steady level says "clear" or makes a
sound: the ready lamp must blink, and a passive buzzer needs a square wave.
"""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from gpiozero import InputDevice, OutputDevice, PWMOutputDevice

from pedcue.errors import PedcueError
from pedcue.outputs.alert.signs import LAMP_STATES, Signs
from pedcue.transport.gpio_chip import pin_factory

OUTPUTS = ("left", "right", "ready", "unknown", "buzzer", "close", "behind")
_FLASH_S = 0.2
_BLINK_S = 0.15


class Panel:
    """A pin that does not open is named in `troubles`, and the others work without it."""

    def __init__(self, settings: Mapping[str, Any], stack: contextlib.ExitStack) -> None:
        self._buzzer_hz, self.troubles = settings["buzzer_hz"], list[str]()
        self._devices: dict[str, Any] = {}
        kinds = {"buzzer": PWMOutputDevice, "mute": partial(InputDevice, pull_up=True)}
        factory = pin_factory()
        for name in (*OUTPUTS, "mute"):
            if settings[f"{name}_pin"] is None:
                continue
            try:
                device = kinds.get(name, OutputDevice)(settings[f"{name}_pin"], pin_factory=factory)
                self._devices[name] = stack.enter_context(device)
            except Exception as error:  # gpiozero and lgpio each have their own kinds
                self.troubles.append(
                    f"GPIO {settings[f'{name}_pin']} (alert.{name}_pin) does not open: "
                    f"{str(error) or repr(error)}"
                )
        if not self._devices:
            raise PedcueError(self.troubles[0])
        self._active = set(OUTPUTS)
        self.activate(set())

    def has(self, name: str) -> bool:
        return name in self._devices

    @property
    def is_pressed(self) -> bool:
        return self.has("mute") and bool(self._devices["mute"].is_active)

    def activate(self, names: set[str]) -> None:
        """Turns on these of OUTPUTS, and the others off."""
        for name in filter(self.has, names ^ self._active):
            device, is_on = self._devices[name], name in names
            if name == "buzzer":
                # No frequency stops the PWM thread, which would otherwise run while it is silent.
                device.frequency = self._buzzer_hz if is_on else None
                device.value = 0.5 if is_on else 0
            else:
                device.value = is_on
        self._active = names

    def show(self, signs: Signs, now_s: float) -> None:
        if signs.tried:
            return self.activate({signs.tried})
        flash = now_s % _FLASH_S < _FLASH_S / 2
        lit = {"off": False, "steady": True, "flashing": flash}
        beat = now_s % 1 // _BLINK_S
        blinks = beat in ((0, 2) if signs.muted else (0,))
        # With no lamp of its own, someone behind lights both sides.
        spill = "off" if self.has("behind") else signs.behind
        levels = {
            "left": lit[max(signs.left, spill, key=LAMP_STATES.index)],
            "right": lit[max(signs.right, spill, key=LAMP_STATES.index)],
            "close": lit[signs.close],
            "behind": lit[signs.behind],
            "ready": blinks and not signs.blind,
            "unknown": signs.blind or (signs.partly_blind and beat == 4),
            "buzzer": signs.sound and flash,
        }
        self.activate({name for name, level in levels.items() if level})


@contextlib.contextmanager
def open_panel(settings: Mapping[str, Any]) -> Iterator[Panel]:
    """`settings` are those of [alert]. Everything is turned off at the end."""
    with contextlib.ExitStack() as stack:
        # lgpio makes a pipe in the working folder, which under systemd is read-only.
        with contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())):
            try:
                panel = Panel(settings, stack)
            except Exception as error:
                raise PedcueError(f"the pins do not open: {str(error) or repr(error)}") from None
        stack.callback(panel.activate, set())
        yield panel
