"""Bundles that load and run, and are still no good, are neither signed nor installed."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cryptography.hazmat.primitives import serialization as pem

import pedcue_trainer.simulate
from pedcue import Bundle, PedcueError, default_bundle
from pedcue.forest import layout
from pedcue.geometry.boxes import iou
from pedcue.update.manifest import Refused
from pedcue.update.selftest import backs, run_self_test, scene
from pedcue_trainer.export.signing import write_update
from pedcue_trainer.simulate.scenario import load_scenario
from pedcue_trainer.simulate.simulation import play
from pedcue_trainer.simulate.truth import true_boxes
from perception.test_detector_files import write_ssd


def blind(path):
    write_ssd(path, [[0.1, 0.2, 0.5, 0.3]], [[0, 0.02, 0]])


def seeing_things(path):
    corners = [[0.25, left, 0.6, left + 0.08] for left in np.arange(0.05, 0.9, 0.15)]
    write_ssd(path, corners, [[0, 0.95, 0]] * len(corners))


def with_sight_bias(bias, path):
    """The default street network, with its visibility head biased to one answer."""
    data = bytearray((default_bundle() / path.name).read_bytes())
    model = schema.ModelT.InitFromPackedBuf(data)
    (whole,) = (each for each in model.signatureDefs if each.signatureKey == b"whole")
    (sight,) = (each.tensorIndex for each in whole.outputs if each.name == b"sight")
    graph = model.subgraphs[whole.subgraphIndex]
    (last,) = (each for each in graph.operators if sight in each.outputs)
    model.buffers[graph.tensors[last.inputs[2]].buffer].data.view(np.int32)[0] = bias  # in `data`
    path.write_bytes(data)


def relabelled(source_bins, path):
    """The default forest, as if its yaw labels had been others."""
    fields, sections = layout.unpack((default_bundle() / path.name).read_bytes())
    histograms = sections["histograms"].reshape(-1, fields["bins"]).copy()
    bins = int(sections["axes"][0]["bins"])
    histograms[:, :bins] = source_bins(histograms[:, :bins])
    path.write_bytes(layout.pack(fields, sections | {"histograms": histograms}))


mirrored = partial(relabelled, lambda yaws: np.roll(yaws[:, ::-1], 1, axis=1))
reversed_ = partial(relabelled, lambda yaws: np.roll(yaws[:, ::-1], 1 + yaws.shape[1] // 2, axis=1))


def unsure(yaws):
    """As weak on simulated people as a model from a few hundred real crops."""
    return (0.05 * yaws + 0.95 * yaws.mean(axis=1, keepdims=True)).round()


faintly_mirrored = partial(relabelled, lambda yaws: unsure(np.roll(yaws[:, ::-1], 1, axis=1)))


def without_backs(yaws):
    """Each rear yaw gives its votes to the one in front that has the same outline."""
    bins, folded = yaws.shape[1], yaws.astype(np.int64)
    for rear in range(bins // 4 + 1, bins - bins // 4):
        folded[:, (bins // 2 - rear) % bins] += folded[:, rear]
        folded[:, rear] = 0
    return folded.clip(0, np.iinfo(yaws.dtype).max)


def edited(change, path):
    table = json.loads((default_bundle() / path.name).read_text())
    path.write_text(json.dumps(table | change(table)))


disbelieving = partial(edited, lambda t: {"existence": t["existence"] | {"prior": -50}})
inverted = partial(edited, lambda t: {"output_weights": [-w for w in t["output_weights"]]})


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("detector.tflite", blind, "finds 0 of the 12 people"),
        ("detector.tflite", seeing_things, r"sees \d+ people who are not"),
        ("detector.tflite", partial(with_sight_bias, -(1 << 24)), "calls the clear test scene"),
        ("detector.tflite", partial(with_sight_bias, 1 << 24), "does not notice a cover"),
        ("body.crpf", mirrored, "swaps left and right"),
        ("body.crpf", faintly_mirrored, "swaps left and right"),
        ("head.crpf", mirrored, "swaps left and right"),
        ("head.crpf", partial(relabelled, without_backs), "does not know the back of a head"),
        ("body.crpf", reversed_, "swaps front and back"),
        ("priors.json", disbelieving, "gives no warning in time"),
        ("crossing.json", inverted, "rates someone who crosses below"),
    ],
)
def test_a_broken_bundle_is_refused_at_signing_and_in_the_vehicle(
    unit, tmp_path, name, make, cause
):
    (models := tmp_path / "models").mkdir()
    make(models / name)
    secret = unit.key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    (tmp_path / "signing.key").write_bytes(secret)
    with pytest.raises(PedcueError, match=f"{name} {cause}"):
        write_update(models, tmp_path / "signing.key", 1, tmp_path / "stick")
    assert not (tmp_path / "stick").exists()
    with pytest.raises(Refused, match=rf"\(self_test\): {name} {cause}"):
        unit.install(unit.stick(1, {name: (models / name).read_bytes()}), run_self_test)


def test_an_unsure_but_honest_body_model_passes(tmp_path):
    relabelled(unsure, tmp_path / "body.crpf")
    scene.check(bundle := Bundle.load(tmp_path))
    assert 0 < scene.side_margins(bundle)["body"] < 0.06


def assert_wide_margin(bundle):
    counts = scene.score(bundle)
    assert counts.found >= 11
    assert counts.false_positives <= 1
    assert min(scene.side_margins(bundle).values()) > 0.5


def test_the_default_bundle_passes_by_a_wide_margin():
    assert_wide_margin(Bundle.load())


def test_yolox_passes_by_a_wide_margin(shared):
    assert_wide_margin(Bundle.load(detector=shared / "detectors/yolox_nano_416_fp16.tflite"))


def test_the_known_people_are_those_of_the_scenario():
    folder = Path(pedcue_trainer.simulate.__file__).parent / "scenarios"
    scenario = load_scenario(folder / "selftest.toml")
    assert iou(true_boxes(play(scenario)).boxes[0], scene.BOXES).diagonal().min() > 0.5
    headings_deg = [person.heading_deg for person in scenario.people]
    assert headings_deg == (-90 * scene.FACING_RIGHTWARD).tolist()

    scenario = load_scenario(folder / "selftest-backs.toml")
    assert iou(true_boxes(play(scenario)).boxes[0], backs.BOXES).diagonal().min() > 0.5
    assert [abs(each.heading_deg) < 90 for each in scenario.people] == backs.IS_BACK.tolist()
