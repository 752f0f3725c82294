"""The records of a .crpf file for NumPy, as c/format.h has them. See docs/reference/format.md."""

import zlib
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAGIC = b"CRPF"
VERSION = 2
ALIGN = 64
LANES = 4
CHUNK = 32
REACH_ONE = 1 << 15
HISTOGRAM_ONE = 65535
LOGIT_STEPS_PER_DOUBLING = 256
MAX_FILE_BYTES = 64 << 20
BACKBONE_INPUT_ZERO = 64
CONVOLUTION, DEPTHWISE, SUM = range(3)

Splits = Literal["nets", "thresholds", "box sums"]
SPLITS: tuple[Splits, ...] = get_args(Splits)

# In the order of the file.
SECTIONS: dict[str, np.dtype[Any]] = {
    "axes": np.dtype([("kind", "<u4"), ("bins", "<u4"), ("first", "<f4"), ("step", "<f4")]),
    "mirror": np.dtype("<u2"),
    "roots": np.dtype("<u4"),
    "nets": np.dtype(
        [
            ("first_group", "<u4"),
            ("first_child", "<u4"),
            ("filter_groups", "<u2"),
            ("outputs", "<u2"),
        ]
    ),
    "children": np.dtype("<u4"),
    "groups": np.dtype(
        [("bias", "<i4", LANES), ("shift", "<i4", LANES), ("first_step", "<u4"), ("steps", "<u4")]
    ),
    "offsets": np.dtype(("<u2", (LANES,))),
    "weights": np.dtype(("i1", (LANES, CHUNK))),
    "tests": np.dtype([("value", "<u4"), ("threshold", "<i4"), ("child", "<u4", 2)]),
    "boxes": np.dtype([("corner", "<u4", 4), ("weight", "<i4")]),
    "histograms": np.dtype("<u2"),
    "text": np.dtype("u1"),
    "stem_layers": np.dtype(
        [
            *(
                (name, "<u2")
                for name in ("operation", "size", "stride", "outputs", "other", "relu")
            ),
            ("zero_point", "<i4"),
            ("scale", "<f4"),
        ]
    ),
    "stem_rows": np.dtype([("bias", "<i4"), ("scale", "<f4")]),
    "stem_weights": np.dtype("i1"),
}

HEADER = np.dtype(
    [
        ("magic", "S4"),
        *((name, "<u4") for name in ("version", "crc32", "file_bytes")),
        ("front", "<u2", 4),
        *((name, "<f4") for name in ("crop_height", "crop_width", "crop_centre_y")),
        *((name, "<u2") for name in ("splits", "min_reach", "projection_groups", "boxes_per_test")),
        *((name, "<u4") for name in ("bins", *SECTIONS)),
    ]
)
_CHECKED_FROM = 12


def _aligned(size: int) -> int:
    return -(-size // ALIGN) * ALIGN


def checksum_holds(data: bytes) -> bool:
    stored = int.from_bytes(data[_CHECKED_FROM - 4 : _CHECKED_FROM], "little")
    return zlib.crc32(memoryview(data)[_CHECKED_FROM:]) == stored


def pack(fields: Mapping[str, Any], sections: Mapping[str, ArrayLike]) -> bytes:
    """A whole file from header fields and sections; those left out are zero or empty."""
    header = np.zeros((), HEADER)
    for name, value in fields.items():
        header[name] = value
    body = b""
    for name, record in SECTIONS.items():
        raw = np.asarray(sections.get(name, []), record.base).tobytes()
        header[name] = len(raw) // record.itemsize
        body += raw.ljust(_aligned(len(raw)), b"\0")
    header_bytes = _aligned(HEADER.itemsize)
    # A file with no backbone is written as version 1, so that older runtimes still load it.
    header["magic"], header["version"] = MAGIC, VERSION if header["stem_layers"] else 1
    header["file_bytes"] = header_bytes + len(body)
    header["crc32"] = zlib.crc32(
        body, zlib.crc32(header.tobytes().ljust(header_bytes, b"\0")[_CHECKED_FROM:])
    )
    return header.tobytes().ljust(header_bytes, b"\0") + body


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The inverse of `pack`, for a file that the C check has accepted."""
    header = np.frombuffer(data, HEADER, 1)[0]
    sections, offset = {}, _aligned(HEADER.itemsize)
    for name, record in SECTIONS.items():
        sections[name] = np.frombuffer(data, record, int(header[name]), offset)
        offset += _aligned(sections[name].nbytes)
    return {name: header[name].tolist() for name in HEADER.names or ()}, sections
