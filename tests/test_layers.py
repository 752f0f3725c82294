"""Imports point down the list in docs/architecture.md."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "edge/pedcue"

# Names on one line do not import each other.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"review"},
    {"service", "calibration"},
    {"sources", "inputs", "outputs", "update"},
    {"transport"},
    {"pipeline"},
    {"bundle"},
    {"world"},
    {"perception", "scene"},
    {"forest", "lens"},
    {"settings", "measurements"},
    {"messages", "tables", "files", "boxes"},
    {"records", "angles", "errors", "input_health", "litert", "worker", "__version__"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
TRAINER_ONLY = {"pedcue_trainer", "torch", "cv2", "scipy", "sklearn", "matplotlib", "tqdm"}


def imports():
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((home, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((home, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_down():
    upward = {
        (home, name[1])
        for home, name in imports()
        if home != "__init__" and name[0] == "pedcue" and name[1:] and name[1] != home
        if DEPTH[name[1]] <= DEPTH[home]
    }
    assert not upward


def test_the_runtime_imports_nothing_of_the_trainer():
    assert not {name[0] for _, name in imports()} & TRAINER_ONLY
