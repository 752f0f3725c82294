"""Caches samples that are slow to make, so that a run resumes in seconds."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pedcue_trainer.data.samples import CropSample


def cached(
    folder: Path, settings: object, inputs: Iterable[Path], samples: Iterable[CropSample]
) -> list[CropSample]:
    """`samples` is read only if the settings, or a file at or under one of `inputs`, are new."""
    files = [each for root in inputs for each in sorted(root.rglob("*")) or [root]]
    stamps = [(each.stat().st_size, each.stat().st_mtime_ns) for each in files if each.is_file()]
    digest = hashlib.sha256(msgspec.json.encode([settings, stamps])).hexdigest()[:16]
    path = folder / f"{digest}.msgpack"
    try:
        data = path.read_bytes()
        return msgspec.msgpack.decode(data, type=list[CropSample], dec_hook=_to_array)
    except (FileNotFoundError, msgspec.DecodeError):  # not there, or cut short
        data = msgspec.msgpack.encode(list(samples), enc_hook=_from_numpy)
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return msgspec.msgpack.decode(data, type=list[CropSample], dec_hook=_to_array)


def _from_numpy(value: Any) -> object:
    return (value.dtype.str, value.shape, value.tobytes()) if value.ndim else value.item()


def _to_array(_: type, parts: Any) -> object:
    dtype, shape, data = parts
    return np.frombuffer(data, dtype).reshape(shape)
