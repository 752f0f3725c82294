"""Labels as they come, and as teachers make them."""

import contextlib
import json

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue import PedcueError
from pedcue.records import Detections
from pedcue_trainer.data import camvid
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.pictures import read_label_file, read_yolo_folder
from pedcue_trainer.data.yolo import read_boxes
from pedcue_trainer.detector.data.cache import LabelledImage, cached
from pedcue_trainer.detector.data.detr import agreed
from pedcue_trainer.detector.data.streets import camvid_labels, jaad_labels
from support.pictures import BOX, NO_BOXES, person_picture, white_person_on_black


def test_the_teacher_adds_whom_it_is_sure_of_and_excuses_whom_it_suspects(shared):
    clip = Jaad(shared / "data/jaad").clip("video_0044")
    alone, ignored_alone = jaad_labels(clip, 100, Detections(NO_BOXES, np.zeros(0)))
    boxes = np.vstack([alone[:1] + 2, BOX, BOX + 100, BOX + 200]).astype(np.float32)
    people, ignored = jaad_labels(clip, 100, Detections(boxes, np.array([0.9, 0.9, 0.4, 0.1])))
    assert people.tolist() == [*alone.tolist(), *BOX.tolist()]
    assert ignored.tolist() == [*ignored_alone.tolist(), *(BOX + 100).tolist()]


def test_a_mask_gives_lone_people_and_vetoes_the_teacher():
    mask = np.zeros((100, 200), np.uint8)
    mask[20:60, 10:22] = mask[20:60, 60:110] = camvid.PEDESTRIAN
    in_the_group, a_post = [60, 20, 74, 60], [150, 20, 162, 60]
    found = Detections(np.float32([in_the_group, a_post]), np.array([0.5, 0.9]))
    people, ignored = camvid_labels(mask, found)
    assert people.tolist() == [in_the_group, [10, 20, 22, 60]]
    assert ignored.tolist() == [[60, 20, 110, 60]]


def test_a_box_counts_as_far_as_the_views_that_hold_it_agree():
    in_both, in_one, above_the_tiles = (
        [0.1, 0.4, 0.15, 0.6],
        [0.2, 0.4, 0.25, 0.6],
        [0.1, 0, 0.15, 0.15],
    )
    whole = np.array([in_both, in_one, above_the_tiles]), np.array([0.9, 0.9, 0.8])
    cut_by_the_tile = [0.55, 0.4, 0.58, 0.6]
    left = np.array([in_both, cut_by_the_tile]), np.array([1.0, 1.0])
    boxes, scores = agreed([whole, left, (np.zeros((0, 4)), np.zeros(0))])
    np.testing.assert_allclose(boxes, [in_both, above_the_tiles, in_one])
    np.testing.assert_allclose(scores, [0.95, 0.8, 0.45])


def test_labelling_resumes_after_a_cut_and_starts_afresh_after_a_change(tmp_path):
    labelled = []

    def label(fails_at, depends_on=1):
        def work(index):
            if index == fails_at:
                raise KeyboardInterrupt
            labelled.append(index)
            return LabelledImage(white_person_on_black(), BOX, NO_BOXES, np.ones((4, 6)), 0.5)

        return cached(tmp_path, "drive", depends_on, (lambda n=n: work(n) for n in range(4)))

    with pytest.raises(KeyboardInterrupt):
        label(2)
    with next(tmp_path.glob("*/labels.part")).open("ab") as draft:
        draft.write(b'{"path": "000002.j')
    pictures = label(None)
    assert labelled == [0, 1, 2, 3] and len(pictures) == 4
    np.testing.assert_allclose(pictures[3].people * [600, 400, 600, 400], BOX, atol=0.1)
    label(None, depends_on=2)
    assert len(labelled) == 8


@pytest.mark.parametrize(
    "text",
    [
        "0 0.5 0.5 0.2 0.4\n2 0.1 0.1 0.1 0.1\n",
        "\ufeff\r\n0\t0.5\t0.5\t0.2\t0.4\r\n\r\n",
        "0 0.4 0.3 0.6 0.3 0.6 0.7 0.4 0.7",
    ],
    ids=["clean", "from Windows", "a polygon"],
)
def test_yolo_labels_as_they_are_saved(tmp_path, text):
    person_picture(tmp_path)
    PIL.Image.new("RGB", (8, 8)).save(tmp_path / "empty.JPG")
    (tmp_path / "person.TXT").write_bytes(text.encode())
    empty, person = read_yolo_folder(tmp_path, tmp_path, (0,))
    np.testing.assert_allclose(person.people, [[0.4, 0.3, 0.6, 0.7]], atol=1e-6)
    assert not len(empty.people)
    with pytest.raises(PedcueError, match="class 7"):
        read_yolo_folder(tmp_path, tmp_path, (7,))


@pytest.mark.parametrize(
    "line", ["0 300 200 60 180", "person 0.5 0.5 0.2 0.4", "0 0.5 0.5", "0 nan 1 1 1"]
)
def test_a_bad_yolo_line_is_named(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"\n{line}\n")
    with pytest.raises(PedcueError, match=r"a\.txt, line 2"):
        read_boxes(tmp_path / "a.txt", (0,))


@given(st.binary(max_size=60) | st.text("0123456789.e- \n", max_size=60).map(str.encode))
def test_any_bytes_give_boxes_or_a_refusal(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.txt").write_bytes(content)
    with contextlib.suppress(PedcueError):
        boxes = read_boxes(path, (0,))
        assert ((boxes >= 0) & (boxes <= 1)).all()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ({"path": "gone.png", "people": []}, r"gone\.png: No such file"),
        ({"path": "person.png", "people": [[200, 100, 260, 280]]}, r"labels\.jsonl, line 1"),
        ({"path": "person.png", "people": [], "road": "gone.webp"}, r"gone\.webp"),
    ],
)
def test_a_bad_line_of_a_label_file_is_named(tmp_path, line, complaint):
    person_picture(tmp_path)
    (tmp_path / "labels.jsonl").write_text(json.dumps(line))
    with pytest.raises(PedcueError, match=complaint):
        read_label_file(tmp_path / "labels.jsonl", tmp_path)
