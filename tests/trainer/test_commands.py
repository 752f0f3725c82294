"""fit, compile, evaluate and predict, as a user with their own crops runs them."""

import csv
import io
import re
import shutil
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

import pedcue_trainer
from pedcue import Bundle, Forest
from pedcue_trainer.cli import group
from pedcue_trainer.recipes.schema import load_recipe
from support.drawn_people import RECIPE, write_folders

MANIFEST = '[[data]]\nformat = "manifest"\npath = "crops/labels.csv"\n'


def train(*arguments):
    return CliRunner().invoke(group, [str(each) for each in arguments], catch_exceptions=False)


def make_project(root):
    rows = write_folders(root / "crops")
    lines = ["image,class,person", *(",".join(row) for row in rows)]
    (root / "crops/labels.csv").write_text("\n".join(lines) + "\n")
    (root / "mine.toml").write_text(RECIPE + MANIFEST)
    return root


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("trained"))
    result = train("fit", root / "mine.toml", "--out", root / "run")
    assert "32 training samples, 0 for validation, 8 for testing" in result.output
    assert "right" not in result.output
    return root


def fit_and_evaluate(recipe, run):
    train("fit", recipe, "--out", run)
    return train("evaluate", recipe, "--out", run).output


def test_the_run_folder_is_a_model_folder(trained):
    bundle = Bundle.load(trained / "run")
    assert bundle.body.input_shape == (16, 16, 3)
    assert "head.crpf" in bundle.borrowed


def test_an_interrupted_run_resumes_to_the_same_file(trained, tmp_path):
    run = shutil.copytree(trained / "run", tmp_path / "run")
    first, second = sorted(run.rglob("tree*.npz"))
    for path in (second, run / "body.crpf", *run.rglob("finished.json")):
        path.unlink()
    assert "no finished run" in train("compile", trained / "mine.toml", "--out", run).output
    written_ns = first.stat().st_mtime_ns
    train("fit", trained / "mine.toml", "--out", run)
    assert first.stat().st_mtime_ns == written_ns
    assert (run / "body.crpf").read_bytes() == (trained / "run/body.crpf").read_bytes()


def test_corrected_labels_do_not_resume_from_old_trees(trained, tmp_path):
    root = shutil.copytree(trained, tmp_path / "copy")
    labels = root / "crops/labels.csv"
    labels.write_text(
        labels.read_text()
        .replace(",front,", ",x,")
        .replace(",back,", ",front,")
        .replace(",x,", ",back,")
    )
    assert "int8: 100.0% right" in fit_and_evaluate(root / "mine.toml", root / "run")


def test_a_changed_split_is_not_scored_on_people_it_trained_on(trained, tmp_path):
    root = shutil.copytree(trained, tmp_path / "copy")
    labels = root / "crops/labels.csv"
    labels.write_text(labels.read_text().replace(",p0", ",zed"))
    assert "run `fit` again" in train("evaluate", root / "mine.toml", "--out", root / "run").output


def test_predict_overwrites_no_manifest(trained):
    labels = trained / "crops/labels.csv"
    result = train("predict", trained / "run/body.crpf", trained / "crops", "--out", labels)
    assert "never overwritten" in result.output
    assert labels.read_text().startswith("image,class,person")


def test_compile_needs_no_data(trained, tmp_path):
    root = shutil.copytree(
        trained, tmp_path / "copy", ignore=shutil.ignore_patterns("crops", "*.crpf")
    )
    train("compile", root / "mine.toml", "--out", root / "run")
    assert (root / "run/body.crpf").read_bytes() == (trained / "run/body.crpf").read_bytes()


def test_the_report_is_one_file_and_keeps_names_as_text(trained):
    recipe = shutil.copy(trained / "mine.toml", trained / "<img onerror=x>.toml")
    assert "yaw, int8: 100.0% right" in train("evaluate", recipe, "--out", trained / "run").output
    page = (trained / "run/body-report.html").read_text()
    sources = re.findall(r'src="([^"]{0,22})', page)
    assert len(sources) >= 2 and set(sources) == {"data:image/png;base64,"}
    assert "<img onerror" not in page and "&lt;img onerror" in page


def test_the_report_sets_the_model_beside_the_default_and_chance(trained):
    output = train("evaluate", trained / "mine.toml", "--out", trained / "run").output
    assert re.search(r"yaw, default model: \d+\.\d% right, .* on 8 samples", output)
    assert "yaw, chance: 25.0% right" in output
    assert "Better than the default model" in (trained / "run/body-report.html").read_text()


