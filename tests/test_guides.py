"""The code in the Python and research guides runs as it is written."""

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


def test_the_python_guide_runs(tmp_path):
    cues, planner, forest = blocks("reference/python.md", "python")
    assert "warning" in run(tmp_path, "python", "-c", cues)
    assert "[[" in run(tmp_path, "python", "-c", planner)
    run(tmp_path, "python", "-c", forest)
    (tmp_path / "robot.toml").write_text(*blocks("reference/python.md", "toml"))
    assert pedcue.load_settings([tmp_path / "robot.toml"]).camera.is_calibrated


@pytest.mark.parametrize("way", ["python", "command line"])
def test_a_folder_of_crops_becomes_the_model_that_a_unit_runs(way, crops, tmp_path):
    (tmp_path / "crops").symlink_to(crops)
    (tmp_path / "drive.mp4").symlink_to(pedcue.default_bundle().parent / "demo.mp4")
    train, sign = blocks("guides/research.md", "python")
    fit, try_out, key_and_sign = blocks("guides/research.md", "sh")
    if way == "python":
        said = run(tmp_path, "python", "-c", train)
        assert int(re.search(r"Mean error: (\d+)", said)[1]) < 35 and "cannot run" not in said
        shell(tmp_path, key_and_sign.splitlines()[0])
        run(tmp_path, "python", "-c", sign)
    else:
        (tmp_path / "body.toml").write_text(*blocks("guides/research.md", "toml"))
        shell(tmp_path, fit + key_and_sign)
    assert "warning" in shell(tmp_path, try_out)

    unit = ["--set", "update.state_dir=state", "--set", "update.public_key=keys/signing.pub"]
    run(tmp_path, "pedcue", "update", "stick", *unit)
    run(tmp_path, "pedcue", "run", "drive.mp4", "--jsonl", "unit.jsonl", *unit)
    assert rig.json_lines((tmp_path / "unit.jsonl").read_text())[-1]["model"] == 2
