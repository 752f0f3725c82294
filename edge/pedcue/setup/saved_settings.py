"""The settings that the page saves: it checks them, stores them and sees the service take them."""

import time
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.fitted import Table, checked_fitted, still_usable
from pedcue.settings.layers import Layers, merged
from pedcue.setup import form
from pedcue.setup.record import FittingRecords
from pedcue.storage.durable import why_not_lasting
from pedcue.tap.client import TapClient
from pedcue.update.effective_settings import effective_settings, given_names
from pedcue.update.fitting_folder import FittingFolder

_IN_USE_WAIT_S, _POLL_S = 30.0, 0.1


class SavedSettings:
    """Each change returns only once the running service uses it."""

    def __init__(self, own: Layers, tap: TapClient) -> None:
        self._own, self._tap = own, tap
        self.folder = FittingFolder(Path(own.settings().update.state_dir))
        self.records = FittingRecords(self.folder.path, own.table())

    def table(self) -> Table:
        return still_usable(self._own, self.folder.read())

    def unmeasured(self, fitted: Table) -> list[str]:
        """The measurements that would still be missing with `fitted` saved."""
        settings = effective_settings(self._own, fitted)
        return form.unmeasured(settings, given_names(self._own, fitted))

    def add(self, table: Table) -> None:
        self.replace(merged([self.table(), table]))

    def replace(self, fitted: Table) -> None:
        checked_fitted(self._own, fitted)
        self.check_lasting()
        if fitted != self.folder.read():
            self.records.update_passed_flag(fitted)
            self.folder.save(fitted)
        self.wait_until_in_use()

    def undo(self) -> None:
        self.folder.undo()
        self.records.update_passed_flag(self.folder.read())
        self.wait_until_in_use()

    def check_lasting(self) -> None:
        """Raises if a unit would lose what is saved when it is switched off."""
        if self._tap.live_state()[0].is_live and (why := why_not_lasting(self.folder.path)):
            raise PedcueError(f"nothing is saved, since {self.folder.path} is {why}")

    def wait_until_in_use(self) -> None:
        wanted = _part_the_page_sets(effective_settings(self._own))
        until_s = time.monotonic() + _IN_USE_WAIT_S
        while _part_the_page_sets(self._tap.live_state()[0].settings) != wanted:
            if time.monotonic() > until_s:
                raise PedcueError(
                    "the service runs with other settings than the page; if its file was edited, "
                    "switch the unit off and on"
                )
            time.sleep(_POLL_S)


def _part_the_page_sets(settings: Settings) -> object:
    captures = [settings.capture_of(name) for name in settings.all_cameras]
    return settings.all_cameras, captures, settings.vehicle, settings.alert, settings.can
