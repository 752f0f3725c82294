"""Empty streets and cut-out people from the simulator, whose labels are exact."""

from collections.abc import Iterator

import numpy as np

from pedcue.geometry.boxes import no_boxes
from pedcue.geometry.lens import Lens
from pedcue.records import Image
from pedcue.settings.scene import Camera
from pedcue_trainer.detector.data.cache import LabelledImage
from pedcue_trainer.simulate.render.canvas import Canvas
from pedcue_trainer.simulate.render.figure import Figure
from pedcue_trainer.simulate.render.mesh import sheet
from pedcue_trainer.simulate.render.street import build_street
from pedcue_trainer.simulate.scenario import Driving, Parked, Scenario, Street
from pedcue_trainer.simulate.simulation import play

VIEWS_A_STREET = 4
_VIEWS_A_PERSON = 5
_LEVEL_AXES = np.diag([1.0, 1, -1])


def streets(count: int, seed: int) -> Iterator[LabelledImage]:
    rng = np.random.default_rng([seed, 7])
    for _ in range(count // VIEWS_A_STREET):
        scenario = _any_street(rng)
        world, lens = play(scenario), Lens(scenario.camera, scenario.size_px)
        horizon = float(lens.pixels([1.0, 0, 0])[1] / lens.size_px[1])
        with Canvas(lens, build_street(scenario, rng), _any_sun(rng)) as canvas:
            for index in range(VIEWS_A_STREET):
                rgba = canvas.draw_labelled([], world.camera_m[index], world.camera_axes[index])
                road = (rgba[..., 3] / 127.5 - 1).clip(0)
                yield LabelledImage(rgba[..., :3], no_boxes(), no_boxes(), road, horizon)


def _any_street(rng: np.random.Generator) -> Scenario:
    bend_m = rng.choice([-1, 1]) * rng.uniform(25, 150) if rng.random() < 0.35 else None
    street = Street(rng.uniform(2, 9), -rng.uniform(1.5, 6), bend_m)
    kerbs_m = (street.left_kerb_m - 1, street.right_kerb_m + 1)
    parked = tuple(
        Parked(x_m, y_m, height_m=rng.choice([1.5, 1.5, 2.4]))
        for y_m in kerbs_m
        for x_m in np.arange(4.0, 90, 6)
        if abs(y_m) > 1.9 and rng.random() < 0.25
    )
    camera = Camera(
        hfov_deg=rng.uniform(55, 105),
        height_m=rng.uniform(0.7, 2.5),
        pitch_deg=rng.uniform(-5, 8),
        yaw_deg=rng.normal(0, 4),
        fps=1,
    )
    drive = Driving(speed_kmh=40)
    return Scenario(
        VIEWS_A_STREET, camera, size_px=(896, 504), drive=drive, street=street, parked=parked
    )


def cutouts(people: int, seed: int) -> Iterator[Image]:
    """RGBA images, each exactly a person's box."""
    rng = np.random.default_rng([seed, 8])
    lens = Lens(Camera(hfov_deg=11.0), (144, 192))
    nothing = sheet(np.zeros((2, 2, 3)), 0.0)
    for _ in range(people):
        stature_m = rng.uniform(1.1, 1.4) if rng.random() < 0.25 else rng.uniform(1.52, 1.92)
        figure = Figure(stature_m, rng)
        with Canvas(lens, nothing, _any_sun(rng)) as canvas:
            for _ in range(_VIEWS_A_PERSON):
                yaw, pace_mps = rng.uniform(-np.pi, np.pi), rng.uniform(-0.8, 2.5)
                feet_m = np.array([5.5 * stature_m, 0, 0])
                mesh = figure.mesh(feet_m, yaw, yaw, max(pace_mps, 0), rng.uniform(0, 9))
                rgba = canvas.draw_labelled([mesh], np.array([0, 0, stature_m / 2]), _LEVEL_AXES)
                # The rim is mixed with sky, so it is trimmed.
                rgba[..., 3] = ((rgba[..., 3] - 64.0) * 4).clip(0, 255)
                rows, columns = np.nonzero(rgba[..., 3] > 127)
                yield rgba[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _any_sun(rng: np.random.Generator) -> np.ndarray:
    return np.array([*rng.uniform(-1, 1, 2), 0.8])
