"""Simulated runs, and whether their warnings came in time or at all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.geometry.boxes import iou
from pedcue.measurements import Measurements
from pedcue.messages import Pedestrian
from pedcue.world import Models
from pedcue_trainer.drive_logs import measure, replay, without_orientation, without_road
from pedcue_trainer.simulate import suite
from pedcue_trainer.simulate.measuring import observe, with_signals
from pedcue_trainer.simulate.simulation import Simulation, play
from pedcue_trainer.simulate.truth import IN_VIEW_SHARE, true_boxes

LEAD_S = 1.7
REACTION_S = 0.3

CAMERA_ALONE = "camera alone"
VARIANTS: dict[str, Callable[[Simulation, list[Measurements]], Iterable[Measurements]]] = {
    CAMERA_ALONE: lambda _, drive: drive,
    "speed and yaw rate given": with_signals,
    "head and body off": lambda _, drive: map(without_orientation, drive),
    "road off": lambda _, drive: map(without_road, drive),
}
_DANGERS = (*suite.DANGERS, *suite.NOT_UPRIGHT)
_HARMLESS = (*suite.HARMLESS, suite.STOPS_AT_KERB)
_EXAMPLE_KMH = 30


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
        """The earliest that a warning is possible: they are in view, or the vehicle moves off."""
        world = self.world
        if world.scenario.drive.move_off_at_s is None:
            return self.in_view_s
        return float(world.t_s[world.speed_mps >= world.scenario.cues.standstill_mps][0])

    @property
    def in_view_s(self) -> float:
        """When they came into view, if in view LEAD_S before impact; else when they next do."""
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


class RunOutcome(NamedTuple):
    lens: str
    speed_kmh: int
    fps: int
    warned: bool
    """In a danger, only a warning in time counts. In a harmless scenario, any does."""
    lead_s: float


@dataclass
class SuiteScores:
    runs: int
    outcomes: dict[tuple[str, str], list[RunOutcome]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By the names of the case and of the variant."""
    examples: dict[str, ScenarioRun] = field(default_factory=dict)
    """One run of each case, to be plotted."""

    def warned(self, cases: Iterable[suite.NcapCase], variant: str, fps: int) -> tuple[int, int]:
        """The number of runs with a warning that counts, and the number of runs."""
        runs = [
            o.warned for case in cases for o in self.outcomes[case.name, variant] if o.fps == fps
        ]
        return sum(runs), len(runs)

    def median_lead_s(self, case: suite.NcapCase, lens: str, speed_kmh: int) -> tuple[float, bool]:
        """With the camera alone. Also whether every one of those runs was in time."""
        outcomes = self.outcomes[case.name, CAMERA_ALONE]
        runs = [each for each in outcomes if (each.lens, each.speed_kmh) == (lens, speed_kmh)]
        return float(np.median([each.lead_s for each in runs])), all(each.warned for each in runs)


def score_suite(
    bundle: Bundle, lenses: Iterable[str], rates: Iterable[int], repeats: int, *, pixels: bool
) -> SuiteScores:
    """Runs every case with each lens, speed and frame rate, as rendered pixels or noisy tracks."""
    conditions = product(lenses, suite.SPEEDS_KMH, rates, range(repeats))
    runs = [
        (case, seed, lens, kmh, fps)
        for case, (seed, (lens, kmh, fps, _)) in product(
            _DANGERS + _HARMLESS, enumerate(conditions)
        )
        if case not in suite.NOT_UPRIGHT or kmh <= suite.NOT_UPRIGHT_KMH
    ]
    scores = SuiteScores(len(runs))
    for case, seed, lens, speed_kmh, fps in tqdm(runs, "runs", disable=None):
        world = play(case.scenario(speed_kmh, lens, fps, seed))
        seen = list(_through_pixels(world, bundle) if pixels else observe(world))
        for name, variant in VARIANTS.items():
            result = run(world, variant(world, seen), bundle.world_models)
            warned = result.in_time if case in _DANGERS else result.warned_s is not None
            outcome = RunOutcome(lens, speed_kmh, fps, warned, result.lead_s)
            scores.outcomes[case.name, name].append(outcome)
            if speed_kmh == _EXAMPLE_KMH and case not in suite.NOT_UPRIGHT:
                scores.examples.setdefault(case.name, result)
    return scores


def count_phantoms(models: Models, crowds: int) -> int:
    """How many of so many crowds that cross before a van leave a track behind them."""
    worlds = (play(suite.CROWD_AT_THE_BUMPER.scenario(10, "pi3", 10, n)) for n in range(crowds))
    return sum(run(each, observe(each), models).has_phantom for each in worlds)


def _through_pixels(world: Simulation, bundle: Bundle) -> Iterator[Measurements]:
    from pedcue_trainer.simulate.render.film import film

    return measure((frame for frame, _ in film(world)), bundle, world.scenario.settings)
