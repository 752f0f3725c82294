"""The fitting record: one page that needs no other file, for the unit and for the phone."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import tomli_w

from pedcue.diagnostics.doctor import Finding
from pedcue.settings.fitted import Table
from pedcue.setup.walk import WalkResult
from pedcue.storage.durable import make_folder, replace_whole, sync_folder

_TEMPLATES = Path(__file__).with_name("templates")
_MOST_RECORDS = 20


class FittingRecord(msgspec.Struct, kw_only=True):
    schema: int = 1
    has_passed: bool
    unit: dict[str, str]
    """Its name, the date, the board and the versions, each by its title."""
    measurements: dict[str, dict[str, str]]
    findings: list[Finding]
    walk: WalkResult
    fitted: Table
    unit_settings_sha256: str = ""


class FittingRecords:
    """The records on the unit, and the file `passed`, which keeps the page from opening at boot.

    That file exists while the newest record has passed, and its settings are still in use.
    """

    def __init__(self, folder: Path, unit_settings: Table) -> None:
        self._folder, self._passed = folder, folder / "passed"
        self._digest = hashlib.sha256(
            msgspec.json.encode(unit_settings, order="sorted")
        ).hexdigest()

    @property
    def has_passed(self) -> bool:
        return self._passed.exists()

    def newest(self) -> Path | None:
        return max(self._pages(), default=None)

    def keep(self, record: FittingRecord, pictures: dict[str, tuple[str, bytes]]) -> None:
        """`pictures` gives a media type and the bytes for each caption."""
        record.unit_settings_sha256 = self._digest
        make_folder(self._folder)
        number = int(newest.stem[-6:]) + 1 if (newest := self.newest()) else 1
        path = self._folder / f"record-{number:06}.html"
        replace_whole(path, _page(record, pictures).encode())
        replace_whole(path.with_suffix(".json"), msgspec.json.encode(record))
        path.chmod(0o640)
        failed = [each for each in self._pages() if not self._fields(each).get("has_passed")]
        for old in failed[:-_MOST_RECORDS]:
            old.unlink()
            old.with_suffix(".json").unlink(missing_ok=True)

    def update_passed_flag(self, fitted: Table) -> None:
        """Makes or removes `passed`. `fitted` are the page's settings from now on."""
        fields = self._fields(newest) if (newest := self.newest()) else {}
        names = "has_passed", "fitted", "unit_settings_sha256"
        if tuple(map(fields.get, names)) == (True, fitted, self._digest):
            replace_whole(self._passed, b"")
        elif self._passed.exists():
            self._passed.unlink()
            sync_folder(self._folder)

    def _pages(self) -> list[Path]:
        return sorted(self._folder.glob(f"record-{'[0-9]' * 6}.html"))

    def _fields(self, page: Path) -> dict[str, Any]:
        try:
            return msgspec.json.decode(page.with_suffix(".json").read_bytes(), type=dict[str, Any])
        except (OSError, msgspec.DecodeError):
            return {}


def _page(record: FittingRecord, pictures: dict[str, tuple[str, bytes]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    sources = {
        caption: f"data:{kind};base64,{base64.b64encode(data).decode()}"
        for caption, (kind, data) in pictures.items()
    }
    template = environment.get_template("record.html")
    return template.render(record=record, pictures=sources, toml=tomli_w.dumps(record.fitted))
