from collections.abc import Sequence
from typing import final

from numpy.typing import ArrayLike
from typing_extensions import disjoint_base

from pedcue.records import Floats
from pedcue.world.path import Encounter
from pedcue.world.risk.crossing import CrossingModel
from pedcue.world.tracking.track import Track

FEATURES: tuple[str, ...]

def features(track: Track, encounter: Encounter) -> list[float]: ...

@final
class HiddenUnit:
    def __init__(self, weights: Sequence[float], bias: float, output_weight: float) -> None: ...

@disjoint_base
class CrossingNet:
    def __init__(self, model: CrossingModel) -> None: ...
    def probability(self, track: Track, encounter: Encounter) -> float: ...
    def predict(self, rows: ArrayLike) -> Floats: ...
