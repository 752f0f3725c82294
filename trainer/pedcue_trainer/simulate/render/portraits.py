"""Single rendered people with exact labels, as training pictures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pedcue.geometry.angles import wrap_deg
from pedcue.geometry.lens import Lens
from pedcue.records import Floats, Image
from pedcue.settings.scene import Camera
from pedcue_trainer.simulate.render.canvas import Canvas
from pedcue_trainer.simulate.render.figure import Figure
from pedcue_trainer.simulate.render.film import bounds
from pedcue_trainer.simulate.render.street import build_street
from pedcue_trainer.simulate.scenario import Pose, Scenario

_SIZE_PX = 128, 192
_CAMERA = Camera(hfov_deg=11.0, height_m=1.3)
_PEOPLE_A_STREET = 25
_RESTING_POSES: tuple[Pose, ...] = "crouching", "sitting", "wheelchair", "lying", "lying"


class Portrait(NamedTuple):
    image: Image
    box: Floats
    head_box: Floats
    body_yaw_deg: float
    """View yaw, like the head's."""
    head_yaw_deg: float
    rides: bool
    pose: Pose


def portraits(
    people: int,
    views: int,
    riding_share: float = 0.0,
    resting_share: float = 0.0,
) -> Iterator[Portrait]:
    """Their appearance has its own random stream, so none of them appears in a scenario."""
    rng, lens = np.random.default_rng([0, 6]), Lens(_CAMERA, _SIZE_PX)
    for first in range(0, people, _PEOPLE_A_STREET):
        sun = np.array([*rng.uniform(-1, 1, 2), 0.8])
        with Canvas(lens, build_street(Scenario(1.0, _CAMERA), rng), sun) as canvas:
            for _ in range(min(_PEOPLE_A_STREET, people - first)):
                stature_m = rng.uniform(1.1, 1.4) if rng.random() < 0.1 else rng.uniform(1.52, 1.92)
                figure = Figure(stature_m, rng)
                for _ in range(views):
                    rides = (drawn := rng.random()) < riding_share
                    pose: Pose = "standing"
                    if drawn > 1 - resting_share and not rides:
                        pose = _RESTING_POSES[rng.integers(len(_RESTING_POSES))]
                    yield _portrait(figure, stature_m, rides, pose, canvas, lens, rng)


def _portrait(
    figure: Figure,
    stature_m: float,
    rides: bool,
    pose: Pose,
    canvas: Canvas,
    lens: Lens,
    rng: np.random.Generator,
) -> Portrait:
    body_deg, bearing = rng.uniform(-180, 180), rng.uniform(-0.8, 0.8)
    head_deg = body_deg + np.clip(rng.normal(0, 35), -85, 85)
    feet_m = np.array([rng.uniform(15, 90), rng.uniform(-1.5, 4.5), 0.0])
    body_yaw, head_yaw = np.radians([body_deg + 180, head_deg + 180]) + bearing
    if rides:
        meshes = list(figure.on_bicycle(feet_m, body_yaw, head_yaw, rng))
    elif pose != "standing":
        meshes = figure.at_rest(pose, feet_m, body_yaw, head_yaw, rng)
    else:
        pace_mps = rng.uniform(0.8, 2.2) * (rng.random() < 0.65)
        meshes = [figure.mesh(feet_m, body_yaw, head_yaw, pace_mps, rng.uniform(0, 9))]

    cos, sin, up = np.cos(bearing), np.sin(bearing), np.array([0, 0, 1.0])
    middle_m = stature_m / 2 if pose == "standing" else meshes[0].vertices[:, 2].mean()
    away_m = stature_m * rng.uniform(4.3, 5.5) * (1.4 if pose == "lying" else 1)
    eye_m = feet_m - away_m * np.array([cos, sin, 0])
    eye_m += up * rng.uniform(1.1, 1.7)
    forward, left = feet_m + up * middle_m - eye_m, np.array([-sin, cos, 0])
    forward /= np.linalg.norm(forward)
    axes = np.array([forward, left, np.cross(left, forward)])
    points_px = lens.pixels((meshes[0].vertices[:, :3] - eye_m) @ axes.T)
    image = canvas.draw(meshes, eye_m, axes)
    head_box = bounds(points_px[figure.head])
    yaws_deg = body_deg, float(wrap_deg(head_deg))
    return Portrait(image, bounds(points_px), head_box, *yaws_deg, rides, pose)
