"""Counts the multiply-adds of the street network and of the forests' backbones as they run."""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from pedcue.perception.detector.model import Signature
from pedcue.perception.orientation import OrientationReader


def for_each_input_pixel(path):
    """Of each signature of a TFLite file. A convolution's work grows with its input's area."""
    model, counts = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0), {}
    convolutions = schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.DEPTHWISE_CONV_2D
    for signature in model.signatureDefs:
        graph = model.subgraphs[signature.subgraphIndex]
        shapes = [tensor.shape for tensor in graph.tensors]
        total = sum(
            np.prod(shapes[each.outputs[0]][1:3]) * np.prod(shapes[each.inputs[1]])
            for each in graph.operators
            if model.operatorCodes[each.opcodeIndex].builtinCode in convolutions
        )
        counts[signature.signatureKey.decode()] = total / np.prod(shapes[graph.inputs[0]][1:3])
    return counts


@contextmanager
def counted(bundle, street_path):
    """Gives a counter of "whole", "band" and "people", which grows while the block runs."""
    counts, per_pixel = Counter(), for_each_input_pixel(street_path)
    forests = bundle.body, bundle.head, bundle.finder
    per_person = sum(each.backbone.multiply_adds for each in forests if each.backbone)
    run, read = Signature.run, OrientationReader.read

    def counted_run(signature, image):
        name = "whole" if "ground" in signature.outputs else "band"
        counts[name] += per_pixel[name] * image.shape[0] * image.shape[1]
        return run(signature, image)

    def counted_read(reader, image, boxes):
        counts["people"] += per_person * len(boxes)
        return read(reader, image, boxes)

    with (
        patch.object(Signature, "run", counted_run),
        patch.object(OrientationReader, "read", counted_read),
    ):
        yield counts
