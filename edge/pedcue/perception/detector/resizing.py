"""Copies one of a TFLite file's signatures for other sizes of input, which convolutions allow."""

import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from pedcue.forest.tflite import packed


def resized(content: bytes, name: str, shapes: dict[str, tuple[int, int]]) -> bytes:
    """A file with a signature for each named height and width. They share their weights."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    signature = next(each for each in model.signatureDefs if each.signatureKey == name.encode())
    graph = model.subgraphs[signature.subgraphIndex]
    used = {tensor.buffer for tensor in graph.tensors}
    model.buffers = [
        schema.BufferT(_data(each, content) if index in used else None)
        for index, each in enumerate(model.buffers)
    ]
    model.metadata = None
    for tensor in graph.tensors:
        tensor.name = None  # they are long, and slow to write
    model.subgraphs = [_resized_graph(model, graph, shape) for shape in shapes.values()]
    model.signatureDefs = [
        schema.SignatureDefT(signature.inputs, signature.outputs, key, index)
        for index, key in enumerate(shapes)
    ]
    return packed(model)


def _data(buffer: Any, content: bytes) -> Any:
    """Large buffers lie after the flatbuffer, and not in it."""
    if buffer.offset > 1:
        return np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
    return buffer.data


def _resized_graph(model: Any, graph: Any, shape: tuple[int, int]) -> Any:
    """LiteRT works out all other shapes from the input's. An enlargement's size is a constant."""
    graph = copy.copy(graph)
    graph.tensors = [copy.copy(each) for each in graph.tensors]
    image = graph.tensors[graph.inputs[0]]
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex].builtinCode
        if code == schema.BuiltinOperator.RESIZE_NEAREST_NEIGHBOR:
            size = graph.tensors[operator.inputs[1]]
            enlarged = graph.tensors[operator.outputs[0]].shape[1:3] * shape // image.shape[1:3]
            model.buffers.append(schema.BufferT(enlarged.astype("<i4").view(np.uint8)))
            size.buffer = len(model.buffers) - 1
    image.shape = [1, *shape, 3]
    return graph
