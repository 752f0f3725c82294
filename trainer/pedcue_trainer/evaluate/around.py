"""Whether the lights and warnings around a truck or a van came as each case requires."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.measurements import Measurements
from pedcue.messages import ALERTS, FrameMessage, Pedestrian
from pedcue.pipeline import Pipeline
from pedcue_trainer.drive_logs import replay
from pedcue_trainer.simulate import around
from pedcue_trainer.simulate.measuring import signals
from pedcue_trainer.simulate.simulation import Simulation, play

LEAD_S = 1.5
REACTION_S = 0.3
_LIGHT_BEFORE_M = 15.0
_CLOSE_ASIDE_M = 0.5
_TICK_S = 1e-6


def filmed(world: Simulation, bundle: Bundle) -> Iterator[Measurements]:
    """Renders each camera's frames and measures them, with the vehicle's signals."""
    from pedcue_trainer.simulate.render.film import film

    pipeline = Pipeline(world.scenario.settings, bundle)
    further = {name: film(world.seen_by(name)) for name in world.scenario.cameras}
    for (frame, _), vehicle in zip(film(world), signals(world), strict=True):
        cameras = {name: next(each)[0] for name, each in further.items()}
        pipeline.step(frame, cameras=cameras, vehicle=vehicle)
        assert pipeline.measured is not None
        yield pipeline.measured


@dataclass(frozen=True)
class ZoneRun:
    """One run of a case. Every question is about the scenario's first person."""

    world: Simulation
    messages: list[FrameMessage]

    @property
    def warned_s(self) -> float:
        return next((each.t for each in self.messages if each.cue == "warning"), np.inf)

    def is_warned(self) -> bool:
        return self.warned_s < np.inf

    def is_lit(self) -> bool:
        return any(each.cue in ALERTS for each in self.messages)

    def is_lit_from_entry_to_exit(self) -> bool:
        half_m = self.world.scenario.vehicle.width_m / 2 + _CLOSE_ASIDE_M
        inside = np.flatnonzero(np.abs(self.world.y_m[:, 0]) <= half_m)
        return all(self.messages[frame].zones.close in ALERTS for frame in inside)

    def is_warned_on_moving_off(self) -> bool:
        """The warning comes within REACTION_S after the wheels begin to turn, and not before."""
        moves_s = self.world.scenario.drive.move_off_at_s or 0
        return moves_s < self.warned_s <= moves_s + REACTION_S + _TICK_S

    def is_lit_in_time(self) -> bool:
        """The side's light is on when the vehicle has 15 m to go."""
        struck_m = np.interp(self._impact_s, self.world.t_s, self.world.driven_m)
        frame = np.searchsorted(self.world.driven_m, struck_m - _LIGHT_BEFORE_M)
        return self.messages[frame].zones.right in ALERTS

    def is_warned_in_time(self) -> bool:
        return self.warned_s <= self._impact_s - LEAD_S + _TICK_S

    def is_warned_before_the_turn(self) -> bool:
        turn = self.world.scenario.drive.turn
        assert turn is not None
        return bool(self.warned_s < np.interp(turn.after_m, self.world.driven_m, self.world.t_s))

    def keeps_one_id(self) -> bool:
        reports = list(self._reports())
        return (
            len({each.id for each in reports}) == 1 and len({each.camera for each in reports}) > 1
        )

    @property
    def _impact_s(self) -> float:
        impact_s = self.world.impact_s(0)
        assert impact_s is not None
        return impact_s

    def _reports(self) -> Iterator[Pedestrian]:
        """The reports of anyone who is placed near the first person."""
        for message, x_m, y_m in zip(
            self.messages, self.world.x_m[:, 0], self.world.y_m[:, 0], strict=True
        ):
            within_m = 1.5 + 0.3 * np.hypot(x_m, y_m)
            for each in message.pedestrians:
                if np.hypot((each.x_m or 0) - x_m, (each.y_m or 0) - y_m) < within_m:
                    yield each


class Requirement(NamedTuple):
    name: str
    cases: tuple[around.ZoneCase, ...]
    holds: Callable[[ZoneRun], bool]


REQUIREMENTS = (
    Requirement(
        "Crossing close: lit from entry to exit",
        (around.CROSSING_CLOSE,),
        ZoneRun.is_lit_from_entry_to_exit,
    ),
    Requirement(
        "Crossing close: warned while standing", (around.CROSSING_CLOSE,), ZoneRun.is_warned
    ),
    Requirement(
        "Moving off: warned within 0.3 s", (around.MOVING_OFF,), ZoneRun.is_warned_on_moving_off
    ),
    Requirement(
        "Turning across: lit 15 m before", (around.TURNING_ACROSS,), ZoneRun.is_lit_in_time
    ),
    Requirement(
        "Turning across: warned 1.5 s before", (around.TURNING_ACROSS,), ZoneRun.is_warned_in_time
    ),
    Requirement(
        "Turning across: warned before steering",
        (around.TURNING_ACROSS,),
        ZoneRun.is_warned_before_the_turn,
    ),
    Requirement("Reversing: warned 1.5 s before", (around.REVERSING,), ZoneRun.is_warned_in_time),
    Requirement("Harmless passes: caution", around.HARMLESS, ZoneRun.is_lit),
    Requirement("Harmless passes: warning", around.HARMLESS, ZoneRun.is_warned),
    Requirement("Turning past a pavement: warning", (around.TURNING_CLEAR,), ZoneRun.is_warned),
    Requirement("Two cameras: one id", around.HANDOVERS, ZoneRun.keeps_one_id),
    Requirement("Two cameras: warning", around.HANDOVERS, ZoneRun.is_warned),
)


def score_zones(bundle: Bundle, seeds: range) -> dict[str, dict[str, list[bool]]]:
    """For each requirement and vehicle, whether it held in each run."""
    held: dict[str, dict[str, list[bool]]] = {
        each.name: {vehicle: [] for vehicle in around.FITTINGS} for each in REQUIREMENTS
    }
    runs = list(product(around.CASES, around.FITTINGS, seeds))
    for case, vehicle, seed in tqdm(runs, "runs", disable=None):
        world = play(case.scenario(vehicle, seed))
        messages = replay(filmed(world, bundle), bundle.world_models, world.scenario.settings)
        for requirement in REQUIREMENTS:
            if case in requirement.cases:
                held[requirement.name][vehicle].append(requirement.holds(ZoneRun(world, messages)))
    return held
