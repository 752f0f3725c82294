import functools
import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from pedcue.storage.durable import why_not_lasting
from support import machine as qemu
from support import rig
from support.rtsp import MEDIAMTX, RtspServer

# Tests run side by side, and PyTorch's threads spin while one of them waits for a busy core.
os.environ["OMP_NUM_THREADS"] = "1"
# Hundreds of tests start pedcue, and each would compile its source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # PyTorch and the tests are a million objects, which every full collection would walk.
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder of real footage and outside detectors."""
    default = Path(__file__).parents[2] / "shared"
    root = Path(os.environ.get("PEDCUE_DATA", default)).resolve()
    if not (root / "data").is_dir():
        pytest.skip(f"needs real footage in {root} (set PEDCUE_DATA)")
    return root


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return rig.write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4")


@pytest.fixture(scope="session")
def tracks(tmp_path_factory):
    return rig.write_tracks(tmp_path_factory.mktemp("tracks") / "tracks.txt")


@pytest.fixture
def broker(tmp_path):
    """Not yet started."""
    if not rig.MOSQUITTO:
        pytest.skip("needs mosquitto")
    broker = rig.Broker(tmp_path)
    yield broker
    broker.stop()


@pytest.fixture
def rtsp(tmp_path):
    """Not yet started."""
    if not (MEDIAMTX and shutil.which("ffmpeg")):
        pytest.skip("needs mediamtx and ffmpeg")
    server = RtspServer(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def cable(tmp_path):
    cable = rig.Cable(tmp_path / "port").plug()
    yield cable
    cable.unplug()


@pytest.fixture(scope="session")
def picamera2(tmp_path_factory):
    return rig.install_picamera2(tmp_path_factory.mktemp("picamera2"))


@pytest.fixture
def camera(tmp_path, picamera2, monkeypatch):
    """The real picamera2 over a fake camera, for this process and for those that it starts."""
    camera = rig.FakeCamera(tmp_path / "camera", picamera2)
    for folder in (picamera2, rig.FAKES):
        monkeypatch.syspath_prepend(folder)
    for name, value in camera.env.items():
        monkeypatch.setenv(name, value)
    yield camera
    for name in [name for name in sys.modules if name.startswith(("picamera2", "libcamera"))]:
        del sys.modules[name]
    assert not camera.violations()


@pytest.fixture
def start(tmp_path):
    """Starts `pedcue run` with the given arguments, and ends it after the test."""
    started = []

    def start(*arguments, **options):
        started.append(rig.Running(tmp_path, *arguments, **options))
        return started[-1]

    yield start
    for running in started:
        running.process.kill()
        running.process.wait()
        assert "Traceback" not in running.log(), running.log()


@pytest.fixture
def unit(tmp_path):
    """A vehicle with a key installed, and a state folder on a disk."""
    if why := why_not_lasting(tmp_path):
        pytest.skip(f"the temporary folder is {why}; set TMPDIR to a folder on a disk")
    return rig.Unit(tmp_path)


@pytest.fixture(scope="session")
def signer(tmp_path_factory):
    """Makes sticks that the machine accepts."""
    return rig.Unit(tmp_path_factory.mktemp("signer"))


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """Gives this checkout's .deb for a release, built when it is first asked for."""
    if why := qemu.why_unavailable():
        pytest.skip(why)
    folder = tmp_path_factory.mktemp("packages")

    @functools.cache
    def package(release, architecture="amd64"):
        command = [rig.REPO / "deploy/build-packages.sh", folder, f"{release}-{architecture}"]
        env = os.environ | {"PYTHON": sys.executable, "WHEELS": str(folder)}
        return Path(subprocess.check_output(command, env=env, text=True).strip())

    return package


@pytest.fixture(scope="session")
def disks(tmp_path_factory, packages, signer):
    return qemu.build(qemu.kept_folder(tmp_path_factory), packages("bookworm"), signer.key_file)


@pytest.fixture
def machine(disks, tmp_path):
    """A whole machine with pedcue installed, not yet booted."""
    with qemu.Machine(tmp_path, disks / "installed.img") as machine:
        yield machine


@pytest.fixture(scope="session")
def browser():
    from support.browser import chromium

    with chromium() as chrome:
        yield chrome
