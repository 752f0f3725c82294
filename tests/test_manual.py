"""What the manual names is there: pages, commands, options, and every setting as it is."""

import re

import click
import msgspec
import pytest
from msgspec import inspect

from pedcue.cli import main as runtime
from pedcue.settings import Camera, FurtherCamera, Settings
from pedcue.settings.scene import PROFILES
from pedcue.settings.toml import fields_of, read_toml
from pedcue_trainer.cli import group as trainer
from support.rig import REPO

PAGES = [REPO / "README.md", REPO / "CHANGELOG.md", *sorted(REPO.glob("docs/**/*.md"))]
SETTINGS_PAGE = REPO / "docs/reference/settings.md"
CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert not [page for page in PAGES[1:] if f"({page.relative_to(REPO)})" not in readme]


def test_every_page_that_the_code_names_is_there():
    files = (
        path
        for folder in ("benchmarks", "deploy", "edge", "firmware_config", "trainer")
        for path in (REPO / folder).rglob("*")
        if path.suffix in (".py", ".pyx", ".h", ".toml", ".mount", ".service", ".sh")
    )
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named and not [name for name in named if not (REPO / name).exists()]


@each_page
def test_every_command_and_option_is_there(page):
    code = "\n".join(re.findall(r"```.*?```|`.*?`", page.read_text(), re.DOTALL))
    for program, line in re.findall(
        r"(?:^ *|`|sudo )(pedcue(?:-train)?) ([a-z][^`#>\n]*)", code, re.MULTILINE
    ):
        command, words = runtime if program == "pedcue" else trainer, line.split()
        while isinstance(command, click.Group) and words:
            name = re.sub(r"RECIPE|\S+\.toml", "recipe", words.pop(0))
            command = command.get_command(click.Context(command), name)
            assert command, line
        known = {name for option in command.params for name in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def value_of(text):
    text = text.strip("`")
    if re.fullmatch(r"-?[\d.]+|0x\w+", text):
        return int(text, 16) if "x" in text else float(text)
    return {"true": True, "false": False}.get(text, text)


def documented_settings():
    """The default and the range of each. A row may list several, with one default or one each."""
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|(.*?)\|", SETTINGS_PAGE.read_text(), re.MULTILINE)
    for keys, defaults, allowed in rows:
        names = re.findall(r"`(.*?)`", keys)
        values = [value_of(each) for each in re.findall(r"[^\s,]+", defaults)]
        bounds = [value_of(each) for each in re.findall(r"[^\s,\N{EN DASH}]+", allowed)]
        for index, name in enumerate(names):
            yield name, (values[index : index + 1] if len(values) == len(names) else values, bounds)


def range_of(kind):
    match kind:
        case inspect.UnionType():
            return range_of(kind.types[0])
        case inspect.TupleType():
            return range_of(kind.item_types[0])
        case inspect.CollectionType():
            return range_of(kind.item_type)
        case inspect.LiteralType():
            return list(kind.values)
        case inspect.IntType() | inspect.FloatType():
            least = kind.gt if kind.ge is None else kind.ge
            return ["from", least] if kind.le is None else [least, kind.le]
    return []


def real_settings():
    """Further cameras have the keys of the front one, which the page gives only once."""
    sections = msgspec.to_builtins(Settings(cameras={"NAME": FurtherCamera()}))
    sections["cameras.NAME"] = sections["cameras"]["NAME"]
    for name, kind in fields_of(Settings).items():
        section, _, key = name.rpartition(".")
        if section and not (section == "cameras.NAME" and key in Camera.__struct_fields__):
            default = sections[section][key]
            values = list(default) if isinstance(default, tuple | list) else [default]
            yield name, ([each for each in values if each is not None], range_of(kind))


def test_the_settings_page_has_every_key_with_its_default_and_range():
    documented, real = dict(documented_settings()), dict(real_settings())
    assert documented.keys() == real.keys()
    for name, (default, allowed) in real.items():
        assert documented[name][0] == default, name
        assert set(documented[name][1]) == set(allowed), name


def test_every_profile_is_named():
    profiles = read_toml(PROFILES)
    for kind, page in (("vehicle", SETTINGS_PAGE), ("camera", SETTINGS_PAGE.with_stem("cameras"))):
        assert not [name for name in profiles[kind] if f"`{name}`" not in page.read_text()]
