"""What `label` has done so far, line by line, so that a run that is stopped can go on."""

import contextlib
from pathlib import Path

import msgspec
from msgspec import Struct

from pedcue.errors import PedcueError

NAME = "journal.jsonl"


class Start(Struct, tag=True):
    plan: str
    """A digest of the footage and the options."""


class View(Struct):
    view: str
    yaw_deg: int
    confidence: float
    box: list[int]
    """In the crop's picture."""


class Crop(Struct, tag=True):
    person: str
    image: str
    parts: dict[str, View]
    is_person: float
    """The probability that it shows a person, by this crop and its track."""


class Reached(Struct, tag=True):
    """Everything before this frame is done."""

    file: int = 0
    file_frame: int = 0
    frame: int = 0
    t_s: float = 0.0


_DECODER = msgspec.json.Decoder(Start | Crop | Reached)


class LabelJournal:
    def __init__(self, folder: Path, plan: str) -> None:
        """Resumes an unfinished run of the same plan, or starts one in an empty folder."""
        self._path = folder / NAME
        self.crops: list[Crop] = []
        self.reached, self._kept_bytes = Reached(), 0
        if self._path.exists():
            self._read(plan)
        elif folder.exists() and any(folder.iterdir()):
            raise PedcueError(
                f"{folder}: not empty, and may hold corrections; choose another --out"
            )
        folder.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("ab", buffering=0)
        self._file.truncate(self._kept_bytes)
        if not self._kept_bytes:
            self._write(Start(plan))

    def add(self, crop: Crop) -> None:
        self.crops.append(crop)
        self._write(crop)

    def reach(self, reached: Reached) -> None:
        self._write(reached)

    def close(self) -> None:
        self._file.close()

    def finish(self) -> None:
        self._path.unlink()

    def _write(self, record: Struct) -> None:
        self._file.write(msgspec.json.encode(record) + b"\n")

    def _read(self, plan: str) -> None:
        """Reads up to the last `Reached`. The crops after it are made again."""
        read_bytes, unsure = 0, []
        with contextlib.suppress(msgspec.DecodeError), self._path.open("rb") as file:
            for line in filter(lambda line: line.endswith(b"\n"), file):
                record, read_bytes = _DECODER.decode(line), read_bytes + len(line)
                if isinstance(record, Crop):
                    unsure.append(record)
                    continue
                if isinstance(record, Reached):
                    self.crops, self.reached, unsure = self.crops + unsure, record, []
                elif record.plan != plan:
                    raise PedcueError(
                        f"{self._path.parent}: holds an unfinished run on other footage or with "
                        "other options; run that again, or choose another --out"
                    )
                self._kept_bytes = read_bytes
