"""What earlier releases documented still runs, and what they left on people's disks still opens.

Docs, models and recipes come from git's history. `released/` holds what each release's own commands
wrote, less the model files, which are its default ones.
"""

import json
import math
import re
import runpy
import shutil
import subprocess
import tomllib
from itertools import islice, starmap
from pathlib import Path

import cantools
import click
import jsonschema
import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.torch import load_file

from pedcue import Bundle, Forest, Frame, Pipeline
from pedcue.cli import main as runtime
from pedcue.drivelog.container import read_messages
from pedcue.drivelog.reader import LoggedDrive
from pedcue.measurements import Mounting
from pedcue.outputs.sentences import clock_sentence, frame_sentences
from pedcue.records import Tracks, VehicleMotion
from pedcue.settings import Camera, Settings
from pedcue.settings.fleet import read_fleet_settings
from pedcue.settings.layers import Layers, load_settings
from pedcue.settings.toml import load_toml
from pedcue.sources.video import read_video
from pedcue.storage.durable import why_not_lasting
from pedcue.update.effective_settings import effective_settings
from pedcue.update.mounting_memory import MountingMemory
from pedcue.update.selftest import scene
from pedcue_trainer.cli import group as trainer
from pedcue_trainer.crossing import job as crossing
from pedcue_trainer.data.dataset import load_dataset
from pedcue_trainer.detector.export import input_shapes
from pedcue_trainer.detector.model.network import StreetNet
from pedcue_trainer.detector.recipe import load_recipe as load_detector_recipe
from pedcue_trainer.detector.weights import load_weights
from pedcue_trainer.models.job import trained_model
from pedcue_trainer.priors.job import PriorsRecipe
from pedcue_trainer.recipes.schema import load_recipe
from pedcue_trainer.simulate.scenario import load_scenario
from pedcue_trainer.studies.declaration import load_study
from support import rig
from support.drawn_people import YAW_DEG, draw
from support.reviews import table

RELEASES = {"0.1.0": "7b43401", "0.2.0": "09c2aa7"}
PROGRAMS = {"pedcue": runtime, "pedcue-train": trainer}
BUNDLE, TRAINER = "edge/pedcue/assets/bundle", "trainer/pedcue_trainer"


