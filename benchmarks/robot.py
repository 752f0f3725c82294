"""A robot among people at 5 km/h, with its camera 0.6 m high. Simulated, through pixels.

python benchmarks/robot.py [RUNS [SEED]]
"""

import sys

import numpy as np

import pedcue
from pedcue.settings.scene import with_profiles
from pedcue.settings.toml import convert
from pedcue_trainer.simulate.measuring import signals
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.scenario import Scenario
from pedcue_trainer.simulate.simulation import play

FPS, SPEED_MPS, MEETING_S = 15, 5 / 3.6, 4.5
MEETING_M = SPEED_MPS * MEETING_S
AHEAD_S = (0, 1, 2)
WITHIN_95 = 5.99  # of the squared Mahalanobis distance, in two dimensions


def meeting(rng, aside_m, heading_deg, pace_mps):
    """Someone who is `aside_m` from the robot's bumper at MEETING_S."""
    way = np.array([np.cos(np.radians(heading_deg)), np.sin(np.radians(heading_deg))])
    x_m, y_m = (np.array([MEETING_M, aside_m]) - way * pace_mps * MEETING_S).tolist()
    stature_m = rng.uniform(1.1, 1.3) if rng.random() < 0.25 else rng.uniform(1.55, 1.9)
    gait = {"heading_deg": float(heading_deg), "speed_kmh": pace_mps * 3.6}
    return {"x_m": x_m, "y_m": y_m, "stature_m": stature_m, **gait}


def trials(rng):
    side, pace_mps, any_deg = int(rng.choice([-1, 1])), rng.uniform(0.9, 1.5), rng.uniform(0, 360)
    in_way_m, clear_m = rng.uniform(-0.25, 0.25), side * rng.uniform(1.0, 1.6)
    return {
        "stands in its way": meeting(rng, in_way_m, any_deg, 0),
        "crosses its way": meeting(rng, in_way_m, 90 * side, pace_mps),
        "comes straight at it": meeting(rng, in_way_m, 180, pace_mps),
        "stands aside": meeting(rng, clear_m, any_deg, 0),
        "passes the other way": meeting(rng, clear_m, 180, pace_mps),
        "walks ahead": meeting(rng, in_way_m, 0, SPEED_MPS) | {"x_m": rng.uniform(2, 4)},
    }


def run(person, seed, bundle):
    """The warning's lead, and each forecast's seconds ahead, error and squared distance."""
    table = {
        "duration_s": MEETING_S,
        "seed": seed,
        "size_px": (960, 540),
        "camera": {"profile": "pi3-wide", "height_m": 0.6, "pitch_deg": 0, "fps": FPS},
        "vehicle": {"profile": "robot"},
        "drive": {"speed_kmh": SPEED_MPS * 3.6, "shake_deg": 0.5},
        "street": {"left_kerb_m": 20, "right_kerb_m": -20},
        "people": [person],
    }
    world = play(convert(with_profiles(table, "robot"), Scenario, "robot"))
    pipeline, warned_s, forecasts = pedcue.Pipeline(world.scenario.settings, bundle), np.inf, []
    for (frame, _), motion in zip(film(world), signals(world), strict=True):
        message, _ = pipeline.step(frame, vehicle=motion)
        if message.cue == "warning":
            warned_s = min(warned_s, frame.t_s)
        paths = pipeline.predicted_paths(AHEAD_S)
        x_m, y_m = world.x_m[frame.index, 0], world.y_m[frame.index, 0]
        # They are the one who is placed in their direction, at less than twice their distance.
        for each in message.pedestrians:
            ratio = complex(each.x_m, each.y_m) / complex(x_m, y_m)
            if abs(np.angle(ratio)) > 0.1 or abs(ratio) > 2:
                continue
            path = paths[each.id]
            for ahead_s, place_m, covariance_m2 in zip(AHEAD_S, *path[1:], strict=True):
                if (then := frame.index + ahead_s * FPS) < len(world.t_s):
                    off_m = world.feet_m[then, 0, :2] - world.bumper_m[frame.index, :2] - place_m
                    squared = off_m @ np.linalg.solve(covariance_m2, off_m)
                    forecasts.append((ahead_s, np.hypot(*off_m), squared))
    return (world.impact_s(0) or MEETING_S) - warned_s, forecasts


def main(runs=10, first_seed=0):
    bundle, leads_s, forecasts = pedcue.Bundle.load(), {}, []
    for seed in range(first_seed, first_seed + runs):
        for name, person in trials(np.random.default_rng(seed)).items():
            lead_s, more = run(person, seed, bundle)
            leads_s.setdefault(name, []).append(lead_s)
            forecasts += more
    for name, each in leads_s.items():
        warned = [round(lead_s, 1) for lead_s in each if np.isfinite(lead_s)]
        print(f"Someone {name}: {len(warned)} of {runs} warned of, seconds before: {warned}")
    for ahead_s in AHEAD_S:
        _, errors_m, squared = np.array([each for each in forecasts if each[0] == ahead_s]).T
        print(
            f"{ahead_s} s ahead: off by {np.median(errors_m):.2f} m at the median; "
            f"{np.mean(squared < WITHIN_95):.0%} within the 95% ellipse"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
