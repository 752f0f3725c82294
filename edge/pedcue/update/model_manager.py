"""Loads the models and settings, follows updates and the fitting, and judges a model on trial."""

import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.messages import FrameMessage, UpdateOutcome
from pedcue.perception.search import is_searched_in_strips
from pedcue.settings import Settings
from pedcue.settings.fitted import with_fitted
from pedcue.settings.fleet import with_fleet
from pedcue.settings.layers import Layers
from pedcue.system.watchdog import watchdog
from pedcue.system.worker import Worker
from pedcue.update.fitting import FittingFolder, is_a_unit
from pedcue.update.state import Slot, State
from pedcue.update.store import Store

log = logging.getLogger(__name__)

POLL_S = 0.5
_SLOW_DISK_S = 1.0
_STUCK_LOADING_S = 60.0


class _Loaded(NamedTuple):
    slot: Slot | None
    bundle: Bundle
    settings: Settings
    settings_version: int | None
    fitted: dict[str, Any]


class ModelManager:
    """Loading and disk writes happen on its own thread; the loop only calls `take` and `observe`.

    Of several runs that share a state folder, only its owner's first runs trials and writes.
    """

    def __init__(
        self,
        settings: Settings,
        folder: Path | None,
        detector: Path | None,
        layers: Layers | None = None,
    ) -> None:
        """Without the `layers` that `settings` were made from, every value counts as the unit's."""
        self.outcome: UpdateOutcome | None = None
        self.settings = settings
        """Those that go with the bundle last taken."""
        self.settings_version: int | None = None
        self._layers = layers or Layers((("settings", msgspec.to_builtins(settings)),))
        self._settings = settings
        self._folder = folder
        self._detector = detector
        self._store = Store(settings.update.state_dir)
        self._fitting = FittingFolder(self._store.folder) if layers and is_a_unit(layers) else None
        self._fitted: dict[str, Any] = {}
        self._offered: _Loaded | None = None
        self._locks = ExitStack()
        self._in_charge = False
        self._writable = True
        self._loaded: queue.SimpleQueue[_Loaded | Exception] = queue.SimpleQueue()
        self._loading_since_s: float | None = None
        self._chosen: Slot | Literal["nothing yet"] | None = "nothing yet"
        self._choosing = threading.Lock()
        self._broken: set[Slot] = set()
        self._counted_start: Slot | None = None
        self._running: Slot | None = None
        self._has_frames = False
        self._healthy_frames = self._slow_frames = 0
        self._worker = Worker("models", self._watch)

    def load_now(self) -> None:
        """Loads on the caller's thread, so that a refusal is raised here. For footage."""
        self._has_frames = True
        self._follow_state()

    def start(self) -> None:
        self._worker.start()
        Worker("defaults", self._bridge_a_slow_disk).start()

    def take(self) -> Bundle | None:
        """A bundle to switch to before the next frame, if there is one."""
        since_s = self._loading_since_s
        if since_s is not None and time.monotonic() - since_s > _STUCK_LOADING_S:
            raise PedcueError("loading the models has hung")
        if self._loaded.empty():
            return None
        loaded = self._loaded.get()
        if isinstance(loaded, Exception):
            raise loaded
        self._healthy_frames = self._slow_frames = 0
        self._running, bundle, self.settings, self.settings_version, _ = loaded
        return bundle

    def observe(self, message: FrameMessage) -> None:
        self._has_frames = True
        if message.status == "fault":
            return
        # A camera may be slow too, but then each frame's own time is short.
        if "slow" in message.reasons and message.latency_ms > 1000 / self.settings.runtime.min_fps:
            self._slow_frames += 1
        else:
            self._healthy_frames += 1

    def blame(self, error: Exception) -> None:
        """The pipeline raised `error`. A model on trial gets no second chance."""
        if (slot := self._running) and self._in_charge and slot == self._store.read().trial:
            why = f"it failed while running: {error!r:.200}"
            self._record(lambda state: state.roll_back(slot, why))
            raise PedcueError(f"model {slot.version} is rolled back: {why}") from error

    def close(self, *, orderly: bool) -> None:
        """After an orderly stop, this start is not held against the model on trial."""

        def forgive(state: State) -> None:
            if state.trial and state.trial == self._counted_start:
                state.trial_starts -= 1

        stopped = self._worker.stop()
        with self._locks:
            if orderly and self._in_charge and stopped:
                self._judge_trial()
                self._record(forgive)

    def _watch(self) -> None:
        try:
            while not self._worker.stopping.is_set():
                self._judge_trial()
                self._follow_state()
                self._worker.stopping.wait(POLL_S)
        except Exception as error:
            self._loaded.put(error)

    def _bridge_a_slow_disk(self) -> None:
        """The default models give the cues while the state folder keeps `_watch` waiting."""
        try:
            while not self._worker.stopping.wait(_SLOW_DISK_S) and self._chosen == "nothing yet":
                if self._loading_since_s is None:
                    log.warning("%s is slow; starting on the default models", self._store.folder)
                    self._offer(self._load(None), only_first=True)
        except Exception as error:
            self._loaded.put(error)

    def _offer(self, loaded: _Loaded, *, only_first: bool = False) -> None:
        with self._choosing:
            if not only_first or self._chosen == "nothing yet":
                self._loaded.put(loaded)
                self._chosen, self._offered = loaded.slot, loaded

    def _judge_trial(self) -> None:
        slot, needed = self._running, self._settings.update.trial_frames
        if not (slot and self._in_charge and slot == self._store.read().trial):
            return
        if self._healthy_frames >= needed:
            self._record(lambda state: state.commit(slot))
        elif self._slow_frames >= needed:
            why = f"it is too slow for runtime.min_fps = {self.settings.runtime.min_fps:g}"
            self._record(lambda state: state.roll_back(slot, why))

    def _follow_state(self) -> None:
        """Loads the first model that works, unless it is loaded already."""
        state = State() if self._folder else self._store.read()
        self._fitted = self._fitting.read() if self._fitting else {}
        if state.slots:
            self._take_charge()
        # A trial waits for the first frame, so that a broken camera never counts against it.
        barred = self._broken | (set() if self._in_charge and self._has_frames else {state.trial})
        failures: dict[Slot, Exception] = {}
        for slot in [*(slot for slot in state.slots if slot not in barred), None]:
            if self._chosen == slot:
                break
            if slot and slot == state.trial and not self._count_start(slot):
                continue
            try:
                self._offer(self._load(slot))
            except Exception as error:
                if slot is None:
                    raise
                failures[slot] = error
            else:
                break
        # Only now that another model has loaded is it clear that the fault lay in these.
        for slot, cause in failures.items():
            self._give_up(slot, cause, on_trial=slot == state.trial)
        if not self._folder:
            self._report(self._store.outcome())
        if self._offered and self._offered.fitted != self._fitted:
            self._refit(self._offered._replace(fitted=self._fitted))

    def _refit(self, loaded: _Loaded) -> None:
        """The same models, with what the fitting page has saved since."""
        try:
            loaded = loaded._replace(settings=self._settings_with(loaded.slot, loaded.fitted))
        except (OSError, PedcueError) as error:
            log.warning("the fitting page's new settings are not used: %s", error)
        self._offer(loaded)

    def _settings_with(self, slot: Slot | None, fitted: dict[str, Any]) -> Settings:
        own, (signed, _) = with_fitted(self._layers, fitted), self._store.settings_of(slot)
        if signed:
            return with_fleet(own, signed)
        return own.settings() if fitted else self._settings

    def _take_charge(self) -> None:
        if not self._in_charge:
            try:
                # Files that root left here could not be changed by the service's own user.
                if self._store.folder.stat().st_uid != os.geteuid():
                    return
                self._locks.enter_context(self._store.lock("run", wait=False))
            except OSError:
                return
            self._in_charge = True

    def _count_start(self, slot: Slot) -> bool:
        """Written before the model is loaded, since one that kills the process writes nothing."""

        def count(state: State) -> None:
            if state.trial != slot:
                return
            if state.trial_starts >= self._settings.update.trial_starts:
                state.roll_back(slot, f"{state.trial_starts} starts ended before it proved healthy")
            else:
                state.trial_starts += 1

        if not self._record(count) or self._store.read().trial != slot:
            return False
        self._counted_start = slot
        return True

    def _load(self, slot: Slot | None) -> _Loaded:
        if slot:
            self._store.check(slot)  # reads every file, so a slow disk is not taken for a hang
        folder, version = self._store.models_of(slot) if slot else (self._folder, 0)
        settings = self._settings_with(slot, fitted := self._fitted)
        self._loading_since_s = time.monotonic()
        try:
            with watchdog.patience():
                bundle = Bundle.load(
                    folder,
                    detector=self._detector,
                    network=settings.runtime.network,
                    threads=max(1, self._settings.runtime.threads - 1),  # one is the frame loop's
                    version=version,
                )
                if bundle.detector is bundle.street and is_searched_in_strips(settings.camera):
                    bundle.street.band.load_strips()  # or the frame loop would wait for that
        finally:
            self._loading_since_s = None
        if folder and bundle.borrowed:
            log.info("%s: using the default %s", folder, ", ".join(bundle.borrowed))
        return _Loaded(slot, bundle, settings, self._store.settings_of(slot)[1] or None, fitted)

    def _give_up(self, slot: Slot, error: Exception, *, on_trial: bool) -> None:
        log.warning("model %d does not load: %s", slot.version, error)
        why = f"it does not load: {error}"
        # A model that once ran well has been damaged since, so its stick may install it again.
        if not (self._in_charge and self._record(lambda s: s.roll_back(slot, why, bar=on_trial))):
            self._broken.add(slot)

    def _record(self, change: Callable[[State], None]) -> bool:
        """A state folder that cannot be written must not stop the cues."""
        try:
            with self._store.edit() as state:
                change(state)
        except OSError as error:
            if self._writable:
                log.warning("%s cannot be written: %s", self._store.folder, error.strerror)
            self._writable = False
        else:
            self._writable = True
        return self._writable

    def _report(self, outcome: UpdateOutcome | None) -> None:
        if outcome and outcome != self.outcome:
            log.info("update: %s", outcome.describe())
        self.outcome = outcome
