"""The Pi camera on Trixie's own Python, NumPy and PyAV, with the real binding of libcamera."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from pedcue.sources.video import read_video
from support.rig import REPO, blocks

pytestmark = pytest.mark.slow

PACKAGES = (
    "python3-av,python3-click,python3-libcamera/trixie-backports,python3-msgspec,python3-pil,"
    "python3-tomli-w"
)
ADD_BACKPORTS = r"sed -i '1{p;s/ trixie / trixie-backports /}' $1/etc/apt/sources.list"
SAVE_A_FRAME = """
import sys, numpy
from pedcue.settings.device import Capture
from pedcue.sources.camera import open_camera
camera = open_camera("picamera", Capture(width_px=320, small_width_px=320, rotation_deg=180))
frame = camera.read()
numpy.save(sys.argv[1], [frame.image, frame.small])
camera.close()
print(sys.modules["libcamera._libcamera"].__file__)
"""


@pytest.fixture(scope="session")
def trixie(tmp_path_factory):
    if os.geteuid() != 0 or not shutil.which("mmdebstrap"):
        pytest.skip("needs root, mmdebstrap")
    root = tmp_path_factory.mktemp("trixie")
    command = ["mmdebstrap", "--quiet", "--variant=extract", f"--include={PACKAGES}"]
    subprocess.run([*command, f"--setup-hook={ADD_BACKPORTS}", "trixie", root], check=True)
    return root


@pytest.mark.parametrize("board", ["pi4", "pi5"])
def test_both_pictures_are_right_and_record_ends_cleanly(trixie, camera, board, tmp_path):
    def python(*arguments):
        libraries = trixie / "usr/lib/x86_64-linux-gnu"
        folders = ":".join(f"{libraries}/{name}" for name in ("", "blas", "lapack", "pulseaudio"))
        command = [libraries / "ld-linux-x86-64.so.2", "--library-path", folders]
        command += [trixie / "usr/bin/python3.13", *arguments]
        paths = f"{camera.env['PYTHONPATH']}:{REPO}/edge"
        env = camera.env | {"PYTHONHOME": trixie / "usr", "PYTHONPATH": paths}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    camera.set(board=board)
    np.save(camera.folder / "scene.npy", blocks())
    assert python("-c", SAVE_A_FRAME, tmp_path / "frame.npy").endswith(".so\n")
    for image in np.load(tmp_path / "frame.npy"):
        assert np.abs(image.astype(int) - blocks()[::-1, ::-1])[5::10, 5::10].max() <= 8
    recording = tmp_path / "drive.mp4"
    python("-m", "pedcue", "record", recording, "--seconds", "1", "--set", "capture.width_px=320")
    assert next(read_video(recording)).image.std() > 30
