"""The folder in which the fitting page keeps its settings, and those that the service runs with."""

import contextlib
import logging
from pathlib import Path

import tomli_w

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.fitted import Table, with_fitted
from pedcue.settings.fleet import with_fleet
from pedcue.settings.layers import SYSTEM_SETTINGS, Layers, merged, sections_of
from pedcue.settings.toml import convert, read_toml
from pedcue.storage.durable import make_folder, replace_whole, sync_folder
from pedcue.update.store import Store

log = logging.getLogger(__name__)

_MOST_VERSIONS = 100
_HEADING = b"# Saved on the fitting page. The file with the highest number is in use.\n"


class FittingFolder:
    """Each saving is a new file, so that a power cut loses nothing and each can be undone."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "fitting"
        self._damaged: set[Path] = set()

    def versions(self) -> list[Path]:
        """The oldest first."""
        with contextlib.suppress(OSError):
            return sorted(self.path.glob(f"settings-{'[0-9]' * 6}.toml"))
        return []

    def read(self) -> Table:
        """The newest that can be read."""
        for path in reversed(self.versions()):
            try:
                return _read_sections(path)
            except FileNotFoundError:  # it was undone just now
                continue
            except (OSError, PedcueError) as error:
                if path not in self._damaged:
                    log.warning("%s; using the settings that were saved before it", error)
                self._damaged.add(path)
        return {}

    def save(self, fitted: Table) -> None:
        make_folder(self.path)
        versions = self.versions()
        number = int(versions[-1].stem[-6:]) + 1 if versions else 1
        text = _HEADING + tomli_w.dumps(fitted).encode()
        replace_whole(self.path / f"settings-{number:06}.toml", text)
        for path in versions[:-_MOST_VERSIONS]:
            path.unlink()

    def undo(self) -> None:
        if not (versions := self.versions()):
            raise PedcueError("there is nothing to undo")
        versions[-1].unlink()
        sync_folder(self.path)


def _read_sections(path: Path) -> Table:
    fitted = read_toml(path)
    convert(fitted, dict[str, Table], str(path))
    convert(fitted.get("cameras", {}), dict[str, Table], str(path))
    return fitted


def is_a_unit(own: Layers) -> bool:
    """Someone else's footage, run on a unit with settings of its own, gets none of its fitting."""
    reads_system = any(Path(origin).resolve() == SYSTEM_SETTINGS for origin, _ in own.files)
    return reads_system or "state_dir" in own.table().get("update", {})


def driven_settings(own: Layers, fitted: Table | None = None) -> Settings:
    """With the fitting page's and the fleet's, as the service would start now.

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
    """The settings that some layer spells out, the fleet's included."""
    tables = [own.table(), fitted]
    with contextlib.suppress(OSError, PedcueError):
        if signed := Store(own.settings().update.state_dir).newest_settings():
            tables.append(read_toml(signed))
    sections = sections_of(merged(tables))
    return {f"{heading}.{key}" for heading, section in sections.items() for key in section}
