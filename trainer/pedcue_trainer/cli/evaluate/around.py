import click

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.evaluate.around import score_zones
from pedcue_trainer.simulate.around import CASES, FITTINGS


@click.command("around")
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    help="Of each case, for each vehicle.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="That of the first run.")
@bundle_options
def command(runs: int, seed: int, bundle: Bundle) -> None:
    """Score the side, close and rear zones of a truck and a van, through rendered pixels."""
    rows = [
        (name, *(f"{sum(held)}/{len(held)}" for held in by_vehicle.values()))
        for name, by_vehicle in score_zones(bundle, range(seed, seed + runs)).items()
    ]
    title = f"Simulated, as pixels: {len(CASES) * len(FITTINGS) * runs} runs"
    echo_table(title, ("", *FITTINGS), rows)
