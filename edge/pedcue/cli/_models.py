"""What `inspect` prints."""

from pathlib import Path

import click

from pedcue.bundle import MODEL_FILES, NETWORK_FILES, Bundle, default_bundle
from pedcue.forest import Forest
from pedcue.perception.detector import load_detector
from pedcue.world.priors import Priors
from pedcue.world.risk.crossing import CrossingModel


def describe_models(path: Path | None) -> None:
    path = path or default_bundle()
    if not path.is_dir():
        _echo(str(path), _facts(_load(path)))
        return
    bundle = Bundle.load(path)
    click.echo(path)
    for name in MODEL_FILES:
        if name == NETWORK_FILES["slim"]:
            if own := next((each for each in path.iterdir() if each.name.lower() == name), None):
                _echo(f"\n{name}", _facts(_load(own)))
            continue
        note = " (not in this folder; from the default bundle)" if name in bundle.borrowed else ""
        _echo(f"\n{name}{note}", _facts(getattr(bundle, Path(name).stem)))


def _load(path: Path) -> object:
    match path.suffix.lower():
        case ".tflite":
            return load_detector(path, threads=1)
        case ".json" if "priors" in path.stem.lower():
            return Priors.load(path)
        case ".json":
            return CrossingModel.load(path)
    return Forest.load(path)


def _facts(model: object) -> dict[str, str]:
    if isinstance(model, Forest):
        return model.describe()
    if isinstance(model, CrossingModel):
        return {"model": "the probability of crossing, from track, body and head"}
    if isinstance(model, Priors):
        return {"model": "the errors of boxes, the evidence for a person, and people's habits"}
    return {"detector": model.describe()}  # type: ignore[attr-defined]


def _echo(title: str, facts: dict[str, str]) -> None:
    click.echo(title)
    for name, fact in facts.items():
        click.echo(f"  {name:15} {fact}")
