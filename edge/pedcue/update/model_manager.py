"""Loads the models and settings, and loads them again when an update or a fitting changes them."""

import logging
import queue
import threading
import time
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
from pedcue.update.effective_settings import is_a_unit
from pedcue.update.fitting_folder import FittingFolder
from pedcue.update.state import Slot, State
from pedcue.update.store import Store
from pedcue.update.trial import TrialJudge

log = logging.getLogger(__name__)

_POLL_S = 0.5
_SLOW_DISK_S = 1.0
_STUCK_LOADING_S = 60.0


class _Loaded(NamedTuple):
    slot: Slot | None
    bundle: Bundle
    settings: Settings
    settings_version: int | None
    fitted: dict[str, Any]


class ModelManager:
    """It loads and writes on a thread of its own. The frame loop calls `take` and `observe`."""

    def __init__(
        self,
        settings: Settings,
        folder: Path | None,
        detector: Path | None,
        layers: Layers | None = None,
    ) -> None:
        """`settings` were made from `layers`. Without those, every value is taken as set here."""
        self.outcome: UpdateOutcome | None = None
        self.settings = settings
        """The settings that go with the bundle that `take` last gave."""
        self.settings_version: int | None = None
        self._layers = layers or Layers((("settings", msgspec.to_builtins(settings)),))
        self._settings = settings
        self._folder = folder
        self._detector = detector
        self._store = Store(settings.update.state_dir)
        self._fitting = FittingFolder(self._store.folder) if layers and is_a_unit(layers) else None
        self._fitted: dict[str, Any] = {}
        self._offered: _Loaded | None = None
        self._trial = TrialJudge(self._store, settings)
        self._loaded: queue.SimpleQueue[_Loaded | Exception] = queue.SimpleQueue()
        self._loading_since_s: float | None = None
        self._chosen: Slot | Literal["nothing yet"] | None = "nothing yet"
        self._choosing = threading.Lock()
        self._broken: set[Slot] = set()
        self._has_frames = False
        self._worker = Worker("models", self._watch)

    def load_now(self) -> None:
        """For recorded footage. It loads on the caller's thread, so any error is raised here."""
        self._has_frames = True
        self._follow_state()

    def start(self) -> None:
        self._worker.start()
        Worker("defaults", self._load_defaults_if_the_disk_is_slow).start()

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
        self.settings, self.settings_version = loaded.settings, loaded.settings_version
        self._trial.switch_to(loaded.slot, loaded.settings)
        return loaded.bundle

    def observe(self, message: FrameMessage) -> None:
        self._has_frames = True
        self._trial.observe(message)

    def blame(self, error: Exception) -> None:
        """The pipeline raised `error`. If a model is on trial, it is rolled back at once."""
        if slot := self._trial.slot_on_trial():
            self._trial.roll_back(slot, why := f"it failed while running: {error!r:.200}")
            raise PedcueError(f"model {slot.version} is rolled back: {why}") from error

    def close(self, *, orderly: bool) -> None:
        has_stopped = self._worker.stop()
        self._trial.close(orderly=orderly and has_stopped)

    def _watch(self) -> None:
        try:
            while not self._worker.stopping.is_set():
                self._trial.judge()
                self._follow_state()
                self._worker.stopping.wait(_POLL_S)
        except Exception as error:
            self._loaded.put(error)

    def _load_defaults_if_the_disk_is_slow(self) -> None:
        """So that there are cues while `_watch` still waits for the state folder."""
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

    def _follow_state(self) -> None:
        """Loads the newest slot that works, or else the default models, unless already loaded."""
        state = State() if self._folder else self._store.read()
        self._fitted = self._fitting.read() if self._fitting else {}
        if state.slots:
            self._trial.take_charge()
        # A trial waits for the first frame, so that a broken camera never counts against it.
        may_run_trial = self._trial.is_in_charge and self._has_frames
        barred = self._broken | (set() if may_run_trial else {state.trial})
        failures: dict[Slot, Exception] = {}
        for slot in [*(slot for slot in state.slots if slot not in barred), None]:
            if self._chosen == slot:
                break
            if slot and slot == state.trial and not self._trial.count_start(slot):
                continue
            try:
                self._offer(self._load(slot))
            except Exception as error:
                if slot is None:
                    raise
                failures[slot] = error
            else:
                break
        # Another model has loaded, so these failed through their own fault and not the unit's.
        for slot, cause in failures.items():
            self._give_up(slot, cause, on_trial=slot == state.trial)
        if not self._folder:
            self._report(self._store.outcome())
        if self._offered and self._offered.fitted != self._fitted:
            self._refit(self._offered._replace(fitted=self._fitted))

    def _refit(self, loaded: _Loaded) -> None:
        """Offers the same models again, with the settings that the fitting page has saved."""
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

    def _load(self, slot: Slot | None) -> _Loaded:
        if slot:
            # This reads every file before loading is timed, so a slow disk is not taken for a hang.
            self._store.check(slot)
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
        # A model that passed its trial must have been damaged since, so it may be installed again.
        if not self._trial.roll_back(slot, why, bar=on_trial):
            self._broken.add(slot)

    def _report(self, outcome: UpdateOutcome | None) -> None:
        if outcome and outcome != self.outcome:
            log.info("update: %s", outcome.describe())
        self.outcome = outcome
