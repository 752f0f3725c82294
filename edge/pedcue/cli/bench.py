import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pedcue.cli._options import EXISTING_FILE, detector_option, model_option, settings_options
from pedcue.cli.demo import CLIP

if TYPE_CHECKING:
    from pedcue.diagnostics.bench import Figures
    from pedcue.settings import Settings


@click.command("bench")
@click.argument("video", type=EXISTING_FILE, default=CLIP)
@model_option
@detector_option
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@settings_options
def command(
    video: Path, model: Path | None, detector: Path | None, as_json: bool, settings: "Settings"
) -> None:
    """Time each stage on this computer, on VIDEO or the demo clip. Decoding is not counted."""
    from pedcue.bundle import Bundle
    from pedcue.diagnostics.bench import measure

    load = partial(Bundle.load, model, detector=detector, network=settings.runtime.network)
    figures = measure(video, settings, lambda threads: load(threads=threads))
    click.echo(json.dumps(figures) if as_json else _table(figures))


def _table(figures: "Figures") -> str:
    rows = figures["stages_ms"] | {"whole frame": figures["frame_ms"]}
    before_c, after_c = figures["temperature_c"].values()
    return "\n".join(
        [
            "{board}, {machine}, {kernel} kernel, {threads} thread(s); {frames} frames, "
            "{people_a_frame} people in each\n".format_map(figures),
            f"{'ms a frame':14}{'mean':>8}{'99%':>8}",
            *(f"{name:14}{ms['mean']:8.2f}{ms['p99']:8.2f}" for name, ms in rows.items()),
            "\n{frames_a_second} frames a second, {peak_memory_mb} MB at most".format_map(figures),
            "The forests take {person_ms:.2f} ms for each person".format_map(figures),
            f"\n{'threads':14}{'network, ms':>14}{'frames a second':>18}{'when shedding':>16}",
            *(
                "{:<14}{:14.2f}{:18.1f}{:16.1f}".format(*row.values())
                for row in figures["by_threads"]
            ),
            "",
            *(f"Held back by {cause}" for cause in figures["throttling"] or ()),
            "No temperature sensor" if after_c is None else f"{before_c:.0f} to {after_c:.0f} °C",
        ]
    )
