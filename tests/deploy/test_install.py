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


@pytest.mark.slow
def test_a_commit_gives_a_wheel_that_runs_with_bookworms_numpy_and_the_newest(repository, tmp_path):
    """The wheel is built from the sdist, so that neither it nor the commit can lack a file."""
    pytest.importorskip("build")
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
    (wheel,) = (tmp_path / "dist").glob("*-cp311-abi3-*.whl")
    check_demo(programs := install(tmp_path, wheel), tmp_path)
    version = run(programs / "python", "-c", "import numpy; print(numpy.__version__)")
    assert not version.startswith("1.")
    trainer = subprocess.run([programs / "pedcue-train", "fit"], capture_output=True, text=True)
    assert trainer.returncode == 1 and "[train]" in trainer.stderr
    if sys.version_info < (3, 12):  # which NumPy 1.24 needs
        (again := tmp_path / "again").mkdir()
        check_demo(install(tmp_path, wheel, "numpy==1.24.2"), again)
