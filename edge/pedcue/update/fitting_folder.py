"""The folder in which the fitting page keeps the settings that it saves."""

import contextlib
import logging
from pathlib import Path

import tomli_w

from pedcue.errors import PedcueError
from pedcue.settings.fitted import Table
from pedcue.settings.toml import convert, read_toml
from pedcue.storage.durable import make_folder, replace_whole, sync_folder

log = logging.getLogger(__name__)

_MOST_VERSIONS = 100
_HEADING = b"# Saved on the fitting page. The file with the highest number is in use.\n"


class FittingFolder:
    """Each save writes a new file, so a power cut loses nothing and each save can be undone."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "fitting"
        self._damaged: set[Path] = set()

    def versions(self) -> list[Path]:
        """The saved files, the oldest first."""
        with contextlib.suppress(OSError):
            return sorted(self.path.glob(f"settings-{'[0-9]' * 6}.toml"))
        return []

    def read(self) -> Table:
        """The settings in the newest file that can be read."""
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
