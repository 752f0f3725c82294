"""Angles in degrees, and histograms over them.

View yaw is what a crop shows: 0 faces the camera, +90 faces image right, 180 shows the back.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

View = Literal["front", "right", "back", "left"]
VIEWS: tuple[View, ...] = ("front", "right", "back", "left")

# Bins of 30 degrees centred on 0, 30, ...: each view is exactly three of them.
YAW_BINS = 12
YAW_CENTRES_DEG = np.arange(YAW_BINS) * (360.0 / YAW_BINS)


def wrap_deg(angle_deg: ArrayLike) -> NDArray[np.float64]:
    """The same angle in (-180, 180]."""
    return 180.0 - (180.0 - np.asarray(angle_deg, dtype=np.float64)) % 360.0


def view_index(view_yaw_deg: ArrayLike) -> NDArray[np.intp]:
    """Index into VIEWS of each angle's quadrant; front is [-45, 45)."""
    return np.floor((np.asarray(view_yaw_deg) + 45.0) / 90.0).astype(np.intp) % 4
