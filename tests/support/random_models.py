"""Valid .crpf files with random contents, which reach corners that trained models do not."""

import numpy as np

from pedcue.forest import CropFrontEnd, layout
from pedcue_trainer.export.layers import Layer, LayerSections

BINS = 6
FRONTS = {
    "pixels": CropFrontEnd(9, 7),
    "gradients": CropFrontEnd(12, 8, "gradients", 2),
    "grey": CropFrontEnd(8, 11, "grey"),
    "hog": CropFrontEnd(13, 16, "hog", 3),
}


def random_layer(rng, rows, inputs, shift):
    """Half the weights sit at the ends of their range, where a kernel would saturate."""
    weights = rng.integers(-256, 256, (rows, inputs)).clip(-128, 127).astype(np.int8)
    for row in weights:
        row[: rng.integers(inputs)] = 0
    weights[0], weights[-1] = 127, -128
    bias = rng.integers(-3000, 3000, rows) - 40 * weights.sum(axis=1)
    return Layer(weights, bias, rng.integers(shift, shift + 3, rows))


def random_backbone(rng, depth):
    """One layer of each kind, which halve the rows and columns and end in 8 channels."""
    layers = [
        (layout.CONVOLUTION, 3, 2, 8, 0, True, -128, 1.0),
        (layout.DEPTHWISE, 5, 1, 8, 0, False, 5, 2.0),
        (layout.SUM, 1, 1, 8, 1, False, -20, 3.0),
        (layout.CONVOLUTION, 1, 1, 8, 0, True, 0, 1.5),
    ]
    return {
        "stem_layers": layers,
        "stem_rows": [(rng.integers(-3000, 9000), rng.uniform(0.002, 0.006)) for _ in range(24)],
        "stem_weights": rng.integers(-127, 128, 8 * (9 * depth + 25 + 8)),
    }


def random_parts(splits="nets", channels="gradients", seed=0, backbone=False):
    rng, front = np.random.default_rng(seed), FRONTS[channels]
    rows, columns, depth = front.feature_shape
    learned = random_backbone(rng, depth) if backbone else {}
    if backbone:
        rows, columns, depth = -(-rows // 2), -(-columns // 2), 8
    features, layers, nodes, leaves = rows * columns * depth, LayerSections(), 3, 7
    fields = {"front": front.record, "crop_height": 1.0, "bins": BINS}
    fields["splits"] = layout.SPLITS.index(splits)
    sections = {"axes": [(1, BINS, 0, 360 / BINS)], "text": list(b"yaw"), "roots": [0, 1]}
    sections["mirror"] = -np.arange(BINS) % BINS
    if splits == "nets":
        fields["min_reach"] = 300
        sections["nets"], sections["children"] = [], []
        for net in range(nodes):
            first_group, first_child = len(layers.groups), len(sections["children"])
            groups = layers.add(random_layer(rng, 10, features, 8))
            layers.add(random_layer(rng, 5, 10, 4))
            sections["nets"].append((first_group, first_child, groups, 5))
            sections["children"] += rng.integers(net + 1, nodes + leaves, 5).tolist()
    else:
        if splits == "thresholds":
            fields["projection_groups"] = layers.add(random_layer(rng, 4, features, 2))
        else:
            fields["boxes_per_test"] = 2
            values = (rows + 1) * (columns + 1) * depth
            sections["boxes"] = [(rng.integers(values, size=4), sign) for sign in (1, -1) * 4]
        sections["tests"] = [(i, 0, rng.integers(i + 1, nodes + leaves, 2)) for i in range(nodes)]
    histograms = leaves + nodes * (splits == "nets")
    sections["histograms"] = rng.integers(65536, size=(histograms, BINS))
    return fields, sections | layers.sections() | learned


def random_model(splits="nets", channels="gradients", seed=0, backbone=False):
    return layout.pack(*random_parts(splits, channels, seed, backbone))


def every_kind():
    return {
        f"{splits} on {channels}": random_model(splits, channels)
        for splits in layout.SPLITS
        for channels in FRONTS
    } | {
        f"{splits} on a stem": random_model(splits, "pixels", backbone=True)
        for splits in layout.SPLITS
    }


def hard_crops(shape, count=37, seed=0):
    """Noise, and the flat and chequered crops that drive channels to their limits."""
    crops = np.random.default_rng(seed).integers(256, size=(count, *shape), dtype=np.uint8)
    crops[0], crops[1] = 0, 255
    crops[2] = 255 * (np.indices(shape)[:2].sum(axis=0) // 2 % 2)
    crops[3:10] //= 16
    return crops
