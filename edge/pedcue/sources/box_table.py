"""Boxes of people from a table: MOT's format, KITTI's, or any whose header names the columns."""

import logging
import math
import re
from array import array
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Floats, names_a_person
from pedcue.storage.tables import Row, read_rows, read_text

log = logging.getLogger(__name__)

NO_ID = -1
_MAX_WHOLE = 2**31 - 1
_MAX_COORDINATE_PX = 100_000
_HEADINGS = {
    "frame": ("frame", "frameid", "framenumber", "frameno", "frameidx", "frameindex"),
    "id": ("trackid", "trackerid", "id", "track", "objectid", "identity"),
    "x": ("x", "left", "bbleft", "bboxleft", "x1", "xmin", "xtl"),
    "y": ("y", "top", "bbtop", "bboxtop", "y1", "ymin", "ytl"),
    "w": ("w", "width", "bbwidth", "bboxwidth"),
    "h": ("h", "height", "bbheight", "bboxheight"),
    "right": ("right", "x2", "xmax", "xbr"),
    "bottom": ("bottom", "y2", "ymax", "ybr"),
    "confidence": ("conf", "confidence", "score"),
    "class": ("classname", "label", "name", "class", "classid", "cls", "category"),
}
_MOT = {"frame": 0, "id": 1, "x": 2, "y": 3, "w": 4, "h": 5, "confidence": 6}
_KITTI = {"frame": 0, "id": 1, "class": 2, "x": 6, "y": 7, "right": 8, "bottom": 9}
_PLACE = ("frame", "x", "y", "w", "h", "right", "bottom")
_MAY_BE_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")


class BoxTable(NamedTuple):
    first_frame: int
    """0 or 1: the number that the file gives its first frame."""
    frames: Floats
    """Counted from 0."""
    ids: Floats
    boxes: Floats
    """Left, top, width, height."""
    scores: Floats


def read_box_table(path: Path) -> BoxTable:
    """Reads a table, leaving out rows that are flagged to be ignored or are not people."""
    values, classes = _read_rows(path)
    wanted = np.ones(len(values), bool)
    # Ground truth flags a row with a confidence of 0, but some trackers write nothing else.
    if values[:, 6].any():
        wanted = values[:, 6] != 0
    if wanted.any():
        wanted[wanted] = _are_people(path, classes[wanted])
    first = int(values[:, 0].min(initial=1))  # ignored rows count too
    values = values[wanted]
    return BoxTable(
        first, values[:, 0] - first, values[:, 1], values[:, 2:6], _as_shares(values[:, 6])
    )


def _read_rows(path: Path) -> tuple[Floats, np.ndarray]:
    header: dict[str, int] | None = None
    values, classes = array("d"), []
    title: Row | None = None
    grouped: PedcueError | None = None
    has_thousandths = False
    for row in read_rows(path):
        if not values and row.cells[0].startswith(("<", "{", "[")):
            raise row.refuse("this is XML or JSON; export the boxes in the MOT format, or as CSV")
        if len(row.cells) == 1:  # separated by spaces
            row = Row(path, row.line, row.cells[0].split())
        if row.cells[0].startswith("#") or not (values or _is_data(row)):
            named = _named_columns(row)
            header, title = named or header, None if named else row
        elif _is_data(row) or not _named_columns(row):  # joined files repeat their header
            columns = header or _usual_columns(row)
            values.extend(_parse(row, columns))
            classes.append(_cell(row, columns, "class").lower().removesuffix(".0")[:40])
            for cell in () if has_thousandths else (_cell(row, columns, name) for name in _PLACE):
                if _MAY_BE_THOUSANDS.fullmatch(cell):
                    cause = f"{cell} may have a thousands separator; save the numbers without"
                    grouped = grouped or row.refuse(cause)
                elif re.search(r"[.,]\d{3}", cell):
                    has_thousandths = True
    if grouped and not has_thousandths:
        raise grouped
    if title and not values:
        raise title.refuse("expected the numbers frame, id, x, y, w, h")
    return np.asarray(values).reshape(-1, 7), np.array(classes, object)


