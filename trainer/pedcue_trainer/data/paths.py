"""Where the data is."""

import os
from pathlib import Path
from string import Template

from pedcue.bundle import default_bundle
from pedcue.errors import PedcueError


def shared_root() -> Path:
    """The folder that holds `data/` and `detectors/`."""
    return Path(os.environ.get("PEDCUE_DATA", "../shared")).resolve()


def streets_root() -> Path:
    """The folder that holds the large sets of streets, such as `bdd/` and `waymo/`."""
    if "PEDCUE_STREETS" not in os.environ:
        raise PedcueError("set PEDCUE_STREETS to the folder that holds bdd/ and waymo/")
    return Path(os.environ["PEDCUE_STREETS"])


def resolve(text: str, recipe_path: Path) -> Path:
    """A path from a recipe: `$NAME` is expanded, and a relative path starts at the recipe."""
    try:
        expanded = Template(text).substitute(os.environ, PEDCUE_DATA=shared_root())
    except (KeyError, ValueError) as error:
        raise PedcueError(f"{recipe_path}: {text} needs the variable {error} set") from None
    path = recipe_path.parent / Path(expanded.replace("\\", "/")).expanduser()
    if not path.exists():
        raise PedcueError(f"{recipe_path}: {path} does not exist")
    return path


def resolve_model(text: str, name: str, recipe_path: Path) -> Path:
    """As `resolve`; "default" stands for the default bundle's file of this `name`."""
    return default_bundle() / name if text == "default" else resolve(text, recipe_path)
