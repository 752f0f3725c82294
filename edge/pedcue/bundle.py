"""A folder of models, checked and loaded.

LiteRT and the world are imported only on loading, since `status` and `record` need just the names.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pedcue.errors import PedcueError
from pedcue.settings.device import NetworkSize

if TYPE_CHECKING:
    from pedcue.forest import Forest
    from pedcue.perception.detector import Detector
    from pedcue.perception.detector.street import StreetNetwork
    from pedcue.world import Models
    from pedcue.world.priors import Priors
    from pedcue.world.risk.crossing import CrossingModel

NETWORK_FILES: dict[NetworkSize, str] = {"full": "detector.tflite", "slim": "slim.tflite"}
MODEL_FILES = (
    *NETWORK_FILES.values(),
    "body.crpf",
    "head.crpf",
    "finder.crpf",
    "crossing.json",
    "priors.json",
)


def default_bundle() -> Path:
    """The folder of the models that come with pedcue."""
    return Path(__file__).parent / "assets" / "bundle"


@dataclass(frozen=True, slots=True)
class Bundle:
    detector: Detector
    street: StreetNetwork
    """It finds the road and the visibility. It is also `detector`, unless that is another kind."""
    body: Forest
    head: Forest
    finder: Forest
    crossing: CrossingModel
    priors: Priors
    version: int = 0
    borrowed: tuple[str, ...] = ()
    """The files that the folder lacked, which came from the default bundle."""
    origin: tuple[Path | None, Path | None] = (None, None)
    """The folder and the detector that it was loaded from."""

    def for_further_camera(self) -> Bundle:
        """This bundle with the slim network, loaded again so that another thread can use it."""
        folder, detector = self.origin
        return Bundle.load(folder, detector=detector, network="slim", version=self.version)

    @property
    def world_models(self) -> Models:
        from pedcue.world import Models

        return Models(self.version, self.crossing, self.priors)

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str] | None = None,
        *,
        detector: str | os.PathLike[str] | None = None,
        network: NetworkSize = "full",
        threads: int = 1,
        version: int = 0,
    ) -> Bundle:
        """Loads `folder`, or the default bundle; `detector` replaces the folder's own.

        A folder with a detector but no slim network uses that detector for either `network`.
        """
        from pedcue.perception.detector import load_detector
        from pedcue.perception.detector.street import StreetNetwork
        from pedcue.world.priors import Priors
        from pedcue.world.risk.crossing import CrossingModel

        own = _models_in(Path(folder or default_bundle()))
        paths = {name: own.get(name, default_bundle() / name) for name in MODEL_FILES}
        body, head, finder = _load_forests(paths)
        asked = NETWORK_FILES[network]
        used = "detector.tflite" if "detector.tflite" in own and asked not in own else asked
        unused = {*NETWORK_FILES.values()} - {used}
        wanted = [detector, paths[used], default_bundle() / asked]
        detectors = (load_detector(Path(path), threads) for path in wanted if path)
        first = next(detectors)
        street = next(each for each in chain([first], detectors) if isinstance(each, StreetNetwork))
        return cls(
            body=body,
            head=head,
            finder=finder,
            crossing=CrossingModel.load(paths["crossing.json"]),
            priors=Priors.load(paths["priors.json"]),
            detector=first,
            street=street,
            version=version,
            borrowed=tuple(name for name in MODEL_FILES if name not in own.keys() | unused),
            origin=(Path(folder) if folder else None, Path(detector) if detector else None),
        )


def _models_in(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise PedcueError(f"{folder}: not a folder of models")
    models = {path.name.lower(): path for path in folder.iterdir()}
    if not models.keys() & MODEL_FILES:
        raise PedcueError(f"{folder}: holds none of {', '.join(MODEL_FILES)}")
    return {name: path for name, path in models.items() if name in MODEL_FILES}


def _load_forests(paths: dict[str, Path]) -> tuple[Forest, Forest, Forest]:
    """The body's, the head's and the head finder's, each checked for the axes that it needs."""
    from pedcue.forest import Forest
    from pedcue.perception.orientation import FINDER_AXES, yaw_axis

    body, head, finder = (Forest.load(paths[f"{name}.crpf"]) for name in ("body", "head", "finder"))
    yaw_axis(body, str(paths["body.crpf"]))
    yaw_axis(head, str(paths["head.crpf"]))
    if not {axis.name for axis in finder.axes}.issuperset(FINDER_AXES):
        raise PedcueError(
            f"{paths['finder.crpf']}: a head finder needs the axes {', '.join(FINDER_AXES)}"
        )
    return body, head, finder
