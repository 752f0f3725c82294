"""The ground as a camera shows it, for those who draw on its picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pedcue.geometry.lens import Lens
from pedcue.records import Floats
from pedcue.world.path import SweptPath
from pedcue.world.sensors.projection import Viewpoint


class GroundView(NamedTuple):
    """A snapshot of one detection cycle. Nothing changes it, so any thread may use it."""

    lens: Lens
    viewpoint: Viewpoint
    path: SweptPath

    def pixels(self, places_m: ArrayLike) -> Floats:
        """[..., 2] metres forward and left of the bumper to pixels; NaN if out of sight."""
        camera = self.viewpoint
        level_m = np.subtract(places_m, (camera.x_m, camera.y_m))
        return self.lens.pixels(np.insert(level_m, 2, camera.height_m, axis=-1))

    def path_edges_px(self, length_m: float) -> Floats:
        """[2, points, 2]: the left edge of the swept path and the right, from the bumper on."""
        ahead_m, half_m = np.linspace(0, length_m**0.5, 40) ** 2, self.path.width_m / 2
        middle_m = np.array([(x_m, self.path.bend_m(x_m)) for x_m in ahead_m])
        return self.pixels(middle_m + np.array([[(0, half_m)], [(0, -half_m)]]))
