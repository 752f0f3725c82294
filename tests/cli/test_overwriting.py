"""No command replaces what it did not write, and a run that fails leaves the old output whole."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from pedcue import default_bundle
from pedcue.cli import main as runtime
from pedcue.outputs.jsonl import JsonLines
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.storage.files import replacing
from pedcue_trainer.cli import group as trainer
from support import rig
from support.drawn_people import RECIPE, write_folders

RUN = "pedcue run clip.mp4 --boxes tracks.txt"
STREET = """
duration_s = 0.5
camera = { profile = "pi3", height_m = 1.3 }
drive = { speed_kmh = 10 }
people = [{ x_m = 10, y_m = 0 }]
"""
SIMULATE = "train simulate street.toml --out out --no-video"
CALIBRATE = "pedcue calibrate clip.mp4 --check --set camera.profile=pi3 --set camera.height_m=1.3"
BUNDLE = "train bundle models --key signing.key --version 1 --out stick"
WRITERS = {
    "00000.MTS": f"{RUN} --jsonl 00000.MTS",
    "monday.mp4": f"{RUN} --video monday.mp4",
    "status": f"{RUN} --set runtime.status_file=status",
    "check.jpg": f"{CALIBRATE} --picture check.jpg",
    "check.png": f"{CALIBRATE} --picture check.png",
    "out/settings.toml": SIMULATE,
    "out/tracks.txt": SIMULATE,
    "out/labels.jsonl": SIMULATE,
    "out/timeline.png": SIMULATE,
    "out/body.crpf": "train fit mine.toml --out out",
    "out/body-report.html": "train evaluate recipe mine.toml --out out",
    "stick/pedcue-update/crossing.json": BUNDLE,
    "stick/pedcue-update/manifest.json": BUNDLE,
}
SLOW_WRITERS = {
    "out/diversity.jsonl": "train study diversity --out out",
    "out/diversity.png": "train study diversity --out out",
    "timeline.png": "train evaluate scenarios",
    "out/samples.npz": "train fit crossing.toml --out out",
    "out/crossing.json": "train fit crossing.toml --out out",
    "out/video.mp4": "train simulate street.toml --out out",
}


def call(line):
    program, *arguments = line.split()
    group = {"pedcue": runtime, "train": trainer}[program]
    return CliRunner().invoke(group, arguments, catch_exceptions=False)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig.write_clip(Path("clip.mp4"), 3)
    rig.write_tracks(Path("tracks.txt"), 3)
    Path("street.toml").write_text(STREET)
    rows = write_folders(Path("crops"))
    Path("crops/labels.csv").write_text("\n".join(map(",".join, [("image,class,person",), *rows])))
    Path("mine.toml").write_text(
        RECIPE + '[[data]]\nformat = "manifest"\npath = "crops/labels.csv"\n'
    )
    Path("models").mkdir()
    Path("models/crossing.json").write_bytes((default_bundle() / "crossing.json").read_bytes())
    call("train keygen .")


def check_refusal(line, name):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy("clip.mp4", path)
    before = everything()
    refused = call(line)
    assert everything() == before
    assert refused.exit_code == 1
    assert name in refused.output and "--force" in refused.output


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_replaces_its_own_output_and_another_only_by_force(name):
    line, path, recording = WRITERS[name], Path(name), Path("clip.mp4").read_bytes()
    if "evaluate" in line:
        call(WRITERS["out/body.crpf"])
    check_refusal(line, name)

    assert call(f"{line} --force").exit_code == 0
    assert everything().get(path) != recording
    assert call(line).exit_code == 0


@pytest.mark.parametrize("name", SLOW_WRITERS)
def test_a_slow_command_refuses_before_its_work_begins(name):
    shutil.copy(rig.REPO / "trainer/pedcue_trainer/recipes/crossing.toml", "crossing.toml")
    check_refusal(SLOW_WRITERS[name], name)


def test_an_empty_file_is_no_loss():
    Path("cues.jsonl").touch()
    assert call(f"{RUN} --jsonl cues.jsonl").exit_code == 0


def test_a_table_of_predictions_may_have_been_corrected_so_it_needs_force():
    line = f"train predict {default_bundle() / 'body.crpf'} crops --out table.csv"
    assert [call(line + option).exit_code for option in ("", "", " --force")] == [0, 1, 0]


def test_force_never_replaces_an_input():
    assert "is an input" in call(f"{RUN} --video clip.mp4 --force").output


def test_a_link_is_written_through():
    Path("link.png").symlink_to("real.png")
    call(f"{CALIBRATE} --picture link.png")
    assert Path("link.png").is_symlink()
    assert Path("real.png").read_bytes().startswith(b"\x89PNG")


def test_old_outputs_last_until_the_first_frame():
    call(f"{RUN} --jsonl cues.jsonl --video cues.mp4")
    before = everything()
    no_camera = rig.report(frame=None, status="fault")
    with closing(JsonLines(Path("cues.jsonl"))) as lines, Mp4Writer(Path("cues.mp4")):
        lines.send(no_camera)
    assert everything() == before

    with closing(JsonLines(Path("cues.jsonl"))) as lines:
        lines.send(no_camera)
        lines.send(rig.report(1))
    written = map(json.loads, Path("cues.jsonl").read_text().splitlines())
    assert [message["frame"] for message in written] == [None, 1]


def test_a_write_that_fails_leaves_the_old_file_and_no_draft():
    before = everything()
    with pytest.raises(KeyboardInterrupt), replacing(Path("clip.mp4")) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert everything() == before
