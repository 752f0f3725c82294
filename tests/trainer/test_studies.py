"""`pedcue-train study`, and the recipes and file-name patterns that it rests on."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

from pedcue import Forest, default_bundle
from pedcue.errors import PedcueError
from pedcue.forest import Axis, CropFrontEnd
from pedcue_trainer.cli import group
from pedcue_trainer.data.from_files import pattern_samples
from pedcue_trainer.models.job import RecipeModel
from pedcue_trainer.recipes.schema import PatternSource
from pedcue_trainer.studies import declaration
from pedcue_trainer.studies.degrade import degraded
from support.drawn_people import draw

MANUAL = Path(__file__).parents[2] / "docs/reference/papers.md"
RECIPE = r"""
kind = "wsrf"
part = "head"
input = { height_px = 24, width_px = 24, channels = "grey" }
axes.yaw = { kind = "linear", bins = 7, first = -90, step = 30 }
augment.crops = 0
model = { trees = 4, max_error = 30 }
[[data]]
format = "pattern"
path = "heads"
pattern = '(?P<person>\d+)_(?P<yaw>-?\d+)\.png'
"""
STUDY = """
title = "Costs $1 or $2"
measures = ["error", "trees_grown"]
common.recipe = "mine.toml"
sweep = { key = "train.yaw_every_deg", values = [30, 180] }
repeat = { key = "split.fold", values = [0, 1] }
[series]
WSRF = {}
Noisy.test.noise_levels = 400
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs a command in a folder with ten people's heads, a recipe and a study."""
    monkeypatch.chdir(tmp_path)
    Path("heads").mkdir()
    rng = np.random.default_rng(0)
    for person in range(10):
        for yaw_deg in range(-90, 91, 30):
            PIL.Image.fromarray(draw(yaw_deg, rng)).save(f"heads/{person}_{yaw_deg}.png")
    Path("mine.toml").write_text(RECIPE)
    Path("study.toml").write_text(STUDY)
    return lambda *arguments: CliRunner().invoke(group, arguments, catch_exceptions=False)


def errors_deg(series, at):
    rows = map(json.loads, Path("runs/studies/study.jsonl").read_text().splitlines())
    return [
        r["value"] for r in rows if (r["series"], r["at"], r["measure"]) == (series, at, "error")
    ]


def test_a_study_measures_plots_and_trains_nothing_twice(train):
    first = train("study", "study.toml")
    assert re.search(r"WSRF +30 +\d+\.\d\d \+-\d\.\d\d +4\.00", first.output)
    assert len(errors_deg("WSRF", 30)) == 2
    assert max(errors_deg("WSRF", 30)) < 12 < min(errors_deg("WSRF", 180) + errors_deg("Noisy", 30))
    assert PIL.Image.open("runs/studies/study.png").width > 400

    def models():
        return {path: path.stat().st_mtime_ns for path in Path("runs").rglob("*.npz")}

    before = models()
    assert len(list(Path("runs").rglob("finished"))) == 4
    assert train("study", "study.toml").stdout == first.stdout
    assert models() == before
    train("study", "study.toml", "--set", "model.trees=2")
    assert len(models()) > len(before)


def test_training_and_testing_can_use_different_sources(train):
    mirrored = RECIPE[RECIPE.index("[[data]]") :] + "yaw_sign = -1\n"
    Path("mine.toml").write_text(RECIPE + mirrored)
    series = "Same.test.sources = [0]\nOther.test.sources = [1]\n"
    Path("study.toml").write_text(STUDY + series)
    train("study", "study.toml", "--set", "train.sources=[0]")
    assert max(errors_deg("Same", 30)) < 12 < 80 < min(errors_deg("Other", 30))


def test_a_recipe_that_starts_from_a_model_beside_it_can_be_studied(train):
    Path("mine.toml").rename(recipe := Path("heads/mine.toml"))
    shutil.copy(default_bundle() / "head.crpf", "heads")
    start = 'kind = "crpforest"\npart = "head"\nstart_from = "head.crpf"\n'
    quick = "augment = { crops = 300, shift = 0.05 }\n"
    quick += "model = { steps = 40, weight_decay = 0.1, trees = 4 }\n"
    recipe.write_text(start + quick + RECIPE[RECIPE.index("[[data]]") :].replace("heads", "."))
    Path("study.toml").write_text(
        'title = ""\nmeasures = ["error"]\nseries.More.recipe = "heads/mine.toml"\n'
    )
    assert train("study", "study.toml").exit_code == 0
    assert errors_deg("More", None)[0] < 40  # chance gives 51, and the old trees vote too


def test_a_run_that_fails_screening_is_reported_and_the_rest_go_on(train):
    strict = "Strict.model = { max_error = 1e-9, attempts = 2, max_depth = 1 }\n"
    Path("study.toml").write_text(re.sub("sweep.*\n", "", STUDY) + strict)
    result = train("study", "study.toml")
    assert "none of 2 trees" in result.stderr
    assert re.search(r"Strict +- +-", result.stdout)
    assert errors_deg("WSRF", None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"error"', '"eror"', "measure 'eror' is not one of accuracy"),
        ("mine.toml", "missing.toml", "missing.toml: No such file"),
        ("noise_levels", "noise", "the nearest is 'test.noise_levels'"),
        ("WSRF = {}", "WSRF.model.tress = 3", "model.tress is not one of"),
        ("WSRF = {}", "WSRF.train.sources = [3]", "nothing to train on"),
        ("WSRF = {}", "WSRF.input.cell_px = 2", "grey cannot be computed"),
        ("common", 'axes = ["roll"]\ncommon', "has no axis 'roll'"),
    ],
)
def test_a_faulty_study_is_refused_before_training(train, old, new, message):
    Path("study.toml").write_text(STUDY.replace(old, new))
    result = train("study", "study.toml")
    assert result.exit_code == 1
    assert message in result.output
    assert not list(Path().rglob("*.npz"))


