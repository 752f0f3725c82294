"""The geometry of a camera's picture made upright, for one that is steep, rolled or to a side.

Columns are azimuths and rows are Mercator's latitudes. So everyone stands upright and keeps their
shape, as if a level-held camera were pointed straight at them.
"""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from pedcue.geometry.lens import Lens
from pedcue.records import Flags, Floats
from pedcue.settings import Camera, Vehicle
from pedcue.settings.cameras import Face, face_of

_STEEP_DEG, _ROLLED_DEG = 15.0, 10.0
_WIDEST_PX = 864  # as wide as the street network's band
_HALF_SPAN_RAD = math.radians(92)
# From a head above a low camera, to feet 17 degrees from straight down.
_LATITUDES = np.linspace(-0.4, 1.9, 231)
_LEAST_COLUMN_SHARE = 0.25


def is_straightened(camera: Camera, *, is_front: bool) -> bool:
    """Whether the detector is given a panorama. That needs a known lens and pitch."""
    if camera.hfov_deg is None or camera.pitch_deg is None:
        return False
    leans = camera.pitch_deg >= _STEEP_DEG or abs(camera.roll_deg) >= _ROLLED_DEG
    return leans or not (is_front and camera.looks_ahead)


class Panorama:
    """It spans the half of the world that lies outward from the camera's face of the vehicle."""

    def __init__(self, camera: Camera, vehicle: Vehicle, frame_px: tuple[int, int]) -> None:
        self._lens, self.frame_px = Lens(camera, frame_px), frame_px
        azimuths = outward_rad(camera, vehicle) + np.linspace(1, -1, 191) * _HALF_SPAN_RAD
        shown = self._shown(azimuths, [camera.bonnet])
        heights = shown.sum(axis=0)
        columns = np.flatnonzero(heights >= _LEAST_COLUMN_SHARE * heights.max())
        # A camera that looks at the sky, or at the vehicle, gets a blank panorama.
        top, floor = _LATITUDES[shown.any(axis=1) | ~shown.any()][[0, -1]]
        self._left_rad, self._top = azimuths[columns[0]], top
        span = np.array([self._left_rad - azimuths[columns[-1]], floor - top]) + 1e-3
        self._px_per_rad = min(_WIDEST_PX / span.max(), 1.5 * self._lens.focal_px)
        width, height = np.maximum(span * self._px_per_rad, 16).astype(int).tolist()
        self.size_px: tuple[int, int] = width, height

    @property
    def horizon(self) -> float:
        """The horizon's distance from the top, as a share of the height."""
        return float(min(max(-self._top * self._px_per_rad / self.size_px[1], 0), 1))

    def shows(self, frame_px: Floats, bonnet: Sequence[float] | None = None) -> Flags:
        """`bonnet` is the share of the frame's height that is hidden in each column."""
        x, y = np.moveaxis(np.nan_to_num(frame_px / self.frame_px, nan=-1), -1, 0)
        hidden = np.interp(x, np.linspace(0, 1, len(bonnet)), bonnet) if bonnet else 0.0
        return np.logical_and.reduce([x >= 0, x <= 1, y >= 0, y <= 1 - hidden])

    def rays(self, points_px: ArrayLike) -> Floats:
        """[..., 2] pixels of the panorama to forward, left and down for each metre of range."""
        x, y = np.moveaxis(np.asarray(points_px) / self._px_per_rad, -1, 0)
        return _rays(self._left_rad - x, self._top + y)

    def pixels(self, rays: ArrayLike) -> Floats:
        ahead, left, down = np.moveaxis(np.asarray(rays), -1, 0)
        middle_rad = self._left_rad - self.size_px[0] / 2 / self._px_per_rad
        azimuth = (np.arctan2(left, ahead) - middle_rad + np.pi) % (2 * np.pi) - np.pi + middle_rad
        latitude = np.arcsinh(down / np.maximum(np.hypot(ahead, left), 1e-6))
        return np.stack([self._left_rad - azimuth, latitude - self._top], -1) * self._px_per_rad

    def to_frame(self, points_px: ArrayLike) -> Floats:
        """[..., 2] pixels of the panorama to those of the camera's frame; NaN behind the lens."""
        return self._lens.pixels(self.rays(points_px))

    def from_frame(self, points_px: ArrayLike) -> Floats:
        return self.pixels(self._lens.rays(points_px))

    def edges(self, across: Floats, bonnet: Sequence[float] | None) -> tuple[Floats, Floats]:
        """Rays to the panorama's bottom edge and to its top, at these shares of its width."""
        azimuths = self._left_rad - across * self.size_px[0] / self._px_per_rad
        shown = self._shown(azimuths, bonnet)
        tops, floors = _LATITUDES[shown.argmax(axis=0)], _LATITUDES[::-1][shown[::-1].argmax(0)]
        return _rays(azimuths, np.where(shown.any(axis=0), floors, tops)), _rays(azimuths, tops)

    def _shown(self, azimuths_rad: Floats, bonnet: Sequence[float] | None) -> Flags:
        return self.shows(self._lens.pixels(_rays(azimuths_rad, _LATITUDES[:, None])), bonnet)


def outward_rad(camera: Camera, vehicle: Vehicle) -> float:
    """The direction, left of straight ahead, of the vehicle's face that the camera sits on."""
    return get_args(Face).index(face_of(camera, vehicle)) * math.pi / 2


def _rays(azimuth_rad: Floats, latitude: Floats) -> Floats:
    parts = np.cos(azimuth_rad), np.sin(azimuth_rad), np.sinh(latitude)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)
