"""Writes a chain of int8 operators as a TFLite model."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray

_SCHEMA_VERSION = 3
_CODE, _OPTIONS = schema.BuiltinOperator, schema.BuiltinOptions
_OPERATORS = {
    _CODE.ADD: _OPTIONS.AddOptions,
    _CODE.CONV_2D: _OPTIONS.Conv2DOptions,
    _CODE.DEPTHWISE_CONV_2D: _OPTIONS.DepthwiseConv2DOptions,
    _CODE.PAD: _OPTIONS.PadOptions,
}


class Graph:
    """Tensors are named by number. The first is the input, and the last one written the output."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._buffers: list[Any] = [schema.BufferT()]
        self._operators: list[Any] = []

    def activation(self, shape: tuple[int, ...], scale: float, zero_point: int) -> int:
        levels = _quantisation([scale], zero_point)
        tensor = schema.TensorT([1, *shape], schema.TensorType.INT8, quantization=levels)
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def constant(self, values: NDArray[Any], scales: ArrayLike | None = None, axis: int = 0) -> int:
        """`scales` has one for each index along `axis`."""
        kind = getattr(schema.TensorType, values.dtype.name.upper())
        levels = None if scales is None else _quantisation(scales, 0, axis)
        tensor = schema.TensorT([*values.shape], kind, len(self._buffers), quantization=levels)
        self._tensors.append(tensor)
        self._buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        return len(self._tensors) - 1

    def add(self, inputs: list[int], output: int, relu: bool) -> None:
        self._operator(_CODE.ADD, inputs, output, schema.AddOptionsT(_activation(relu)))

    def pad(self, source: int, output: int, margin: int) -> None:
        margins = np.array([(0, 0), (margin, margin), (margin, margin), (0, 0)], np.int32)
        self._operator(_CODE.PAD, [source, self.constant(margins)], output, schema.PadOptionsT())

    def convolve(
        self, inputs: list[int], output: int, stride: int, relu: bool, depthwise: bool
    ) -> None:
        """`inputs` are image, weights and bias. With a stride, the image must come padded."""
        options = (
            schema.DepthwiseConv2DOptionsT(depthMultiplier=1)
            if depthwise
            else schema.Conv2DOptionsT()
        )
        options.padding = schema.Padding.SAME if stride == 1 else schema.Padding.VALID
        options.strideW = options.strideH = stride
        options.fusedActivationFunction = _activation(relu)
        code = _CODE.DEPTHWISE_CONV_2D if depthwise else _CODE.CONV_2D
        self._operator(code, inputs, output, options)

    def model(self) -> bytes:
        codes = [schema.OperatorCodeT(code, builtinCode=code) for code in _OPERATORS]
        graph = schema.SubGraphT(self._tensors, [0], self._operators[-1].outputs, self._operators)
        return packed(schema.ModelT(_SCHEMA_VERSION, codes, [graph], buffers=self._buffers))

    def _operator(self, code: int, inputs: list[int], output: int, options: Any) -> None:
        index = [*_OPERATORS].index(code)
        self._operators.append(schema.OperatorT(index, inputs, [output], _OPERATORS[code], options))


def packed(model: Any) -> bytes:
    """The file of a `schema.ModelT`."""
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _activation(relu: bool) -> int:
    kinds = schema.ActivationFunctionType
    return int(kinds.RELU if relu else kinds.NONE)


def _quantisation(scales: ArrayLike, zero_point: int, axis: int = 0) -> Any:
    scales = np.asarray(scales, np.float32)
    zero_points = np.full(len(scales), zero_point, np.int64)
    return schema.QuantizationParametersT(
        scale=scales, zeroPoint=zero_points, quantizedDimension=axis
    )
