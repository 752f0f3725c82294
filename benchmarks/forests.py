"""Crop, node, net and forest, each beside its peer."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from footage import real_people
from peers import DenseNets, in_litert, in_onnx_runtime
from timing import cycling, interleaved

import pedcue
from pedcue.forest import Forest, _native, active_kernel, layout, resample
from pedcue.forest.backbone import brighter_to_the_right

BODY = pedcue.default_bundle() / "body.crpf"
SOURCES = Path(__file__).parents[1] / "edge/pedcue/forest/c"


def crop_rows(forest, people):
    height, width, _ = forest.input_shape
    regions = [(image, forest.front.regions(box).astype(int)) for image, box in people]

    def with_opencv(turn):
        image, (left, top, right, bottom) = regions[turn % len(regions)]
        cv2.resize(image[top:bottom, left:right], (width, height), interpolation=cv2.INTER_AREA)

    cv2.setNumThreads(1)
    calls = {
        "ours": lambda i: resample(*regions[i % len(regions)], (height, width)),
        "cv": with_opencv,
    }
    yield "Crop and resize: OpenCV's area average", *interleaved(calls).values()


def node_rows(folder):
    others = [SOURCES / name for name in ("loader.c", "backbone.c", "channels.c", "kernels.c")]
    source, program = Path(__file__).with_name("kernel_rate.c"), folder / "kernel_rate"
    subprocess.run(["cc", "-O3", f"-I{SOURCES}", source, *others, "-o", program], check=True)
    for line in subprocess.check_output([program, BODY], text=True).splitlines():
        name, ours_s, limit_s, size = line.split()
        yield (
            f"Node kernel {name}, {size} bytes: contiguous dot product",
            float(ours_s),
            float(limit_s),
        )


def first_net(data):
    """A file with the backbone, and only the root net of the first tree."""
    fields, file = layout.unpack(data)
    groups = file["groups"][: file["nets"]["first_group"][1]]
    steps, outputs = int(groups["steps"].sum()), int(file["nets"]["outputs"][0])
    kept = Forest(data).backbone.sections | {
        "axes": file["axes"][:1],
        "text": list(b"yaw"),
        "roots": [0],
        "nets": file["nets"][:1],
        "children": np.arange(outputs) + 1,
        "groups": groups,
        "offsets": file["offsets"][:steps],
        "weights": file["weights"][:steps],
        "histograms": layout.HISTOGRAM_ONE * np.eye(outputs + 1, outputs, -1),
    }
    return layout.pack(fields | {"bins": outputs}, kept)


def dense_rows(label, data, features, folder):
    """From the backbone's channels on. The peers get theirs quantised for nothing."""
    walk = partial(_native.CheckedFile(data).vote, kernel=active_kernel())
    for batch in (1, 8):
        batches = features.reshape(-1, batch, *features.shape[1:])
        examples = list(batches.reshape(len(batches), batch, -1).astype(np.float32))
        module = DenseNets(data, features[0].size)
        calls = {"ours": cycling(walk, batches)}
        for name, convert in {"LiteRT": in_litert, "ONNX Runtime": in_onnx_runtime}.items():
            prepare, run = convert(module, examples[:8], folder)
            calls[name] = cycling(run, [prepare(each) for each in examples])
        spans_s = interleaved(calls)
        ours_s, peer = spans_s.pop("ours"), min(spans_s, key=spans_s.get)
        yield f"{label}, {batch} at a time: dense int8 in {peer}", ours_s, spans_s[peer]


def linear_rows(forest, crops):
    """`pedcue-train fit` prints the accuracy of both."""
    bins = sum(axis.bins for axis in forest.axes)
    matrix = np.ones((np.prod(forest.backbone.feature_shape), bins), np.float32)

    def linear(batch):
        features = forest.backbone.features(batch, brighter_to_the_right(batch))
        return features.reshape(len(batch), -1) @ matrix

    batches = crops.reshape(-1, 8, *forest.input_shape)
    calls = {"ours": cycling(forest.histograms, batches), "linear": cycling(linear, batches)}
    yield "Stem and forest, 8 at a time: stem and linear layer", *interleaved(calls).values()


def rows():
    forest, people = Forest.load(BODY), real_people()
    crops = np.concatenate([forest.front.crops(*person) for person in people])
    with tempfile.TemporaryDirectory() as folder:
        yield from crop_rows(forest, people)
        yield from node_rows(Path(folder))
        yield from linear_rows(forest, crops)
        features = forest.backbone.features(crops)
        yield from dense_rows("CRPnet", first_net(BODY.read_bytes()), features, Path(folder))
        yield from dense_rows("CRPforest", BODY.read_bytes(), features, Path(folder))
