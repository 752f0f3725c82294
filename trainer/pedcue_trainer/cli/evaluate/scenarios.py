from collections.abc import Iterator
from itertools import product
from pathlib import Path

import click

from pedcue.bundle import Bundle
from pedcue.cli._options import force_option
from pedcue.storage.files import PICTURE_NOTE, check_replaceable
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.evaluate.scenarios import (
    CAMERA_ALONE,
    VARIANTS,
    SuiteScores,
    count_phantoms,
    score_suite,
)
from pedcue_trainer.evaluate.timeline import plot_timelines
from pedcue_trainer.simulate import suite

_CROWDS_A_RUN = 20


@click.command("scenarios")
@click.option("--pixels", is_flag=True, help="Draw each run and use the real detector and forests.")
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    help="For each scenario, lens, speed and rate.  [default: 10, or 1 with --pixels]",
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
    pixels: bool, runs: int | None, rates: tuple[int, ...], plot: Path, bundle: Bundle
) -> None:
    """Score warnings in simulated dangers, and in harmless scenarios that resemble them."""
    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise click.BadParameter("must be a .png, .svg or .pdf in a folder", param_hint="--plot")
    check_replaceable(plot, PICTURE_NOTE)
    lenses = suite.LENSES if pixels else ("pi3",)
    rates = rates or ((10,) if pixels else (10, 30))
    runs = runs or (1 if pixels else 10)
    scores = score_suite(bundle, lenses, rates, runs, pixels=pixels)
    click.echo(f"Simulated, as {'pixels' if pixels else 'noisy tracks'}: {scores.runs} runs.")
    _echo_warnings(scores, rates)
    _echo_leads(scores, lenses)
    if not pixels:
        phantoms = count_phantoms(bundle.world_models, crowds := _CROWDS_A_RUN * runs)
        click.echo(f"\nOf {crowds} crowds before a van, {phantoms} left a phantom for 3 s.")
    plot_timelines(scores.examples, plot)


def _echo_warnings(scores: SuiteScores, rates: tuple[int, ...]) -> None:
    columns = list(product(VARIANTS, rates))

    def cells(*cases: suite.NcapCase) -> Iterator[str]:
        for variant, fps in columns:
            warned, runs = scores.warned(cases, variant, fps)
            yield f"{warned}/{runs}" + f" ({warned / runs:.1%})" * (len(cases) > 1)

    tables = {
        "Warned in time": suite.DANGERS,
        f"Warned in time, up to {suite.NOT_UPRIGHT_KMH} km/h": suite.NOT_UPRIGHT,
        "Warned needlessly": suite.HARMLESS,
    }
    for title, cases in tables.items():
        rows = [*((case.name, *cells(case)) for case in cases), ("all", *cells(*cases))]
        if cases is suite.HARMLESS:
            rows.append((f"apart: {suite.STOPS_AT_KERB.name}", *cells(suite.STOPS_AT_KERB)))
        echo_table(title, ("", *(f"{variant}, {fps} fps" for variant, fps in columns)), rows)


def _echo_leads(scores: SuiteScores, lenses: tuple[str, ...]) -> None:
    def cells(case: suite.NcapCase, lens: str) -> Iterator[str]:
        for speed_kmh in suite.SPEEDS_KMH:
            lead_s, all_in_time = scores.median_lead_s(case, lens, speed_kmh)
            yield f"{lead_s:.1f}" + "*" * (not all_in_time)

    echo_table(
        f"Median seconds from warning to impact, {CAMERA_ALONE}; * where a run was late",
        ("", "lens", *(f"{speed} km/h" for speed in suite.SPEEDS_KMH)),
        [(case.name, lens, *cells(case, lens)) for case, lens in product(suite.DANGERS, lenses)],
    )
