"""A compiled forest, ready to predict."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pedcue.errors import PedcueError
from pedcue.forest import _native, layout
from pedcue.forest.axes import AXIS_KINDS, Axis
from pedcue.forest.backbone import Backbone, brighter_to_the_right
from pedcue.forest.front import CHANNELS, CropFrontEnd, Crops, resample
from pedcue.records import Floats
from pedcue.storage.files import write_whole

_REFUSALS = {
    "empty": "the file has no content",
    "foreign": "this is not a .crpf model",
    "newer": "it was made by a later pedcue; upgrade to use it",
    "cut": "the end of the file is missing",
    "altered": "its checksum does not match",
    "too large": f"the limit is {layout.MAX_FILE_BYTES >> 20} MB",
    "bad sections": "its parts do not add up to its size",
    "bad front end": "its crop size or channels cannot be computed",
    "bad stem": "its layers do not fit together, or are too large",
    "bad leaves": "its axes and histograms disagree",
    "bad splits": "a node points outside the model",
    "bad names": "its axes or classes are not all named",
}


def kernels() -> tuple[str, ...]:
    """The kernels that this CPU can run, the fastest last."""
    return _native.KERNELS


def active_kernel() -> str:
    return _native.KERNELS[-1]


class Prediction(NamedTuple):
    probabilities: Floats
    """[N, bins]; each row adds up to one."""
    angles: Floats
    """[N] in the axis's own unit, degrees for yaw and pitch; NaN for an axis of classes."""


