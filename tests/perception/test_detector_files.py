"""Which files load, and how their outputs are read. The interpreter is the real one."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from pedcue import PedcueError, default_bundle
from pedcue.perception.detector import load_detector
from pedcue.perception.detector.nms import non_maximum_suppression
from pedcue.perception.detector.tiled import tiles


def write_ssd(path, corners, class_scores, output_order=(0, 1, 2, 3), channels=3):
    """An SSD with no network: constants go through TFLite's own post-processing."""
    top, left, bottom, right = np.array(corners, np.float32).T
    anchors = np.stack([(top + bottom) / 2, (left + right) / 2, bottom - top, right - left], 1)
    constants = [np.zeros_like(anchors)[None], np.array([class_scores], np.float32), anchors]

    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.buffers = 3, [graph], [schema.BufferT()]
    graph.tensors = [schema.TensorT() for _ in range(8)]
    graph.tensors[0].shape, graph.tensors[0].type = [1, 300, 300, channels], schema.TensorType.UINT8
    for tensor, values in zip(graph.tensors[1:], constants, strict=False):
        tensor.shape, tensor.buffer = list(values.shape), len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
    code, operator = schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    code.customCode = "TFLite_Detection_PostProcess"
    options = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 2}
    options |= {"nms_score_threshold": 0.01, "nms_iou_threshold": 0.6}
    options |= {f"{axis}_scale": 1.0 for axis in "xywh"}
    operator.customOptions = list(flexbuffers.Dumps(options))
    operator.inputs, operator.outputs = [1, 2, 3], [4, 5, 6, 7]
    model.operatorCodes, graph.operators = [code], [operator]
    graph.inputs, graph.outputs = [0], [4 + index for index in output_order]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


PERSON_AND_BICYCLE = [[0.1, 0.2, 0.5, 0.3], [0.1, 0.6, 0.5, 0.9]], [[0, 0.85, 0], [0, 0, 0.9]]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=["tf1", "tf2"])
def test_ssd_boxes_of_people_are_placed_in_the_frame_from_every_tile(tmp_path, order):
    detector = load_detector(write_ssd(tmp_path / "any.tflite", *PERSON_AND_BICYCLE, order), 1)
    found = detector.detect(np.zeros((1080, 1920, 3), np.uint8))
    assert detector.describe().startswith("SSD")
    assert len(found.boxes) == len(tiles(1920, 1080))
    assert found.boxes[0] == pytest.approx([384, 192, 576, 960], abs=2)
    assert found.boxes[1] == pytest.approx([144, 338, 216, 626], abs=2)
    assert found.scores == pytest.approx(0.8)


def test_a_model_of_another_kind_is_refused_with_its_shapes(tmp_path):
    path = write_ssd(tmp_path / "grey.tflite", *PERSON_AND_BICYCLE, channels=1)
    with pytest.raises(PedcueError, match=r"grey.tflite: not a pedcue, YOLOX.*\[1, 300, 300, 1\]"):
        load_detector(path, 1)


@pytest.mark.parametrize("kept_bytes", [0, 6, 8, 1000, 500_000, -2000])
def test_a_cut_file_is_refused_by_name(tmp_path, kept_bytes):
    path = tmp_path / "cut.tflite"
    path.write_bytes((default_bundle() / "detector.tflite").read_bytes()[:kept_bytes])
    with pytest.raises(PedcueError, match=r"cut.tflite: (not a TFLite|damaged)"):
        load_detector(path, 1)


def test_a_missing_file_and_a_folder_are_refused_by_name(tmp_path):
    for path in (tmp_path / "absent.tflite", tmp_path):
        with pytest.raises(PedcueError, match=path.name):
            load_detector(path, 1)


@pytest.mark.parametrize(
    "size_px", [(1920, 1080), (640, 480), (1080, 1920), (1224, 370), (8000, 100), (500, 500)]
)
def test_tiles_span_the_frame_from_side_to_side_with_no_gap(size_px):
    whole, *band = tiles(*size_px)
    band = np.array(band)
    assert whole.tolist() == [0, 0, *size_px]
    assert 1 <= len(band) <= 6
    assert (band[0, 0], band[-1, 2]) == pytest.approx((0, size_px[0]))
    assert (band[1:, 0] < band[:-1, 2]).all()
    assert band[0, 1] >= 0 and band[0, 3] <= size_px[1]


def test_merging_averages_one_person_and_keeps_a_neighbour():
    boxes = np.array([[10, 10, 50, 110], [14, 10, 54, 110], [40, 10, 80, 110], [-9, 0, -1, 50]])
    found = non_maximum_suppression(boxes, np.array([0.8, 0.8, 0.5, 0.9]), (200, 100))
    assert found.boxes.ravel() == pytest.approx([12, 10, 52, 100, 40, 10, 80, 100])
    assert found.scores == pytest.approx([0.8, 0.5])
