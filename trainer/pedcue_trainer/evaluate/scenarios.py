"""Simulated runs, and whether their warnings came in time or at all."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pedcue.geometry.boxes import iou
from pedcue.measurements import Measurements
from pedcue.messages import Pedestrian
from pedcue.world import Models
from pedcue_trainer.drive_logs import replay
from pedcue_trainer.simulate.simulation import Simulation
from pedcue_trainer.simulate.truth import IN_VIEW_SHARE, true_boxes

LEAD_S = 1.7
REACTION_S = 0.3


@dataclass(frozen=True)
class ScenarioRun:
    """The scenario's first person is the one whom the vehicle may strike."""

    world: Simulation
    reports: list[list[Pedestrian]]
    """For each frame, the most urgent first."""

    @property
    def warned_s(self) -> float | None:
        for t_s, people in zip(self.world.t_s.tolist(), self.reports, strict=True):
            if people and people[0].cue == "warning":
                return float(t_s)
        return None

    def first_cues_s(self, person: int) -> dict[str, float]:
        """When the box on one of the scenario's people first had each cue, in order of time."""
        first: dict[str, float] = {}
        truth = np.nan_to_num(true_boxes(self.world).boxes)
        for t_s, boxes, people in zip(self.world.t_s.tolist(), truth, self.reports, strict=True):
            for each in people:
                overlaps = iou(np.array([each.box]), boxes)[0]
                if each.cue != "none" and overlaps[person] >= max(overlaps.max(), 0.1):
                    first.setdefault(each.cue, t_s)
        return first

    @property
    def knowable_s(self) -> float:
        """From when a warning can be asked for: they are in view, or the vehicle has moved off."""
        world = self.world
        if world.scenario.drive.move_off_at_s is None:
            return self.in_view_s
        return float(world.t_s[world.speed_mps >= world.scenario.cues.standstill_mps][0])

    @property
    def in_view_s(self) -> float:
        """The start of the spell in view that is under way, or next, LEAD_S before impact."""
        t_s, seen = self.world.t_s, true_boxes(self.world).visible_share[:, 0] >= IN_VIEW_SHARE
        due_s = (self.world.impact_s(0) or t_s[-1]) - LEAD_S
        starts = t_s[seen & ~np.append(False, seen[:-1])]
        if seen[np.searchsorted(t_s, due_s, "right") - 1]:
            return float(starts[starts <= due_s][-1])
        return float(starts[starts > due_s].min(initial=np.inf))

    @property
    def lead_s(self) -> float:
        """From the first warning to impact; 0 if there was none before it."""
        impact_s, warned_s = self.world.impact_s(0), self.warned_s
        return 0.0 if impact_s is None or warned_s is None else max(impact_s - warned_s, 0.0)

    @property
    def has_phantom(self) -> bool:
        """Someone is held to be below the picture as the vehicle moves off, after all have left."""
        moves_off = np.searchsorted(self.world.t_s, self.world.scenario.drive.move_off_at_s or 0)
        just_before = self.reports[moves_off - round(self.world.scenario.fps / 2) :]
        return any(each.why == "below_picture" for people in just_before for each in people)

    @property
    def in_time(self) -> bool:
        if not self.lead_s or (warned_s := self.warned_s) is None:
            return False
        return self.lead_s >= LEAD_S - 1e-6 or warned_s <= self.knowable_s + REACTION_S + 1e-6


def run(world: Simulation, drive: Iterable[Measurements], models: Models) -> ScenarioRun:
    messages = replay(drive, models, world.scenario.settings)
    return ScenarioRun(world, [message.pedestrians for message in messages])
