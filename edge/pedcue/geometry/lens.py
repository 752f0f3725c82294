"""From pixels to directions in the vehicle's axes, and back."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pedcue.records import Floats
from pedcue.settings.scene import Camera, radial_gain, rising_radii

# A usual dashcam. Sideways offset and time to contact come out the same whatever this is.
ASSUMED_HFOV_DEG = 70.0
_MIN_FORWARD = 0.05


class Lens:
    """A camera as mounted, for frames of one size.

    A direction is a pair of slopes: metres to the left and metres down for each metre forward.
    """

    def __init__(self, camera: Camera, size_px: tuple[int, int]) -> None:
        self.size_px = size_px
        cos, sin = math.cos(math.radians(camera.roll_deg)), math.sin(math.radians(camera.roll_deg))
        self._roll = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        self._bends = camera.bends
        self._gain = partial(radial_gain, camera.lens_model, camera.distortion)
        p1, p2 = (*camera.distortion, 0.0, 0.0, 0.0, 0.0)[2:4]
        self._tilt = np.array([p2, p1] if camera.lens_model == "standard" else [0.0, 0.0])
        edge = np.tan(np.radians([(camera.hfov_deg or ASSUMED_HFOV_DEG) / 2]))
        self.focal_px = size_px[0] / 2 / float((edge * self._gain(edge**2))[0])
        self.centre_px = np.multiply(camera.centre, size_px)

        # The lens model has no closed inverse, so it is tabulated for as far as it keeps rising.
        radii, self._bent_radii = rising_radii(camera.lens_model, camera.distortion)
        self._unbend, self._max_radius = radii / self._bent_radii, radii[-1]
        self.set_angles(math.radians(camera.pitch_deg or 0.0), math.radians(camera.yaw_deg or 0.0))

    def set_angles(self, pitch: float, yaw: float) -> None:
        """Sets the extrinsic angles, in radians: pitch is down, and yaw is to the left."""
        cos, sin, level, dip = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
        # Rows: the image's right, its down and the optical axis, each as forward, left, down.
        self.axes = self._roll @ np.array(
            [[sin, -cos, 0.0], [-cos * dip, -sin * dip, level], [cos * level, sin * level, dip]]
        )

    def angles_for(self, ahead_px: ArrayLike) -> tuple[float, float]:
        """The pitch and yaw at which straight ahead shows at this pixel."""
        right, down = (self.undistort(ahead_px) @ self._roll[:2, :2]).tolist()
        pitch = math.atan(-down)
        return pitch, math.atan(right * math.cos(pitch))

    def rays(self, points_px: ArrayLike) -> Floats:
        """[..., 2] pixels to [..., 3] forward, left and down, of any length."""
        return self.undistort(points_px) @ self.axes[:2] + self.axes[2]

    def directions(self, points_px: ArrayLike) -> Floats:
        """[..., 2] pixels to [..., 2] slopes."""
        rays = self.rays(points_px)
        return rays[..., 1:] / np.maximum(rays[..., :1], _MIN_FORWARD)

    def undistort(self, points_px: ArrayLike) -> Floats:
        """Where an ideal lens of focal length 1 would show these pixels."""
        seen = (np.asarray(points_px) - self.centre_px) / self.focal_px
        if not self._bends:
            return seen
        ideal = self._unbent(seen)
        if self._tilt.any():
            ideal = self._unbent(seen - self._skew(ideal))
        return ideal

    def pixels(self, points_m: ArrayLike) -> Floats:
        """[..., 3] forward, left and down from the camera to [..., 2] pixels; NaN if behind it."""
        local = np.asarray(points_m) @ self.axes.T
        ideal = local[..., :2] / np.where(local[..., 2:] > 1e-6, local[..., 2:], np.nan)
        if self._bends:
            radius_squared = (ideal**2).sum(axis=-1, keepdims=True)
            radius_squared[radius_squared > self._max_radius**2] = np.nan
            ideal = ideal * self._gain(radius_squared) + self._skew(ideal)
        return ideal * self.focal_px + self.centre_px

    def _unbent(self, points: Floats) -> Floats:
        radii = np.hypot(points[..., :1], points[..., 1:])
        return points * np.interp(radii, self._bent_radii, self._unbend)

    def _skew(self, points: Floats) -> Floats:
        """OpenCV's tangential terms."""
        radius_squared = (points**2).sum(axis=-1, keepdims=True)
        return radius_squared * self._tilt + 2 * (points @ self._tilt)[..., None] * points
