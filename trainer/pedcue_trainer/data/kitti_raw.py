"""A drive of KITTI's raw data (Geiger et al., 2013), with the vehicle's true motion."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Floats
from pedcue.settings import Camera
from pedcue_trainer.data.kitti import CAMERA_HEIGHT_M

_FORWARD_MPS, _ABOUT_UP_RADPS = 8, 22  # columns of an OXTS record


@dataclass(frozen=True)
class RawDrive:
    images: Path
    camera: Camera
    speeds_mps: Floats
    yaw_rates_dps: Floats


def read_drive(folder: Path) -> RawDrive:
    """Reads the left colour camera. The day's calibration must lie beside `folder`."""
    try:
        lines = (folder.parent / "calib_cam_to_cam.txt").read_text().splitlines()
        table = {
            name: numbers.split() for name, _, numbers in (line.partition(":") for line in lines)
        }
        width, height = map(float, table["S_rect_02"])
        focal_px, _, centre_x, _, _, _, centre_y, *_ = map(float, table["P_rect_02"])
        records = np.array([np.loadtxt(path) for path in sorted(folder.glob("oxts/data/*.txt"))])
        speeds_mps, rates_radps = records[:, _FORWARD_MPS], records[:, _ABOUT_UP_RADPS]
        images = next(folder.glob("image_02/**/*.png")).parent
        times = np.loadtxt(folder / "oxts/timestamps.txt", "datetime64[ns]", delimiter=",")
    except (OSError, KeyError, ValueError, IndexError, StopIteration):
        raise PedcueError(
            f"{folder}: not a drive of KITTI's raw data, with calib_cam_to_cam.txt beside it"
        ) from None
    camera = Camera(
        hfov_deg=2 * math.degrees(math.atan(width / 2 / focal_px)),
        centre=(centre_x / width, centre_y / height),
        height_m=CAMERA_HEIGHT_M,
        fps=float(np.timedelta64(1, "s") / np.diff(times).mean()),
    )
    return RawDrive(images, camera, speeds_mps, np.degrees(rates_radps))
