"""The measurements that perception would make of a simulation, computed without rendering it."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from pedcue.geometry.lens import Lens
from pedcue.measurements import ROAD_STEPS, Detection, DetectionCycle, Flow, Measurements
from pedcue.perception.cadence import Cadence
from pedcue.perception.search import Reach, Search
from pedcue.records import Boxes, Detections, Floats, Side, VehicleMotion
from pedcue.world.parameters import PARAMETERS
from pedcue_trainer.simulate import noise
from pedcue_trainer.simulate.simulation import Simulation, across_street, place
from pedcue_trainer.simulate.truth import IN_VIEW_SHARE, true_boxes

_FAINTEST_SCORE = 0.1


def observe(world: Simulation) -> Iterator[Measurements]:
    """The measurements have the detector's misses and false boxes, and no vehicle signals."""
    scenario = world.scenario
    rng, lens = np.random.default_rng([scenario.seed, 2]), Lens(scenario.camera, scenario.size_px)
    people = _people(world, rng)
    cycles = _cycle_frames(world, people)
    flows = _flows(world, cycles, lens, rng)
    for frame, detection in _phantoms(world, lens, rng):
        people[frame].append(detection)
    for frame, t_s in enumerate(world.t_s.tolist()):
        cycle = (
            DetectionCycle(people[frame], flows.get(frame), road=1.0) if frame in cycles else None
        )
        yield Measurements(frame=frame, t_s=t_s, size_px=scenario.size_px, cycle=cycle)


def with_signals(world: Simulation, drive: Iterable[Measurements]) -> Iterator[Measurements]:
    return (replace(each, vehicle=said) for each, said in zip(drive, signals(world), strict=True))


def signals(world: Simulation) -> list[VehicleMotion]:
    """The vehicle's signals in each frame. Its speedometer is a few per cent out."""
    gain = 1 + 0.02 * np.random.default_rng([world.scenario.seed, 3]).standard_normal()
    rates_dps, drive = np.degrees(np.gradient(world.heading, world.t_s)), world.scenario.drive
    side: Side = "left" if drive.turn and drive.turn.radius_m > 0 else "right"
    from_s = drive.turn.indicator_at_s if drive.turn else None
    return [
        VehicleMotion(
            speed_mps,
            rate_dps,
            None,
            drive.reverse,
            None if from_s is None or t_s < from_s else side,
        )
        for t_s, speed_mps, rate_dps in zip(
            world.t_s.tolist(), (world.speed_mps * gain).tolist(), rates_dps.tolist(), strict=True
        )
    ]


def found_boxes(world: Simulation, rng: np.random.Generator) -> Boxes:
    """[frames, people, 4]; NaN where the detector finds nothing."""
    truth, size_px, dt_s = true_boxes(world), world.scenario.size_px, 1 / world.scenario.fps
    boxes = noise.shaken(truth.boxes, size_px[1], dt_s, rng).clip(0, np.tile(size_px, 2))
    tall = (truth.boxes[..., 2:] - truth.boxes[..., :2]).max(
        axis=-1
    ) >= noise.MIN_DETECTED_SHARE * size_px[1]
    boxes[~tall | (truth.visible_share < IN_VIEW_SHARE) | noise.misses(tall.shape, dt_s, rng)] = (
        np.nan
    )
    return boxes.astype(np.float32)


def _cycle_frames(world: Simulation, people: list[list[Detection]]) -> list[int]:
    """The frames that get a detection cycle. Extra cycles for a sudden change are left out."""
    cadence, search, frames = Cadence(), Search(), []
    for frame, (t_s, own) in enumerate(zip(world.t_s.tolist(), people, strict=True)):
        if cadence.is_due(t_s) or cadence.follows_newcomer:
            boxes = np.reshape([each.box for each in own], (-1, 4))
            found = Detections(boxes, np.array([each.score for each in own]))
            if search.has_newcomer(found, world.scenario.size_px, Reach()):
                cadence.hurry()
            search.remember(t_s, found)
            frames.append(frame)
    return frames


def _people(world: Simulation, rng: np.random.Generator) -> list[list[Detection]]:
    scenario, boxes, dt_s = world.scenario, found_boxes(world, rng), 1 / world.scenario.fps
    shape, heights_px = boxes.shape[:2], boxes[..., 3] - boxes[..., 1]
    rides = np.array([actor.rides for actor in scenario.people], bool)
    columns = [
        boxes,
        noise.PERSON_SCORE.draw(shape, dt_s, rng),
        noise.histograms(world.view_yaw_deg(world.body_yaw), noise.BODY, dt_s, rng),
        noise.histograms(world.view_yaw_deg(world.head_yaw), noise.HEAD, dt_s, rng),
        noise.PERSON_PRESENCE.draw(shape, dt_s, rng),
        np.where(rides, *(each.draw(shape, dt_s, rng) for each in (noise.RIDER, noise.WALKER))),
        _road(world, world.feet_m, np.array([a.stature_m for a in scenario.people]), rng),
    ]
    people: list[list[Detection]] = [[] for _ in world.t_s]
    frames, rows = np.nonzero((heights_px > 0) & (columns[1] >= _FAINTEST_SCORE))
    found = (column[frames, rows].tolist() for column in columns)
    for frame, box, score, body, head, presence, riding, road in zip(frames, *found, strict=True):
        body = body if box[3] - box[1] >= noise.MIN_BODY_PX else None
        head = head if box[3] - box[1] >= noise.MIN_HEAD_PX else None
        people[frame].append(Detection(tuple(box), score, None, body, head, presence, riding, road))
    return people


