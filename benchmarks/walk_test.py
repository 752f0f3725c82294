"""How well the walk test aims a camera, and which wrong measurements it finds out. Simulated.

    python benchmarks/walk_test.py [RUNS [SEED]]

Each run turns every camera a few degrees from what its settings say. The walker is 1.6 to 1.95 m
tall, knows that to 2 cm, and misses each mark by about 8 cm each way.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from pedcue import Bundle
from pedcue.settings.layers import Layers
from pedcue.setup.marks import marks_of
from pedcue.setup.walk import ANGLES, WalkTest
from pedcue_trainer.simulate.around import FITTINGS
from support import walker

UNITS = {
    "car": {"camera": {"profile": "pi3", "height_m": 1.3, "pitch_deg": 0, "yaw_deg": 0}},
    "shuttle": {"camera": {"profile": "pi3-wide", "height_m": 1.5, "pitch_deg": 5, "yaw_deg": 0}},
} | {
    vehicle: {"camera": each["front"], "cameras": {name: each[name] for name in ("right", "rear")}}
    for vehicle, each in FITTINGS.items()
}
MISTAKES = {
    "height 25% too low": lambda camera: replace(camera, height_m=0.75 * camera.height_m),
    "height 25% too high": lambda camera: replace(camera, height_m=1.25 * camera.height_m),
    "lens 25% too narrow": lambda camera: replace(camera, hfov_deg=0.75 * camera.hfov_deg),
    "bumper 1 m off": lambda camera: replace(camera, to_bumper_m=camera.to_bumper_m + 1),
    "0.6 m to the side": lambda camera: replace(camera, left_m=camera.left_m + 0.6),
}


def knocked(camera, rng):
    turns_deg = rng.uniform(-1, 1, 3) * (4, 4, 1)
    return replace(
        camera,
        **{n: getattr(camera, n) + d for n, d in zip(ANGLES, turns_deg.tolist(), strict=True)},
    )


def walked(settings, images, stature_m, bundle):
    test = WalkTest()
    for mark, each in zip(marks_of(settings), images, strict=True):
        test.visit(mark, walker.window_of(each, settings, bundle), stature_m, settings)
    return test.result(settings)


def main(runs=10, first_seed=0):
    bundle = Bundle.load()
    for vehicle, table in UNITS.items():
        settings = Layers(((vehicle, table | {"vehicle": {"profile": vehicle}}),)).settings()
        passed, errors_deg = defaultdict(int), []
        for seed in range(first_seed, first_seed + runs):
            rng = np.random.default_rng(seed)
            further = {name: knocked(each, rng) for name, each in settings.cameras.items()}
            truth = replace(settings, camera=knocked(settings.camera, rng), cameras=further)
            stature_m = rng.uniform(1.6, 1.95)
            images = [
                walker.pictures(truth, rng.normal(each[1:3], 0.08).tolist(), stature_m, seed)
                for each in marks_of(settings)
            ]
            stature_m += rng.normal(0, 0.02)
            result = walked(settings, images, stature_m, bundle)
            passed["right"] += result.has_passed
            for failed in (each for each in result.marks if not each.has_passed):
                print(f"  {vehicle}, seed {seed}, {failed.where}: {failed.text}")
            for trouble in result.troubles:
                print(f"  {vehicle}, seed {seed}: {trouble}")
            for name, found in result.angles.items():
                off = [found[n] - getattr(truth.all_cameras[name], n) for n in ANGLES[:2]]
                errors_deg.append(np.abs((np.add(off, 180) % 360) - 180))
            for mistake, make in MISTAKES.items():
                wrong = replace(settings, camera=make(settings.camera))
                passed[mistake] += walked(wrong, images, stature_m, bundle).has_passed
        median, worst = np.median(errors_deg, axis=0).round(1), np.max(errors_deg, axis=0).round(1)
        print(f"{vehicle}: of {runs}, passed {dict(passed)}")
        print(
            f"{vehicle}: pitch and yaw are off by {median} degrees, and at worst {worst}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
