from itertools import product

import click
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.drive_logs import replay
from pedcue_trainer.evaluate.around import REQUIREMENTS, ZoneRun, filmed
from pedcue_trainer.simulate.around import CASES, FITTINGS
from pedcue_trainer.simulate.simulation import play


@click.command("around")
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    help="Of each trial, for each vehicle.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="That of the first run.")
@bundle_options
def command(runs: int, seed: int, bundle: Bundle) -> None:
    """Score the side, close and rear zones of a truck and a van, through rendered pixels."""
    outcomes: dict[tuple[str, str], list[bool]] = {}
    trials = list(product(CASES, FITTINGS, range(seed, seed + runs)))
    for trial, vehicle, number in tqdm(trials, "runs", disable=None):
        world = play(trial.scenario(vehicle, number))
        run = ZoneRun(
            world, replay(filmed(world, bundle), bundle.world_models, world.scenario.settings)
        )
        for check in REQUIREMENTS:
            if trial in check.trials:
                outcomes.setdefault((check.name, vehicle), []).append(check.holds(run))
    rows = [
        (name, *(f"{sum(held := outcomes[name, each])}/{len(held)}" for each in FITTINGS))
        for name, _, _ in REQUIREMENTS
    ]
    echo_table(f"Simulated, as pixels: {len(trials)} runs", ("", *FITTINGS), rows)
