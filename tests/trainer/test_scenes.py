"""From whole pictures to samples of people, riders and false boxes."""

import numpy as np
import PIL.Image
import pytest
from msgspec.structs import replace

from pedcue import PedcueError
from pedcue.records import Detections
from pedcue_trainer.data import from_scenes
from pedcue_trainer.data.dataset import load_dataset
from pedcue_trainer.data.scenes import Scene
from pedcue_trainer.recipes.schema import AxisTable, Recipe, ScenesSource, Split

WALKER, RIDER, POST = [10, 20, 30, 80], [60, 20, 85, 70], [150, 10, 160, 60]
BICYCLE = [45, 45, 100, 82]


def boxes(*rows):
    return np.array(rows, np.float32)


def test_a_box_is_false_only_if_it_is_clear_of_everyone_and_large_enough_to_be_labelled():
    image, crowd = np.zeros((100, 200, 3), np.uint8), [110, 0, 140, 90]
    scene = Scene("", "", image, boxes(WALKER), boxes(RIDER), ignored=boxes(crowd))
    torso, in_crowd, speck = [12, 30, 28, 50], [115, 10, 130, 60], [180, 50, 182, 55]
    verdicts = scene.judge(boxes(WALKER, RIDER, POST, torso, in_crowd, speck))
    assert verdicts == ["pedestrian", "cyclist", "background", *["unclear"] * 3]


class Scripted:
    calls = 0

    def detect(self, image):
        self.calls += 1
        return Detections(boxes(WALKER, POST), np.ones(2))


def yolo(kind, box):
    left, top, right, bottom = np.divide(box, [200, 100] * 2)
    return f"{kind} {(left + right) / 2} {(top + bottom) / 2} {right - left} {bottom - top}\n"


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A recipe over ten photos, its path, and the detector that it will be given."""
    for folder in ("images", "labels/boxes", "objects"):
        (tmp_path / folder).mkdir(parents=True)
    for index in range(10):
        PIL.Image.new("RGB", (200, 100), (index, 90, 90)).save(tmp_path / f"images/{index}.png")
        (tmp_path / f"labels/boxes/{index}.txt").write_text(yolo(0, WALKER) + yolo(0, RIDER))
        (tmp_path / f"objects/{index}.txt").write_text(yolo(1, BICYCLE))
    (tmp_path / "mine.tflite").write_bytes(b"1")
    detector = Scripted()
    monkeypatch.setattr(from_scenes, "load_detector", lambda *_: detector)
    source = ScenesSource(
        path="images", layout="coco", labels="labels", objects="objects", detectors=("mine.tflite",)
    )
    axes = {"presence": AxisTable("class", classes=("background", "person"))}
    recipe = Recipe(
        kind="crpnet", part="body", data=(source,), axes=axes, split=Split(test_share=0)
    )
    return recipe, tmp_path / "recipe.toml", detector


def test_false_boxes_and_missed_riders_are_mined(photos):
    recipe, path, _ = photos
    assert [sample.labels for sample in load_dataset(recipe, path).train[:3]] == [
        {"presence": "person", "kind": "cyclist"},
        {"presence": "person", "kind": "pedestrian"},
        {"presence": "background"},
    ]


def test_mining_is_cached_until_the_detector_changes(photos):
    recipe, path, detector = photos
    first, second = (load_dataset(recipe, path, cache=path.parent / "cache").train for _ in "12")
    assert detector.calls == 10
    np.testing.assert_array_equal(first[-1].patch, second[-1].patch)
    (path.parent / "mine.tflite").write_bytes(b"22")
    load_dataset(recipe, path, cache=path.parent / "cache")
    assert detector.calls == 20


def test_validation_keeps_its_people_when_other_data_goes(photos):
    recipe, path, _ = photos

    def sides(every):
        source = replace(recipe.data[0], validation=0.5, every=every)
        train, validation, _ = load_dataset(replace(recipe, data=(source,)), path)
        return {sample.who for sample in train}, {sample.who for sample in validation}

    (train, validation), (fewer_train, fewer_validation) = sides(1), sides(2)
    assert train.isdisjoint(validation)
    assert fewer_train < train and set() < fewer_validation < validation


def test_a_missing_file_of_objects_is_named(photos):
    recipe, path, _ = photos
    (path.parent / "objects/3.txt").unlink()
    with pytest.raises(PedcueError, match=r"objects/3\.txt: No such file"):
        load_dataset(recipe, path)
