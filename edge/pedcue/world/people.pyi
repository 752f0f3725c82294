from pedcue.messages import Pedestrian
from pedcue.world.risk.cues import Assessment

def describe(
    assessment: Assessment, box: tuple[int, int, int, int], lens_known: bool, road_known: bool
) -> Pedestrian: ...
def moved_on(
    person: Pedestrian, box: tuple[int, int, int, int], dt_s: float, closing_mps: float
) -> Pedestrian: ...
