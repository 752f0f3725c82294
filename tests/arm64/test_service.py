"""The whole service on arm64 Python with NumPy 1.24, under qemu."""

import os
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization as pem

from pedcue import default_bundle
from pedcue_trainer.export.signing import write_update
from support import rig


@pytest.mark.slow
def test_arm64_takes_an_update_signed_here_and_gives_the_same_cues(arm64_python, tmp_path):
    def emulated(*arguments):
        env = os.environ | {"QEMU_CPU": "cortex-a72"}
        command = [arm64_python, *map(str, arguments)]
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    versions = "import numpy, platform; print(platform.machine(), numpy.__version__)"
    assert emulated("-c", versions) == "aarch64 1.24.2\n"

    unit = rig.Unit(tmp_path)
    secret = unit.key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    (tmp_path / "signing.key").write_bytes(secret)
    write_update(default_bundle(), tmp_path / "signing.key", 5, tmp_path / "stick")
    assert "on trial" in emulated("-m", "pedcue", "update", tmp_path / "stick", *unit.options)

    clip, tracks = rig.write_clip(tmp_path / "clip.mp4"), rig.write_tracks(tmp_path / "tracks.txt")
    run = ["run", clip, "--boxes", tracks, "--jsonl", "-", *unit.options]
    broker, cable = rig.Broker(tmp_path).start(), rig.Cable(tmp_path / "port").plug()
    try:
        listener = broker.subscribe()
        outputs = ["--mqtt", broker.url, "--serial", cable.path, "--video", tmp_path / "out.mp4"]
        there = rig.json_lines(emulated("-m", "pedcue", *run, *outputs))
        rig.wait_for(lambda: listener.heard("frame") and cable.sentences("PCUEP"))
    finally:
        broker.stop()
        cable.unplug()
    here = rig.json_lines(rig.pedcue(*run).stdout)
    assert [(m["model"], m["cue"]) for m in there] == [(5, m["cue"]) for m in here]
    assert there[-1]["cue"] == "caution"
