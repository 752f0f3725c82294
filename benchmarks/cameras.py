"""The work of a truck's three cameras, beside that of a unit with one."""

from time import thread_time

from msgspec.structs import replace

from pedcue import Bundle, Pipeline
from pedcue.settings import Camera
from pedcue_trainer.simulate import around
from pedcue_trainer.simulate.measuring import signals
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.simulation import play

FPS, SIZE_PX = 30, (1280, 720)
LEVEL = Camera(hfov_deg=102, height_m=1.3, pitch_deg=0, fps=FPS)


def rows():
    bundle = Bundle.load()
    for trial in (around.HARMLESS[0], around.TURNING_ACROSS, around.REVERSING):
        scenario = trial._replace(cameras=("right", "rear")).scenario("truck", 0)
        scenario = replace(scenario, camera=replace(scenario.camera, fps=FPS), size_px=SIZE_PX)
        alone = replace(scenario, cameras={})
        units = scenario, alone, replace(alone, camera=LEVEL)
        worlds, spent_s = list(map(play, units)), [0.0] * len(units)
        # Drawn first, since drawing between the steps would empty the caches.
        front, level, *further = (
            [frame for frame, _ in film(world)]
            for world in (worlds[0], worlds[2], *map(worlds[0].seen_by, scenario.cameras))
        )
        pipelines, motions = [Pipeline(each.settings, bundle) for each in units], signals(worlds[0])
        for first in range(0, len(front), FPS):
            for unit, frames in enumerate((front, front, level)):
                before_s = thread_time()
                for frame in frames[first : first + FPS]:
                    others = (each[frame.index] for each in further)
                    cameras = dict(zip(units[unit].cameras, others, strict=False))
                    pipelines[unit].step(frame, cameras=cameras, vehicle=motions[frame.index])
                # The first second loads networks and makes lookup tables.
                spent_s[unit] += (thread_time() - before_s) / (len(front) - FPS) * (first > 0)
        yield f"Three cameras, {trial.name}: the front one alone", spent_s[0], spent_s[1]
        yield "The same: one level camera", spent_s[0], spent_s[2]
