"""The commands and the code in the guides run as they are written."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import pedcue
from pedcue.geometry.angles import VIEWS, view_index
from pedcue_trainer.simulate.render.portraits import portraits
from support import rig

DEMO = pedcue.default_bundle().parent / "demo.mp4"
UNIT = ["--set", "update.state_dir=state", "--set", "update.public_key=keys/signing.pub"]


def blocks(page, language):
    text = (rig.REPO / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run(folder, program, *arguments):
    command = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def shell(folder, block):
    return "".join(run(folder, *shlex.split(line)) for line in block.splitlines())


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    for number, each in enumerate(portraits(people=50, views=4)):
        (view := folder / VIEWS[int(view_index(np.array(each.body_yaw_deg)))]).mkdir(exist_ok=True)
        PIL.Image.fromarray(each.image).crop(tuple(each.box)).save(view / f"{number}.png")
    return folder


def save_settings(folder, page):
    """Each file is named in its first line."""
    for block in blocks(page, "toml"):
        (folder / block.split()[1]).write_text(block)


def test_a_dashcams_card_is_run_reviewed_and_tried_under_other_settings(tmp_path):
    (tmp_path / "card").mkdir()
    (tmp_path / "card/20240501_080000.mp4").symlink_to(DEMO)
    save_settings(tmp_path, "guides/dashcam.md")
    shell(tmp_path, "".join(blocks("guides/dashcam.md", "sh")).replace("/media/card", "card"))
    assert "warning" in {
        line["cue"] for line in rig.json_lines((tmp_path / "cues.jsonl").read_text())
    }
    assert any(
        person["x_m"]
        for line in rig.json_lines((tmp_path / "cues.jsonl").read_text())
        for person in line["pedestrians"]
    )
    assert "collision" in (tmp_path / "day/incidents.csv").read_text()
    assert "earlier.toml" in (tmp_path / "day/index.html").read_text()
    assert any((tmp_path / "day/clips").iterdir())


def test_a_fleet_is_reviewed_and_gets_new_settings(tmp_path):
    save_settings(tmp_path, "guides/fleet.md")
    assert pedcue.load_settings([tmp_path / "unit.toml"]).recorder.clips
    (tmp_path / "fleet/van7").mkdir(parents=True)
    run(tmp_path, "pedcue", "run", DEMO, "--log", "fleet/van7/drive.mcap")
    run(tmp_path, "pedcue-train", "keygen", "keys")
    _copy_off, review, update = blocks("guides/fleet.md", "sh")
    shell(tmp_path, review + update)
    assert "van7" in (tmp_path / "review/index.html").read_text()
    run(tmp_path, "pedcue", "update", "stick", *UNIT)
    assert json.loads((tmp_path / "state/state.json").read_text())["trial"]["version"] == 2


def test_the_robots_program_gives_cues_and_paths(tmp_path):
    said = run(tmp_path, "python", "-c", *blocks("guides/robot.md", "python"))
    assert "warning" in said and "[[" in said
    save_settings(tmp_path, "guides/robot.md")
    assert pedcue.load_settings([tmp_path / "robot.toml"]).camera.is_calibrated


def test_the_python_reference_runs(tmp_path):
    (program,) = blocks("reference/python.md", "python")
    assert "(1, 12)" in run(tmp_path, "python", "-c", program + "print(probabilities.shape)")


@pytest.mark.slow
@pytest.mark.parametrize("way", ["python", "command line"])
def test_a_folder_of_crops_becomes_the_model_that_a_unit_runs(way, crops, tmp_path):
    (tmp_path / "crops").symlink_to(crops)
    (tmp_path / "drive.mp4").symlink_to(DEMO)
    train, sign = blocks("guides/research.md", "python")
    fit, try_out, key_and_sign = blocks("guides/research.md", "sh")
    if way == "python":
        said = run(tmp_path, "python", "-c", train)
        assert int(re.search(r"Mean error: (\d+)", said)[1]) < 35 and "cannot run" not in said
        shell(tmp_path, key_and_sign.splitlines()[0])
        run(tmp_path, "python", "-c", sign)
        try_out = try_out.replace("models", "python_models")
    else:
        save_settings(tmp_path, "guides/research.md")
        shell(tmp_path, fit + key_and_sign)
    assert "warning" in shell(tmp_path, try_out)

    run(tmp_path, "pedcue", "update", "stick", *UNIT)
    run(tmp_path, "pedcue", "run", "drive.mp4", "--jsonl", "unit.jsonl", *UNIT)
    assert rig.json_lines((tmp_path / "unit.jsonl").read_text())[-1]["model"] == 2


def test_the_trainers_help_needs_no_extra():
    extra = "torch sklearn scipy tqdm cv2 matplotlib moderngl safetensors huggingface_hub anny"
    program = f"import sys; sys.modules |= dict.fromkeys({extra.split()})\n"
    program += "from pedcue_trainer.cli import main; main()"
    assert "keygen" in run(".", "python", "-c", program, "--help")
