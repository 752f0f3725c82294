"""One fitting: all that the page can do, with no HTTP in it."""

import contextlib
import functools
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pedcue.errors import PedcueError
from pedcue.outputs.status_file import SYSTEM_STATUS_FILE
from pedcue.records import Floats, Image
from pedcue.settings import Settings
from pedcue.settings.fitted import Table, checked_fitted, still_usable
from pedcue.settings.layers import Layers, merged
from pedcue.setup import diagnostics, form, verdict, walk
from pedcue.setup.record import Record, Records
from pedcue.setup.stations import stations_of
from pedcue.setup.steadiness import has_shifted, thumbnail
from pedcue.storage.durable import why_not_lasting
from pedcue.tap.client import TapClient
from pedcue.tap.protocol import Glimpse
from pedcue.update.fitting import FittingFolder, driven_settings, given_names

_IN_USE_WAIT_S, _POLL_S = 30.0, 0.1
_LASTING_S = 1.0


class Fitting:
    def __init__(self, own: Layers) -> None:
        """`own` are the settings that the service was started with."""
        self.own, settings = own, own.settings()
        self.tap = TapClient(Path(settings.runtime.status_file or SYSTEM_STATUS_FILE))
        self.folder = FittingFolder(Path(settings.update.state_dir))
        self.records = Records(self.folder.path, own.table())
        self.confirmed: set[str] = set()
        """The lamps that the technician has seen, and the buzzer."""
        self._walk = walk.WalkTest()
        self._views: dict[int, dict[str, Floats]] = {}
        """Of each camera, at each station."""
        self._lock = threading.Lock()

    def settings(self) -> Settings:
        return driven_settings(self.own)

    def saved(self) -> Table:
        return still_usable(self.own, self.folder.read())

    def check_form(self, typed: Mapping[str, str]) -> tuple[Settings, list[str]]:
        """The settings that saving it would give, and what they lack. Raises `form.Mistakes`."""
        fitted = form.read_form(typed, self.own, self.saved())
        return driven_settings(self.own, fitted), self._unmeasured(fitted)

    def save_form(self, typed: Mapping[str, str]) -> None:
        with self._changing():
            self._save(form.read_form(typed, self.own, self.saved()))

    def undo(self) -> None:
        with self._changing():
            self.folder.undo()
            self.records.mark(self.folder.read())
            self._wait_until_in_use()

    def enable_alert(self) -> None:
        with self._changing():
            self._add({"alert": {"enabled": True}})

    def try_output(self, name: str) -> None:
        with self._changing() as glimpse:
            self.tap.try_output(_known_output(name, glimpse.settings))

    def confirm_output(self, name: str, works: bool) -> None:
        with self._changing() as glimpse:
            change = self.confirmed.add if works else self.confirmed.discard
            change(_known_output(name, glimpse.settings))

    def find_bitrate(self) -> str:
        """Saves what it finds, and says so."""
        with self._changing():
            bus, own = self.tap.find_bitrate(), self.own.settings().can
            found = f"{bus.channel} hears the bus at {(bus.bitrate or 0) // 1000} kbit/s."
            if own.is_active and own.bitrate != bus.bitrate:
                raise PedcueError(
                    f"{found} This link also sends, so the page may not change it: set "
                    f"can.bitrate = {bus.bitrate} in the unit's settings."
                )
            if not own.is_active:
                channel = {} if own.channel else {"channel": bus.channel}
                self._add({"can": channel | {"bitrate": bus.bitrate}})
            return found

    def walk_result(self) -> walk.WalkResult:
        return self._walk.result(self.settings())

    def visit(self, index: int, stature: str) -> None:
        stature_m = form.read_stature_m(stature)
        with self._changing() as glimpse:
            settings = glimpse.settings
            if missing := self._unmeasured(self.saved()):
                raise PedcueError(f"first save this under Measure: {'; '.join(missing)}")
            if not 0 <= index < len(stations := stations_of(settings)):
                raise PedcueError("there is no such place")
            stretch = self.tap.collect(walk.LEAST_S, walk.LEAST_CYCLES)
            self._walk.visit(stations[index], stretch, stature_m, settings)
            images = self.tap.peek(list(settings.all_cameras))[1]
            self._views[index] = {name: thumbnail(image) for name, image in images.items()}

    def save_angles(self) -> None:
        with self._changing():
            if not (angles := self.walk_result().angles):
                raise PedcueError("the walk test has given no angles yet")
            tables = (_nested(form.heading_of(name), found) for name, found in angles.items())
            self._add(merged(tables))

    def give_verdict(self, date: str) -> Record:
        with self._changing() as before:
            if self.records.has_passed and not self._views:
                raise PedcueError("this unit has passed; to check it again, do the walk test first")
            self._check_lasting()
            self._wait_until_in_use()
            settings, fitted, walked = self.settings(), self.folder.read(), self.walk_result()
            findings = [*verdict.doctors_findings(settings)]
            messages = [before.message, self.tap.peek()[0].message]
            time.sleep(_LASTING_S)
            glimpse, images = self.tap.peek(list(settings.all_cameras))
            untried = [name for name in outputs_of(settings) if name not in self.confirmed]
            findings += [
                verdict.service_finding([*messages, glimpse.message]),
                verdict.measurements_finding(self._unmeasured(self.saved())),
                verdict.walk_finding(walked, self._shifted(images)),
                verdict.lamps_finding(settings, untried),
            ]
            record = verdict.make_record(settings, fitted, walked, findings, date)
            self.records.keep(record, verdict.record_pictures(glimpse, images))
            self.records.mark(fitted)
            return record

    def diagnostics(self) -> dict[str, Any]:
        return diagnostics.diagnostics(self.tap.collect(diagnostics.SECONDS), self.settings())

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Glimpse]:
        """One change at a time, and none unless the service says that the vehicle stands."""
        with self._lock:
            if (glimpse := self.tap.peek()[0]).is_moving:
                raise PedcueError("nothing can be changed while the vehicle moves")
            yield glimpse

    def _unmeasured(self, fitted: Table) -> list[str]:
        return form.unmeasured(driven_settings(self.own, fitted), given_names(self.own, fitted))

    def _shifted(self, images: dict[str, Image]) -> list[str]:
        earlier = {
            name: [views[name] for views in self._views.values() if name in views]
            for name in images
        }
        return [
            n for n, each in earlier.items() if each and has_shifted(each, thumbnail(images[n]))
        ]

    def _add(self, table: Table) -> None:
        self._save(merged([self.saved(), table]))

    def _save(self, fitted: Table) -> None:
        checked_fitted(self.own, fitted)
        self._check_lasting()
        if fitted != self.folder.read():
            self.records.mark(fitted)
            self.folder.save(fitted)
        self._wait_until_in_use()

    def _check_lasting(self) -> None:
        if self.tap.peek()[0].is_live and (why := why_not_lasting(self.folder.path)):
            raise PedcueError(f"nothing is saved, since {self.folder.path} is {why}")

    def _wait_until_in_use(self) -> None:
        def fitted_part(each: Settings) -> object:
            captures = [each.capture_of(name) for name in each.all_cameras]
            return each.all_cameras, captures, each.vehicle, each.alert, each.can

        wanted, until_s = fitted_part(self.settings()), time.monotonic() + _IN_USE_WAIT_S
        while fitted_part(self.tap.peek()[0].settings) != wanted:
            if time.monotonic() > until_s:
                raise PedcueError(
                    "the service runs with other settings than the page; if its file was edited, "
                    "switch the unit off and on"
                )
            time.sleep(_POLL_S)


def outputs_of(settings: Settings) -> list[str]:
    """What the technician ticks. With the alert off, that is that there is `none`."""
    alert = settings.alert
    if not alert.enabled:
        return ["none"]
    names = "left", "right", "close", "behind", "ready", "unknown", "buzzer"
    return [name for name in names if getattr(alert, f"{name}_pin")]


def _known_output(name: str, settings: Settings) -> str:
    if name not in outputs_of(settings):
        raise PedcueError("the alert has no such part")
    return name


def _nested(heading: str, section: Table) -> Table:
    return functools.reduce(lambda inner, name: {name: inner}, heading.split(".")[::-1], section)