class Forest:
    """A .crpf model. Threads may share it."""

    def __init__(self, data: bytes, origin: str = "model", kernel: str | None = None) -> None:
        self.kernel = kernel or active_kernel()
        try:
            self._model = _open(data)
            header, sections = layout.unpack(data)
            self.axes = _read_axes(sections["axes"], sections["text"].tobytes())
        except ValueError as error:
            raise PedcueError(f"{origin}: {error}: {_REFUSALS[str(error)]}") from None
        height_px, width_px, channels, cell_px = header["front"]
        geometry = (header[name] for name in ("crop_height", "crop_width", "crop_centre_y"))
        self.front = CropFrontEnd(height_px, width_px, CHANNELS[channels], cell_px, *geometry)
        self.backbone = Backbone(self.front, sections) if header["stem_layers"] else None
        self._header, self._mirror = header, sections["mirror"].astype(np.intp)
        sizes = [axis.bins for axis in self.axes]
        self._starts = np.cumsum([0, *sizes[:-1]])
        self._axis_of_bin = np.arange(len(sizes)).repeat(sizes)
        self._bins_by_name = {
            axis.name: slice(start, start + axis.bins)
            for axis, start in zip(self.axes, self._starts.tolist(), strict=True)
        }

    @classmethod
    def load(cls, path: str | os.PathLike[str], kernel: str | None = None) -> "Forest":
        """Reads and checks a file; raises PedcueError if it is not a whole, valid model."""
        try:
            # Read, not mapped: a mapped file that shrinks, or a stick pulled out, kills a process.
            with Path(path).open("rb") as file:
                data = file.read(layout.MAX_FILE_BYTES + 1)
        except OSError as error:
            raise PedcueError(f"{path}: {error.strerror}") from None
        return cls(data, str(path), kernel)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the .crpf file whole, or not at all. Its folder is made if it is missing."""
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            write_whole(Path(path), self._model.file_bytes())
        except OSError as error:
            raise PedcueError(f"{path}: {error.strerror}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the kernel, which another computer may lack."""
        return Forest, (self._model.file_bytes(),)

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """Height, width and colours (RGB) of one crop."""
        return self.front.height_px, self.front.width_px, 3

    def predict(self, crops: Crops) -> Prediction:
        """The first axis's answer for each uint8 crop. Grey ones and other sizes are converted."""
        probabilities = self.histograms(crops)[self.axes[0].name]
        return Prediction(probabilities, self.axes[0].values(probabilities))

    def histograms(self, crops: Crops) -> dict[str, Floats]:
        """[N, bins] probabilities for every axis, by name."""
        crops = np.ascontiguousarray(crops)
        if crops.dtype != np.uint8 or crops.shape[1:] != self.input_shape:
            crops = self._converted(crops)
        # The small constant avoids a division by zero when an axis has no votes.
        votes = self._vote(crops) + 1e-3
        shares = votes / np.add.reduceat(votes, self._starts, axis=1)[:, self._axis_of_bin]
        return {name: shares[:, bins] for name, bins in self._bins_by_name.items()}

    def _converted(self, crops: Crops) -> Crops:
        # A single colour crop must not pass for many grey ones that are three pixels wide.
        is_grey = crops.ndim == 3 and crops.shape[2] > 4
        colour = np.repeat(crops[..., None], 3, axis=3) if is_grey else crops
        if colour.dtype != np.uint8 or colour.shape[3:] != (3,) or 0 in colour.shape[1:]:
            raise ValueError(
                f"crops must be uint8 [N, {', '.join(map(str, self.input_shape))}], or like that "
                f"in grey or at another size, not {crops.dtype} {list(crops.shape)}"
            )
        sized = np.empty((len(crops), *self.input_shape), np.uint8)
        for crop, out in zip(colour, sized, strict=True):
            resample(crop, (0, 0, *crop.shape[1::-1]), self.input_shape[:2], out[None])
        return sized

    def _vote(self, crops: Crops) -> NDArray[np.uint64]:
        """The C code computes fixed channels itself. Learned channels are computed here first."""
        if self.backbone is None:
            return self._model.vote(crops, self.kernel)
        if not len(self._mirror):
            return self._model.vote(self.backbone.features(crops), self.kernel)
        mirrored = brighter_to_the_right(crops)
        votes = self._model.vote(self.backbone.features(crops, mirrored), self.kernel)
        return np.where(mirrored[:, None], votes[:, self._mirror], votes)

    def describe(self) -> dict[str, str]:
        header, front = self._header, self.front
        splits = f"{header['nets'] + header['tests']} {layout.SPLITS[header['splits']]}"
        mirror = "as it is or in a mirror" if self.backbone else "with its mirror image"
        facts = {
            "format": f"crpf {header['version']}, {header['file_bytes']:,} bytes, "
            f"CRC-32 {header['crc32']:08x}",
            "input": f"{front.width_px}x{front.height_px} RGB as {front.channels}"
            + (f", read {mirror}" if header["mirror"] else ""),
            **({"backbone": self.backbone.describe()} if self.backbone else {}),
            "trees": f"{header['roots']}, with {splits}",
        }
        for axis in self.axes:
            span = f"{axis.bins} {axis.kind} bins from {axis.first:.3g}, every {axis.step:.3g}"
            facts[f"axis {axis.name}"] = ", ".join(axis.classes) or span
        return facts | {"kernel": self.kernel}


def _open(data: bytes) -> _native.CheckedFile:
    if len(data) > layout.MAX_FILE_BYTES:
        raise ValueError("too large")
    try:
        model = _native.CheckedFile(data)
    except ValueError as error:
        if str(error).startswith("bad") and not layout.checksum_holds(data):
            raise ValueError("altered") from None
        raise
    if not layout.checksum_holds(data):
        raise ValueError("altered")
    return model


def _read_axes(records: NDArray[np.void], text: bytes) -> tuple[Axis, ...]:
    """The text has a line for each axis: its name and any classes, between tabs."""
    lines = [line.split("\t") for line in text.decode(errors="replace").split("\n")]
    if len({line[0] for line in lines}) != len(lines) or len(lines) != len(records):
        raise ValueError("bad names")
    axes = []
    for (kind, bins, first, step), (name, *classes) in zip(records.tolist(), lines, strict=True):
        named = len(classes) == (bins if AXIS_KINDS[kind] == "class" else 0)
        if not named or not "".join([name, *classes]).isprintable():
            raise ValueError("bad names")
        axes.append(Axis(name, AXIS_KINDS[kind], bins, first, step, tuple(classes)))
    return tuple(axes)