def test_names_are_listed_and_mistakes_explained(train):
    assert "occlusion" in train("study").output
    assert "there are blur, " in train("study", "blurr").output
    assert "double quotes" in train("study", "blur", "--set", "kind=cnn").output


@pytest.mark.parametrize("name", declaration.declared_studies())
def test_each_declared_study_is_sound_and_in_the_manual(name):
    _, runs = declaration.load_study(declaration.find_study(name))
    for run in runs:
        estimators = RecipeModel(run.recipe, name).estimators
        assert estimators
        for each in estimators.values():
            each.check_parameters()
    assert f"`{name}`" in MANUAL.read_text()


@pytest.mark.parametrize(
    ("kind", "model", "compiles"),
    [
        ("wsrf", "trees = 4, max_error = 30", True),
        ("boxforest", "trees = 2, filters = 50", True),
        ("wsrf", 'trees = 4, max_error = 30, texture = "lbp"', False),
        ("cnn", "width = 2, steps = 10", False),
    ],
)
def test_every_kind_is_scored_and_compiled_if_it_can_be(train, kind, model, compiles):
    recipe = RECIPE.replace("wsrf", kind).replace("trees = 4, max_error = 30", model)
    Path("mine.toml").write_text(recipe)
    train("fit", "mine.toml")
    assert "on 14 samples" in train("evaluate", "mine.toml").output
    again = train("compile", "mine.toml")
    if compiles:
        assert Forest.load("runs/mine/head.crpf").input_shape == (24, 24, 3)
    else:
        assert again.exit_code == 1
        assert "does not compile" in again.output
        assert not Path("runs/mine/head.crpf").exists()


def test_a_texture_of_channels_that_are_no_picture_is_refused(train):
    recipe = RECIPE.replace('"grey"', '"hog", cell_px = 6')
    Path("mine.toml").write_text(recipe.replace("trees = 4", 'texture = "gabor"'))
    result = train("fit", "mine.toml")
    assert result.exit_code == 1 and "mine.toml: a texture reads levels" in result.output


def test_each_degradation_does_what_it_says():
    def spoilt(crops, **how):
        return degraded(crops, declaration.Test(**how)).astype(float)

    flat = np.full((20, 50, 50, 3), 128, np.uint8)
    noise = np.random.default_rng(0).integers(256, size=flat.shape, dtype=np.uint8)
    assert np.array_equal(spoilt(noise, size_px=50), noise)
    assert spoilt(noise, size_px=10).std() < spoilt(noise, blur_px=1).std() < noise.std() / 3
    assert spoilt(flat, noise_levels=20).std() == pytest.approx(20, rel=0.02)
    covered = (spoilt(flat, occlusion="1x15") != 128).any(axis=3)
    assert (covered.sum(axis=(1, 2)) == 15 * 15).all()
    assert (flat == 128).all()


def read_names(root, table, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.new("RGB", (8, 8)).save(root / name, "PNG")
    source = msgspec.convert(table | {"path": "."}, PatternSource)
    axes = [Axis("view", "class", 4, classes=("front", "left", "right", "back"))]
    return [
        (s.person, {k: v if isinstance(v, str) else v[0].value for k, v in s.labels.items()})
        for s in pattern_samples(root, source, axes, CropFrontEnd(8, 8))
    ]


@pytest.mark.parametrize(
    ("path", "name", "person", "labels"),
    [
        ("multipie", "s1/007/01/08_0/007_01_01_080_07.png", "007", {"yaw": -45}),
        ("caspeal", "MY_000401_IEU+00_PD-15_EN_A0.tif", "000401", {"yaw": -15, "pitch": -30}),
        ("ncku", "Subject12/A_12_+05.Jpg", "12", {"yaw": 5}),
        ("facepix", "3/135.jpg", "3", {"yaw": 45}),
        ("hoc", "L/0001.jpg", None, {"view": "left"}),
    ],
)
def test_the_manuals_patterns_read_their_names(tmp_path, path, name, person, labels):
    block = next(b for b in re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.S) if path in b)
    (table,) = (table for table in tomllib.loads(block)["data"] if table["path"] == path)
    assert read_names(tmp_path, table, [name, f"{name}.txt"]) == [(person, labels)]


@pytest.mark.parametrize(
    ("codes", "message"), [({"a": 0}, "'nan' is not in yaw_codes"), ({}, "'nan' is not a number")]
)
def test_an_angle_that_cannot_be_read_names_its_file(tmp_path, codes, message):
    with pytest.raises(PedcueError, match=f"nan.png: yaw {message}"):
        read_names(tmp_path, {"pattern": r"(?P<yaw>\w+)\.", "yaw_codes": codes}, ["nan.png"])
