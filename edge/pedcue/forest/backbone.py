"""Learned channels: a small int8 convolutional network between the front end and the splits."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from pedcue.forest.front import CropFrontEnd, Crops
from pedcue.forest.layout import BACKBONE_INPUT_ZERO, DEPTHWISE, SECTIONS, SUM
from pedcue.forest.tflite import Graph
from pedcue.records import Flags

_CROPS_AT_ONCE = 16


class Backbone:
    """LiteRT is given a graph that is built here from checked records, and never a file's bytes."""

    def __init__(self, front: CropFrontEnd, sections: Mapping[str, NDArray[Any]]) -> None:
        self.front = front
        self.sections = {name: sections[name] for name in SECTIONS if name.startswith("stem_")}
        graph, self.feature_shape, self.multiply_adds = _graph(front, *self.sections.values())
        self._interpreter = Interpreter(model_content=graph.model(), num_threads=1)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        self._output = self._interpreter.tensor(self._interpreter.get_output_details()[0]["index"])
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Backbone, (self.front, self.sections)

    def features(self, crops: Crops, mirrored: Flags | None = None) -> NDArray[np.uint8]:
        """Channels of 0..127, [N, *feature_shape]; where `mirrored`, of the crop's mirror image."""
        features = np.empty((len(crops), *self.feature_shape), np.int8)
        with self._lock:
            for first in range(0, len(crops), _CROPS_AT_ONCE):
                some = slice(first, first + _CROPS_AT_ONCE)
                fixed = self.front.features(
                    crops[some], None if mirrored is None else mirrored[some]
                )
                for row, channels in enumerate(fixed.view(np.int8), first):
                    self._input()[0] = channels
                    self._interpreter.invoke()
                    features[row] = self._output()[0]
        return features.view(np.uint8)

    def describe(self) -> str:
        rows, columns, depth = self.feature_shape
        return (
            f"{len(self.sections['stem_layers'])} layers to {depth} channels of {columns}x{rows}, "
            f"{self.multiply_adds / 1e6:.1f} million multiply-adds"
        )


def brighter_to_the_right(crops: Crops) -> Flags:
    """True for exactly one of a crop and its mirror image, unless both sides are equally bright.

    Mirroring the crops for which it is true makes a model symmetric with one pass, and not two.
    """
    width_px = crops.shape[2]
    return (
        crops[:, ::8, :, 1].sum(axis=1, dtype=np.uint16) @ np.arange(1 - width_px, width_px, 2) > 0
    )


def _graph(
    front: CropFrontEnd, layers: NDArray[np.void], rows: NDArray[np.void], weights: NDArray[np.int8]
) -> tuple[Graph, tuple[int, int, int], int]:
    """The graph, the shape of its output, and its number of multiply-adds."""
    graph, multiply_adds = Graph(), 0
    (height, width, depth), levels = front.feature_shape, (1.0, BACKBONE_INPUT_ZERO)
    tensors = [graph.activation((height, width, depth), *levels)]
    for operation, size, stride, outputs, other, relu, zero_point, scale in layers.tolist():
        source = tensors[-1]
        # TFLite would pad a strided convolution on one side only, unlike PyTorch.
        if stride > 1 and operation != SUM:
            source = graph.activation((height + size - 1, width + size - 1, depth), *levels)
            graph.pad(tensors[-1], source, size // 2)
        height, width = -(-height // stride), -(-width // stride)
        output = graph.activation((height, width, outputs), scale, zero_point)
        if operation == SUM:
            graph.add([source, tensors[other]], output, relu)
        else:
            depthwise = operation == DEPTHWISE
            filters = 1 if depthwise else outputs
            own_rows, rows = np.split(rows, [outputs])
            own, weights = np.split(weights, [filters * size * size * depth])
            axis = 3 if depthwise else 0
            kernel = graph.constant(own.reshape(-1, size, size, depth), own_rows["scale"], axis)
            bias = graph.constant(own_rows["bias"], own_rows["scale"] * levels[0])
            graph.convolve([source, kernel, bias], output, stride, relu, depthwise)
            multiply_adds += height * width * own.size
        tensors.append(output)
        depth, levels = outputs, (scale, zero_point)
    return graph, (height, width, depth), multiply_adds
