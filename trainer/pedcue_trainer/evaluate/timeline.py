"""A picture of runs over time: where people truly were, where they were placed, and their cues."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pedcue_trainer.evaluate.scenarios import LEAD_S, ScenarioRun
from pedcue_trainer.figures import save_figure

_COLOURS = {"none": "#9a9a9a", "watch": "#2b7bba", "caution": "#e8a100", "warning": "#d62020"}


def plot_timelines(runs: dict[str, ScenarioRun], path: Path) -> None:
    columns = min(len(runs), 2)
    rows = -(-len(runs) // columns)
    figure = Figure(figsize=(3 + 4 * columns, 0.8 + 2.2 * rows), layout="constrained")
    for number, (title, run) in enumerate(runs.items(), 1):
        _plot(figure.add_subplot(rows, columns, number), title, run)
    keys = [Line2D([], [], color=c, marker="o", ls="", label=cue) for cue, c in _COLOURS.items()]
    keys.append(Line2D([], [], color="black", lw=0.8, label="truth"))
    keys.append(Line2D([], [], color="black", ls=":", label=f"{LEAD_S} s to impact"))
    keys.append(Line2D([], [], color="black", lw=2, label="impact"))
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    save_figure(figure, path, dpi=80)


def _plot(axes: Axes, title: str, run: ScenarioRun) -> None:
    world = run.world
    half_m = world.scenario.vehicle.width_m / 2
    axes.axhspan(-half_m, half_m, color="#eeeeee")
    axes.plot(world.t_s, np.where(world.x_m > -1, world.y_m, np.nan), color="black", lw=0.8)
    dots = [(t, p) for t, people in zip(world.t_s, run.reports, strict=True) for p in people]
    colours = [_COLOURS[person.cue] for _, person in dots]
    axes.scatter([t for t, _ in dots], [person.y_m or 0.0 for _, person in dots], 12, colours)
    for row in range(len(world.scenario.people)):
        if (impact_s := world.impact_s(row)) is not None:
            axes.axvline(impact_s, color="black", lw=2)
            axes.axvline(impact_s - LEAD_S, color="black", ls=":")
    axes.set(title=title, xlabel="s", ylabel="m to the left", xlim=(0, world.scenario.duration_s))
