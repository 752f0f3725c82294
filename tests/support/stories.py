"""Plays a short drive through the world, with exact boxes and plain readings."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from pedcue.bundle import default_bundle
from pedcue.geometry.angles import YAW_CENTRES_DEG
from pedcue.geometry.lens import Lens
from pedcue.measurements import ROAD_STEPS, Detection, DetectionCycle, Flow, Measurements
from pedcue.records import VehicleMotion
from pedcue.settings import Settings
from pedcue.settings.scene import Camera
from pedcue.world import Models, World
from pedcue.world.priors import Priors
from pedcue.world.risk.crossing import CrossingModel
from pedcue_trainer.simulate import simulation as simulated
from pedcue_trainer.simulate.scenario import Driving, Scenario
from pedcue_trainer.simulate.truth import true_boxes

CAMERA = Camera(hfov_deg=66, height_m=1.3, pitch_deg=0, yaw_deg=0, to_bumper_m=1.8, fps=10)
MODELS = Models(
    0,
    CrossingModel.load(default_bundle() / "crossing.json"),
    Priors.load(default_bundle() / "priors.json"),
)
SIZE_PX = (1280, 720)


@dataclass
class Story:
    world: simulated.Simulation | None
    messages: list
    events: list

    @property
    def people(self):
        return [message.pedestrians for message in self.messages]

    def message_at(self, t_s):
        return min(self.messages, key=lambda message: abs(message.t - t_s))

    def at(self, t_s, person=1):
        return next((each for each in self.message_at(t_s).pedestrians if each.id == person), None)

    def cue_at(self, t_s, person=1):
        return found.cue if (found := self.at(t_s, person)) else None

    def cues(self, person=1):
        return {each.cue for frame in self.people for each in frame if each.id == person}

    def ids(self):
        return {each.id for frame in self.people for each in frame}

    def warned_before_impact_s(self):
        return self.world.impact_s(0) - next(e.t for e in self.events if e.cue == "warning")


def drive(*people, kmh=36, seconds=5, camera=CAMERA, brake_at_s=None, move_off_at_s=None, **rest):
    driving = Driving(
        speed_kmh=kmh, shake_deg=0, brake_at_s=brake_at_s, move_off_at_s=move_off_at_s
    )
    return simulated.play(Scenario(seconds, camera, drive=driving, people=people, **rest))


def watch(world, *alterations, settings=None, reported=False):
    """`reported`: the vehicle reports its speed. Each alteration may change each frame."""
    frames = exactly(world)
    if reported:
        motions = map(VehicleMotion, world.speed_mps.tolist())
        frames = (replace(f, vehicle=v) for f, v in zip(frames, motions, strict=True))
    for alter in alterations:
        frames = map(alter, frames)
    return play(frames, settings or world.scenario.settings, world)


def play(frames, settings=None, world=None):
    stepped = World(settings or Settings(), MODELS)
    steps = [stepped.step(measured) for measured in frames]
    return Story(world, [s.message for s in steps], [e for s in steps for e in s.events])


def exactly(world):
    """Every frame is a detection cycle, and ids count the scenario's people from 1."""
    truth, size_px = true_boxes(world), world.scenario.size_px
    body, head = (histograms(world.view_yaw_deg(yaw)) for yaw in (world.body_yaw, world.head_yaw))
    road, flows = _road(world), _flows(world)
    for frame, t_s in enumerate(world.t_s.tolist()):
        people = [
            Detection(
                box=tuple(truth.boxes[frame, row].clip(0, size_px * 2).tolist()),
                score=0.8,
                id=row + 1,
                body=body[frame, row].tolist(),
                head=head[frame, row].tolist(),
                presence=0.95,
                riding=float(world.scenario.people[row].rides),
                road=road[frame, row].tolist(),
            )
            for row in np.flatnonzero(truth.visible_share[frame] > 0.2).tolist()
        ]
        cycle = DetectionCycle(people, flows[frame], road=1.0)
        yield Measurements(frame=frame, t_s=t_s, size_px=size_px, cycle=cycle)


def _road(world):
    street, statures_m = world.scenario.street, [each.stature_m for each in world.scenario.people]
    steps_m = np.outer(statures_m, ROAD_STEPS)[..., None] * -world.camera_axes[:, None, None, 1]
    across_m = simulated.across_street(street, world.feet_m[:, :, None] + steps_m)
    return 1.0 * ((street.right_kerb_m < across_m) & (across_m < street.left_kerb_m))


def _flows(world):
    camera, span_s = world.scenario.camera, 1 / world.scenario.fps
    lens = Lens(camera, world.scenario.size_px)
    focal, focus = lens.focal_px / lens.size_px[0], lens.pixels([1, 0, 0]) / lens.size_px[0]
    growths = world.speed_mps[1:] * span_s / camera.height_m / focal
    turns = np.diff(world.heading) * focal
    return [None] + [
        Flow(
            span_s,
            (turn, 0),
            1e-4,
            growth,
            1e-3 + growth / 10,
            tuple(focus.tolist()),
            (0.003, 0.003),
        )
        for turn, growth in zip(turns.tolist(), growths.tolist(), strict=True)
    ]


def histograms(view_yaw_deg):
    odds = np.exp(6 * np.cos(np.radians(view_yaw_deg[..., None] - YAW_CENTRES_DEG)))
    return odds / odds.sum(axis=-1, keepdims=True)


def showing(t_s, boxes, size_px=SIZE_PX, frame=0):
    """A detection cycle of bare boxes, with ids from 1."""
    people = [Detection(tuple(box), 1.0, id) for id, box in enumerate(boxes, 1)]
    return Measurements(frame=frame, t_s=t_s, size_px=size_px, cycle=DetectionCycle(people))


def between(start_s, end_s, alter):
    return lambda seen: alter(seen) if start_s <= seen.t_s + 1e-6 < end_s else seen


def cycles(**changes):
    return lambda seen: replace(seen, cycle=seen.cycle and replace(seen.cycle, **changes))


def everyone(alter):
    return lambda seen: (
        cycles(detections=[*map(alter, seen.cycle.detections)])(seen) if seen.cycle else seen
    )


def gone(start_s, end_s=np.inf):
    """Everyone vanishes for a while."""
    return between(start_s, end_s, cycles(detections=[]))


def black(start_s, end_s):
    return between(
        start_s, end_s, lambda s: replace(s, size_px=None, cycle=None, troubles=("black",))
    )


def reporting(speed_mps, yaw_rate_dps=None):
    motion = VehicleMotion(speed_mps, yaw_rate_dps, "mqtt", reversing=speed_mps < -0.3)
    return lambda seen: replace(seen, vehicle=motion)


untracked = everyone(lambda person: replace(person, id=None))


def mounted(**changes):
    return replace(CAMERA, **changes)


def configured(**changes):
    return Settings(camera=mounted(**changes))
