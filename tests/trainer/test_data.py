import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pedcue import PedcueError
from pedcue.forest import Axis, CropFrontEnd
from pedcue_trainer.data.augment import training_crops
from pedcue_trainer.data.dataset import split
from pedcue_trainer.data.from_jaad import jaad_samples
from pedcue_trainer.data.manifest import read_manifest
from pedcue_trainer.data.pose import Pose
from pedcue_trainer.data.samples import (
    Guess,
    cut_sample,
    histogram,
    mirrored_bins,
    view_label,
    whole,
)
from pedcue_trainer.recipes.schema import (
    Augment,
    AxisTable,
    Input,
    JaadSource,
    Recipe,
    RenderedSource,
    Split,
)
from support.drawn_people import draw

YAW = Axis("yaw", "circular", 12, 0, 30)
CLEAN = "image,yaw_deg,person\nsub/a.png,12.5,ann\nsub/b.png,-90,bo\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.png").touch()
    (tmp_path / "sub/b.png").touch()

    def read_text(text):
        (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return [
            (e.image.name, e.person, e.labels)
            for e in read_manifest(tmp_path / "labels.csv", [YAW])
        ]

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("12.5", "12,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("12.5", '"12,5"'),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("image,yaw_deg,person", " Image , Yaw (deg) ,SUBJECT ID"),
        "Drives of May, checked\n\n" + CLEAN.replace("ann\n", "ann\n,,\n\n"),
    ],
    ids=["notepad", "semicolons", "tabs", "quoted", "backslashes", "header", "title and gaps"],
)
def test_a_manifest_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == [
        ("a.png", "ann", {"yaw": (Guess(12.5),)}),
        ("b.png", "bo", {"yaw": (Guess(-90),)}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("12.5", "12,5"), "line 2: more cells than the header"),
        (CLEAN.replace("12.5", "n/a"), "line 2: yaw_deg must be a number"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "no header row"),
        ("image,class,x,y,w,h", "give a box as the columns left"),
        ("image,class,left,top,right,bottom\nsub/a.png,left,.1,.1,.9,.9", "must be in pixels"),
    ],
)
def test_an_unclear_manifest_names_the_cause(read, text, message):
    with pytest.raises(PedcueError, match=message):
        read(text)


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/1/0a1b2c3d-b_1.png",
        "/data/local-files/?d=crops/day/b%20%281%29.png",
        "s3://bucket/day/b (1).png?signature=1",
    ],
)
def test_a_label_studio_export_is_read_given_the_folder_of_images(tmp_path, address):
    (image := tmp_path / "crops/day/b (1).png").parent.mkdir(parents=True)
    image.touch()
    (export := tmp_path / "exports/project.csv").parent.mkdir()
    export.write_text(f"annotation_id,annotator,choice,id,image\n0,1,Left,0,{address}\n")
    (entry,) = read_manifest(export, [YAW], tmp_path / "crops")
    assert (entry.image, entry.labels) == (image, {"yaw": view_label("left")})
    with pytest.raises(PedcueError, match=r"line 2: .*give `images`"):
        read_manifest(export, [YAW])


def test_an_upload_that_could_be_either_of_two_files_is_refused(read, tmp_path):
    (tmp_path / "a.png").touch()
    assert read("image,choice\n/data/local-files/?d=sub/a.png,left")
    with pytest.raises(PedcueError, match="could be either"):
        read("image,choice\n/data/upload/1/0a1b2c3d-a.png,left")


def test_a_corrected_class_overrules_the_angle_beside_it(read):
    agreed, corrected = read("image,class,yaw_deg\nsub/a.png,right,70\nsub/b.png,LEFT,70")
    assert agreed[2] == {"yaw": (Guess(70),)}
    assert corrected[2] == {"yaw": view_label("left")}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.text(',;"\n\r\t\0\\/.-e9a\ufeff', max_size=3))
    )
)
def test_a_mangled_manifest_is_read_or_refused(read, edits):
    text = CLEAN
    for index, insert in edits:
        text = text[:index] + insert + text[index + 1 :]
    try:
        assert all(labels for *_, labels in read(text))
    except PedcueError as error:
        assert "labels.csv" in str(error)


def test_a_coarse_label_covers_its_quadrant_and_an_exact_one_two_bins():
    assert histogram(YAW, view_label("back"))[5:8].sum() > 0.9
    np.testing.assert_allclose(histogram(YAW, (Guess(-10),))[[11, 0]], [1 / 3, 2 / 3])


