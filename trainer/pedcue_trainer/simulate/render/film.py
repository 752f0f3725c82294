"""A world as video frames."""

from collections.abc import Iterator

import numpy as np

from pedcue.geometry.lens import Lens
from pedcue.records import Boxes, Floats, Frame
from pedcue_trainer.simulate.render.canvas import Canvas
from pedcue_trainer.simulate.render.figure import Figure
from pedcue_trainer.simulate.render.mesh import Mesh, sheet
from pedcue_trainer.simulate.render.street import build_street, own_body
from pedcue_trainer.simulate.simulation import Simulation


def film(world: Simulation, frames: slice = slice(None)) -> Iterator[tuple[Frame, Boxes]]:
    """Each frame, with everyone's whole box, hidden or not; NaN for those behind the camera."""
    scenario = world.scenario
    rng = np.random.default_rng([scenario.seed, 4])
    lens = Lens(scenario.camera, scenario.size_px)
    figures = [
        Figure(
            actor.stature_m,
            np.random.default_rng([scenario.seed, 5, row] if actor.looks is None else actor.looks),
        )
        for row, actor in enumerate(scenario.people)
    ]
    sun = np.array([rng.uniform(-1, 0.2), rng.uniform(-1, 1), 0.8])
    states = np.stack([world.body_yaw, world.head_yaw, world.pace_mps, world.walked_m], axis=2)
    with Canvas(lens, build_street(scenario, rng), sun) as canvas:
        for index, t_s in [*enumerate(world.t_s.tolist())][frames]:
            meshes, boxes = [], np.full((len(figures), 4), np.nan, np.float32)
            for row, figure in enumerate(figures):
                feet_m = world.feet_m[index, row]
                if _may_show(lens, world.from_camera(feet_m, index)):
                    actor, yaws = scenario.people[row], states[index, row, :2].tolist()
                    same = np.random.default_rng([scenario.seed, 6, row])  # in every frame
                    if actor.rides:
                        mesh = Mesh.join([*figure.on_bicycle(feet_m, yaws[0], yaws[1], same)])
                    elif actor.pose != "standing":
                        mesh = Mesh.join(figure.at_rest(actor.pose, feet_m, yaws[0], yaws[1], same))
                    else:
                        mesh = figure.mesh(feet_m, *states[index, row])
                    meshes += [mesh, _shadow(feet_m)]
                    boxes[row] = bounds(lens.pixels(world.from_camera(mesh.vertices[:, :3], index)))
            if not scenario.camera.looks_ahead:
                meshes.append(own_body(scenario, world.bumper_m[index], world.body_axes[index]))
            image = canvas.draw(meshes, world.camera_m[index], world.camera_axes[index])
            yield Frame(index, t_s, image), boxes


def _may_show(lens: Lens, feet_m: Floats) -> bool:
    """False if the whole person is behind the lens."""
    return bool(feet_m @ lens.axes[2] > -1)


def bounds(points_px: Floats) -> Floats:
    """The box around the points that the lens can show."""
    x, y = np.ascontiguousarray(points_px.T)
    return np.array([ends.reduce(each) for ends in (np.fmin, np.fmax) for each in (x, y)])


def _shadow(feet_m: Floats) -> Mesh:
    """A patch that fades from dark to about the colour of the ground."""
    radius, around = np.meshgrid([0.0, 0.42], np.linspace(0, 2 * np.pi, 13))
    offsets = np.stack([radius * np.cos(around), radius * np.sin(around), 0 * radius + 0.015], 2)
    ground = 0.5 if feet_m[2] > 0.06 else 0.33
    return sheet(feet_m + offsets, ground * (0.45 + radius[..., None] * 1.25))
