"""Names for cached work. A name covers all that the work depends on, so stale work is not found."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np


def digest(value: object) -> str:
    """`value` may hold arrays, and paths, which count by their files' contents alone."""
    return hashlib.sha256(msgspec.json.encode(value, enc_hook=_contents)).hexdigest()[:8]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _contents(value: Path | np.ndarray | np.generic) -> object:
    if isinstance(value, Path):
        # A missing file is reported by whatever reads it.
        return file_digest(value) if value.is_file() else None
    return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
