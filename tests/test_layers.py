"""Imports point down the list in docs/reference/architecture.md."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "edge/pedcue"

# Names on one line do not import each other.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"review", "card"},
    {"setup"},
    {"diagnostics"},
    {"service", "calibration"},
    {"recorder"},
    {"drivelog", "tap"},
    {"outputs"},
    {"inputs"},
    {"sources", "update"},
    {"transport"},
    {"pipeline"},
    {"bundle"},
    {"world", "perception"},
    {"forest", "measurements"},
    {"messages"},
    {"geometry"},
    {"settings"},
    {"storage"},
    {"records", "errors", "system", "__version__"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
WORLD_LAYERS = [
    {"__init__"},
    {"world"},
    {"people", "ground_view", "forecast", "status"},
    {"risk"},
    {"tracking"},
    {"sensors", "path"},
    {"ego", "filters"},
    {"parameters", "priors", "numerics"},
]
WORLD_DEPTH = {name: depth for depth, layer in enumerate(WORLD_LAYERS) for name in layer}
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


def test_the_manual_has_the_same_list():
    page = (PACKAGE.parents[1] / "docs/reference/architecture.md").read_text()
    rows = page.partition("| Package |")[2].partition("\n\n")[0].splitlines()[2:]
    listed = [set(re.findall(r"`(\w+)`", row.split("|")[1])) for row in rows]
    assert listed == [layer - {"__version__"} for layer in LAYERS[1:]]


def sources(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".py", ".pyx")]


def test_imports_point_down_inside_the_world():
    world = PACKAGE / "world"
    edges = {
        (Path(path.relative_to(world).parts[0]).stem, name)
        for path in (*sources(world), *world.rglob("*.pxd"))
        for name in re.findall(r"^from pedcue\.world\.(\w+)", path.read_text(), re.MULTILINE)
    }
    assert ("sensors", "filters") in edges
    assert not {(a, b) for a, b in edges if a != b and WORLD_DEPTH[b] <= WORLD_DEPTH[a]}


def test_no_other_class_has_the_name_of_one_of_the_world():
    def classes(paths):
        pattern = re.compile(r"^(?:cdef )?class (\w+)", re.MULTILINE)
        return [name for path in paths for name in pattern.findall(path.read_text())]

    everywhere = Counter(classes(sources(PACKAGE) + sources(PACKAGE.parents[1] / "trainer")))
    ours = classes([*sources(PACKAGE / "world"), PACKAGE / "measurements.py"])
    assert not {name for name in ours if everywhere[name] > 1}


def test_the_runtime_imports_nothing_of_the_trainer():
    assert not {name[0] for _, name in imports()} & TRAINER_ONLY


def test_no_modules_import_each_other():
    """A cycle may work in a test, and fail in a command that enters it from the other side."""
    modules = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for root in (PACKAGE.parent, PACKAGE.parents[1] / "trainer")
        for path in root.rglob("*.py")
    }
    del modules["pedcue"], modules["pedcue_trainer"]  # they import on first use

    def imported_by(path):
        for node in ast.walk(ast.parse(path.read_text())):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                whole = f"{node.module}.{alias.name}"
                is_module = whole in modules or alias.name == "_native"
                yield whole if is_module else node.module

    graph = {name: set(imported_by(path)) for name, path in modules.items()}
    assert "pedcue.world" in graph["pedcue.pipeline.pipeline"]
    TopologicalSorter(graph).prepare()