def _phantoms(
    world: Simulation, lens: Lens, rng: np.random.Generator
) -> Iterator[tuple[int, Detection]]:
    """False boxes: things beside the road that are taken for a person for a moment."""
    scenario, fps = world.scenario, world.scenario.fps
    for _ in range(rng.poisson(noise.PHANTOMS_PER_S * scenario.duration_s)):
        first = int(rng.integers(len(world.t_s)))
        frames = np.arange(
            first, min(first + 1 + rng.exponential(noise.PHANTOM_S) * fps, len(world.t_s))
        )
        side_m = rng.choice([scenario.street.left_kerb_m, scenario.street.right_kerb_m])
        along_m = world.driven_m[first] + rng.uniform(8, 30)
        x_m, y_m, _ = place(
            scenario.street, along_m, side_m + np.sign(side_m) * rng.uniform(-0.5, 4)
        )
        foot_m = np.array([x_m, y_m, 0])
        tall_m, dt_s = rng.uniform(1.0, 2.2), 1 / fps
        ends_m = np.tile(foot_m + np.outer([tall_m, 0], [0, 0, 1]), (len(world.t_s), 1, 1))
        top, foot = lens.pixels(world.from_camera(ends_m)).transpose(1, 0, 2)
        half_px = np.outer(foot[:, 1] - top[:, 1], [0.2, 0])
        boxes = noise.shaken(np.hstack([top - half_px, foot + half_px]), lens.size_px[1], dt_s, rng)
        scores, presences = (
            each.draw(world.t_s.shape, dt_s, rng)
            for each in (noise.PHANTOM_SCORE, noise.PHANTOM_PRESENCE)
        )
        yaws = noise.histograms(np.full(len(boxes), rng.uniform(0, 360)), noise.BODY, dt_s, rng)
        road = _road(world, ends_m[:, 1:], np.array([tall_m]), rng)[:, 0]
        for frame in frames.astype(int).tolist():
            if boxes[frame, 3] > boxes[frame, 1] and scores[frame] >= _FAINTEST_SCORE:
                box, body = tuple(boxes[frame].tolist()), yaws[frame].tolist()
                score, presence = float(scores[frame]), float(presences[frame])
                yield (
                    frame,
                    Detection(box, score, None, body, None, presence, 0.0, road[frame].tolist()),
                )


def _road(
    world: Simulation, feet_m: Floats, statures_m: Floats, rng: np.random.Generator
) -> Floats:
    """[frames, people, len(ROAD_STEPS)]. The kerb's blur and error grow with distance."""
    street, right = world.scenario.street, -world.camera_axes[:, None, None, 1]
    steps_m = np.outer(statures_m, ROAD_STEPS)[..., None] * right
    across_m = across_street(street, feet_m[:, :, None] + steps_m)
    inside_m = np.minimum(street.left_kerb_m - across_m, across_m - street.right_kerb_m)
    away_m = np.linalg.norm(feet_m - world.camera_m[:, None], axis=2)
    blur_m = (noise.KERB_SD_M + noise.KERB_SD_SHARE * away_m)[..., None]
    astray = noise.gauss_markov(
        rng, (*away_m.shape, 1), 1 / world.scenario.fps, noise.KERB_CORRELATION_S
    )
    return expit(2 * (inside_m / blur_m + astray))


def _flows(
    world: Simulation, cycles: list[int], lens: Lens, rng: np.random.Generator
) -> dict[int, Flow]:
    camera, focal = world.scenario.camera, lens.focal_px / lens.size_px[0]
    spans_s = np.diff(world.t_s[cycles])

    def error(correlation_s: float) -> Floats:
        return noise.gauss_markov(
            rng, spans_s.shape, float(spans_s.mean()) if len(spans_s) else 1, correlation_s
        )

    turns = np.diff(world.heading[cycles]) + np.radians(noise.TURN_SD_DPS) * spans_s * error(0.5)
    nods = np.diff(np.arcsin(world.camera_axes[cycles, 0, 2]))
    share = noise.SPEED_BIAS * rng.standard_normal() + noise.SPEED_SD * error(0.1)
    speeds_mps = world.speed_mps[cycles[1:]]
    to_growth = spans_s / (camera.height_m or PARAMETERS.camera.usual_height_m) / focal
    growths = (speeds_mps * np.exp(share) + noise.STILL_SD_MPS * error(0.01)) * to_growth
    growth_sds = np.hypot(noise.SPEED_SD * growths, noise.STILL_SD_MPS * to_growth)
    return {
        frame: Flow(span_s, (turn * focal, nod * focal), 1e-3 * span_s, growth, growth_sd)
        for frame, span_s, turn, nod, growth, growth_sd in zip(
            cycles[1:], *np.array([spans_s, turns, nods, growths, growth_sds]).tolist(), strict=True
        )
    }
