"""The settings that the service runs with: the unit's own, the fitting page's and the fleet's."""

import contextlib
import logging
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.fitted import Table, with_fitted
from pedcue.settings.fleet import with_fleet
from pedcue.settings.layers import SYSTEM_SETTINGS, Layers, by_name, merged
from pedcue.settings.toml import read_toml
from pedcue.update.fitting_folder import FittingFolder
from pedcue.update.store import Store

log = logging.getLogger(__name__)


def is_a_unit(own: Layers) -> bool:
    """Whether the fitting page's settings apply. They do not to footage with its own settings."""
    reads_system = any(Path(origin).resolve() == SYSTEM_SETTINGS for origin, _ in own.files)
    return reads_system or "state_dir" in own.table().get("update", {})


def effective_settings(own: Layers, fitted: Table | None = None) -> Settings:
    """`own` with the fitting page's settings and the fleet's, as the service would start now.

    `fitted` takes the place of what the page has saved.
    """
    store = Store(own.settings().update.state_dir)
    if is_a_unit(own):
        own = with_fitted(own, FittingFolder(store.folder).read() if fitted is None else fitted)
    try:
        if signed := store.newest_settings():
            return with_fleet(own, signed)
    except (OSError, PedcueError) as error:
        log.warning("the update's settings are not used: %s", error)
    return own.settings()


def given_names(own: Layers, fitted: Table) -> set[str]:
    """The names that the unit, the page or the fleet sets, and does not leave to a default."""
    tables = [own.table(), fitted]
    with contextlib.suppress(OSError, PedcueError):
        if signed := Store(own.settings().update.state_dir).newest_settings():
            tables.append(read_toml(signed))
    return set(by_name(merged(tables)))
