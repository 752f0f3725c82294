"""How soon someone who appears suddenly is warned of, in rendered streets at 30 frames a second.

    python benchmarks/first_warning.py [SEED]

Each street is driven six times, so that the person appears at every point of the detection cycle.
"""

import sys

import numpy as np
from msgspec.structs import replace

from pedcue import Bundle, Pipeline, VehicleMotion
from pedcue_trainer.evaluate.scenarios import ScenarioRun
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.simulation import play
from pedcue_trainer.simulate.suite import DANGERS, MEET_S

FPS, PHASES, SPEEDS_KMH = 30, 6, (10, 20, 30, 40, 50)
BEFORE, AFTER = 20, 21
APPEARS_S = MEET_S - 1.5
KINDS = {each.name: each for each in DANGERS}
CASES = {
    "In the lane, from one frame to the next": ("adult ahead in the lane", True),
    "Running in from the side, from one frame to the next": ("adult from the far side", True),
    "A child from behind parked cars, counted from half in view": ("child from behind cars", False),
}


def frames_of(kind, is_abrupt, speed_kmh, seed):
    """The person appears in the one at BEFORE."""
    scenario = KINDS[kind].scenario(speed_kmh, "pi3", FPS, seed + speed_kmh)
    world = play(scenario)
    at = round(FPS * (APPEARS_S if is_abrupt else ScenarioRun(world, []).in_view_s))
    before = play(replace(scenario, people=[])) if is_abrupt else world
    parts = film(before, slice(at - BEFORE, at)), film(world, slice(at, at + AFTER))
    return scenario, [frame for part in parts for frame, _ in part]


def delays_ms(bundle, scenario, frames):
    motion = VehicleMotion(scenario.drive.speed_kmh / 3.6, 0.0)
    for phase in range(PHASES):
        pipeline = Pipeline(scenario.settings, bundle)
        cues = (pipeline.step(each, vehicle=motion).message.cue for each in frames[phase:])
        at = next((at for at, cue in enumerate(cues, phase) if cue == "warning"), np.nan)
        yield 1000 * (at - BEFORE) / FPS


if __name__ == "__main__":
    seed, bundle = int(sys.argv[1]) if sys.argv[1:] else 0, Bundle.load()
    print("| Someone who appears | Mean | Worst | No warning in 0.7 s |\n|---|--:|--:|--:|")
    for name, case in CASES.items():
        runs = np.array(
            [each for kmh in SPEEDS_KMH for each in delays_ms(bundle, *frames_of(*case, kmh, seed))]
        )
        figures = np.nanmean(runs), np.nanmax(runs), np.isnan(runs).sum(), len(runs)
        print("| {} | {:.0f} ms | {:.0f} ms | {} of {} |".format(name, *figures), flush=True)
