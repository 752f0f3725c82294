import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue.errors import PedcueError
from pedcue.sources.mot import MotTracks
from support.rig import json_lines, pedcue

SAME = {
    "plain": "1,7,10.5,20,30,60\n1,9,50,20,30,60\n3,7,12,20,30,60\n",
    "challenge": "1,7,10.5,20,30,60,1,-1,-1,-1\n3,7,12,20,30,60,-1,-1,-1,-1\n1,9,50,20,30,60,1,1,1",
    "ground truth": "1,7,10.5,20,30,60,1,1,1\n1,9,50,20,30,60,1,1,0.5\n3,7,12,20,30,60,1,1,1\n"
    "1,2,5,5,9,9,0,9,1\n2,3,5,5,9,9,0,1,1\n2,4,5,5,9,9,1,3,1\n",
    "from zero": "0,7,10.5,20,30,60\n0,9,50,20,30,60\n2,7,12,20,30,60\n",
    "thousandths": "1.000 7 10.500 20 30 60\n1.000 9 50.000 20 30 60\n3.000 7 12.000 20 30 60\n",
    "no scores": "1,7,10.5,20,30,60,0\n1,9,50,20,30,60,0\n3,7,12,20,30,60,0\n",
    "per cent": "1,7,10.5,20,30,60,100\n1,9,50,20,30,60,100\n3,7,12,20,30,60,100\n",
    "coco classes": "1,7,10.5,20,30,60,1,0,-1\n1,9,50,20,30,60,1,0,-1\n3,7,12,20,30,60,1,0,-1\n"
    "2,1,5,5,9,9,1,1,-1\n2,2,5,5,9,9,1,2,-1\n",
    "corners": "x_min,y_min,x_max,y_max,class_id,tracker_id,class_name,frame_index\n"
    "10.5,20,40.5,80,0,7,person,0\n50,20,80,80,0,9,person,0\n5,5,9,9,3,1,moped,1\n"
    "12,20,42,80,0,7,person,2\n",
    "kitti": "".join(
        f"{start} 0 0 -1.5 {box} 1.7 0.6 0.8 1 1.5 9 0.1\n"
        for start, box in [
            ("0 -1 DontCare", "5 5 9 9"),
            ("0 7 Pedestrian", "10.5 20 40.5 80"),
            ("0 9 Cyclist", "50 20 80 80"),
            ("1 2 Car", "5 5 9 9"),
            ("2 7 Pedestrian", "12 20 42 80"),
        ]
    ),
    "spreadsheet": "\ufeff3 May;;;;;\r\n;;;;;\r\nFrame;ID;X;Y;W;H\r\n1;7;10,5;20;30;60\r\n"
    "1;9;50;20;30;60\r\n;;;;;\r\n3;7;12;20;30;60\r\n",
    "reordered": "Track ID,Frame,bb_left,bb_top,Height (px),Width (px)\n7,1,10.5,20,60,30\n"
    "9,1,50,20,60,30\n7,3,12,20,60,30\n",
    "spaces": "# from numpy\n1.0e+00 7 10.5 20 30 60\n1 9 50  20 30 60\n3.0 7.0 12 20 30 60\n",
}


def load(tmp_path, text):
    (tmp_path / "tracks.txt").write_bytes(text.encode())
    return MotTracks(tmp_path / "tracks.txt")


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_tracks(tmp_path, form):
    tracks = load(tmp_path, SAME[form])
    assert [tracks.at(index).ids.tolist() for index in range(4)] == [[7, 9], [], [7], []]
    assert tracks.at(0).boxes.tolist() == [[10.5, 20, 40.5, 80], [50, 20, 80, 80]]
    assert tracks.at(0).scores.tolist() == [1, 1]


