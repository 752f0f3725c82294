"""Imports point down the list in docs/reference/architecture.md."""

import ast
import re
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "edge/pedcue"
ROOTS = PACKAGE, PACKAGE.parents[1] / "trainer/pedcue_trainer"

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


def test_no_two_classes_share_a_name():
    pattern = re.compile(r"^ *(?:cdef )?class (\w+)\b(?:\(|:|\[)", re.MULTILINE)
    paths = [path for root in ROOTS for path in sources(root)] + [*PACKAGE.rglob("*.pxi")]
    names = Counter(
        name.lstrip("_") for path in paths for name in pattern.findall(path.read_text())
    )
    assert {"World", "Imm", "CRPForest"} <= names.keys()
    assert not {name for name, count in names.items() if count > 1}


def test_the_runtime_imports_nothing_of_the_trainer():
    assert not {name[0] for _, name in imports()} & TRAINER_ONLY


def test_no_modules_import_each_other():
    """A cycle may work in a test, and fail in a command that enters it from the other side.

    Imports inside functions count, and so do those for type checking and Cython's `cimport`.
    """
    files = {
        path: ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        )
        for root in ROOTS
        for path in root.rglob("*")
        if path.suffix in (".py", ".pyx", ".pxd")
    }
    graph = {name: set() for name in files.values()}
    pattern = re.compile(
        r"^ *(?:from (pedcue[\w.]*) c?import (\([^)]*|.*)|c?import (pedcue[\w.]*))", re.MULTILINE
    )
    for path, module in files.items():
        for source, names, plain in pattern.findall(path.read_text()):
            for name in re.findall(r"(\w+)(?: as \w+)?", names.partition("#")[0]) or [""]:
                graph[module].add(
                    f"{source}.{name}" if f"{source}.{name}" in graph else source or plain
                )
    del graph["pedcue"], graph["pedcue_trainer"]  # they import on first use
    assert "pedcue.world" in graph["pedcue.pipeline.pipeline"]
    assert "pedcue.world.filters.imm" in graph["pedcue.world.path"]
    TopologicalSorter(graph).prepare()


def test_no_c_files_include_each_other():
    """A source file and its header count as one."""
    graph = defaultdict(set)
    for path in PACKAGE.glob("forest/c/*.[ch]"):
        graph[path.stem] |= set(re.findall(r'#include "(\w+)\.h"', path.read_text())) - {path.stem}
    assert "channels" in graph["loader"]
    TopologicalSorter(graph).prepare()
