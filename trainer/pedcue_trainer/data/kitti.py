"""KITTI tracking sequences (Geiger, Lenz and Urtasun, 2012). For testing only."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pedcue.geometry.angles import wrap_deg
from pedcue.records import Boxes, Flags, Floats

FPS = 10.0
CAMERA_HEIGHT_M = 1.65
# KITTI's boxes are much wider than the people in them.
MATCH_IOU = 0.3


@dataclass(frozen=True)
class Sequence:
    """Arrays have a row for each pedestrian in each frame."""

    images: Path
    focal_px: float
    centre_px: tuple[float, float]
    frames: NDArray[np.int64]
    ids: NDArray[np.int64]
    boxes: Boxes
    occluded: Flags
    view_yaw_deg: Floats
    yaw_deg: Floats
    x_m: Floats


def read_sequence(root: Path, name: str = "0017") -> Sequence:
    calibration = (root / "calib" / f"{name}.txt").read_text().splitlines()
    projection = next(line.split()[1:] for line in calibration if line.startswith("P2"))
    lines = (root / "label_02" / f"{name}.txt").read_text().splitlines()
    rows = np.array([line.split() for line in lines if " Pedestrian " in line])
    numbers = rows[:, 3:].astype(np.float64)
    return Sequence(
        images=root / "image_02" / name,
        focal_px=float(projection[0]),
        centre_px=(float(projection[2]), float(projection[6])),
        frames=rows[:, 0].astype(np.int64),
        ids=rows[:, 1].astype(np.int64),
        boxes=numbers[:, 3:7].astype(np.float32),
        occluded=numbers[:, 1] > 0,
        view_yaw_deg=wrap_deg(90 - np.degrees(numbers[:, 2])),
        yaw_deg=wrap_deg(-90 - np.degrees(numbers[:, 13])),
        x_m=numbers[:, 12],
    )
