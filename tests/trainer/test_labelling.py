"""`pedcue-train label`, and the corrections that are made to what it writes."""

import csv
import shutil
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from click.testing import CliRunner

from pedcue.cli.demo import CLIP
from pedcue.errors import PedcueError
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.sources.video import read_video
from pedcue_trainer.cli import group
from pedcue_trainer.data.corrections import Corrections
from pedcue_trainer.data.dataset import load_dataset
from pedcue_trainer.data.samples import Guess, view_label
from pedcue_trainer.labelling import run
from pedcue_trainer.recipes.schema import load_recipe


def label(*arguments):
    return CliRunner().invoke(group, ["label", *map(str, arguments)], catch_exceptions=False)


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """The demo in two clips, at ten frames a second."""
    folder, frames = tmp_path_factory.mktemp("card"), islice(read_video(CLIP), 0, None, 3)
    for name in ("=1 a.mp4", "=2 b.mp4"):
        with Mp4Writer(folder / name, fps=10) as writer:
            for index, frame in enumerate(islice(frames, 40)):
                writer.write(frame.image, index / 10)
    return folder


@pytest.fixture(scope="module")
def labelled(card, tmp_path_factory):
    out = tmp_path_factory.mktemp("labelled") / "labels"
    result = label(card, "--out", out, "--config", CLIP.with_suffix(".toml"))
    assert result.exit_code == 0 and "80/80" in result.output
    return out


def test_a_card_gives_manifests_sheets_and_a_row_for_each_person(card, labelled):
    rows, people = table(labelled / "body.csv"), table(labelled / "people.csv")
    assert {row["origin"] for row in rows} == {"model-labelled"}
    assert {row["person"] for row in rows} == {row["person"] for row in people}
    assert len({(row["person"], row["split"]) for row in rows}) == len(people)
    assert 2 <= len(people) <= 4 and all(row["person"][0].isalpha() for row in people)
    assert {row["image"] for row in rows} == {f"crops/{p.name}" for p in labelled.glob("crops/*")}
    assert [path.name for path in sorted(labelled.glob("sheets/*"))] == [
        "body-001.jpg",
        "head-001.jpg",
    ]
    assert "may hold corrections" in label(card, "--out", labelled).output


def test_too_few_people_to_test_on_are_named(card, tmp_path, caplog):
    boxes = "".join(f"{frame},1,600,300,60,160\n" for frame in range(1, 4))
    (tmp_path / "boxes.txt").write_text(boxes)
    label(card / "=1 a.mp4", "--boxes", tmp_path / "boxes.txt", "--out", tmp_path / "labels")
    assert "body.csv has too few people" in caplog.text


def test_one_word_mends_a_whole_track(labelled, tmp_path):
    out = shutil.copytree(labelled, tmp_path / "labels")

    def yaws():
        dataset = load_dataset(load_recipe(out / "body.toml"), out / "body.toml")
        samples = dataset.train + dataset.test
        return {sample.name: (sample.person, sample.labels["yaw"][0].value) for sample in samples}

    before = yaws()
    (turned, _), (dropped, _) = Counter(person for person, _ in before.values()).most_common(2)
    saved_by_excel = (
        f"Checked\r\nPerson;Body;Head\r\n;;\r\n{turned};Opposite;\r\n{dropped};none;\r\n"
    )
    (out / "people.csv").write_text(saved_by_excel, encoding="utf-8-sig")
    after = yaws()
    assert {person for name, (person, _) in before.items() if name not in after} == {dropped}
    for name, (person, yaw_deg) in after.items():
        assert (yaw_deg - before[name][1]) % 360 == 180 * (person == turned)


def test_a_view_keeps_the_angles_that_agree_and_a_mistake_names_its_line(tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("person,body,head\na,left,\nb,none,front\n")
    body, head = Corrections(path, "body"), Corrections(path, "head")
    assert body.apply("A", {"yaw": (Guess(-70),)}) == {"yaw": (Guess(-70),)}
    assert body.apply("a", {"yaw": (Guess(70),)}) == {"yaw": view_label("left")}
    assert head.apply("b", {"yaw": (Guess(70),)}) == {}
    with pytest.raises(PedcueError, match="line 2: the manifest has no person 'a'"):
        body.check({"b"})
    path.write_text("person,body,head\na,lefft,\n")
    with pytest.raises(PedcueError, match="line 2: body must be empty or one of"):
        Corrections(path, "body")


def test_a_stopped_run_goes_on_from_where_it_was(card, labelled, tmp_path, monkeypatch):
    stepped, step = [], run.Pipeline.step

    def counting(self, frame, **given):
        stepped.append(frame.index)
        if len(stepped) == 58:
            raise KeyboardInterrupt
        return step(self, frame, **given)

    monkeypatch.setattr(run.Pipeline, "step", counting)
    monkeypatch.setattr(run, "_NOTE_ANYWAY_S", 5)
    arguments = card, "--out", tmp_path / "labels"
    assert label(*arguments).exit_code == 1
    assert (
        "unfinished run on other footage" in label(*arguments, "--set", "camera.hfov_deg=90").output
    )
    with (tmp_path / "labels/journal.jsonl").open("a") as journal:
        journal.write('{"type":"Cro')
    assert label(*arguments).exit_code == 0
    assert stepped[58] in (50, 51) and stepped[-1] == 79
    images = [row["image"] for row in table(tmp_path / "labels/body.csv")]
    assert len(set(images)) == len(images) >= len(table(labelled / "body.csv")) - 4


def test_a_card_that_is_pulled_out_can_be_put_back(card, labelled, tmp_path, monkeypatch):
    sources, step = shutil.copytree(card, tmp_path / "card"), run.Pipeline.step

    def pulling(self, frame, **given):
        if frame.index == 30:
            sources.rename(tmp_path / "pulled")
        return step(self, frame, **given)

    arguments = (
        sources,
        "--out",
        tmp_path / "a",
        "--config",
        CLIP.with_suffix(".toml"),
    )
    with monkeypatch.context() as patch:
        patch.setattr(run.Pipeline, "step", pulling)
        assert "bring the footage back" in label(*arguments).output
    (tmp_path / "pulled").rename(sources)
    assert label(*arguments).exit_code == 0
    assert table(tmp_path / "a/body.csv") == table(labelled / "body.csv")


def test_given_boxes_on_things_are_left_out_and_a_bad_clip_hides_no_other(card, tmp_path):
    sources = shutil.copytree(card, tmp_path / "card")
    (sources / "=3.mp4").touch()
    things = "".join(
        f"{n},{id},{x},40,60,160\n" for n in range(1, 81) for id, x in ((1, 60), (2, 600))
    )
    (tmp_path / "boxes.txt").write_text(things)
    result = label(sources, "--boxes", tmp_path / "boxes.txt", "--out", tmp_path / "a")
    assert result.exit_code == 1 and "=3.mp4" in result.output
    assert table(tmp_path / "a/body.csv") == []


def test_a_real_walker_faces_right(shared, tmp_path):
    assert (
        label(shared / "data/jaad/JAAD_clips/video_0046.mp4", "--out", tmp_path / "a").exit_code
        == 0
    )
    rows = table(tmp_path / "a/body.csv")
    assert len(rows) >= 8 and np.mean([row["class"] == "right" for row in rows]) > 0.8
