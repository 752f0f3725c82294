"""Exercises the alert's pins one by one, for someone who watches and listens."""

import time
from collections.abc import Iterator

from msgspec.structs import asdict

from pedcue.diagnostics.running import running_service
from pedcue.errors import PedcueError
from pedcue.outputs.alert.panel import OUTPUTS, open_panel
from pedcue.settings import Settings

ON_S = 1.5
BUTTON_WAIT_S = 10.0
_POLL_S = 0.02


def exercise_pins(settings: Settings) -> Iterator[str]:
    """Says what is happening as it happens."""
    if not settings.alert.enabled:
        raise PedcueError("alert.enabled is not set, so the pins may belong to something else")
    if running_service(settings):
        raise PedcueError("the service holds the pins; first: sudo systemctl stop pedcue")
    pins = asdict(settings.alert)
    with open_panel(pins) as panel:
        for name in filter(panel.has, OUTPUTS):
            panel.activate({name})
            yield f"GPIO {pins[f'{name}_pin']:<3}{name} is on"
            time.sleep(ON_S)
        panel.activate(set())
        if panel.troubles:
            raise PedcueError("\n".join(panel.troubles))
        if panel.is_pressed:
            raise PedcueError(f"GPIO {pins['mute_pin']}: the mute button is jammed, or shorted")
        yield f"GPIO {pins['mute_pin']:<3}press the mute button now"
        deadline_s = time.monotonic() + BUTTON_WAIT_S
        while not panel.is_pressed:
            if time.monotonic() > deadline_s:
                raise PedcueError(f"GPIO {pins['mute_pin']}: no press was seen")
            time.sleep(_POLL_S)
        yield "The button works."
