"""Someone who stands at the marks of the walk test, in a simulated yard."""

import math

import numpy as np
from msgspec.structs import replace

from pedcue.pipeline import Pipeline
from pedcue.records import Frame
from pedcue.tap.protocol import MeasurementWindow
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.scenario import Actor, Driving, Scenario, Street
from pedcue_trainer.simulate.simulation import play


def pictures(truth, place_m, stature_m=1.78, seed=0, size_px=(960, 540), others=()):
    """Of each of the cameras in the settings `truth`. They face the vehicle, as a walker would."""
    heading_deg = math.degrees(math.atan2(-place_m[1], -1 - place_m[0]))
    people = [Actor(*place_m, heading_deg, stature_m=stature_m, looks=seed)]
    people += [Actor(*each, 90) for each in others]
    scenario = Scenario(
        duration_s=0.5,
        camera=replace(truth.camera, fps=2),
        vehicle=truth.vehicle,
        cameras=truth.cameras,
        size_px=size_px,
        seed=seed,
        drive=Driving(speed_kmh=0, shake_deg=0),
        street=Street(7, -7),
        people=tuple(people),
    )
    world = play(scenario)
    return {name: next(film(world.seen_by(name)))[0].image for name in truth.all_cameras}


def window_of(images, settings, bundle, frames=20):
    """What a service with these settings would collect, from cameras with a little noise."""
    pipeline, rng, measured = Pipeline(settings, bundle, live=True), np.random.default_rng(0), []
    for index in range(frames):
        noisy = {
            name: Frame(
                index, index / 10, image - image % 4 + rng.integers(0, 4, image.shape, "u1")
            )
            for name, image in images.items()
        }
        pipeline.step(noisy.pop("front"), cameras=noisy)
        measured.append(pipeline.measured)
    return MeasurementWindow(measured, [], [], bundle.world_models, False, 0)
