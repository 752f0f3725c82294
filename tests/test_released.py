"""What earlier releases documented still runs, and what they left on people's disks still opens.

Docs, models and recipes come from git's history. `released/` holds what each release's own
`keygen`, `bundle`, `update` and `run` wrote, less the model files, which are its default ones.
"""

import json
import re
import runpy
import shutil
import subprocess
from itertools import islice
from pathlib import Path

import click
import jsonschema
import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from pedcue import Bundle, Pipeline
from pedcue.cli import main as runtime
from pedcue.drivelog.reader import LoggedDrive
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.sentences import clock_sentence, frame_sentences
from pedcue.settings.fleet import read_fleet_settings
from pedcue.settings.layers import load_settings
from pedcue.settings.toml import load_toml
from pedcue.sources.video import read_video
from pedcue.storage.durable import why_not_lasting
from pedcue.storage.tables import encode_rows
from pedcue.update.selftest import scene
from pedcue_trainer.cli import group as trainer
from pedcue_trainer.crossing import job as crossing
from pedcue_trainer.detector.export import input_shapes
from pedcue_trainer.detector.recipe import load_recipe as load_detector_recipe
from pedcue_trainer.recipes.schema import load_recipe
from pedcue_trainer.simulate.scenario import load_scenario
from pedcue_trainer.studies.declaration import load_study
from support import rig
from support.drawn_people import YAW_DEG, draw
from support.reviews import table

RELEASES = {"0.1.0": "7b43401"}
PROGRAMS = {"pedcue": runtime, "pedcue-train": trainer}
BUNDLE, TRAINER = "edge/pedcue/assets/bundle", "trainer/pedcue_trainer"


def checkout(commit, folder):
    found = subprocess.run(["git", "archive", commit], cwd=rig.REPO, capture_output=True)
    if found.returncode:
        pytest.skip("needs git and the project's history")
    subprocess.run(["tar", "x"], input=found.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """Its checkout, with what it wrote in `written`."""
    folder = checkout(RELEASES[request.param], tmp_path_factory.mktemp("release"))
    shutil.copytree(Path(__file__).with_name("released") / request.param, folder / "written")
    for manifest in (folder / "written").rglob("manifest.json"):
        for name in json.loads(manifest.read_text())["files"]:
            shutil.copy(folder / BUNDLE / name, manifest.parent)
    return folder


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig.write_clip(Path("drive.mp4"), 6)


@pytest.fixture
def on_its_unit(release, tmp_path):
    if why := why_not_lasting(tmp_path):
        pytest.skip(f"the temporary folder is {why}; set TMPDIR to a folder on a disk")
    shutil.copytree(release / "written", tmp_path, dirs_exist_ok=True)
    options = "--set update.state_dir=state --set update.public_key=signing.pub"
    return lambda line: call(f"{line} {options}")


def call(line):
    program, *arguments = line.split()
    result = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}: {result.output}"
    return result.output


def examples(release, page, language):
    return re.findall(f"```{language}\n(.*?)```", (release / page).read_text(), re.DOTALL)


def saved(text):
    (path := Path("example.toml")).write_text(text)
    return path


def command_lines(release):
    pages = [release / "README.md", *sorted(release.glob("docs/*.md"))]
    text = "\n".join(page.read_text() for page in pages).replace("\\\n", "")
    code = "\n".join(re.findall(r"```.*?```|`.*?`", text, re.DOTALL))
    return re.findall(r"\bpedcue(?:-train)? [a-z][^`#>&\n]*", code)


def test_every_command_and_option_in_its_docs_is_still_there(release):
    lines = command_lines(release)
    assert len(lines) > 40
    for line in lines:
        program, *words = re.sub(r"evaluate (RECIPE|\S+\.toml)", "evaluate recipe", line).split()
        command = PROGRAMS[program]
        while isinstance(command, click.Group) and words:
            context = click.Context(command)
            command = command.resolve_command(context, words)[1]
            words = words[1:]
        known = {name for option in command.params for name in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_its_quick_commands_run_as_written(release):
    shutil.copytree(release / BUNDLE, "models")
    shutil.copytree(release / "firmware_config", "firmware_config")
    quick = r"pedcue run drive\.mp4 (?!.*--loop)|pedcue-train (keygen|bundle) "
    lines = [line for line in command_lines(release) if re.match(quick, line)]
    assert len(lines) == 4
    for line in lines:
        call(line)


@pytest.mark.parametrize("page", ["python.md", "papers.md"])
def test_its_python_examples_run(release, page):
    rng, views = np.random.default_rng(0), [*YAW_DEG] * 15
    yaws_deg = np.array([YAW_DEG[view] / 2 for view in views])
    crops = np.stack([draw(yaw_deg, rng) for yaw_deg in yaws_deg])
    given = {"crops": crops, "views": views, "yaws_deg": yaws_deg}
    given |= {"test_crops": crops, "test_views": views}
    programs = examples(release, f"docs/{page}", "python")
    assert programs
    for program in programs:
        exec(program, given.copy())


def test_its_receiver_and_its_schema_take_todays_messages(release):
    frames, pipeline = read_video(release / "edge/pedcue/assets/demo.mp4"), Pipeline()
    *_, message = (pipeline.step(frame).message for frame in islice(frames, 135, 165))
    assert message.cue == "warning"
    schema = json.loads((release / "docs/messages.schema.json").read_text())
    jsonschema.validate(json.loads(msgspec.json.encode(message)), schema)

    read_summary = runpy.run_path(release / "deploy/receivers/print_cues.py")["read_summary"]
    lines = (frame_sentences(message, 999) + clock_sentence(message, 0)).splitlines()
    assert [*filter(None, map(read_summary, lines))] == [(message.seq, "warning", 300)]


def test_its_bundle_opens_whole_and_sees_the_known_scene(release):
    bundle = Bundle.load(release / BUNDLE)
    assert bundle.borrowed == ("priors.json",)
    assert bundle.detector is not bundle.street
    assert scene.score(bundle) == scene.SceneScore(found=12, false_positives=0, body=12, head=12)
    scene.check(bundle)


def test_its_stick_passes_the_self_test(on_its_unit):
    shutil.rmtree("state")
    assert "version 2 is on trial" in on_its_unit("pedcue update stick")


def test_its_trial_is_finished_and_can_be_rolled_back(on_its_unit):
    status = on_its_unit("pedcue status")
    assert "trial 3, current 2" in status and "older" in status
    run = "pedcue run drive.mp4 --jsonl cues.jsonl --set update.trial_frames=3"
    on_its_unit(run)
    assert "current 3, previous 2" in on_its_unit("pedcue status")
    on_its_unit("pedcue rollback")
    on_its_unit(run)
    assert {line["model"] for line in rig.json_lines(Path("cues.jsonl").read_text())} == {2}


def test_its_settings_open(release):
    assert load_settings([release / "firmware_config/pedcue.toml"]).capture.source == "picamera"
    assert load_settings([release / "firmware_config/profiles/camera.toml"]).camera.yaw_deg == 0
    assert load_settings([saved(*examples(release, "docs/install.md", "toml"))]).serial.port


def test_its_vehicle_profile_opens_with_a_notice_for_each_retired_setting(release, caplog):
    profile = release / "firmware_config/profiles/vehicle.toml"
    assert load_settings([profile]).cues.crossing_probability == 0.35
    assert caplog.text.count("has no effect any more") == 4
    assert "blind_hold_s" not in read_fleet_settings(profile)["cues"]


def test_its_detector_recipe_opens_and_keeps_its_resolution(release):
    recipe = load_detector_recipe(release / TRAINER / "recipes/detector.toml")
    assert input_shapes(recipe.export)["band"][1] == 896


def test_its_other_recipes_studies_and_scenarios_open(release):
    load_toml(release / TRAINER / "recipes/crossing.toml", crossing.CrossingRecipe)
    for pattern, page, load in (
        ("recipes/**/*.toml", "recipes.md", load_recipe),
        ("studies/declared/*.toml", "papers.md", load_study),
        ("simulate/scenarios/*.toml", "simulator.md", load_scenario),
    ):
        load(saved(examples(release, f"docs/{page}", "toml")[0]))
        paths = [*(release / TRAINER).glob(pattern)]
        assert paths
        for path in paths:
            if path.stem not in ("crossing", "detector"):
                load(path)


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    return checkout("09c2aa7", tmp_path_factory.mktemp("release"))


def test_the_commands_and_python_example_of_0_2_0_are_still_there(second_release):
    test_every_command_and_option_in_its_docs_is_still_there(second_release)
    test_its_python_examples_run(second_release, "python.md")


@pytest.mark.parametrize("network", ["full", "slim"])
def test_the_bundle_of_0_2_0_opens_whole_and_warns_in_its_demo(second_release, network):
    bundle = Bundle.load(second_release / BUNDLE, network=network)
    assert bundle.borrowed == ()
    scene.check(bundle)
    pipeline = Pipeline(bundle=bundle)
    frames = islice(read_video(second_release / "edge/pedcue/assets/demo.mp4"), 135, 180)
    assert "warning" in {pipeline.step(frame).message.cue for frame in frames}


def test_the_settings_and_recipes_of_0_2_0_open(second_release):
    settings = load_settings(sorted(second_release.glob("firmware_config/**/*.toml")))
    assert (settings.camera.hfov_deg, settings.cues.crossing_probability) == (90, 0.25)
    recipes = second_release / TRAINER / "recipes"
    assert load_detector_recipe(recipes / "detector.toml").data.held_out
    for part in ("body", "head", "finder"):
        assert load_recipe(recipes / f"{part}.toml").part == part


def test_a_review_folder_of_0_2_0_keeps_its_clip_and_is_written_over(second_release):
    """Its page, its table and its clip are made here as that release named and marked them."""
    shutil.copy(rig.REPO / "tests/world/golden/demo.mcap", "drive.mcap")
    page = (second_release / "edge/pedcue/review/page.py").read_text()
    columns = re.findall(r'"(\w+)"', page.partition("_COLUMNS = (")[2].partition("\n)")[0])
    Path("out/clips").mkdir(parents=True)
    Path("out/incidents.csv").write_bytes(encode_rows([columns], "utf-8-sig"))
    Path("out/index.html").write_text('<meta name="generator" content="pedcue review 0.2.0">')
    old = Path(f"out/clips/{LoggedDrive(Path('drive.mcap')).id}-0.mp4")
    with Mp4Writer(old, mark="Cues drawn by pedcue, heads blurred") as writer:
        for frame in range(80):
            writer.write(rig.street(), frame / 10)
    before = old.read_bytes()
    call("pedcue review drive.mcap --out out")
    (row,) = table(Path("out/incidents.csv"))
    assert list(row)[: len(columns)] == columns and old.read_bytes() == before
    assert len(list(read_video(Path("out", row["clip"])))) == 80