def test_predict_writes_a_row_for_each_image(trained, monkeypatch):
    monkeypatch.chdir(trained)
    shutil.copy("crops/left/0.png", "=cmd().png")
    output = train("predict", "run/body.crpf", "crops", "=cmd().png").stdout
    *rows, last = csv.DictReader(io.StringIO(output))
    assert [row["view"] for row in rows] == [Path(row["image"]).parent.name for row in rows]
    assert len(rows) == 40
    assert last["image"] == "./=cmd().png"
    assert abs(float(last["yaw_deg"]) + 90) < 20


def test_a_model_that_no_unit_could_use_says_so_before_it_trains(project, monkeypatch):
    linear = 'yaw = { kind = "linear", bins = 13, first = -180, step = 30 }'
    (project / "mine.toml").write_text(f"{RECIPE}[axes]\n{linear}\n{MANIFEST}")
    monkeypatch.setattr("pedcue_trainer.models.crpforest.CRPForest.learn", lambda *_: 1 / 0)
    result = CliRunner().invoke(
        group, ["fit", str(project / "mine.toml"), "--out", str(project / "run")]
    )
    assert isinstance(result.exception, ZeroDivisionError)
    assert "cannot run on a unit: a unit needs a circular axis named yaw" in result.output


def test_folders_train_a_model_of_named_classes(project):
    axis = '[axes.side]\nkind = "class"\nclasses = ["Front", "Back", "Left", "Right"]\n'
    (project / "mine.toml").write_text(
        RECIPE + axis + '[[data]]\nformat = "folders"\npath = "crops"'
    )
    output = fit_and_evaluate(project / "mine.toml", project)
    assert "side, int8: 100.0% right" in output and "side, default model: " in output
    assert Forest.load(project / "body.crpf").axes[0].classes[2] == "Left"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "crops/labels.csv",
            "front/3",
            "front/gone",
            r"labels.csv, line 5: the image \S+gone.png does not",
        ),
        (
            "crops/labels.csv",
            ",back,p1",
            ",rear,p1",
            "line 23: unknown class 'rear'; the recipe knows front",
        ),
        ("crops/labels.csv", ",(left|right|back),", ",front,", "a single class for yaw"),
        (
            "crops/labels.csv",
            "(?s)person\n(.*?p0)",
            r"person,split\n\1,test",
            "'p0' is in both the training and",
        ),
        ("mine.toml", "trees = 2", "tres = 2", "model.tres is not one of"),
        ("mine.toml", "trees = 2", "trees = 0", "trees"),
        ("mine.toml", '"body"', '"finder"', "a finder needs the axes"),
        (
            "crops/labels.csv",
            "(?s)person\n(.*?p0)",
            r"person,left,top,right,bottom\n\1,50,50,90,90",
            "line 2: the box lies outside",
        ),
        ("mine.toml", r"\[model\]", "[stem]\n[model]", "stem needs either steps"),
        ("mine.toml", r"\[model\]", "[axes.yaw]\nstem_only = true\n[model]", "answer nothing"),
        ("mine.toml", "crpforest", "forest", "kind must be one of"),
        ("mine.toml", "crops/labels", "$NOWHERE_SET/labels", "needs the variable 'NOWHERE_SET'"),
        (
            "mine.toml",
            "width_px = 16",
            'width_px = 15\nchannels = "gradients"\ncell_px = 4',
            "cannot be computed",
        ),
    ],
)
def test_bad_data_is_refused_before_training(project, file, old, new, message):
    (project / file).write_text(re.sub(old, new, (project / file).read_text()))
    result = train("fit", project / "mine.toml", "--out", project / "run")
    assert result.exit_code == 1
    assert re.search(message, result.output), result.output
    assert not (project / "run").exists()


@pytest.mark.parametrize("part", ["body", "head", "finder"])
def test_each_shipped_model_has_the_shape_of_its_recipe(part):
    last_stage = "body-trees" if part == "body" else part
    recipe = load_recipe(Path(pedcue_trainer.__file__).parent / "recipes" / f"{last_stage}.toml")
    forest = getattr(Bundle.load(), part)
    assert forest.front.record == recipe.front.record
    assert [axis.name for axis in forest.axes] == [axis.name for axis in recipe.forest_axes]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this computer has a GPU")
def test_asking_for_a_gpu_that_is_not_there_is_refused(tmp_path):
    (tmp_path / "mine.toml").write_text(RECIPE)
    result = CliRunner().invoke(group, ["fit", str(tmp_path / "mine.toml"), "--gpu"])
    assert result.exit_code == 1
    assert "finds no CUDA device" in result.output
