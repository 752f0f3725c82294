"""Lets a test watch gpiozero's mock pins in another process, through the folder $MOCK_PINS."""

import os
from pathlib import Path

from gpiozero.pins.mock import MockPin

FOLDER = Path(os.environ["MOCK_PINS"])


def recording(pin, value, change=MockPin._change_state):
    if changed := change(pin, value):
        with (FOLDER / "changes").open("a") as file:
            print(os.getpid(), pin.info.name.removeprefix("GPIO"), float(value), file=file)
    return changed


MockPin._change_state = recording
