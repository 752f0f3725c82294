"""A study's results as a table and a plot: means over the repeats, with their deviation."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pedcue_trainer.figures import save_figure
from pedcue_trainer.studies.declaration import Study
from pedcue_trainer.studies.measures import MEASURES
from pedcue_trainer.studies.runner import StudyResult

Cells = dict[tuple[str, str], list[float]]
"""The repeats, by series and swept value."""

_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def table(study: Study, results: list[StudyResult]) -> str:
    panels = _panels(results)
    lines = [["", study.sweep.key if study.sweep else "", *panels]]
    for series in study.series:
        for at in _points(study):
            lines.append([series, at, *(_spelt(p.get((series, at))) for p in panels.values())])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join([study.title, *padded])


def plot(study: Study, results: list[StudyResult], path: Path) -> None:
    panels = _panels(results)
    across = len(panels) if len(panels) < 4 else -(-len(panels) // 2)
    down = -(-len(panels) // across)
    with rc_context(_STYLE):
        figure = Figure((2 + 3 * across, 0.3 + 2.6 * down), layout="constrained")
        figure.suptitle(study.title)
        for index, (label, cells) in enumerate(panels.items()):
            axes = figure.add_subplot(down, across, index + 1)
            (_lines if study.sweep else _bars)(axes, study, cells, label)
            if not study.sweep and index % across:
                axes.tick_params(labelleft=False)
        if study.sweep and len(study.series) > 1:
            entries = figure.axes[0].get_legend_handles_labels()
            figure.legend(*entries, loc="outside right center", frameon=False)
        save_figure(figure, path, dpi=90)


def _lines(axes: Axes, study: Study, cells: Cells, label: str) -> None:
    """The swept values stand at even steps, whether they are numbers or words."""
    assert study.sweep
    points = _points(study)
    for series in study.series:
        means, deviations = _summary([cells.get((series, at)) for at in points])
        axes.errorbar(points, means, deviations, marker="o", markersize=3, label=series)
    axes.set(xlabel=study.sweep.key, ylabel=label)
    axes.grid(alpha=0.25)


def _bars(axes: Axes, study: Study, cells: Cells, label: str) -> None:
    means, deviations = _summary([cells.get((series, "")) for series in study.series])
    axes.barh(list(study.series), means, xerr=deviations, height=0.6)
    axes.invert_yaxis()
    axes.set_xlabel(label)


def _panels(results: list[StudyResult]) -> dict[str, Cells]:
    panels: dict[str, Cells] = defaultdict(lambda: defaultdict(list))
    for result in results:
        label = f"{result.axis}: {MEASURES[result.measure].label}"
        panels[label][result.series, _named(result.at)].append(result.value)
    return panels


def _points(study: Study) -> list[str]:
    return [_named(value) for value in study.sweep.values] if study.sweep else [""]


def _named(value: Any) -> str:
    return "" if value is None else str(value)


def _summary(cells: list[list[float] | None]) -> tuple[list[float], list[float]]:
    filled = [cell or [np.nan] for cell in cells]
    return [float(np.mean(cell)) for cell in filled], [float(np.std(cell)) for cell in filled]


def _spelt(cell: list[float] | None) -> str:
    if not cell:
        return "-"
    return f"{np.mean(cell):.2f}" + (f" +-{np.std(cell):.2f}" if cell[1:] else "")
