"""pedcue as a user gets it: outside the checkout, and without the trainer's dependencies."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPO = Path(__file__).parents[2]


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What a commit of the work tree would hold, as a repository of its own."""
    if not (shutil.which("git") and (REPO / ".git").exists()):
        pytest.skip("needs a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-zco", "--exclude-standard", cwd=REPO).split("\0"):
        if (REPO / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ("init", "add .", "commit --no-gpg-sign -m snapshot"):
        run(*git, *step.split(), cwd=copy)
    return copy


def install(folder, *requirements):
    """Gives the bin folder of a new venv."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    run(*pip, "install", "--no-compile", *requirements, cwd=folder)
    return folder / "venv/bin"


def check_demo(programs, folder):
    lines = run(programs / "pedcue", "demo", "--jsonl", "-", cwd=folder).splitlines()
    assert "warning" in {json.loads(line)["cue"] for line in lines}
    assert (folder / "pedcue-demo.mp4").stat().st_size > 0
    assert "<video" in (folder / "pedcue-demo/index.html").read_text()


def test_a_wheel_built_from_the_sdist_runs_with_bookworms_numpy(repository, tmp_path):
    pytest.importorskip("build")
    if sys.version_info >= (3, 12):
        pytest.skip("NumPy 1.24 needs Python 3.11")
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
    (wheel,) = (tmp_path / "dist").glob("*-cp311-abi3-*.whl")
    check_demo(install(tmp_path, wheel, "numpy==1.24.2"), tmp_path)


def test_a_git_url_runs_with_the_newest_numpy_and_the_trainer_names_its_extra(repository, tmp_path):
    programs = install(tmp_path, f"git+{repository.as_uri()}")
    assert not run(programs / "python", "-c", "import numpy; print(numpy.__version__)").startswith(
        "1."
    )
    check_demo(programs, tmp_path)
    trainer = subprocess.run([programs / "pedcue-train", "fit"], capture_output=True, text=True)
    assert trainer.returncode == 1
    assert "[train]" in trainer.stderr
