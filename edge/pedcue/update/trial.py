"""Decides whether an update on trial is kept or rolled back, and writes that down."""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack

from pedcue.messages import FrameMessage
from pedcue.settings import Settings
from pedcue.update.state import Slot, State
from pedcue.update.store import Store

log = logging.getLogger(__name__)


class TrialJudge:
    """Several runs may share a state folder. Only the one that is in charge of it writes there."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.is_in_charge = False
        self._store, self._settings = store, settings
        self._locks = ExitStack()
        self._is_writable = True
        self._running: Slot | None = None
        self._counted_start: Slot | None = None
        self._healthy_frames = self._slow_frames = 0

    def take_charge(self) -> None:
        """Succeeds for the first run of the user who owns the folder."""
        if self.is_in_charge:
            return
        try:
            # Files that root left here could not be changed by the service's own user.
            if self._store.folder.stat().st_uid != os.geteuid():
                return
            self._locks.enter_context(self._store.lock("run", wait=False))
        except OSError:
            return
        self.is_in_charge = True

    def count_start(self, slot: Slot) -> bool:
        """False if the slot may not be started, as when it has used up its starts.

        Call it before loading the slot, since a model that kills the process can write nothing.
        """

        def count(state: State) -> None:
            if state.trial != slot:
                return
            if state.trial_starts >= self._settings.update.trial_starts:
                state.roll_back(slot, f"{state.trial_starts} starts ended before it proved healthy")
            else:
                state.trial_starts += 1

        if not self._write(count) or self._store.read().trial != slot:
            return False
        self._counted_start = slot
        return True

    def switch_to(self, slot: Slot | None, settings: Settings) -> None:
        """The frames from now on are made with this slot and these settings."""
        self._healthy_frames = self._slow_frames = 0
        self._running, self._settings = slot, settings

    def observe(self, message: FrameMessage) -> None:
        if message.status == "fault":
            return
        # A slow camera also gives the reason `slow`, but then each frame is processed quickly.
        if "slow" in message.reasons and message.latency_ms > 1000 / self._settings.runtime.min_fps:
            self._slow_frames += 1
        else:
            self._healthy_frames += 1

    def slot_on_trial(self) -> Slot | None:
        """The running slot, if it is on trial and this run is the one to judge it."""
        slot = self._running
        return slot if slot and self.is_in_charge and slot == self._store.read().trial else None

    def judge(self) -> None:
        """Keeps the slot after enough healthy frames, or rolls it back after as many slow ones."""
        if not (slot := self.slot_on_trial()):
            return
        needed, min_fps = self._settings.update.trial_frames, self._settings.runtime.min_fps
        if self._healthy_frames >= needed:
            self._write(lambda state: state.commit(slot))
        elif self._slow_frames >= needed:
            self.roll_back(slot, f"it is too slow for runtime.min_fps = {min_fps:g}")

    def roll_back(self, slot: Slot, why: str, *, bar: bool = True) -> bool:
        """False if this run cannot write that down."""
        return self.is_in_charge and self._write(lambda state: state.roll_back(slot, why, bar=bar))

    def close(self, *, orderly: bool) -> None:
        """After an orderly stop, this start no longer counts against the slot on trial."""

        def uncount(state: State) -> None:
            if state.trial and state.trial == self._counted_start:
                state.trial_starts -= 1

        with self._locks:
            if orderly and self.is_in_charge:
                self.judge()
                self._write(uncount)

    def _write(self, change: Callable[[State], None]) -> bool:
        """False if the state folder cannot be written, which must not stop the cues."""
        try:
            with self._store.edit() as state:
                change(state)
        except OSError as error:
            if self._is_writable:
                log.warning("%s cannot be written: %s", self._store.folder, error.strerror)
            self._is_writable = False
        else:
            self._is_writable = True
        return self._is_writable
