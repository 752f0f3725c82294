"""Runs a bundle before it is trusted, in a process of its own in case a model crashes it."""

import hashlib
import math
import subprocess
import sys
from pathlib import Path

import numpy as np

from pedcue.bundle import NETWORK_FILES, Bundle
from pedcue.forest import Forest
from pedcue.records import Image
from pedcue.update.manifest import Refused
from pedcue.update.selftest import scene

_CROPS = 16
_TIMEOUT_S = 120


def answers(folder: Path, names: list[str]) -> dict[str, list[float]]:
    """Checks the whole bundle, and gives each forest's top probability for some fixed crops."""
    scene.check(bundle := Bundle.load(folder))
    if (slim := NETWORK_FILES["slim"]) in names:
        scene.check(Bundle.load(folder, network="slim"), slim)
    found = {}
    for name in names:
        if name.endswith(".crpf"):
            forest: Forest = getattr(bundle, Path(name).stem)
            probabilities = forest.predict(_pattern(_CROPS, *forest.input_shape[:2])).probabilities
            found[name] = [round(best, 6) for best in probabilities.max(axis=1).tolist()]
    return found


def run_self_test(folder: Path) -> None:
    # The working directory may be the stick, so -P keeps Python from importing from there.
    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise Refused("self_test", f"the models did not answer within {_TIMEOUT_S} s") from None
    if result.returncode < 0:
        raise Refused("self_test", f"the models crashed the test with signal {-result.returncode}")
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise Refused("self_test", cause.replace(f"{folder}/", ""))


def _pattern(count: int, height: int, width: int) -> Image:
    """Coloured blocks that are the same with any NumPy on any machine."""
    shape = count, height // 4 + 1, width // 4 + 1, 3
    blocks = np.frombuffer(hashlib.shake_128(b"pedcue").digest(math.prod(shape)), np.uint8)
    return blocks.reshape(shape).repeat(4, axis=1).repeat(4, axis=2)[:, :height, :width].copy()
