"""CSV files as spreadsheets save them."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pedcue.errors import PedcueError

MAX_TABLE_BYTES = 256 << 20
_SEPARATORS = ",;\t"


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: list[str]

    def refuse(self, cause: str) -> PedcueError:
        return PedcueError(f"{self.path}, line {self.line}: {cause}")

    def number(self, column: int, name: str) -> float:
        """A finite number, written with a decimal point or a decimal comma."""
        text = self.cells[column] if column < len(self.cells) else ""
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.refuse(f"{name} must be a number, not {text!r}")
        return value


def read_text(path: Path, max_bytes: int, save_as: str) -> str:
    """A user's UTF-8 file. A refusal of its encoding tells them to save it as `save_as`."""
    if path.stat().st_size > max_bytes:
        raise PedcueError(f"{path}: larger than the limit of {max_bytes >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PedcueError(f"{path}: not UTF-8 text; save it as {save_as}") from None


def read_rows(path: Path) -> Iterator[Row]:
    """Every row that is not empty, its cells stripped."""
    text = read_text(path, MAX_TABLE_BYTES, "'CSV UTF-8'")
    yield from rows_in(io.StringIO(text), text, path)


def rows_in(lines: Iterable[str], start: str, path: Path) -> Iterator[Row]:
    """As `read_rows`, for a stream of lines. The separator is guessed from the text `start`."""
    reader = csv.reader(lines, delimiter=_separator(start), skipinitialspace=True)
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Row(path, reader.line_num, stripped)
    except csv.Error as error:
        raise PedcueError(f"{path}, line {reader.line_num}: {error}") from None


def _separator(text: str) -> str:
    """The separator found on most lines. Commas lose a tie, as they may be decimal commas."""
    lines = text[:65536].splitlines()
    return max(reversed(_SEPARATORS), key=lambda mark: sum(mark in line for line in lines))


def encode_rows(rows: Iterable[Iterable[object]], encoding: str = "utf-8") -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode(encoding, "replace")


def as_text(cell: str, guard: str = "'") -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return guard + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
