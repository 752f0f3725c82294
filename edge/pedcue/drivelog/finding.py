"""From files and folders of logs to drives, and the vehicles that they belong to."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import astuple

from pedcue.drivelog.reader import Opening, read_opening
from pedcue.errors import PedcueError
from pedcue.storage.files import has_content, printable


class DriveFiles(NamedTuple):
    vehicle: str
    boot: str
    paths: list[Path]
    """In order of time."""


class Found(NamedTuple):
    drives: list[DriveFiles]
    troubles: list[str]
    """What is wrong with the files that cannot be read."""
    without_logs: list[str]
    """The vehicles whose folders hold none."""


def find_drives(
    sources: Iterable[Path], opening_of: Callable[[Path], Opening] = lambda p: read_opening(p)[0]
) -> Found:
    """A log that names no vehicle belongs to the one that its folder is named for."""
    sources = list(sources)
    paths, empty = _list_logs(sources)
    openings, troubles = {}, []
    for path in paths:
        try:
            openings[path] = opening_of(path)
        except (PedcueError, OSError) as error:
            troubles.append(str(error))
    if not openings:
        troubles += (f"{folder}: no drive log (.mcap) in it" for folder in empty)
        raise PedcueError("\n".join(troubles))

    # Boots are random, and a large fleet may draw one twice. A damaged piece may have no name.
    named = {
        (path.parent, each.boot): each.vehicle for path, each in openings.items() if each.vehicle
    }
    pieces: defaultdict[tuple[str | None, str], dict[int, Path]] = defaultdict(dict)
    for path, (boot, start_ns, vehicle) in ((p, astuple(each)) for p, each in openings.items()):
        same_drive = pieces[vehicle or named.get((path.parent, boot)), boot]
        # A piece that was copied off twice counts once.
        copy = same_drive.setdefault(start_ns, path)
        if copy != path and path.stat().st_size > copy.stat().st_size:
            same_drive[start_ns] = path
    in_order = {key: [each[ns] for ns in sorted(each)] for key, each in pieces.items()}
    homes = {logs[0].parent for (vehicle, _), logs in in_order.items() if not vehicle}
    names = _names_of(homes | set(empty))
    if [*names] == [Path()] and Path() not in sources:
        names[Path()] = "Unnamed"  # the working folder says nothing of the vehicle
    drives = [
        DriveFiles(vehicle or names[logs[0].parent], boot, logs)
        for (vehicle, boot), logs in in_order.items()
    ]
    return Found(drives, troubles, [names[folder] for folder in empty])


def _list_logs(sources: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The logs, and the folders that have none: those given, and the empty ones in those."""
    logs: dict[Path, Path] = {}
    empty = []
    for source in sources:
        found = [source]
        if source.is_dir():
            found = sorted(filter(_holds_something, source.rglob("*.[mM][cC][aA][pP]")))
            folders = (each for each in sorted(source.glob("[!.]*")) if each.is_dir())
            unused = [each for each in folders if not any(map(_holds_something, each.rglob("*")))]
            is_fleet = all(path.parent != source for path in found)
            empty += [source] if not found else unused if is_fleet else []
        logs |= {path.resolve(): path for path in found}
    return list(logs.values()), empty


def _holds_something(path: Path) -> bool:
    """A power cut may leave a piece empty, and macOS puts a shadow beside each file on a stick."""
    return not path.name.startswith(".") and has_content(path)


def _names_of(folders: set[Path]) -> dict[Path, str]:
    """Each folder's own name, with as many of its parents' as tell it from the others."""
    parts = {folder: Path(os.path.normpath(folder.absolute())).parts for folder in folders}
    distinct = set(parts.values())
    endings = Counter(each[-n:] for each in distinct for n in range(1, len(each) + 1))
    return {
        folder: printable(
            Path(*next(each[-n:] for n in range(1, len(each) + 1) if endings[each[-n:]] == 1))
        )
        for folder, each in parts.items()
    }
