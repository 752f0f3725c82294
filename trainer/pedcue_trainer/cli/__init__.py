"""The `pedcue-train` command: one module a subcommand."""

import sys
from importlib.util import find_spec

from pedcue.cli._group import ModuleGroup

group = ModuleGroup(__name__, help="Train, compile, score and sign pedcue's models.")

_WITHOUT_EXTRA = {"keygen", "bundle", "--help", "-h", "--version"}


def main() -> None:
    if not _WITHOUT_EXTRA.issuperset(sys.argv[1:2]) and find_spec("torch") is None:
        raise SystemExit("Error: the trainer needs its extra: pip install '.[train]'")
    group()