def test_cvat_names_its_classes_in_a_file_beside_the_tracks(tmp_path, caplog):
    (tmp_path / "labels.txt").write_text("car\r\nPedestrian\r\n", "utf-8-sig")
    tracks = load(tmp_path, "1,4,5,5,9,9,1,1,1.0\n1,5,5,5,9,9,1,2,1.0\n")
    assert tracks.at(0).ids.tolist() == [5]
    assert "not people: car" in caplog.text


@pytest.mark.parametrize("form", ["{},-1,{},60,30,80,0.9,-1,-1,-1", "{},{},60,30,80"])
def test_detections_without_ids_are_tracked(clip, tmp_path, form):
    rows = [form.format(frame, left + frame) for frame in range(1, 31) for left in (40, 200)]
    header = [] if "-1" in form else ["frame,x,y,w,h"]
    (tmp_path / "det.txt").write_text("\n".join(header + rows))
    messages = json_lines(
        pedcue("run", clip, "--boxes", tmp_path / "det.txt", "--jsonl", "-").stdout
    )
    first, last = ({p["id"]: p["box"][0] for p in messages[n]["pedestrians"]} for n in (9, 29))
    assert sorted(first.values()) == pytest.approx([50, 210], abs=3)
    assert [last[id] - first[id] for id in first] == pytest.approx([20, 20], abs=3)


def test_boxes_for_other_footage_are_named(tmp_path, caplog):
    fitting = load(tmp_path, "1,1,900,600,60,160\n95,1,10,300,600,780")
    fitting.check_fit((1920, 1080))
    fitting.check_length(100)
    assert not caplog.text
    fitting.check_length(50)
    assert "end after 95 frames and the footage after 50" in caplog.text
    load(tmp_path, "1,1,450,300,30,80").check_fit((1920, 1080))
    assert "made for smaller footage" in caplog.text
    with pytest.raises(PedcueError, match="look like corners"):
        load(tmp_path, "1,1,900,600,960,760").check_fit((1920, 1080))


def test_boxes_that_end_early_are_named_at_the_end_of_the_run(clip, tmp_path):
    (tmp_path / "short.txt").write_text("1,7,145,60,30,80\n")
    told = pedcue("run", clip, "--boxes", tmp_path / "short.txt").stderr
    assert "short.txt: its boxes end after 1 frames and the footage after 30" in told


def test_an_empty_file_is_a_road_with_nobody_on_it(tmp_path, caplog):
    assert load(tmp_path, "").at(0).boxes.shape == (0, 4)
    assert "holds no tracks" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.5,1,5,5,9,9", "line 1: a frame is a whole number"),
        ("1;1;1.400;560;90;240", "line 1: 1.400 may have a thousands separator"),
        ("1,-2,5,5,9,9", "line 1: an id is"),
        ("1,1,5,5,9,9,1,3,1", "no class in it is known to be people: 3"),
        ('<?xml version="1.0"?>\n<annotations>', "XML or JSON"),
        ("1,1,5,5,9,9\n2,1,5,5,9", "line 2: h must be a number"),
        ("1,1,5,nan,9,9", "line 1: y must be a number"),
        ("1,1,5,5,-9,9", "line 1: not a box"),
        ("1,1,5,5,9,9\n1,1,6,6,9,9", "id 1 appears twice in frame 1"),
        ("frame,id,cx,cy,w,h\n1,1,5,5,9,9", "no column named x, y"),
        ("some,other\ntable,here", "expected the numbers"),
        ("1,1,0.4,0.5,0.02,0.1", "pixels"),
        pytest.param("".join(f"1,{n},5,5,9,9\n" for n in range(1001)), "limit is 1000", id="crowd"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, text, cause):
    with pytest.raises(PedcueError, match=f"tracks.txt.*{cause}"):
        load(tmp_path, text)


@given(st.text('0123456789,,,;.-e \t\n"#xywhidframe[', max_size=80))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    with contextlib.suppress(PedcueError):
        boxes = load(tmp_path_factory.getbasetemp(), "1,1,5,5,9,9\n" + text).at(0).boxes
        assert (boxes[:, 2:] > boxes[:, :2]).all()
