"""What a study file says, and the runs that it stands for. See docs/reference/papers.md."""

from functools import reduce
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, field
from msgspec.structs import replace

from pedcue.errors import PedcueError
from pedcue.settings.toml import convert, load_toml, read_toml
from pedcue_trainer.recipes.schema import Recipe, Side, Table, read_recipe
from pedcue_trainer.studies.measures import MEASURES

_STUDIES = Path(__file__).parent / "declared"
_RECIPES = Path(__file__).parents[1] / "recipes" / "papers"
_MAX_RUNS = 10_000

Settings = dict[str, Any]
"""Keys of a recipe, with `recipe` for the one to start from, and `train` and `test`."""


class Train(Table, frozen=True):
    sources: tuple[int, ...] = ()
    """Entries of the recipe's data, counted from 0; none means all."""
    yaw_every_deg: Annotated[float, Meta(ge=0)] = 0.0


class Test(Table, frozen=True):
    sources: tuple[int, ...] = ()
    size_px: Side | None = None
    blur_px: Annotated[float, Meta(ge=0)] = 0.0
    noise_levels: Annotated[float, Meta(ge=0)] = 0.0
    occlusion: Annotated[str, Meta(pattern=r"^(none|\d{1,2}x\d{1,3})$")] = "none"
    """The number of squares and their side in pixels, such as `3x10`."""


class Sweep(Table, frozen=True):
    key: Annotated[str, Meta(pattern=r"^\w+(\.\w+){0,7}$")]
    values: Annotated[tuple[Any, ...], Meta(min_length=1)]

    def settings(self, value: Any) -> Settings:
        return reduce(lambda inner, name: {name: inner}, reversed(self.key.split(".")), value)


class Study(Table, frozen=True):
    title: str
    measures: Annotated[tuple[str, ...], Meta(min_length=1)]
    series: Annotated[dict[str, Settings], Meta(min_length=1)]
    common: Settings = field(default_factory=dict)
    sweep: Sweep | None = None
    repeat: Sweep | None = None
    axes: tuple[str, ...] = ()


class StudyRun(NamedTuple):
    series: str
    at: Any
    """The sweep's value."""
    repeat: Any
    recipe: Recipe
    recipe_path: Path
    train: Train
    test: Test


class _RunOptions(Table, frozen=True):
    recipe: str
    train: Train = Train()
    test: Test = Test()


def declared_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_STUDIES.glob("*.toml"))}


def find_study(name: str) -> Path:
    """Finds a study that comes with pedcue by its name, or the user's own by its path."""
    if name.lower().endswith(".toml"):
        return Path(name)
    if name not in (declared := declared_studies()):
        raise PedcueError(f"no study is named {name!r}; there are {', '.join(declared)}")
    return declared[name]


def load_study(path: Path, changes: Settings | None = None) -> tuple[Study, list[StudyRun]]:
    """`changes` override all but the swept and the repeated key."""
    study = load_toml(path, Study)
    if unknown := [name for name in study.measures if name not in MEASURES]:
        raise PedcueError(f"{path}: measure {unknown[0]!r} is not one of {', '.join(MEASURES)}")
    points, repeats = _steps(study.sweep), _steps(study.repeat)
    if len(study.series) * len(points) * len(repeats) > _MAX_RUNS:
        raise PedcueError(f"{path}: more than the limit of {_MAX_RUNS:,} runs")
    runs = []
    for series, (at, swept), (repeat, repeated) in product(study.series, points, repeats):
        layers = [study.common, study.series[series], changes or {}, swept, repeated]
        runs.append(StudyRun(series, at, repeat, *_resolve(reduce(merged, layers), study, path)))
    return study, runs


def merged(base: Settings, over: Settings) -> Settings:
    """Tables are merged key by key; anything else is replaced."""
    tables = [k for k in over if isinstance(over[k], dict) and isinstance(base.get(k), dict)]
    return base | over | {key: merged(base[key], over[key]) for key in tables}


def _steps(sweep: Sweep | None) -> list[tuple[Any, Settings]]:
    return [(value, sweep.settings(value)) for value in sweep.values] if sweep else [(None, {})]


def _resolve(settings: Settings, study: Study, path: Path) -> tuple[Recipe, Path, Train, Test]:
    own = {key: settings[key] for key in _RunOptions.__struct_fields__ if key in settings}
    options = convert(own, _RunOptions, str(path))
    is_path = options.recipe.lower().endswith(".toml")
    recipe_path = path.parent / options.recipe if is_path else _RECIPES / f"{options.recipe}.toml"
    rest = {key: value for key, value in settings.items() if key not in own}
    recipe = read_recipe(merged(read_toml(recipe_path), rest), recipe_path, path)
    if missing := [name for name in study.axes if name not in recipe.axes]:
        raise PedcueError(f"{path}: {recipe_path} has no axis {missing[0]!r}")
    if study.axes:
        recipe = replace(recipe, axes={name: recipe.axes[name] for name in study.axes})
    return recipe, recipe_path, options.train, options.test
