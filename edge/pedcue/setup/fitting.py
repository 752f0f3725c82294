"""The steps of fitting a unit to a vehicle. web.py offers them over HTTP."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from pedcue.diagnostics.running import status_file_of
from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.layers import Layers, merged, nested
from pedcue.setup import diagnostics, form, verdict, walk
from pedcue.setup.marks import marks_of
from pedcue.setup.record import FittingRecord
from pedcue.setup.saved_settings import SavedSettings
from pedcue.setup.steadiness import WalkViews
from pedcue.tap.client import TapClient
from pedcue.tap.protocol import LiveState
from pedcue.update.effective_settings import effective_settings

# A trouble must last this long to fail the verdict.
_LASTING_S = 1.0


class Fitting:
    def __init__(self, own: Layers) -> None:
        """`own` are the settings that the service was started with."""
        self._own = own
        self.tap = TapClient(status_file_of(own.settings()))
        self.saved = SavedSettings(own, self.tap)
        self.records = self.saved.records
        self.confirmed: set[str] = set()
        """The lamps and the buzzer that the technician has ticked as working."""
        self._walk = walk.WalkTest()
        self._views = WalkViews()
        self._lock = threading.Lock()

    def settings(self) -> Settings:
        return effective_settings(self._own)

    def check_form(self, typed: Mapping[str, str]) -> tuple[Settings, list[str]]:
        """The settings that saving would give, and what they lack. Raises `form.Mistakes`."""
        fitted = form.read_form(typed, self._own, self.saved.table())
        return effective_settings(self._own, fitted), self.saved.unmeasured(fitted)

    def save_form(self, typed: Mapping[str, str]) -> None:
        with self._changing():
            self.saved.replace(form.read_form(typed, self._own, self.saved.table()))

    def undo(self) -> None:
        with self._changing():
            self.saved.undo()

    def enable_alert(self) -> None:
        with self._changing():
            self.saved.add({"alert": {"enabled": True}})

    def try_output(self, name: str) -> None:
        with self._changing() as live:
            self.tap.try_output(_known_output(name, live.settings))

    def confirm_output(self, name: str, works: bool) -> None:
        with self._changing() as live:
            change = self.confirmed.add if works else self.confirmed.discard
            change(_known_output(name, live.settings))

    def find_bitrate(self) -> str:
        """Finds CAN's bit rate by listening, saves it, and gives a sentence for the technician."""
        with self._changing():
            bus, own = self.tap.find_bitrate(), self._own.settings().can
            found = f"{bus.channel} hears the bus at {(bus.bitrate or 0) // 1000} kbit/s."
            if own.is_active and own.bitrate != bus.bitrate:
                raise PedcueError(
                    f"{found} This link also sends, so the page may not change it: set "
                    f"can.bitrate = {bus.bitrate} in the unit's settings."
                )
            if not own.is_active:
                channel = {} if own.channel else {"channel": bus.channel}
                self.saved.add({"can": channel | {"bitrate": bus.bitrate}})
            return found

    def walk_result(self) -> walk.WalkResult:
        return self._walk.result(self.settings())

    def visit(self, index: int, stature: str) -> None:
        stature_m = form.read_stature_m(stature)
        with self._changing() as live:
            settings = live.settings
            if missing := self.saved.unmeasured(self.saved.table()):
                raise PedcueError(f"first save this under Measure: {'; '.join(missing)}")
            if not 0 <= index < len(marks := marks_of(settings)):
                raise PedcueError("there is no such mark")
            window = self.tap.collect(walk.LEAST_S, walk.LEAST_CYCLES)
            self._walk.visit(marks[index], window, stature_m, settings)
            self._views.keep(index, self.tap.live_state(list(settings.all_cameras))[1])

    def save_angles(self) -> None:
        with self._changing():
            if not (angles := self.walk_result().angles):
                raise PedcueError("the walk test has given no angles yet")
            tables = (nested(form.heading_of(name).split("."), angles[name]) for name in angles)
            self.saved.add(merged(tables))

    def give_verdict(self, date: str) -> FittingRecord:
        with self._changing() as before:
            if self.records.has_passed and self._views.is_empty:
                raise PedcueError("this unit has passed; to check it again, do the walk test first")
            self.saved.check_lasting()
            self.saved.wait_until_in_use()
            settings, walked = self.settings(), self.walk_result()
            fitted = self.saved.folder.read()
            findings = [*verdict.doctors_findings(settings)]
            messages = [before.message, self.tap.live_state()[0].message]
            time.sleep(_LASTING_S)
            live, images = self.tap.live_state(list(settings.all_cameras))
            untried = [name for name in outputs_of(settings) if name not in self.confirmed]
            findings += [
                verdict.service_finding([*messages, live.message]),
                verdict.measurements_finding(self.saved.unmeasured(self.saved.table())),
                verdict.walk_finding(walked, self._views.shifted_cameras(images)),
                verdict.lamps_finding(settings, untried),
            ]
            record = verdict.make_record(settings, fitted, walked, findings, date)
            self.records.keep(record, verdict.record_pictures(live, images))
            self.records.update_passed_flag(fitted)
            return record

    def diagnostics(self) -> dict[str, Any]:
        return diagnostics.diagnostics(self.tap.collect(diagnostics.SECONDS), self.settings())

    @contextlib.contextmanager
    def _changing(self) -> Iterator[LiveState]:
        """Allows one change at a time, and none while the vehicle moves."""
        with self._lock:
            if (live := self.tap.live_state()[0]).is_moving:
                raise PedcueError("nothing can be changed while the vehicle moves")
            yield live


def outputs_of(settings: Settings) -> list[str]:
    """The boxes that the technician ticks. With the alert off, the only one is `none`."""
    alert = settings.alert
    if not alert.enabled:
        return ["none"]
    names = "left", "right", "close", "behind", "ready", "unknown", "buzzer"
    return [name for name in names if getattr(alert, f"{name}_pin")]


def _known_output(name: str, settings: Settings) -> str:
    if name not in outputs_of(settings):
        raise PedcueError("the alert has no such part")
    return name
