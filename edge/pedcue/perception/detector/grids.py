"""What our own networks share: how a frame is squeezed in, and how boxes come out.

Pedestrians are tall and thin, so a frame is squeezed more from top to bottom than from side to
side. That spends the input's pixels where they tell people apart.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pedcue.forest import resample
from pedcue.perception._native import candidates
from pedcue.perception.detector.model import PAD_LEVEL, Port, Signature
from pedcue.perception.detector.nms import WEAKEST_SCORE
from pedcue.records import Detections, Floats, Image

# A box's edge lies code * BOX_CODE_STRIDES + BOX_CODE_OFFSET strides from its cell's centre.
BOX_CODE_STRIDES = 2.0
BOX_CODE_OFFSET = 2.0
SQUEEZE = (1.0, 1.6)
STRIDES = (8, 16, 32)
_WEAKEST_LOGIT = math.log(WEAKEST_SCORE / (1 - WEAKEST_SCORE))
NOBODY = Detections.joined([])


def takes_levels(port: Port) -> bool:
    """Whether the input is one RGB image of level - 128."""
    is_int8 = port.dtype == np.int8 and port.zero_point == 0 and abs(port.scale - 1) < 0.01
    return len(port.shape) == 4 and port.shape[::3] == (1, 3) and (is_int8 or port.dtype == "f4")


def fitted_size(size_px: tuple[int, ...], canvas: Image, step_px: int = 1) -> tuple[int, int]:
    """The width and height that a frame takes in `canvas`, in multiples of `step_px`."""
    (width, height), (room_down, room_across) = size_px, canvas.shape[:2]
    across, down = room_across / width, room_down / height
    across, down = min(across, down * SQUEEZE[1]), min(down, across / SQUEEZE[0])
    columns, rows = (max(1, round(side / step_px)) for side in (width * across, height * down))
    return columns * step_px, rows * step_px


def draw(image: Image, region: ArrayLike, canvas: Image, size_px: tuple[int, int]) -> None:
    """Scales `region` of `image` into the top left of `canvas`, and pads the rest."""
    columns, rows = size_px
    canvas[rows:] = canvas[:, columns:] = PAD_LEVEL
    resample(image, region, (rows, columns), out=canvas[None, :rows, :columns])


def as_signed(canvas: Image) -> NDArray[np.int8]:
    """Each level less 128, which is one flipped bit. It changes the canvas in place."""
    canvas ^= 0x80
    return canvas.view(np.int8)


def decode(
    stride: int, scores: NDArray[Any], score_port: Port, codes: NDArray[Any], code_port: Port
) -> tuple[Floats, Floats]:
    """Boxes, in the input's pixels, and scores from one level's grids as they are stored."""
    scale, offset = code_port.scaling
    return candidates(
        scores.astype(np.float32),
        codes.astype(np.float32),
        score_port.scaling,
        (scale * BOX_CODE_STRIDES, offset * BOX_CODE_STRIDES + BOX_CODE_OFFSET),
        stride,
        _WEAKEST_LOGIT,
    )


def people(source: Signature, outputs: Mapping[str, NDArray[Any]]) -> Detections:
    """The candidates of every level of one pass."""
    levels = []
    for stride in STRIDES:
        if (scores := f"scores_{stride}") in outputs:
            codes, ports = f"boxes_{stride}", source.outputs
            found = decode(stride, outputs[scores], ports[scores], outputs[codes], ports[codes])
            levels.append(Detections(*found))
    return Detections.joined(levels)


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
