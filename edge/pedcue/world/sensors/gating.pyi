from typing import final

from pedcue.world.filters.imm import Imm
from pedcue.world.sensors.projection import Observation
from pedcue.world.sensors.silhouette import Silhouette

@final
class Gate:
    def __init__(
        self,
        silhouette: Silhouette,
        motion: Imm,
        existence: float,
        held: bool,
        given_id: int | None,
    ) -> None: ...

def associate(gates: list[Gate], observations: list[Observation]) -> list[Observation | None]: ...
def may_start_track(spare: Observation, tracked: list[Observation]) -> bool: ...
def duplication(seen: Observation, tracked: list[Observation]) -> float: ...
