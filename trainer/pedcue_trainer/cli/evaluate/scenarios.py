from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.cli._options import force_option
from pedcue.measurements import Measurements
from pedcue.storage.files import PICTURE_NOTE, check_replaceable
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.drive_logs import measure, without_orientation, without_road
from pedcue_trainer.evaluate.scenarios import ScenarioRun, run
from pedcue_trainer.evaluate.timeline import plot_timelines
from pedcue_trainer.simulate import suite
from pedcue_trainer.simulate.measuring import observe, told
from pedcue_trainer.simulate.simulation import Simulation, play

_ALONE = "camera alone"
_WAYS: dict[str, Callable[[Simulation, list[Measurements]], Iterable[Measurements]]] = {
    _ALONE: lambda _, drive: drive,
    "speed and yaw rate given": told,
    "head and body off": lambda _, drive: map(without_orientation, drive),
    "road off": lambda _, drive: map(without_road, drive),
}
_DANGERS = (*suite.DANGERS, *suite.NOT_UPRIGHT)
_HARMLESS = (*suite.HARMLESS, suite.STOPS_AT_KERB)
_PLOTTED_KMH = 30
_CROWDS_A_RUN = 20


class Outcome(NamedTuple):
    lens: str
    speed_kmh: int
    fps: int
    success: bool
    """For a danger, warned in time; for a twin, warned at all."""
    lead_s: float


@click.command("scenarios")
@click.option("--pixels", is_flag=True, help="Draw each run and use the real detector and forests.")
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    help="For each scenario, lens, speed and rate.  [default: 10, or 1 with --pixels]",
)
@click.option(
    "--lens",
    "lenses",
    type=click.Choice(suite.LENSES),
    multiple=True,
    help="[default: pi3, or all with --pixels]",
)
@click.option(
    "--fps",
    "rates",
    type=click.IntRange(5, 60),
    multiple=True,
    help="[default: 10 and 30, or 10 with --pixels]",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    default="timeline.png",
    show_default=True,
    help="Where to draw one run of each scenario.",
)
@force_option
@bundle_options
def command(
    pixels: bool,
    runs: int | None,
    lenses: tuple[str, ...],
    rates: tuple[int, ...],
    plot: Path,
    bundle: Bundle,
) -> None:
    """Score warnings in simulated dangers and in their harmless twins."""
    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise click.BadParameter("must be a .png, .svg or .pdf in a folder", param_hint="--plot")
    check_replaceable(plot, PICTURE_NOTE)
    lenses = lenses or (suite.LENSES if pixels else ("pi3",))
    rates = rates or ((10,) if pixels else (10, 30))
    conditions = product(lenses, suite.SPEEDS_KMH, rates, range(runs or (1 if pixels else 10)))
    trials = [
        (kind, seed, *condition)
        for kind, (seed, condition) in product((*_DANGERS, *_HARMLESS), enumerate(conditions))
        if kind not in suite.NOT_UPRIGHT or condition[1] <= suite.NOT_UPRIGHT_KMH
    ]

    outcomes: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    plotted: dict[str, ScenarioRun] = {}
    for kind, seed, lens, speed_kmh, fps, _ in tqdm(trials, "runs", disable=None):
        world = play(kind.scenario(speed_kmh, lens, fps, seed))
        seen = list(_through_pixels(world, bundle) if pixels else observe(world))
        for way, altered in _WAYS.items():
            result = run(world, altered(world, seen), bundle.world_models)
            success = result.in_time if kind in _DANGERS else result.warned_s is not None
            outcomes[kind.name, way].append(Outcome(lens, speed_kmh, fps, success, result.lead_s))
            if speed_kmh == _PLOTTED_KMH and kind not in suite.NOT_UPRIGHT:
                plotted.setdefault(kind.name, result)

    click.echo(f"Simulated, as {'pixels' if pixels else 'noisy tracks'}: {len(trials)} runs.")
    _report(outcomes, lenses, rates)
    if not pixels:
        crowds = _CROWDS_A_RUN * (runs or 10)
        worlds = (play(suite.CROWD_AT_THE_BUMPER.scenario(10, "pi3", 10, n)) for n in range(crowds))
        phantoms = sum(run(each, observe(each), bundle.world_models).has_phantom for each in worlds)
        click.echo(f"\nOf {crowds} crowds before a van, {phantoms} left a phantom for 3 s.")
    plot_timelines(plotted, plot)


def _through_pixels(world: Simulation, bundle: Bundle) -> Iterator[Measurements]:
    from pedcue_trainer.simulate.render.film import film

    return measure((frame for frame, _ in film(world)), bundle, world.scenario.settings)


def _report(
    outcomes: dict[tuple[str, str], list[Outcome]], lenses: tuple[str, ...], rates: tuple[int, ...]
) -> None:
    def shares(names: list[str]) -> Iterator[str]:
        for way, fps in product(_WAYS, rates):
            wins = [o.success for name in names for o in outcomes[name, way] if o.fps == fps]
            yield f"{sum(wins)}/{len(wins)}" + f" ({np.mean(wins):.1%})" * (len(names) > 1)

    heading = ("", *(f"{way}, {fps} fps" for way, fps in product(_WAYS, rates)))
    tables = {
        "Warned in time": suite.DANGERS,
        f"Warned in time, up to {suite.NOT_UPRIGHT_KMH} km/h": suite.NOT_UPRIGHT,
        "Warned needlessly": suite.HARMLESS,
    }
    for title, kinds in tables.items():
        names = [kind.name for kind in kinds]
        rows = [*((name, *shares([name])) for name in names), ("all", *shares(names))]
        if kinds is suite.HARMLESS:
            rows.append((f"apart: {suite.STOPS_AT_KERB.name}", *shares([suite.STOPS_AT_KERB.name])))
        echo_table(title, heading, rows)

    def lead(name: str, lens: str, speed_kmh: int) -> str:
        runs = [o for o in outcomes[name, _ALONE] if (o.lens, o.speed_kmh) == (lens, speed_kmh)]
        return f"{np.median([o.lead_s for o in runs]):.1f}" + "*" * (
            not all(o.success for o in runs)
        )

    echo_table(
        f"Median seconds from warning to impact, {_ALONE}; * where a run was late",
        ("", "lens", *(f"{speed} km/h" for speed in suite.SPEEDS_KMH)),
        [
            (kind.name, lens, *(lead(kind.name, lens, speed) for speed in suite.SPEEDS_KMH))
            for kind, lens in product(suite.DANGERS, lenses)
        ],
    )
