import shutil
from itertools import islice

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from safetensors.torch import load_file

from pedcue import PedcueError, default_bundle
from pedcue.perception.detector import load_detector
from pedcue.perception.detector.grids import BOX_CODE_OFFSET, BOX_CODE_STRIDES
from pedcue.perception.detector.street import WHOLE_STRIDES
from pedcue.sources.video import read_video
from pedcue_trainer.cli import group
from pedcue_trainer.cli.adapt import _conclude
from pedcue_trainer.detector import adapting, job, weights
from pedcue_trainer.detector.augment.drawing import Batch
from pedcue_trainer.detector.data.dataset import PictureSource, StreetDataset
from pedcue_trainer.detector.export import write_tflite
from pedcue_trainer.detector.model import training
from pedcue_trainer.detector.model.loss import detection_loss, ground_loss
from pedcue_trainer.detector.model.network import People, StreetNet
from pedcue_trainer.detector.recipe import Training, default_recipe
from pedcue_trainer.evaluate.detection import OUTCOME
from pedcue_trainer.nn.optimisers import WarmupStableDecay
from support.pictures import NO_BOXES, person_picture, white_person_on_black

DEMO, TEACHER = default_bundle().parent / "demo.mp4", default_bundle() / "detector.tflite"


def outputs_for(box, logit=-12.0):
    """What a network would give if each of its cells saw `box`."""
    outputs = People([], [])
    for stride in WHOLE_STRIDES:
        y, x = (np.mgrid[: 128 // stride, : 128 // stride] + 0.5) * stride
        reach = np.stack([x - box[0], y - box[1], box[2] - x, box[3] - y]) / stride
        codes = (reach[None] - BOX_CODE_OFFSET) / BOX_CODE_STRIDES
        outputs.codes.append(torch.tensor(codes, requires_grad=True))
        outputs.logits.append(torch.full((1, 1, *x.shape), logit))
    return outputs


def batch_of(people=NO_BOXES, ignored=NO_BOXES, road=0.0, horizon_px=np.nan):
    people, ignored = (
        torch.tensor(np.vstack([each, [[-1e3] * 4]])[None]).float() for each in (people, ignored)
    )
    return Batch(
        torch.zeros(1),
        people,
        ignored,
        torch.tensor(road).expand(1, 8, 8),
        torch.tensor([horizon_px]),
    )


def test_the_loss_pulls_a_shifted_box_back():
    box = np.array([40, 30, 60, 80], np.float32)
    outputs = outputs_for(box + 4)
    detection_loss(outputs, batch_of(box[None])).backward()
    descent = -outputs.codes[0].grad.sum((0, 2, 3))
    assert descent.sign().tolist() == [1, 1, -1, -1]  # left and top outward, the others inward


def test_firing_costs_on_an_empty_street_but_not_in_an_ignored_area():
    outputs = outputs_for([0, 0, 1, 1], logit=2.0)
    assert detection_loss(outputs, batch_of()) > 1
    everywhere = np.array([[0, 0, 128, 128]], np.float32)
    assert detection_loss(outputs, batch_of(NO_BOXES, everywhere)) == 0


def test_the_ground_is_taught_only_where_it_is_known():
    outputs = torch.full((1, 5, 4, 4), -9.0)
    outputs[:, :, 2:] = 9.0
    street = batch_of(road=np.repeat(np.float32([0, 1]), 32).reshape(8, 8), horizon_px=16.0)
    assert ground_loss(outputs, street) < 0.01
    assert ground_loss(-outputs, street) > 9
    assert ground_loss(-outputs, batch_of()) == 0


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SAVE_EVERY_STEPS", 2)
    dataset, update = (
        StreetDataset([PictureSource([person_picture(tmp_path)])]),
        WarmupStableDecay.update,
    )

    def run(name, interrupt_at=None):
        def update_or_interrupt(optimiser, step):
            if step == interrupt_at:
                raise KeyboardInterrupt
            update(optimiser, step)

        monkeypatch.setattr(WarmupStableDecay, "update", update_or_interrupt)
        torch.manual_seed(0)
        training.train(network := StreetNet("slim"), dataset, Training(steps=4), 0, tmp_path / name)
        return network.state_dict()

    with pytest.raises(KeyboardInterrupt):
        run("resumed.pt", interrupt_at=3)
    torch.testing.assert_close(run("resumed.pt", interrupt_at=0), run("whole.pt"), rtol=0, atol=0)


def test_a_slim_network_starts_from_the_first_channels_of_a_full_one_but_not_the_reverse():
    weights.load_weights(slim := StreetNet("slim"), weights.default_weights("full"))
    name = "backbone.to_stride_8.0.conv.weight"
    full = load_file(weights.default_weights("full"))[name].float()
    assert torch.equal(slim.state_dict()[name], full[:48, :24])
    with pytest.raises(PedcueError, match=r"slim\.safetensors.*this wide"):
        weights.load_weights(StreetNet("full"), weights.default_weights("slim"))


@pytest.mark.parametrize("size", ["full", "slim"])
def test_each_default_network_has_its_recipe(size):
    assert default_recipe(size).training.network == size


@pytest.fixture
def recipe(tmp_path):
    """A folder with labels and a video with none."""
    for folder in ("photos", "drive"):
        (tmp_path / folder).mkdir()
    Image.fromarray(white_person_on_black()).save(tmp_path / "photos/one.png")
    (tmp_path / "photos/one.txt").write_text("0 0.383 0.475 0.1 0.45\n")
    shutil.copy(DEMO, tmp_path / "drive")
    path = tmp_path / "tiny.toml"
    path.write_text(f"""
        kind = "detector"
        training = {{steps = 2, start_from = "default"}}
        sight = {{pictures = 4, epochs = 4}}
        export = {{width_px = 128, height_px = 128, calibration_images = 2}}
        [data]
        teacher = "{TEACHER}"
        rendered_streets = 4
        rendered_people = 1
        folders = [
            {{path = "photos", labels = "photos", kind = "photo"}},
            {{path = "drive", frames_per_s = 1}},
        ]
    """)
    return path


@pytest.mark.slow
def test_fit_leaves_an_int8_file_that_the_runtime_loads(recipe, tmp_path):
    result = CliRunner().invoke(group, ["fit", str(recipe), "--out", str(tmp_path / "run")])
    assert result.exit_code == 0, result.exception
    for name, kind in (("detector.tflite", "int8"), ("detector_float.tflite", "float32")):
        network = load_detector(tmp_path / "run" / name, 1)
        assert f"64x64 for the frame and 128x64 for the horizon, {kind}" in network.describe()
        found = network.detect(white_person_on_black())
        maps = network.whole_pass(white_person_on_black()).maps
        assert found.boxes.shape[1] == 4
        assert maps.road.shape == (12, 16)
    before, after = (
        load_file(each)
        for each in (weights.default_weights("full"), tmp_path / "run/weights.safetensors")
    )
    change = (before["far.0.lateral.conv.weight"] - after["far.0.lateral.conv.weight"]).abs()
    assert change.max() < 0.001


def test_compiling_with_no_finished_run_says_so(recipe, tmp_path):
    with pytest.raises(PedcueError, match="no finished run"):
        job.compile_model(recipe, tmp_path)


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"half a file")
    with pytest.raises(PedcueError, match=r"checkpoint.pt: damaged"):
        training.train(
            StreetNet("slim"), StreetDataset([]), Training(1), 0, tmp_path / "checkpoint.pt"
        )


def test_another_programs_model_in_the_folder_is_left_alone(recipe, tmp_path):
    (tmp_path / "detector.tflite").write_bytes(b"someone's only copy")
    with pytest.raises(PedcueError, match=r"detector.tflite.*--force"):
        job.fit(recipe, tmp_path)
    (tmp_path / "detector.tflite").write_bytes((default_bundle() / "detector.tflite").read_bytes())
    with pytest.raises(PedcueError, match="no finished run"):
        job.compile_model(recipe, tmp_path)


def test_a_misspelt_key_is_refused_by_name(recipe, tmp_path):
    recipe.write_text(recipe.read_text().replace("frames_per_s", "frames_per_second"))
    with pytest.raises(PedcueError, match=r"tiny.toml.*frames_per_second"):
        job.fit(recipe, tmp_path / "run")


def test_a_recipe_with_no_streets_is_refused(recipe, tmp_path):
    text = recipe.read_text().replace("streets = 4", "streets = 0")
    recipe.write_text(text.replace('{path = "drive", frames_per_s = 1},', ""))
    with pytest.raises(PedcueError, match="no streets"):
        job.fit(recipe, tmp_path / "run")


def test_held_out_frames_are_stretches_that_no_trained_frame_touches():
    shown, held_out = adapting.split(list(range(100)))
    assert held_out == [*range(20, 30), *range(70, 80)]
    assert len(shown) == 76 and min(abs(a - b) for a in shown for b in held_out) == 2


@pytest.mark.slow
def test_adapting_changes_only_how_people_are_found_and_reports_on_it(tmp_path, caplog):
    (broken := tmp_path / "broken.mp4").write_bytes(b"no video" * 100)
    line = f"--out {tmp_path} --network slim --teacher {TEACHER} --frames 60 --steps 3"
    result = CliRunner().invoke(group, ["adapt", str(broken), str(DEMO), *line.split()])
    assert result.exit_code == 1, result.exception
    assert "1 of 2 files could not be read" in result.stderr
    assert "broken.mp4: not a video" in caplog.text
    assert "model-labelled people" in result.stdout and "| recall" in result.stdout
    before, after = (
        load_file(each) for each in (weights.default_weights("slim"), tmp_path / weights.FILE_NAME)
    )
    changed = {
        name.partition(".")[0] for name in before if not torch.equal(before[name], after[name])
    }
    assert changed == {"far", "near"}
    (model,) = tmp_path.rglob("detector.tflite")
    assert (model.parent == tmp_path) == ("is better than" in result.stdout)
    assert "street network" in load_detector(model, 1).describe()


@pytest.mark.parametrize(("count", "complaint"), [(5, "5 frames in all"), (25, "finds 0 people")])
def test_footage_that_can_teach_nothing_is_refused(tmp_path, count, complaint):
    (tmp_path / "frames").mkdir()
    for index in range(count):
        Image.new("RGB", (64, 48), (90, 90, 90)).save(tmp_path / f"frames/{index}.png")
    line = f"adapt {tmp_path / 'frames'} --out {tmp_path / 'out'} --teacher {TEACHER}"
    result = CliRunner().invoke(group, line.split())
    assert result.exit_code == 1 and complaint in result.stderr


def test_a_worse_result_is_called_so_and_set_aside(capsys, tmp_path):
    before = np.zeros(40, OUTCOME)
    before["who"], before["score"] = np.arange(40).astype(str), 0.9
    before["labelled"] = before["counted"] = before["reported"] = True
    after = before.copy()
    after["reported"][:10] = False
    (model := tmp_path / "detector.tflite").touch()
    _conclude(adapting.Adaptation(model, 80, 20, after, before))
    assert "is better" in capsys.readouterr().out and model.exists()
    _conclude(adapting.Adaptation(model, 80, 20, before, after))
    assert "WORSE" in capsys.readouterr().out
    assert list(tmp_path.rglob("*.tflite")) == [tmp_path / "unproven/detector.tflite"]


@pytest.mark.slow
def test_a_network_straight_from_training_compiles_to_one_that_finds_the_same_people(tmp_path):
    dataset, recipe = (
        StreetDataset([PictureSource([person_picture(tmp_path)])]),
        default_recipe("slim"),
    )
    weights.load_weights(network := StreetNet("slim"), weights.default_weights("slim"))
    training.train(network, dataset, Training(steps=0), 0, tmp_path / "checkpoint.pt")
    frames = np.stack([frame.image for frame in islice(read_video(DEMO), 0, 60, 10)])
    calibration = dict.fromkeys(("whole", "band"), frames[:, 100::3, ::3])
    write_tflite(network, recipe.export, calibration, tmp_path / "slim.tflite")
    shipped, fresh = (
        load_detector(path, 1).detect(frames[-1])
        for path in (default_bundle() / "slim.tflite", tmp_path / "slim_float.tflite")
    )
    assert fresh.scores[0] > 0.5
    assert np.abs(fresh.boxes - shipped.boxes[0]).max(axis=1).min() < 4


def test_an_empty_label_file_is_refused(recipe, tmp_path):
    (tmp_path / "empty.jsonl").write_text("\n")
    recipe.write_text(recipe.read_text().replace('labels = "photos"', 'labels = "empty.jsonl"'))
    with pytest.raises(PedcueError, match=r"empty\.jsonl: lists no picture"):
        job.fit(recipe, tmp_path / "run")
