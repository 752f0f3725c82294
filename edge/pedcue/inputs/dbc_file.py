"""Finds signals in a DBC file, and has cantools read only those.

Real files break the format somewhere: an id that is too long, a name that begins with a digit, a
lost semicolon. That must not matter unless it is in the signal that is wanted.
"""

import codecs
import re
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from cantools import database
from cantools.database import can, errors

from pedcue.errors import PedcueError
from pedcue.inputs.can_frames import EXACT_MASK

MAX_DBC_BYTES = 16 << 20

_DEFINITION = re.compile(
    r"^[ \t]*+(?:BO_ +(?P<id>\d{1,10}) +(?P<message>\w+) *: *(?P<bytes>\d{1,3})"
    r'|SG_ +(?P<signal>\w+) *(?P<page>[mM]\w*)? *:(?P<layout>[^"\n]*"[^"\n]*"))',
    re.MULTILINE | re.ASCII,
)
_LONG_NAME = re.compile(
    r'^BA_ +"System\w+LongSymbol" +(?:BO_|SG_) +(\d+) +(\w*) *"(\w+)"', re.MULTILINE | re.ASCII
)
_FRAME_FORMATS = re.compile(r'^BA_DEF_(?: +BO_|DEF_) +"VFrameFormat"[^;\n]*;', re.MULTILINE)


class _MessageDefinition(NamedTuple):
    id: str
    name: str
    length: str
    signals: dict[str, re.Match[str]]


class FoundSignal(NamedTuple):
    """The message holds only this signal, and any multiplexer that says where it is."""

    message: can.Message
    signal: can.Signal
    flags: list[str]
    """The names of the signals of one bit beside it."""


class DbcFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.stat().st_size > MAX_DBC_BYTES:
            raise PedcueError(f"{path}: larger than the limit of {MAX_DBC_BYTES >> 20} MB")
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        self._text = data.decode("cp1252", "replace")
        long_names = {(id, short): name for id, short, name in _LONG_NAME.findall(self._text)}
        self._signals: dict[str, tuple[_MessageDefinition, str]] = {}
        message: _MessageDefinition | None = None
        for found in _DEFINITION.finditer(self._text):
            if id := found["id"]:
                name = long_names.get((id, "")) or found["message"]
                message = _MessageDefinition(id, name, found["bytes"], {})
            elif message:
                message.signals[short := found["signal"]] = found
                name = long_names.get((message.id, short), short)
                self._signals[f"{message.name}.{name}"] = message, short
        if not self._signals:
            raise PedcueError(f"{path}: not a DBC file: it defines no signal")

    def find(self, name: str, beside: FoundSignal | None = None) -> FoundSignal:
        """`name` is MESSAGE.SIGNAL, or the signal's alone."""
        known = [n for n in self._signals if not beside or n.startswith(f"{beside.message.name}.")]
        found = [each for each in known if name in (each, each.partition(".")[2])]
        if len(found) > 1:
            raise PedcueError(f"{self.path}: {name!r} may be {' or '.join(found[:5])}")
        if not found:
            where = f" in {beside.message.name}" if beside else ""
            (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
            raise PedcueError(
                f"{self.path}: has no signal {name!r}{where}; the nearest is {nearest!r}"
            )
        message, short = self._signals[found[0]]
        try:
            loaded = database.load_string(self._alone(message, short), "dbc", strict=False)
            assert isinstance(loaded, can.Database)
            (alone,) = loaded.messages
            signal = alone.get_signal_by_name(f"S{short}")
        except (errors.Error, KeyError) as error:
            cause = str(getattr(error, "e_dbc", error))[:100]
            raise PedcueError(f"{self.path}: {found[0]} cannot be read: {cause!a}") from None
        alone.name = message.name
        flags = [name for name, line in message.signals.items() if "|1@" in line["layout"]]
        return FoundSignal(alone, signal, flags)

    def _alone(self, message: _MessageDefinition, wanted: str) -> str:
        """A DBC of that signal alone, under names and an id that are well formed."""
        id = int(message.id)
        id = id if id <= 0x7FF else id & EXACT_MASK | 1 << 31
        is_paged = re.match(r"m\d", message.signals[wanted]["page"] or "")
        lines = ['VERSION ""', f"BO_ {id} Message: {message.length} X"]
        for name, line in message.signals.items():
            page = "M" if line["page"] == "m" else line["page"] or ""
            if name == wanted or (is_paged and page.endswith("M")):
                page = page if is_paged else ""
                lines.append(f"SG_ S{name} {page} :{line['layout']} X")

        def about(keyword: str, rest: str) -> list[str]:
            return re.findall(rf"^[ \t]*+{keyword} +{message.id} +{rest}", self._text, re.MULTILINE)

        values = about("VAL_", rf'{wanted}((?:\s+-?\d+\s+"[^"]*")+)')
        lines += (f"VAL_ {id} S{wanted} {each} ;" for each in values[:1])
        kinds = about("SIG_VALTYPE_", rf"{wanted} *:? *(\d)")
        lines += (f"SIG_VALTYPE_ {id} S{wanted} : {each};" for each in kinds)
        for each in about("SG_MUL_VAL_", r"(\w+ +\w+[^;\n]*)") if is_paged else ():
            name, multiplexer, pages = (*each.split(None, 2), "")[:3]
            if any(line.startswith(f"SG_ S{name} ") for line in lines):
                lines.append(f"SG_MUL_VAL_ {id} S{name} S{multiplexer} {pages};")
        # These tell a message of J1939, which any address may send.
        if "J1939PG" in "".join(formats := _FRAME_FORMATS.findall(self._text)):
            own = about('BA_ +"VFrameFormat" +BO_', r"(\d+)")
            lines += [*formats, *(f'BA_ "VFrameFormat" BO_ {id} {each};' for each in own)]
        return "\n".join(lines)
