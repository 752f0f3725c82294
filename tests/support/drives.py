"""Simulated drives as the reports that outputs are given, and as logs."""

from msgspec.structs import replace

from pedcue.outputs.drive_log import DriveLog
from pedcue.outputs.report import Report
from pedcue.world import World
from pedcue_trainer.simulate.scenario import Actor, Move
from support.stories import MODELS, drive, exactly, untracked


def crosser(meets_s, **rest):
    """Would be struck at that time by a vehicle at 36 km/h."""
    sets_off = Move(at_s=meets_s - 4.5, speed_kmh=5, acceleration_mps2=10)
    return Actor(10 * meets_s, -6.15, 90, moves=(sets_off,), **rest)


def reports(*people, seconds, alter=lambda seen: seen, image=None, stamp=None, **how):
    simulated = drive(*people, seconds=seconds, **how)
    world = World(simulated.scenario.settings, MODELS)
    for measured in map(alter, map(untracked, exactly(simulated))):
        if cycle := measured.cycle:
            near = [each for each in cycle.detections if each.box[3] - each.box[1] > 30]
            measured = replace(measured, cycle=replace(cycle, detections=near))
        yield Report.of(world.step(measured), measured, world, image=image, stamp=stamp)


def send(reports, *outputs):
    for report in reports:
        for output in outputs:
            output.send(report)
    for output in outputs:
        output.close()


def logged(path, reports):
    send(reports, DriveLog(path, durable=False))
    return path
