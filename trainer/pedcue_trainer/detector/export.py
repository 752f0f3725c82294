"""From the trained network to TFLite files, float and fully int8."""

import copy
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import cast

import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from torch import Tensor, nn

from pedcue.perception.detector.band import BAND_HEIGHT_SHARE
from pedcue.perception.detector.street import WHOLE_STRIDES
from pedcue.records import Image
from pedcue.storage.files import write_whole
from pedcue_trainer.detector.model.network import People, StreetNet
from pedcue_trainer.detector.recipe import Export
from pedcue_trainer.nn.layers import IMAGENET_STD, MIDDLE_LEVEL, fold_norms

_WHOLE_SCALE = 0.4
# Calibration averages each image's extremes, which would clip the surest answers and the
# largest boxes; the outputs get fixed ranges instead.
_RANGES = {"scores": (-4.0, 4.0), "boxes": (-1.4, 3.0), "ground": (-6.0, 6.0), "sight": (-8.0, 8.0)}


def input_shapes(export: Export) -> dict[str, tuple[int, int]]:
    """The height and width that each signature takes."""
    height, width = (
        round(_WHOLE_SCALE * side / 32) * 32 for side in (export.height_px, export.width_px)
    )
    band_px = round(BAND_HEIGHT_SHARE * export.height_px / 16) * 16
    return {"whole": (height, width), "band": (band_px, export.width_px)}


class _BandSignature(nn.Module):
    """Takes level - 128 with the channels last, so that int8 input needs no arithmetic."""

    def __init__(self, network: StreetNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return _named(self.network.in_band(image.permute(0, 3, 1, 2)))


class _WholeSignature(_BandSignature):
    def forward(self, image: Tensor) -> dict[str, Tensor]:
        people, ground, visibility = self.network.in_whole(image.permute(0, 3, 1, 2))
        return _named(people, ground=ground, sight=visibility)


def _named(people: People, **maps: Tensor) -> dict[str, Tensor]:
    """Scores and boxes leave in separate tensors: one int8 scale cannot serve both."""
    for stride, logits, codes in zip(WHOLE_STRIDES, *people, strict=False):
        maps |= {f"scores_{stride}": logits, f"boxes_{stride}": codes}
    return {name: each.permute(0, 2, 3, 1) for name, each in maps.items()}


def write_tflite(
    network: StreetNet, export: Export, calibration: Mapping[str, Image], path: Path
) -> None:
    """Writes the int8 file, and the float one beside it.

    `calibration` has images for each signature. They are cut or repeated to fit, so a new input
    size needs no new training.
    """
    images = {
        name: calibration[name]
        .take(range(height), 1, mode="wrap")
        .take(range(width), 2, mode="wrap")
        for name, (height, width) in input_shapes(export).items()
    }
    float_path = path.with_stem(f"{path.stem}_float")
    with _quiet():
        _write_float(network, export, float_path)
        _write_int8(float_path, images, path)


@contextmanager
def _quiet() -> Iterator[None]:
    """Both tools print harmless alarms, also from C++ and to loggers. Their errors are raised."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _write_float(network: StreetNet, export: Export, path: Path) -> None:
    import litert_torch  # takes seconds to import, and only compiling needs it

    # The converter reads a weight's bytes in the usual order, whatever order they are stored in.
    network = copy.deepcopy(network).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    fold_norms(network)
    network.rescale_logits(export.score_gain, export.score_shift, export.large_score_shift)
    first = next(each for each in network.modules() if isinstance(each, nn.Conv2d))
    first.weight.data /= IMAGENET_STD
    whole, band = ({"image": torch.zeros(1, *shape, 3)} for shape in input_shapes(export).values())
    converter = litert_torch.signature(
        "whole", _WholeSignature(network).eval(), sample_kwargs=whole
    )
    converter.signature(
        "band", _BandSignature(network).eval(), sample_kwargs=band
    ).convert().export(str(path))


def _write_int8(float_path: Path, calibration: Mapping[str, Image], path: Path) -> None:
    from ai_edge_quantizer import quantizer, recipe

    feeds = {}
    for name, images in calibration.items():
        values = images[:, None].astype(np.float32) - MIDDLE_LEVEL
        # Ranges are averaged over the images. With both extremes in each, the input's scale is 1.
        values[:, 0, 0, 0, :2] = -128, 127
        feeds[name] = [{"image": each} for each in values]
    tool = quantizer.Quantizer(str(float_path))
    tool.load_quantization_recipe(recipe.static_wi8_ai8())
    ranges = tool.calibrate(feeds)
    interpreter = Interpreter(str(float_path))
    for signature in calibration:
        for name, output in (
            interpreter.get_signature_runner(signature).get_output_details().items()
        ):
            found = ranges[output["name"]]
            found["min"][...], found["max"][...] = _RANGES[name.partition("_")[0]]
    write_whole(path, cast(bytes, tool.quantize(ranges).quantized_model))
