"""The self-test's own process. It ends with the cause if the bundle in the given folder fails."""

import sys
from pathlib import Path

import numpy as np

from pedcue.errors import PedcueError
from pedcue.update.manifest import MANIFEST, parse_manifest
from pedcue.update.selftest import answers

_TOLERANCE = 1e-4


def _compare(folder: Path) -> None:
    manifest = parse_manifest((folder / MANIFEST).read_bytes())
    for name, found in answers(folder, list(manifest.files)).items():
        expected = manifest.answers.get(name, [])
        if len(found) != len(expected) or not np.allclose(found, expected, rtol=0, atol=_TOLERANCE):
            raise PedcueError(f"{name} answers differently here than where it was signed")


if __name__ == "__main__":
    try:
        _compare(Path(sys.argv[1]))
    except PedcueError as error:
        sys.exit(str(error))
