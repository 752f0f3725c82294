"""A `__getattr__` for a package, which imports each name when it is first used."""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec


def on_first_use(
    package: str, names: Mapping[str, tuple[str, ...]] | None = None
) -> Callable[[str], object]:
    """It serves the package's own modules, and the `names` that are listed for each module."""
    homes = {name: module for module, own in (names or {}).items() for name in own}

    def attribute(name: str) -> object:
        if name in homes:
            return getattr(import_module(f"{package}.{homes[name]}"), name)
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute
