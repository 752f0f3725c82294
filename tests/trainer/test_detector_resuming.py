"""A street network's run resumes only from work that was done for the same recipe and data."""

import shutil
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import torch
from safetensors.torch import save_file

from pedcue import PedcueError
from pedcue_trainer.data.jaad import JaadClip
from pedcue_trainer.detector import adapting, job, weights
from pedcue_trainer.detector.data import cutouts, dataset, rendered, streets
from pedcue_trainer.detector.data.cache import LabelledImage
from pedcue_trainer.detector.data.teachers import Teachers
from pedcue_trainer.detector.model import training
from pedcue_trainer.detector.model.network import StreetNet
from pedcue_trainer.detector.recipe import Training, load_recipe
from support.pictures import BOX, FIGURE, NO_BOXES, person_picture, white_person_on_black

RECIPE = """
kind = "detector"
seed = 0
training = {steps = 2, network = "slim", start_from = "first.safetensors", learning_rate = 0.001}
sight = {pictures = 4}
export = {calibration_images = 1}
[data]
teacher = "teacher.tflite"
photos = "coco"
photo_labels = "coco_labels"
jaad = "jaad"
camvid = "camvid"
empty_roads = ["empty"]
rendered_streets = 0
folders = [{path = "drive"}, {path = "own", labels = "own"}]
"""
PICTURES = "coco/a coco/b jaad/a camvid/train/a camvid/trainannot/a empty/a drive/a own/a"
LABELLED = LabelledImage(white_person_on_black(), BOX, NO_BOXES)


def paint(path, level=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("RGB", (64, 48), (level,) * 3).save(path)


def change(path, before, after):
    path.write_text(path.read_text().replace(before, after))


@pytest.fixture
def made(tmp_path, monkeypatch):
    """Sets out `mine.toml` with every kind of data. Gives the sources that were read."""
    (tmp_path / "mine.toml").write_text(RECIPE)
    for name in PICTURES.split():
        paint(tmp_path / f"{name}.png")
    (tmp_path / "coco_labels/boxes").mkdir(parents=True)
    for name in ("coco_labels/boxes/a", "coco_labels/boxes/b", "own/a"):
        (tmp_path / f"{name}.txt").write_text("0 0.5 0.5 0.2 0.6\n")
    (tmp_path / "teacher.tflite").write_text("one")
    shutil.copy(weights.default_weights("slim"), tmp_path / "first.safetensors")
    clip = JaadClip("clip", tmp_path / "jaad/a.png", 1, (64, 48), [])
    monkeypatch.setattr(dataset, "Jaad", lambda _: SimpleNamespace(clips=lambda _: [clip]))
    names = set()

    def stand_in(module, name, item):
        def source(*_):
            names.add(name)
            yield item

        monkeypatch.setattr(module, name, source)

    for name in ("from_footage", "from_jaad", "from_camvid", "from_empty_road"):
        stand_in(streets, name, lambda: LABELLED)
    stand_in(cutouts, "from_photos", FIGURE)
    stand_in(rendered, "cutouts", FIGURE)
    return names


def checkpoint_of(module, run, monkeypatch):
    """Stops `run` where it would begin to train."""

    def stop(network, dataset, plan, seed, path, *_):
        raise KeyboardInterrupt(path)

    monkeypatch.setattr(module, "train", stop)
    with pytest.raises(KeyboardInterrupt) as stopped:
        run()
    return stopped.value.args[0]


def test_each_cache_is_filled_again_only_when_what_it_holds_has_changed(made, tmp_path):
    def filled():
        made.clear()
        dataset.read_dataset(load_recipe(path := tmp_path / "mine.toml"), path, tmp_path / "cache")
        return made

    assert len(filled()) == 6 and not filled()
    for name, source in (
        ("coco/a", "from_photos"),
        ("jaad/a", "from_jaad"),
        ("camvid/trainannot/a", "from_camvid"),
        ("empty/a", "from_empty_road"),
        ("drive/a", "from_footage"),
    ):
        paint(tmp_path / f"{name}.png", 200)
        assert filled() == {source}
    (tmp_path / "coco_labels/boxes/b.txt").unlink()
    assert filled() == {"from_photos"}
    change(tmp_path / "mine.toml", "seed = 0", "seed = 1")
    assert filled() == {"cutouts"}
    change(tmp_path / "teacher.tflite", "one", "two")
    assert filled() == {"from_footage", "from_jaad", "from_camvid", "from_empty_road"}


def test_fit_resumes_only_the_same_recipe_and_data(made, tmp_path, monkeypatch):
    def checkpoint():
        return checkpoint_of(job, lambda: job.fit(recipe, tmp_path / "run"), monkeypatch)

    recipe = tmp_path / "mine.toml"
    seen = {checkpoint()}
    change(recipe, "steps = 2", "steps = 3")
    change(recipe, "pictures = 4", "pictures = 5")
    change(recipe, "export = {", "export = {score_gain = 2.0, ")
    shutil.rmtree(tmp_path / "run/cache")
    assert checkpoint() in seen
    for edit in (
        (tmp_path / "coco_labels/boxes/b.txt").unlink,
        lambda: change(tmp_path / "own/a.txt", "0.6", "0.7"),
        lambda: paint(tmp_path / "own/a.png", 200),
        lambda: change(recipe, 'camvid = "camvid"', ""),
        lambda: change(recipe, "0.001", "0.002"),
        lambda: shutil.copy(weights.default_weights("full"), tmp_path / "first.safetensors"),
    ):
        edit()
        path = checkpoint()
        assert path not in seen
        seen.add(path)


def test_compile_takes_only_the_weights_of_its_own_recipe(made, tmp_path, monkeypatch):
    probed = []
    prober = SimpleNamespace(
        cached_samples=lambda count, seed, draft: probed.append(draft) or (),
        plain_samples=lambda *_: (),
    )
    monkeypatch.setattr(job, "VisibilitySampler", lambda *_: prober)
    monkeypatch.setattr(job, "load_detector", lambda *_: SimpleNamespace(describe=str))
    for name in ("train", "train_visibility", "write_tflite"):
        monkeypatch.setattr(job, name, lambda *_: None)
    job.fit(recipe := tmp_path / "mine.toml", run := tmp_path / "run")
    change(recipe, "export = {", "export = {score_gain = 2.0, ")
    job.compile_model(recipe, run)
    change(recipe, 'camvid = "camvid"', "")
    with pytest.raises(PedcueError, match="no finished run"):
        job.compile_model(recipe, run)
    job.fit(recipe, run)
    assert probed[0].parent != probed[1].parent


def test_compile_refuses_a_run_of_0_2_0_whose_weights_lack_visibility(made, tmp_path):
    (run := tmp_path / "run").mkdir()
    np.savez(run / "calibration.npz", whole=[], band=[])
    state = StreetNet("full").state_dict()
    save_file(
        {name: each.contiguous() for name, each in state.items() if "visibility" not in name},
        run / "weights.safetensors",
    )
    with pytest.raises(PedcueError, match="no finished run"):
        job.compile_model(tmp_path / "mine.toml", run)


def test_more_steps_train_further_and_fewer_start_afresh(tmp_path):
    pictures = dataset.StreetDataset([dataset.PictureSource([person_picture(tmp_path)])])
    starts, path = [], tmp_path / "checkpoint.pt"
    for steps, started in ((1, 1), (2, 1), (1, 2)):
        training.train(
            StreetNet("slim"), pictures, Training(steps), 0, path, lambda: starts.append(None)
        )
        assert (torch.load(path)["step"], len(starts)) == (steps, started)


def test_adapt_resumes_only_the_same_footage_and_teacher(tmp_path, monkeypatch):
    def labelled(teachers, image):
        return LabelledImage(image, np.float32([[9, 9, 20, int(teacher.read_text())]]), NO_BOXES)

    def checkpoint(size="slim"):
        def run():
            adapting.adapt(footage, tmp_path / "out", size, Teachers(teacher), 20, 1)

        return checkpoint_of(adapting, run, monkeypatch)

    monkeypatch.setattr(Teachers, "labelled", labelled)
    for path in (footage := [tmp_path / f"{index}.png" for index in range(20)]):
        paint(path)
    (teacher := tmp_path / "teacher.tflite").write_text("30")
    first = checkpoint()
    assert checkpoint() == first
    paint(footage[0], 200)
    other_footage = checkpoint()
    teacher.write_text("40")
    assert len({first, other_footage, checkpoint(), checkpoint("full")}) == 4
