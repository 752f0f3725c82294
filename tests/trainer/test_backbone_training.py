"""A recipe with a backbone, from the first step to the int8 file."""

import shutil

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from pedcue import Forest, default_bundle
from pedcue.forest import Axis, CropFrontEnd
from pedcue.forest.backbone import Backbone
from pedcue_trainer.backbone import job, training
from pedcue_trainer.backbone.network import LEVELS_PER_DEVIATION, BackboneNet, standardised
from pedcue_trainer.cli import group
from pedcue_trainer.data.samples import SIDE_ON, histogram, view_label
from pedcue_trainer.export.backbone import quantise_backbone
from pedcue_trainer.export.merge import only_axes, tree_counts
from pedcue_trainer.nn.checkpoints import Checkpoint
from pedcue_trainer.nn.mobilenet import MobileNet
from support.drawn_people import RECIPE, draw, write_folders

OWN_BACKBONE = '[stem]\nsteps = 30\nbackbone = ""\nchannels = 16\nlearning_rate = 0.02\n'
# As in the recipes that ship. With two plain splits, a view is lost if the first splits 1 from 3.
LEAVES = 'leaf_per_class = true\nloss = "softmax"\n'
DATA = '[[data]]\nformat = "folders"\npath = "crops"\nvalidation = ["1", "2"]\n'


def run(command, root, backbone=OWN_BACKBONE, recipe=RECIPE):
    (root / "mine.toml").write_text(
        recipe.replace("_px = 16", "_px = 24") + LEAVES + backbone + DATA
    )
    arguments = [command, str(root / "mine.toml"), "--out", str(root / "run")]
    return CliRunner().invoke(group, arguments, catch_exceptions=False).output


def saved_step(path):
    return torch.load(path)["step"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("stem")
    write_folders(root / "crops")
    output = run("fit", root)
    assert "Validation of yaw: 100.0% right" in output
    assert "by the backbone's linear layer" in output
    return root


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def test_compile_needs_neither_data_nor_the_training_state(trained, copy):
    shutil.rmtree(copy / "crops")
    for name in ("stem.pt", "body.crpf"):
        (copy / "run" / name).unlink()
    run("compile", copy)
    assert (copy / "run/body.crpf").read_bytes() == (trained / "run/body.crpf").read_bytes()
    assert "yaw, int8: 100.0% right" in run("evaluate", trained)


def test_an_interrupted_backbone_resumes_to_the_same_file(trained, tmp_path, monkeypatch):
    save = Checkpoint.save

    def save_and_stop(checkpoint, step):
        save(checkpoint, step)
        raise KeyboardInterrupt

    shutil.copytree(trained / "crops", tmp_path / "crops")
    with monkeypatch.context() as patch:
        patch.setattr(job, "SAVE_EVERY_STEPS", 13)
        patch.setattr(Checkpoint, "save", save_and_stop)
        assert "Aborted" in run("fit", tmp_path)
    assert saved_step(tmp_path / "run/stem.pt") == 13
    run("fit", tmp_path)
    assert (tmp_path / "run/body.crpf").read_bytes() == (trained / "run/body.crpf").read_bytes()


def test_more_steps_train_the_backbone_on_and_grow_new_trees(trained, copy):
    run("fit", copy, OWN_BACKBONE.replace("30", "33"))
    assert saved_step(copy / "run/stem.pt") == 33
    assert (copy / "run/body.crpf").read_bytes() != (trained / "run/body.crpf").read_bytes()


def test_a_checkpoint_of_another_network_is_refused(copy):
    assert "is for another input" in run("fit", copy, OWN_BACKBONE.replace("16", "8"))
    (copy / "run/stem.pt").write_bytes(b"half")
    assert "stem.pt: damaged" in run("fit", copy)


def test_new_trees_grow_on_the_backbone_of_a_compiled_model(trained, copy):
    taken = f'[stem]\nmodel = "{trained}/run/body.crpf"\n'
    assert "yaw: 100.0% right" in run("fit", copy, taken)
    ours, theirs = (
        Forest.load(root / "run/body.crpf").backbone.sections for root in (copy, trained)
    )
    np.testing.assert_array_equal(ours["stem_weights"], theirs["stem_weights"])
    wider = RECIPE.replace("width_px = 16", "width_px = 32")
    assert "input must be 24x24 pixels" in run("fit", copy, taken, wider)


@torch.no_grad()
def test_the_int8_backbone_gives_the_channels_of_the_float_one():
    torch.manual_seed(0)
    rng, front = np.random.default_rng(0), CropFrontEnd(24, 21)
    crops = np.stack([draw(yaw_deg, rng)[:, :21] for yaw_deg in range(0, 360, 6)])
    network = BackboneNet(MobileNet(), (24, 21), 16, 12, 0)
    layers = network.layers.eval()
    images = standardised(front.features(crops))
    for module in layers.modules():  # untrained, its signal would fade to nothing
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    sections, scale = quantise_backbone(layers, images, 1 / LEVELS_PER_DEVIATION)
    exact = layers(images).permute(0, 2, 3, 1).numpy()
    error = Backbone(front, sections).features(crops) * scale - exact
    assert error.std() < 0.15 * (exact - exact.mean(axis=0)).std()


def test_a_side_label_takes_the_side_that_the_model_sees_and_a_clear_label_does_not():
    axis = Axis("yaw", "circular", 12, 0, 30)
    wanted = torch.tensor(
        np.array([histogram(axis, each) for each in (SIDE_ON, view_label("left"))])
    )
    sees_right = torch.tensor(histogram(axis, view_label("right"))).expand(2, -1) + 0.002
    side, left = training.resolve_side(axis, wanted, sees_right)
    assert side[1:6].sum() > 0.95 and side.sum() == pytest.approx(1)
    assert left[7:].sum() > 0.95


def test_a_teacher_answers_where_labels_are_silent_but_not_for_background():
    axes = [Axis("yaw", "circular", 4, 0, 90), Axis("is", "class", 2, classes=("background", "it"))]
    labels = [torch.tensor([[0.0] * 4, [1, 0, 0, 0], [0] * 4]), torch.zeros(3, 2)]
    answers = [torch.tensor([[0.0, 0, 1, 0]] * 3), torch.tensor([[0.0, 1], [0, 1], [1, 0]])]
    unlabelled, labelled, background = training.soft_targets(axes, labels, answers)[0].tolist()
    assert unlabelled == [0, 0, 1, 0]
    assert labelled == pytest.approx([0.25, 0, 0.75, 0])
    assert background == [0] * 4


def test_a_backbone_goes_on_under_a_teacher_which_is_then_no_longer_needed(copy):
    taught = OWN_BACKBONE.replace("30", "32") + "teacher_steps = 2\nbatch = 8\n"
    assert "Validation of yaw: 100.0% right" in run("fit", copy, taught)
    assert saved_step(copy / "run/teacher.pt") == 2
    (copy / "run/teacher.pt").unlink()
    assert "Validation of yaw: 100.0% right" in run("fit", copy, taught)
    assert not (copy / "run/teacher.pt").exists()


def test_a_kept_axis_answers_as_it_did_without_the_trees_of_the_others():
    model = (default_bundle() / "body.crpf").read_bytes()
    whole = Forest(model)
    kept = Forest(only_axes(model, [whole.axes[0]], model))
    assert tree_counts(only_axes(model, [whole.axes[0]], model))[1:] == [0] * (len(whole.axes) - 1)
    crops = np.random.default_rng(0).integers(0, 256, (3, 160, 80, 3), np.uint8)
    assert kept.predict(crops).probabilities == pytest.approx(whole.predict(crops).probabilities)
