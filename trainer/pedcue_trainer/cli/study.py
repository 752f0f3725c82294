import tomllib
from functools import reduce
from pathlib import Path

import click
import msgspec

from pedcue.cli._options import force_option
from pedcue.errors import PedcueError
from pedcue.storage.files import PICTURE_NOTE, check_replaceable, write_whole
from pedcue_trainer.studies.declaration import (
    Settings,
    declared_studies,
    find_study,
    load_study,
    merged,
)

_ROWS_MARK = r'\A\{"series":[^\n]*"measure":'


@click.command("study")
@click.argument("names", nargs=-1, metavar="[NAME|FILE.toml]...")
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="A line of TOML that changes every run, such as model.trees=100.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="runs/studies",
    show_default=True,
    help="Folder of the results, the plots and the trained models.",
)
@force_option
def command(names: tuple[str, ...], changes: tuple[str, ...], out: Path) -> None:
    """Rerun and plot experiments of the papers. With no NAME, list them."""
    if not names:
        for name, path in declared_studies().items():
            click.echo(f"{name:<20}{load_study(path)[0].title}")
        return
    settings: Settings = reduce(merged, map(_parsed, changes), {})
    studies = [(path, *load_study(path, settings)) for path in map(find_study, names)]

    for path, *_ in studies:
        check_replaceable(out / f"{path.stem}.jsonl", _ROWS_MARK)
        check_replaceable(out / f"{path.stem}.png", PICTURE_NOTE)

    # PyTorch takes seconds to import, which a listing or a refusal need not wait for.
    from pedcue_trainer.studies import report
    from pedcue_trainer.studies.runner import StudyRunner

    out.mkdir(parents=True, exist_ok=True)
    runner = StudyRunner(out / "cache")
    for path, study, runs in studies:
        results = list(runner.results(study, runs))
        if not results:
            raise PedcueError(f"{path}: no run gave any of its measures")
        rows, picture = out / f"{path.stem}.jsonl", out / f"{path.stem}.png"
        write_whole(rows, msgspec.json.Encoder().encode_lines(r._asdict() for r in results))
        report.plot(study, results, picture)
        click.echo(f"{report.table(study, results)}\nWrote {rows} and {picture}\n")


def _parsed(change: str) -> Settings:
    try:
        return tomllib.loads(change)
    except (ValueError, RecursionError):
        raise PedcueError(
            f"--set {change[:80]}: must be KEY=VALUE as in TOML, with text in double quotes"
        ) from None
