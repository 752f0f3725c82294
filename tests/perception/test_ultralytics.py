"""Files with the tensors of Ultralytics' exports, whose constant answers go through LiteRT."""

import json
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from pedcue import PedcueError
from pedcue.perception.detector import load_detector
from pedcue.perception.detector.model import Model
from pedcue.perception.detector.ultralytics import UltralyticsDetector

HEIGHT, WIDTH, CELLS = 64, 128, 168
PERSON, CAR = (0.25, 0.5, 0.125, 0.5), (0.75, 0.5, 0.25, 0.25)
TYPES = {"float32": (0, None), "uint8": (3, 0), "int8": (9, -128)}


def write_model(path, answer, dtype="float32", shape=(1, HEIGHT, WIDTH, 3), custom_op=None):
    kind, zero_point = TYPES[dtype]
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs = 3, [graph]
    model.buffers = [schema.BufferT() for _ in range(3)]
    graph.tensors = image, constant, new_shape, output = [schema.TensorT() for _ in range(4)]
    image.shape, constant.shape, output.shape = shape, (1, *answer.shape), (1, *answer.shape)
    for tensor in (image, constant, output):
        tensor.type = kind
        if zero_point is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [1 / 255], [zero_point]
    stored = answer if zero_point is None else np.round(answer * 255 + zero_point)
    constant.buffer, model.buffers[1].data = 1, list(stored.astype(dtype).tobytes())
    new_shape.shape, new_shape.type = [3], schema.TensorType.INT32
    new_shape.buffer, model.buffers[2].data = 2, list(np.int32(output.shape).tobytes())
    code, operator = schema.OperatorCodeT(), schema.OperatorT()
    builtin = schema.BuiltinOperator.CUSTOM if custom_op else schema.BuiltinOperator.RESHAPE
    code.builtinCode, code.deprecatedBuiltinCode, code.customCode = builtin, builtin, custom_op
    operator.inputs, operator.outputs = [1, 2], [3]
    model.operatorCodes, graph.operators, graph.inputs, graph.outputs = [code], [operator], [0], [3]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def padded(rows, count):
    return np.pad(np.array(rows, np.float32), ((0, count - len(rows)), (0, 0)))


V8 = padded([[*PERSON, 0.8, 0], [*CAR, 0, 0.9]], CELLS).T
V5 = padded([[*PERSON, 0.9, 0.89, 0], [*CAR, 0.9, 0, 1]], 3 * CELLS)
EXPORTS = {
    "v8": (V8,),
    "v8 int8": (V8, "int8"),
    "v8 channels first": (V8, "float32", (1, 3, HEIGHT, WIDTH)),
    "v8 in pixels": (V8 * np.array([WIDTH, HEIGHT, WIDTH, HEIGHT, 1, 1])[:, None],),
    "v5": (V5,),
    "v5 uint8": (V5, "uint8"),
    "end to end": (padded([[0.1875, 0.25, 0.3125, 0.75, 0.8, 0], [0, 0, 1, 1, 0.9, 2]], 300),),
}


def first_in_whole_frame(path):
    """Every tile gives the same answer, and the tallest is the whole frame's."""
    found = load_detector(path, 1).detect(np.zeros((400, 800, 3), np.uint8))
    tallest = (found.boxes[:, 3] - found.boxes[:, 1]).argmax()
    return [*found.boxes[tallest], found.scores[tallest] * 100]


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_its_person_and_not_its_car(tmp_path, name):
    path = write_model(tmp_path / "yolo.tflite", *EXPORTS[name])
    assert first_in_whole_frame(path) == pytest.approx([150, 100, 250, 300, 80], abs=2)


@pytest.mark.parametrize("name", ["v8", "v8 int8", "v8 channels first", "v5 uint8"])
def test_the_picture_goes_in_as_rgb_from_0_to_1(tmp_path, name):
    model = Model(write_model(tmp_path / "yolo.tflite", *EXPORTS[name]), 1)
    taken, run = [], model.run
    model.run = lambda: (taken.append(model.input.real(model.input_view().copy())), run())
    UltralyticsDetector(model).detect(np.full((400, 800, 3), (255, 51, 0), np.uint8))
    pixel = taken[0][:, 0, 0] if "first" in name else taken[0][0, 0]
    assert pixel == pytest.approx([1, 0.2, 0], abs=1e-6)


@pytest.mark.parametrize(("member", "spell"), [("metadata.json", json.dumps), ("meta.txt", str)])
def test_the_class_of_people_is_taken_from_the_names_in_the_file(tmp_path, member, spell):
    def named(**metadata):
        path = write_model(tmp_path / "yolo.tflite", V8)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(member, spell(metadata))
        return path

    found = first_in_whole_frame(named(names={0: "cone", 1: "Pedestrian"}))
    assert found == pytest.approx([500, 150, 700, 250, 90], abs=2)
    with pytest.raises(PedcueError, match=r"yolo\.tflite: none of its classes .*: cone, moped"):
        load_detector(named(names={0: "cone", 1: "moped"}), 1)
    with pytest.raises(PedcueError, match="OBB"):
        load_detector(named(task="obb"), 1)


def test_a_model_for_the_edge_tpu_is_named_as_that(tmp_path):
    path = write_model(tmp_path / "yolo.tflite", V8, custom_op="edgetpu-custom-op")
    with pytest.raises(PedcueError, match=r"yolo\.tflite: compiled for the Edge TPU"):
        load_detector(path, 1)
