"""A robot's loop that picks a safe speed: python examples/planner.py SOURCE [SETTINGS.toml]

SOURCE is a live camera, such as rtsp://10.0.0.7/live, /dev/video0, or - for a stream on standard
input. In a real robot the speed that is given to pedcue comes from the wheels, and the one that is
printed goes to the motors.
"""

import sys
import time

import numpy as np

import pedcue

ROBOT = ["vehicle.profile=robot", "camera.profile=pi3-wide", "camera.height_m=0.6"]
SPEEDS_MPS = (1.4, 1.0, 0.6, 0.3)
CLEARANCE_M = 0.6  # half of the robot, and half of a person


def keeps_clear(speed_mps: float, path: pedcue.PredictedPath) -> bool:
    """Going straight on, the robot stays a standard deviation beyond the clearance."""
    robot_m = np.outer(path.times_s, (speed_mps, 0))
    apart_m = path.places_m - robot_m
    distances_m = np.linalg.norm(apart_m, axis=1)
    toward = apart_m / np.maximum(distances_m, 1e-6)[:, None]
    sds_m = np.sqrt(np.einsum("ti,tij,tj->t", toward, path.covariances_m2, toward))
    return bool((distances_m > CLEARANCE_M + sds_m).all())


def safe_speed_mps(message: pedcue.FrameMessage, paths: list[pedcue.PredictedPath]) -> float:
    # An empty list of people means a free way only if pedcue can see.
    if message.cue == "warning" or message.is_blind:
        return 0.0
    return next((v for v in SPEEDS_MPS if all(keeps_clear(v, path) for path in paths)), 0.0)


def main(source: str, *settings_files: str) -> None:
    settings = pedcue.load_settings(settings_files, [] if settings_files else ROBOT)
    pipeline, speed_mps = pedcue.Pipeline(settings, pedcue.Bundle.load()), 0.0
    with pedcue.LiveCamera(source, settings) as camera:
        while True:
            wheels = pedcue.VehicleMotion(speed_mps=speed_mps, yaw_rate_dps=0.0)
            if frame := camera.read(timeout_s=0.1):
                message, _ = pipeline.step(frame, vehicle=wheels)
            elif trouble := camera.trouble:
                message, _ = pipeline.fault(trouble, time.monotonic(), wheels)
            else:
                continue
            paths = pipeline.predicted_paths(np.arange(0, 2.1, 0.25))
            speed_mps = safe_speed_mps(message, list(paths.values()))
            print(
                f"{speed_mps} m/s: {message.reason or message.cue}, {len(paths)} people", flush=True
            )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except pedcue.PedcueError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