def _is_data(row: Row) -> bool:
    return sum(bool(re.fullmatch(r"[-+.,\deE]*\d\.?", cell)) for cell in row.cells) >= 4


def _usual_columns(row: Row) -> dict[str, int]:
    if len(row.cells) in (17, 18) and row.cells[2][:1].isalpha():
        return _KITTI | {"confidence": 17}
    # In MOT's ten-column form, the eighth column is a world coordinate and not a class.
    return _MOT | {"class": 7} if len(row.cells) in (8, 9) else _MOT


def _named_columns(row: Row) -> dict[str, int] | None:
    """Where a header puts each column; None for any other row."""
    cells = [re.sub(r"\(.*|[^a-z0-9]", "", cell[:40].lower()) for cell in row.cells]
    columns = {}
    for name, headings in _HEADINGS.items():
        if found := [cells.index(heading) for heading in headings if heading in cells]:
            columns[name] = found[0]
    if len(columns) < 2 or len(cells) < 5:
        return None
    size = ("right", "bottom") if "right" in columns else ("w", "h")
    if missing := [name for name in ("frame", "x", "y", *size) if name not in columns]:
        if len(cells) == 5:  # this may be a title and not a header
            return None
        raise row.refuse(f"the header has no column named {', '.join(missing)}")
    return columns


def _cell(row: Row, columns: dict[str, int], name: str) -> str:
    column = columns.get(name, len(row.cells))
    return row.cells[column] if column < len(row.cells) else ""


def _parse(row: Row, columns: dict[str, int]) -> list[float]:
    def number(name: str, left_out: float | None = None) -> float:
        if left_out is not None and not _cell(row, columns, name):
            return float(left_out)
        return row.number(columns[name], name)

    frame, track, x, y = number("frame"), number("id", NO_ID), number("x"), number("y")
    if "right" in columns:
        w, h = number("right") - x, number("bottom") - y
    else:
        w, h = number("w"), number("h")
    if not (frame.is_integer() and 0 <= frame <= _MAX_WHOLE):
        raise row.refuse(f"a frame is a whole number from 0 or 1 up, not {frame:g}")
    if not (track.is_integer() and NO_ID <= track <= _MAX_WHOLE):
        raise row.refuse(f"an id is a whole number from 0 up, or -1 for none, not {track:g}")
    if min(w, h) <= 0 or max(abs(x), abs(y), w, h) > _MAX_COORDINATE_PX:
        raise row.refuse(f"not a box of left, top, width, height: {x:g}, {y:g}, {w:g}, {h:g}")
    score = number("confidence", -1)
    return [frame, track, x, y, w, h, math.nan if score == -1 else score]


def _as_shares(scores: Floats) -> Floats:
    stated = scores[np.isfinite(scores)]
    if not stated.any():
        return np.ones_like(scores)
    is_percent = np.median(stated) > 10
    return np.nan_to_num(scores / (100 if is_percent else 1), nan=1.0).clip(0, 1)


def _are_people(path: Path, classes: np.ndarray) -> list[bool]:
    counts = Counter(classes.tolist())
    numbers = {each for each in counts if each.isdigit()}
    names = {each: each for each in counts if re.search("[a-z]{3}", each)}
    # CVAT numbers the classes by the lines of this file.
    labels = path.with_name("labels.txt")
    if numbers and "0" not in numbers and labels.is_file() and labels != path:
        lines = read_text(labels, 1 << 20, "UTF-8").lower().split("\n")
        names |= {str(n): line.strip() for n, line in enumerate(lines, 1) if str(n) in numbers}
    numbers -= names.keys()
    others = {each for each, name in names.items() if not names_a_person(name)}
    others |= numbers - {"0" if "0" in numbers else "1"}  # COCO's person, or else MOTChallenge's
    listed = ", ".join(sorted(names.get(each, each) for each in others)[:12])
    if others == counts.keys():
        raise PedcueError(f"{path}: no class in it is known to be people: {listed}")
    if others:
        rows = sum(counts[each] for each in others)
        log.warning("%s: leaving out %d boxes whose class is not people: %s", path, rows, listed)
    return [each not in others for each in classes]
