"""The named values of a calibration file, whatever its format and however they are nested."""

import io
import json
import re
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from pedcue.errors import PedcueError
from pedcue.storage.tables import read_text

MAX_FILE_BYTES = 1 << 20
# Through YAML's aliases, a small file can hold any number of values.
_MOST_VALUES = 100_000
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class Entries:
    """Names are in lower case, without punctuation. If one repeats, the outermost first counts."""

    def __init__(self, path: Path) -> None:
        self._values: dict[str, Any] = {}
        for name, value in _walk(_parse(path)):
            self._values.setdefault(re.sub(r".*\.|[\W_]", "", name[:80].lower()), value)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def text(self, *names: str) -> str:
        """The text under the first of these names that the file has."""
        value = self._first(names)
        return value.strip(" \n\"'").lower() if isinstance(value, str) else ""

    def numbers(self, *names: str) -> list[float]:
        """The numbers under the first of these names that the file has, row by row."""
        value = self._first(names)
        if isinstance(value, dict):  # as OpenCV and ROS store a matrix
            value = value.get("data")
        texts = (str(each) for _, each in _walk(value) if isinstance(each, str | int | float))
        return [float(number) for text in texts for number in _NUMBER.findall(text)]

    def _first(self, names: Iterable[str]) -> Any:
        return next((self._values[name] for name in names if name in self), None)


def _parse(path: Path) -> Any:
    try:
        if path.suffix.lower() in (".pkl", ".pickle", ".p", ".mat", ".npy"):
            raise ValueError(f"a {path.suffix} file is not read")
        if zipfile.is_zipfile(path):
            return _from_npz(path)
        text = read_text(path, MAX_FILE_BYTES, "YAML, JSON or XML").lstrip()
        if text.startswith("<"):
            return _from_xml(ElementTree.fromstring(text))
        if text.startswith("{") and '"' in text[:80]:
            return json.loads(text, parse_int=str)
        if "!!binary" in text:
            raise ValueError("it holds pickled arrays; save their .tolist()")
        # The base loader builds only text, lists and tables, and passes over OpenCV's tags.
        return next(yaml.load_all(re.sub(r"\A%YAML:.*", "", text), yaml.BaseLoader), None)
    except (ValueError, SyntaxError, RecursionError, yaml.YAMLError, zipfile.BadZipFile) as error:
        cause = " ".join(str(error).split())[:200]
        raise PedcueError(
            f"{path}: not a calibration in YAML, JSON, XML or .npz: {cause}"
        ) from None


def _from_npz(path: Path) -> dict[str, Any]:
    """Reads only the small arrays, which hold the matrix and the coefficients."""
    with zipfile.ZipFile(path) as archive:
        small = (member for member in archive.infolist() if 0 < member.file_size <= 256)
        arrays = {member.filename: archive.read(member) for member in small}
    return {Path(name).stem: np.load(io.BytesIO(data)).tolist() for name, data in arrays.items()}


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} or element.text


def _walk(root: Any) -> Iterator[tuple[str, Any]]:
    """Every value with its name, level by level."""

    def levels() -> Iterator[tuple[str, Any]]:
        waiting: deque[Iterable[tuple[str, Any]]] = deque([[("", root)]])
        while waiting:
            for name, value in waiting.popleft():
                yield name, value
                if isinstance(value, dict):
                    waiting.append(value.items())
                elif isinstance(value, list):
                    waiting.append(("", each) for each in value)

    return islice(levels(), _MOST_VALUES)
