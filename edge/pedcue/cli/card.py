from pathlib import Path

import click

from pedcue.cli._options import (
    EXISTING_FILE,
    config_option,
    force_option,
    set_option,
    start_logging,
    text_assignments,
)
from pedcue.errors import PedcueError
from pedcue.storage.files import check_replaceable, open_private


@click.command("card")
@click.option(
    "--out",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder, or the card's boot partition itself.",
)
@click.option("--name", help='What the fleet calls the unit, such as "Van 7".')
@click.option("--key", type=EXISTING_FILE, help="The fleet's signing.pub, for updates.")
@click.option(
    "--package",
    "packages",
    type=EXISTING_FILE,
    multiple=True,
    help="A .deb to install. May be repeated.  [default: pedcue's for arm64, in dist/]",
)
@click.option(
    "--config-txt",
    "board_lines",
    type=EXISTING_FILE,
    help="More lines for config.txt, as for a HAT.",
)
@click.option(
    "--label",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the QR codes are saved (.png).  [default: label-NAME.png]",
)
@force_option
@config_option
@set_option
def command(
    folder: Path,
    name: str | None,
    key: Path | None,
    packages: tuple[Path, ...],
    board_lines: Path | None,
    label: Path | None,
    config_files: tuple[Path, ...],
    assignments: tuple[str, ...],
) -> None:
    """Make the files that turn a freshly written card into a unit.

    Copy them on to the boot partition, after Raspberry Pi Imager and before the first start.
    --config and --set give the unit's settings. Each unit gets a key of its own, as two QR codes.
    """
    from pedcue.card import contents
    from pedcue.settings.layers import Layers
    from pedcue.setup.access import KEY_FILE, new_key, plain_name
    from pedcue.setup.label import as_picture, as_text, codes_of

    start_logging()
    shortcuts = text_assignments({"vehicle.name": name, "update.public_key": key})
    layers = Layers.read(config_files, [*assignments, *shortcuts])
    packages = packages or tuple(sorted(Path("dist").glob("pedcue_*_arm64.deb")))
    setup_key, name = new_key(), layers.settings().vehicle.name
    files = contents.card_files(layers, packages, setup_key)
    config = contents.config_txt(folder, board_lines)

    label = label or Path(f"label-{plain_name(name)}.png")
    if label.suffix.lower() != ".png" or label.resolve().is_relative_to(folder.resolve()):
        raise PedcueError(f"{label}: the label must be a .png outside {folder}; give --label")
    check_replaceable(label)
    ours = folder / contents.FOLDER
    if ours.exists() and not (ours / "cmdline.txt").exists() and any(ours.iterdir()):
        raise PedcueError(f"{ours}: holds other files; name a new folder")
    if any(
        isinstance(f, Path) and f.resolve().is_relative_to(ours.resolve()) for f in files.values()
    ):
        raise PedcueError(f"{ours}: holds an input, which would be overwritten; name a new folder")
    check_replaceable(ours / "secrets" / KEY_FILE.name)
    if not (folder / "cmdline.txt").exists():
        check_replaceable(folder / "config.txt", r"\Acmdline=pedcue/")

    codes = codes_of(setup_key, name)
    with open_private(label) as file:
        as_picture(codes, name).save(file, "PNG")
    contents.write_card(folder, files, config)
    click.echo(as_text(codes), nl=False)
    click.echo(f"Print {label}, which has both codes, and keep it like a key.")
    systems = " and ".join(contents.systems_served(packages))
    click.echo(f"These files serve {systems}.")
    if "arm64" not in systems:
        click.secho("No Raspberry Pi can run them: it needs an arm64 package.", bold=True)
    if not (folder / "cmdline.txt").exists():
        click.echo(f"Copy all that is in {folder} on to one card's bootfs, replacing config.txt.")
    if "public_key" not in layers.table().get("update", {}):
        click.echo("No --key was given, so this unit will refuse every update.")
