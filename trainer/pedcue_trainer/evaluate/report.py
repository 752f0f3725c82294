"""One self-contained HTML page on a trained model."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import PIL.Image
from matplotlib.figure import Figure

from pedcue.forest import Forest
from pedcue.records import Image
from pedcue.storage.files import write_whole
from pedcue_trainer.data.samples import CropSample
from pedcue_trainer.evaluate import plots
from pedcue_trainer.evaluate.baselines import chance_scores, verdict
from pedcue_trainer.evaluate.scores import Scores, calibration_error, score_axis
from pedcue_trainer.models.crpforest import CRPForest, nets_of
from pedcue_trainer.models.job import RecipeModel

MARK = '<meta name="generator" content="pedcue">'
_WORST = 24


def write_report(
    path: Path,
    title: str,
    model: RecipeModel,
    forest: Forest | None,
    samples: list[CropSample],
    default: dict[str, Scores],
) -> list[str]:
    """Scores `forest`, or the float model if it does not compile. Returns the headline figures."""
    crops = np.stack([sample.crop for sample in samples])
    answers = {"float": model.histograms(crops)}
    if forest:
        answers["int8"] = forest.histograms(crops)
    sections, lines = [], []
    for axis, estimator in model.estimators.items():
        scores = {
            kind: score_axis(axis, each[axis.name], samples) for kind, each in answers.items()
        }
        shipped, verdicts = scores.get("int8", scores["float"]), []
        if shipped.samples:
            scores |= {"default model": default[axis.name]} if axis.name in default else {}
            scores["chance"] = chance_scores(axis, samples)
            verdicts = [verdict(shipped, default.get(axis.name), scores["chance"])]
        lines += [f"{axis.name}, {kind}: {each.summary()}" for kind, each in scores.items()]
        lines += [f"{axis.name}: {each}" for each in verdicts]
        if not shipped.samples:
            continue
        section = _section(scores, shipped) | {"verdict": verdicts[0]}
        if isinstance(estimator, CRPForest) and not model.backbone:
            root = nets_of(next(iter(estimator.parts_.values())))[0]
            figure = plots.learned_filters(root, model.recipe.front, crops.mean(axis=0))
            section["filters"] = _figure_url(figure)
        sections.append(section)
    loader = jinja2.PackageLoader("pedcue_trainer.evaluate", ".")
    page = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    facts = forest.describe() if forest else {}
    write_whole(path, page.render(title=title, facts=facts, sections=sections).encode())
    return lines


def _section(scores: dict[str, Scores], shipped: Scores) -> dict[str, Any]:
    return {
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