def test_mirrors_swap_left_and_right():
    classes = Axis("class", "class", 3, classes=("Front-Left", "rear", "front-right"))
    assert mirrored_bins(classes) == [2, 1, 0]
    assert mirrored_bins(Axis("pitch", "linear", 3, -30, 30)) == [0, 1, 2]
    assert -1 in mirrored_bins(Axis("yaw", "linear", 3, 0, 30))


RECIPE = Recipe(kind="crpnet", part="body", data=(RenderedSource(),), input=Input(24, 24))


def marked(yaw_deg, person="a", head=None):
    image = draw(yaw_deg, np.random.default_rng(0))
    return cut_sample(
        RECIPE.front, image, whole(image), "", person, {"yaw": (Guess(yaw_deg),)}, head
    )


def mark_places(crops):
    bright = crops.mean(axis=3) > 150
    rows, columns = np.indices((24, 24)) + 0.5
    return np.array(
        [(bright * each).sum(axis=(1, 2)) / bright.sum(axis=(1, 2)) for each in (columns, rows)]
    )


def test_a_flipped_crop_gets_the_flipped_label():
    recipe = replace(RECIPE, augment=Augment(crops=100, min_resolution=0.7))
    crops, wanted = training_crops(recipe, [marked(90)])
    faces_right = wanted["yaw"].argmax(axis=1) == 3
    assert faces_right.sum() == 50
    np.testing.assert_array_equal(mark_places(crops)[0] > 12, faces_right)


def test_a_finder_label_follows_the_head_through_every_disturbance():
    axes = {
        "head_x": AxisTable("linear", 21, -0.5, 0.05),
        "head_y": AxisTable("linear", 21, 0.0, 0.05),
    }
    augment = Augment(crops=100, min_crop=1, min_resolution=1, shift=0.05, zoom=0.1, rotate_deg=25)
    recipe = replace(RECIPE, axes=axes, augment=augment)
    crops, wanted = training_crops(recipe, [marked(90, head=(16, 9, 22, 15))])
    x, y = (wanted[axis.name] @ axis.centres for axis in recipe.declared_axes)
    np.testing.assert_allclose(mark_places(crops), [12 + 24 * x, 24 * y], atol=0.7)


@pytest.mark.parametrize(("by", "people"), [("person", 2), ("one_person", 1)])
def test_a_split_keeps_people_apart(by, people):
    train, _, test = split(
        [marked(0, f"{'pP'[i // 20]}{i % 10}") for i in range(40)], Split(by), seed=3
    )
    assert len({sample.who for sample in test}) == people
    assert not {sample.who for sample in train} & {sample.who for sample in test}
    assert len(train) + len(test) == 40


@pytest.mark.parametrize("yaw_deg", [0, 40, 90, 140, 180, -60, -120])
def test_yaw_is_recovered_from_the_keypoints_of_a_turned_figure(yaw_deg):
    # To the person's left, forward and down, in centimetres; the left one of each pair.
    pairs = [
        (3.2, 8.2, 9),
        (7.5, 0, 11),
        (17, 0, 30),
        (20, 0, 60),
        (20, 5, 85),
        (11, 0, 80),
        (10, 5, 125),
        (10, 0, 165),
    ]
    points = np.array([(0, 11, 12), *((side * a, b, c) for a, b, c in pairs for side in (1, -1))])
    cos, sin = np.cos(np.radians(yaw_deg)), np.sin(np.radians(yaw_deg))
    x, toward = points[:, 0] * cos + points[:, 1] * sin, points[:, 1] * cos - points[:, 0] * sin
    labelled = np.where((toward > -3) | (np.arange(17) > 4), 2, 0)
    pose = Pose(np.column_stack([x, points[:, 2], labelled]), np.array([-25, 0, 25, 170]))
    for label in (pose.body_yaw(), pose.head_yaw()):
        assert abs((label[0].value - yaw_deg + 180) % 360 - 180) < 20
    assert abs(pose.head_box()[1]) < 5


def test_jaad_gives_labelled_bodies(shared, tmp_path):
    for name in ("JAAD_clips", "annotations", "annotations_appearance"):
        (tmp_path / name).mkdir()
        for path in (shared / "data/jaad" / name).glob("video_0046*"):
            (tmp_path / name / path.name).symlink_to(path)
    (tmp_path / "split.csv").write_text("video,split\nvideo_0046,train\n")
    samples = list(
        jaad_samples(tmp_path, JaadSource(path="", every=20), "body", CropFrontEnd(64, 32))
    )
    crosser = [sample for sample in samples if sample.person.endswith("0_46_213b")]
    assert len(crosser) >= 8
    assert {sample.labels["yaw"] for sample in crosser} == {view_label("right")}
