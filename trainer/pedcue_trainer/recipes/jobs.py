"""Which module trains each kind of recipe."""

from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from pedcue.errors import PedcueError
from pedcue.settings.toml import read_toml

# Models of crops share one job; these are their classes in pedcue_trainer.models.
ESTIMATORS = {
    "crpforest": "crpforest.CRPForest",
    "crpnet": "crpforest.CRPNet",
    "boxforest": "boxforest.BoxForest",
    "wsrf": "wsrf.WSRF",
    "cnn": "cnn.CNN",
}

_MODULES = dict.fromkeys(ESTIMATORS, "pedcue_trainer.models.job") | {
    "crossing": "pedcue_trainer.crossing.job",
    "detector": "pedcue_trainer.detector.job",
    "priors": "pedcue_trainer.priors.job",
}


class Job(Protocol):
    def fit(self, recipe_path: Path, out_dir: Path) -> None:
        """Trains, resuming from what `out_dir` holds, and leaves the compiled model there."""

    def compile_model(self, recipe_path: Path, out_dir: Path) -> None:
        """Writes the compiled model again from the checkpoint in `out_dir`."""


def job_for(recipe_path: Path) -> Job:
    kind = read_toml(recipe_path).get("kind")
    if not isinstance(kind, str) or kind not in _MODULES:
        raise PedcueError(f"{recipe_path}: kind must be one of {', '.join(_MODULES)}, not {kind!r}")
    return cast(Job, import_module(_MODULES[kind]))
