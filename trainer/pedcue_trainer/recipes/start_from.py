"""`start_from`: a recipe that adds trees to a compiled model, and takes its shape from that."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pedcue.errors import PedcueError
from pedcue.forest import Forest, layout
from pedcue.settings.toml import read_toml
from pedcue_trainer.data.paths import resolve_model
from pedcue_trainer.export.merge import tree_counts

_DEFAULTS = Path(__file__).with_suffix(".toml")


def base_model_path(start_from: str, part: str, recipe_path: Path) -> Path:
    return resolve_model(start_from, f"{part}.crpf", recipe_path)


def completed(table: dict[str, Any], recipe_path: Path) -> dict[str, Any]:
    """Adds the model's input, backbone and yaw axis, and defaults that suit a few hundred crops."""
    defaults, part, start_from = read_toml(_DEFAULTS), str(table.get("part")), table["start_from"]
    if part not in defaults or table.get("kind") != "crpforest" or not isinstance(start_from, str):
        raise PedcueError(f"{recipe_path}: start_from names a model, for a body or head crpforest")
    if fixed := [name for name in ("input", "axes", "stem") if name in table]:
        raise PedcueError(f"{recipe_path}: leave out [{fixed[0]}], which start_from decides")
    forest = Forest.load(path := base_model_path(start_from, part, recipe_path))
    header, _ = layout.unpack(data := path.read_bytes())
    names = [axis.name for axis in forest.axes if axis.kind == "circular"]
    if layout.SPLITS[header["splits"]] != "nets" or "yaw" not in names:
        raise PedcueError(f"{path}: only a forest of nets with a yaw axis can be started from")
    index, yaw = next((i, axis) for i, axis in enumerate(forest.axes) if axis.name == "yaw")
    shape = {
        "input": asdict(forest.front) | {"mirror": bool(header["mirror"])},
        "axes": {"yaw": {"bins": yaw.bins, "first": yaw.first}},
        **({"stem": {"model": start_from}} if forest.backbone else {}),
    }
    defaults[part]["model"]["trees"] = max(tree_counts(data)[index] // 2, 1)
    for name, values in defaults[part].items():
        shape[name] = values | own if isinstance(own := table.get(name, {}), dict) else own
    return table | shape
