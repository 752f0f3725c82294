"""One self-contained HTML page on a trained model."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import PIL.Image
from matplotlib.figure import Figure

from pedcue.records import Image
from pedcue.storage.files import write_whole
from pedcue_trainer.evaluate import plots
from pedcue_trainer.evaluate.recipe import AxisComparison, RecipeScores
from pedcue_trainer.evaluate.scores import Scores, calibration_error
from pedcue_trainer.models.crpforest import CRPForest, nets_of

MARK = '<meta name="generator" content="pedcue">'
_WORST = 24


def write_report(path: Path, title: str, results: RecipeScores) -> None:
    model, sections = results.model, []
    for axis, comparison in results.axes.items():
        if comparison.verdict is None:
            continue
        sections.append(_section(comparison))
        if isinstance(estimator := model.estimators[axis], CRPForest) and not model.backbone:
            root = nets_of(next(iter(estimator.parts_.values())))[0]
            mean_crop = np.mean([sample.crop for sample in results.samples], axis=0)
            figure = plots.learned_filters(root, model.recipe.front, mean_crop)
            sections[-1]["filters"] = _figure_url(figure)
    loader = jinja2.PackageLoader("pedcue_trainer.evaluate", ".")
    page = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    facts = results.forest.describe() if results.forest else {}
    write_whole(path, page.render(title=title, facts=facts, sections=sections).encode())


def _section(comparison: AxisComparison) -> dict[str, Any]:
    scores, shipped = comparison.scores, comparison.shipped
    return {
        "verdict": comparison.verdict,
        "name": shipped.axis.name,
        "figures": [
            (kind, each.summary(), f"{calibration_error(each.confidence, each.right):.3f}")
            for kind, each in scores.items()
        ],
        "agreement": f"{np.mean(scores['float'].given_class == shipped.given_class):.1%}",
        "overview": _figure_url(plots.overview(shipped)),
        "worst": _worst(shipped),
    }


def _worst(scores: Scores) -> list[dict[str, str]]:
    """The most confident mistakes, one for each person."""
    is_class = scores.axis.kind == "class"
    badness = scores.confidence * (~scores.right if is_class else scores.error)
    cases: dict[str, dict[str, str]] = {}
    for row in np.argsort(-badness)[: np.count_nonzero(badness * ~scores.right)]:
        sample = scores.samples[row]
        if len(cases) < _WORST and (sample.person or sample.name) not in cases:
            pairs = [
                (scores.true_class, scores.true_value),
                (scores.given_class, scores.given_value),
            ]
            label, given = (
                scores.classes[c[row]] if is_class else f"{v[row]:.3g}" for c, v in pairs
            )
            cases[sample.person or sample.name] = {
                "url": _crop_url(sample.crop),
                "name": Path(sample.name).name,
                "label": label,
                "given": given,
                "confidence": f"{scores.confidence[row]:.0%}",
            }
    return list(cases.values())


def _figure_url(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return _png_url(png)


def _crop_url(crop: Image) -> str:
    png = io.BytesIO()
    PIL.Image.fromarray(crop).save(png, "png")
    return _png_url(png)


def _png_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
