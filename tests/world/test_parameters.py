import re
from pathlib import Path

import msgspec

from pedcue.world import parameters
from support.rig import REPO

FIELDS = [
    field
    for group in msgspec.structs.astuple(parameters.PARAMETERS)
    for field in msgspec.structs.fields(group)
]


def test_each_has_an_origin():
    origins = parameters.Fitted, parameters.Physical, parameters.Chosen
    assert [field.name for field in FIELDS if field.type not in origins] == []


def test_each_name_ends_in_a_unit_that_the_manual_explains():
    page = (REPO / "docs/reference/architecture.md").read_text()
    section = page.partition("| Ending |")[2].partition("\n\n")[0]
    units = tuple(re.findall(r"`(_\w+)`", section))
    assert [field.name for field in FIELDS if not field.name.endswith(units)] == []


def test_each_is_used():
    home = Path(parameters.__file__)
    paths = [path for path in home.parent.rglob("*.py*") if path.suffix in (".py", ".pyx")]
    used = set(re.findall(r"\.(\w+)", "".join(path.read_text() for path in paths if path != home)))
    assert [field.name for field in FIELDS if field.name not in used] == []