def only(version):
    return pytest.mark.parametrize("release", [version], indirect=True)


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """Its checkout, with what it wrote in `written`."""
    command = ["git", "archive", RELEASES[request.param]]
    found = subprocess.run(command, cwd=rig.REPO, capture_output=True)
    if found.returncode:
        pytest.skip("needs git and the project's history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "x"], input=found.stdout, cwd=folder, check=True)
    shutil.copytree(Path(__file__).with_name("released") / request.param, folder / "written")
    for manifest in (folder / "written").rglob("manifest.json"):
        for name in json.loads(manifest.read_text())["files"]:
            if name != "settings.toml":
                shutil.copy(folder / BUNDLE / name, manifest.parent)
    return folder


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig.write_clip(Path("drive.mp4"), 6)


@pytest.fixture
def written(release, tmp_path):
    """A copy of what it wrote, in the working folder."""
    shutil.copytree(release / "written", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def on_its_unit(written, tmp_path):
    if why := why_not_lasting(tmp_path):
        pytest.skip(f"the temporary folder is {why}; set TMPDIR to a folder on a disk")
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


def holds(opened, stored_json):
    """Whether every value of the stored text is in what was opened, which may have more keys."""

    def has(now, then):
        if isinstance(then, dict):
            return all(key in now and has(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            return len(now) == len(then) and all(map(has, now, then))
        return now == then

    return has(json.loads(msgspec.json.encode(opened)), json.loads(stored_json))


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
    quick = r"pedcue run drive\.mp4 (?!.*--loop)|pedcue-train (keygen|bundle models) "
    lines = [line for line in command_lines(release) if re.match(quick, line)]
    lines = [line for line in lines if "--signals" not in line]  # its log and DBC are the user's
    assert len(lines) >= 4
    for line in lines:
        call(line)


@pytest.mark.parametrize("page", ["python.md", "papers.md"])
@pytest.mark.slow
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
    messages = [pipeline.step(frame).message for frame in islice(frames, 135, 165)]
    message = messages[-1]
    assert message.cue == "warning"
    schema = json.loads((release / "docs/messages.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for each in (*messages, pipeline.fault("stalled", 6.0).message):
        validator.validate(json.loads(msgspec.json.encode(each)))

    receiver = runpy.run_path(release / "deploy/receivers/print_cues.py")
    read = receiver.get("read_sentence") or receiver["read_summary"]
    lines = (frame_sentences(message, 999) + clock_sentence(message, 0)).splitlines()
    cue, *clock = filter(None, map(read, lines))
    assert cue == (message.seq, "warning", 300)
    assert clock == [(message.boot, 0)] * ("Clock" in receiver)


@only("0.1.0")
def test_its_bundle_opens_whole_and_sees_the_known_scene(release):
    bundle = Bundle.load(release / BUNDLE)
    assert bundle.borrowed == ("priors.json",)
    assert bundle.detector is not bundle.street
    assert scene.score(bundle) == scene.SceneScore(found=12, false_positives=0)
    assert min(scene.side_margins(bundle).values()) > 0.3
    scene.check(bundle)


def test_its_stick_passes_the_self_test(on_its_unit):
    shutil.rmtree("state")
    assert "version 2 is on trial" in on_its_unit("pedcue update stick")


def test_its_trial_is_finished_and_can_be_rolled_back(on_its_unit):
    status = on_its_unit("pedcue status")
    assert "trial 3, current 2" in status
    assert ("older" in status) == ("older" in Path("state/refusal").read_text())
    run = "pedcue run drive.mp4 --jsonl cues.jsonl --set update.trial_frames=3"
    on_its_unit(run)
    assert "current 3, previous 2" in on_its_unit("pedcue status")
    on_its_unit("pedcue rollback")
    on_its_unit(run)
    assert {line["model"] for line in rig.json_lines(Path("cues.jsonl").read_text())} == {2}


def test_its_settings_open(release):
    assert load_settings([release / "firmware_config/pedcue.toml"]).capture.source == "picamera"
    camera = release / "firmware_config/profiles/camera.toml"
    assert holds(load_settings([camera]), json.dumps(tomllib.loads(camera.read_text())))
    assert load_settings([saved(*examples(release, "docs/install.md", "toml"))]).serial.port


@only("0.1.0")
def test_its_vehicle_profile_opens_with_a_notice_for_each_retired_setting(release, caplog):
    profile = release / "firmware_config/profiles/vehicle.toml"
    assert load_settings([profile]).cues.crossing_probability == 0.35
    assert caplog.text.count("has no effect any more") == 4
    assert "blind_hold_s" not in read_fleet_settings(profile)["cues"]


@only("0.1.0")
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
            if path.stem not in ("crossing", "detector", "priors", "start_from"):
                load(path)


@only("0.2.0")
def test_its_desktop_commands_run_as_written(release):
    """From footage to a review, and from labels to a model. Each must leave what it names."""
    for folder in ("firmware_config", "written/labels"):
        shutil.copytree(release / folder, Path(folder).name)
    for name in ("drive.mp4", "my_dashcam.mp4", "drives/monday.mp4"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(release / "written/footage.mp4", name)
    shutil.copytree(release / "written/drives", "van")
    Path("fleet.toml").write_text(*examples(release, "docs/updates.md", "toml"))
    documented = {line.strip() for line in command_lines(release)}
    for start, result in {
        "pedcue run my_dashcam.mp4 --jsonl": "cues.mp4",
        "pedcue review drive.mcap --out": "review/index.html",
        "pedcue replay drive.mcap --set": "earlier.jsonl",
        "pedcue review van": "van-review/incidents.csv",
        "pedcue-train fit labels/body.toml": "my_models/body.crpf",
        "pedcue-train evaluate labels/body.toml": "my_models/body-report.html",
        "pedcue run drives/monday.mp4": "monday_cues.mp4",
        "pedcue-train keygen keys": "keys/signing.pub",
        "pedcue-train bundle --settings fleet.toml": "stick/pedcue-update/settings.toml",
    }.items():
        (line,) = (each for each in documented if each.startswith(start))
        call(line)
        assert Path(result).stat().st_size, line
    assert rig.json_lines(Path("cues.jsonl").read_text())[-1]["cue"] == "warning"


@only("0.2.0")
def test_the_calls_that_its_python_page_lists_still_work(release):
    bundle = Bundle.load(release / BUNDLE, detector=None, threads=1)
    files = [release / "firmware_config/profiles/camera.toml"]
    pipeline = Pipeline(load_settings(files, ["camera.hfov_deg=66"]), bundle)
    tracks = Tracks(np.array([7]), scene.BOXES[:1], np.ones(1), np.ones(1, bool))
    image = next(read_video(release / "edge/pedcue/assets/demo.mp4")).image
    for index in range(3):
        frame = Frame(index, index / 10, image)
        message, _ = pipeline.step(frame, tracks=tracks, vehicle=VehicleMotion(5.0, 0.0))
        pipeline.use(Bundle.load())
    assert ([each.id for each in message.pedestrians], message.vehicle.speed_mps) == ([7], 5)
    assert pipeline.fault("stalled", 0.5).message.cue == "unknown"


@only("0.2.0")
def test_its_dbc_still_describes_todays_can_messages(release):
    old, new = (
        cantools.database.load_file(root / "edge/pedcue/assets/pedcue.dbc")
        for root in (release, rig.REPO)
    )
    assert old.messages
    for message in old.messages:
        today = new.get_message_by_frame_id(message.frame_id)
        for signal in message.signals:
            now = today.get_signal_by_name(signal.name)
            for name in ("start", "length", "byte_order", "is_signed", "scale", "offset"):
                assert getattr(now, name) == getattr(signal, name), signal.name
            assert (signal.choices or {}).items() <= (now.choices or {}).items(), signal.name


@only("0.2.0")
@pytest.mark.parametrize("network", ["full", "slim"])
def test_its_forests_street_network_and_priors_warn_in_its_demo(release, network):
    bundle = Bundle.load(release / BUNDLE, network=network)
    assert bundle.borrowed == () and bundle.detector is bundle.street
    assert holds(bundle.world_models.priors, (release / BUNDLE / "priors.json").read_text())
    scene.check(bundle)
    pipeline = Pipeline(bundle=bundle)
    frames = islice(read_video(release / "edge/pedcue/assets/demo.mp4"), 135, 180)
    assert "warning" in {pipeline.step(frame).message.cue for frame in frames}


@only("0.2.0")
def test_its_settings_and_recipes_keep_their_values(release):
    settings = load_settings(sorted(release.glob("firmware_config/**/*.toml")))
    assert (settings.camera.hfov_deg, settings.cues.crossing_probability) == (90, 0.25)
    for page in ("alert", "outputs", "review", "signals"):
        for text in examples(release, f"docs/{page}.md", "toml"):
            assert holds(load_settings([saved(text)]), json.dumps(tomllib.loads(text)))
    recipes = release / TRAINER / "recipes"
    assert load_detector_recipe(recipes / "detector.toml").data.held_out
    assert load_toml(recipes / "priors.toml", PriorsRecipe).kind == "priors"


@only("0.2.0")
@pytest.mark.parametrize(("part", "digest"), [("body", "257b0d30"), ("finder", "62d21f76")])
def test_a_run_that_it_finished_is_found_again(release, part, digest):
    """It named the folder of a run's trees by this digest of the recipe."""
    (folder := Path(f"run/checkpoint-{digest}-0")).mkdir(parents=True)
    (folder / "finished.json").write_text('{"people":["someone"],"tables":[]}')
    if backbone := Forest.load(release / BUNDLE / f"{part}.crpf").backbone:
        np.savez(folder / "stem.npz", **backbone.sections)
    _, trained_on = trained_model(release / TRAINER / f"recipes/{part}.toml", Path("run"))
    assert trained_on.people == {"someone"}


@only("0.2.0")
def test_its_street_networks_weights_can_be_started_from(release):
    path, network = release / TRAINER / "detector/weights.safetensors", StreetNet()
    load_weights(network, path)
    stored, loaded = load_file(path), network.state_dict()
    # The visibility head is always trained afresh.
    names = [name for name in loaded if not name.startswith("visibility.")]
    assert all(loaded[name].equal(stored[name].to(loaded[name].dtype)) for name in names)


@only("0.2.0")
def test_its_signed_settings_are_in_force_and_follow_a_rollback(on_its_unit):
    def in_force():
        return effective_settings(Layers((("unit", {"update": {"state_dir": "state"}}),)))

    assert (in_force().cues.warn_ttc_s, in_force().vehicle.width_m) == (4, 2.1)
    on_its_unit("pedcue rollback")
    assert (in_force().cues.warn_ttc_s, in_force().vehicle) == (3.5, Settings().vehicle)


@only("0.2.0")
def test_its_learned_mounting_is_remembered(written):
    memory = MountingMemory(Path("state"), "picamera")
    memory.close()
    assert memory.exchange(Camera(hfov_deg=66, height_m=1.3), None) == Mounting(2.86, -5.72)


@only("0.2.0")
def test_its_drive_log_opens_whole_and_replays_to_a_warning_of_the_same_person(written):
    drive, lines = LoggedDrive(Path("drive.mcap")), Path("cues.jsonl").read_text().splitlines()
    assert all(starmap(holds, zip((each.message for each in drive.as_given()), lines, strict=True)))
    with Path("drive.mcap").open("rb") as file:
        stored = [bytes(m.data) for m in read_messages(file) if m.topic == "/measurements"]
    assert len(stored) == 20 and all(starmap(holds, zip(drive.measurements(), stored, strict=True)))

    call("pedcue replay drive.mcap --jsonl again.jsonl")
    again = rig.json_lines(Path("again.jsonl").read_text())
    # The world model has changed since, so a cue may begin at another frame.
    assert again[-1]["cue"] == "warning"
    for line, now in zip(lines[1:], again[1:], strict=True):
        (before,), (after,) = json.loads(line)["pedestrians"], now["pedestrians"]
        assert math.dist(*((each["x_m"], each["y_m"]) for each in (before, after))) < 0.5


@only("0.2.0")
def test_its_recorders_folder_is_reviewed_with_its_clip_and_recorded_on(written):
    Path("footage.mp4").unlink()
    call("pedcue review drives --out van")
    (row,) = table(Path("van/incidents.csv"))
    assert row["why"] == "collision" and len(list(read_video(Path("van", row["clip"])))) == 20

    before = sorted(Path("drives").iterdir())
    call("pedcue run drive.mp4 --set recorder.folder=drives")
    assert sorted(Path("drives").iterdir()) == [*before, Path("drives/00000002.mcap")]


@only("0.2.0")
def test_its_review_folder_is_written_over_and_keeps_its_clip_when_the_footage_has_gone(written):
    (old,) = table(Path("review/incidents.csv"))
    old_clip = Path("review", old.pop("clip"))
    before = old_clip.read_bytes()
    Path("footage.mp4").unlink()
    call("pedcue review drive.mcap --out review")
    (row,) = table(Path("review/incidents.csv"))
    assert list(row.items())[: len(old)] == list(old.items())
    assert old_clip.read_bytes() == before
    assert len(list(read_video(Path("review", row["clip"])))) == 20


@only("0.2.0")
@pytest.mark.parametrize("part", ["body", "head"])
def test_its_label_folder_opens_whole_and_takes_corrections(written, part):
    def dataset():
        return load_dataset(load_recipe(recipe := Path(f"labels/{part}.toml")), recipe)

    rows = table(Path(f"labels/{part}.csv"))
    assert len(dataset().train) + len(dataset().test) == len(rows) == 15
    assert {sample.who for sample in dataset().test} == {"p5_1_people"}
    people = Path("labels/people.csv")
    people.write_text(people.read_text().replace("p5_2_people,,", "p5_2_people,none,"))
    assert len(dataset().train) == 9
