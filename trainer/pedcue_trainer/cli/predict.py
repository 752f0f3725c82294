import csv
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from pedcue.cli._options import EXISTING_FILE, force_option
from pedcue.errors import PedcueError
from pedcue.forest import Axis, Forest
from pedcue.geometry.angles import VIEWS, view_index
from pedcue.records import Floats
from pedcue.sources.images import list_images, read_image
from pedcue.storage.files import check_replaceable
from pedcue.storage.tables import as_text
from pedcue_trainer.data.samples import whole
from pedcue_trainer.evaluate.scores import view_probabilities


@click.command("predict")
@click.argument("model", type=EXISTING_FILE)
@click.argument("images", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="A new CSV file.  [default: standard output]",
)
@force_option
def command(model: Path, images: tuple[Path, ...], out: Path) -> None:
    """Run a .crpf MODEL on IMAGES (files or folders), each the box of one person or head."""
    if str(out) != "-":
        if out.suffix.lower() != ".csv":
            raise PedcueError(f"{out}: --out writes a table, so its name must end in .csv")
        check_replaceable(out)  # even our own table, which may have been corrected into labels
    forest = Forest.load(model)
    rows = [_row(forest, path) for given in images for path in _images_in(given)]
    with click.open_file(str(out), "w", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _images_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folders = [path, *sorted(each for each in path.rglob("[!.]*") if each.is_dir())]
    if found := [image for folder in folders for image in list_images(folder)]:
        return found
    raise PedcueError(f"{path}: holds no images")


def _row(forest: Forest, path: Path) -> dict[str, str]:
    image = read_image(path)
    answers = forest.histograms(forest.front.crops(image, np.array(whole(image), np.float32)))
    cells = [cell for axis in forest.axes for cell in _cells(axis, answers[axis.name])]
    return {"image": as_text(str(path), "./")} | {as_text(name): text for name, text in cells}


def _cells(axis: Axis, probabilities: Floats) -> Iterator[tuple[str, str]]:
    if axis.kind == "class":
        yield axis.name, as_text(axis.classes[probabilities.argmax()])
        yield f"{axis.name}_confidence", f"{probabilities.max():.3f}"
        return
    value = axis.values(probabilities)[0]
    is_angle = axis.kind == "circular" or axis.name in ("yaw", "pitch")
    yield (f"{axis.name}_deg", f"{value:.1f}") if is_angle else (axis.name, f"{value:.4f}")
    if axis.name == "yaw" and axis.kind == "circular":
        view = int(view_index(value.round(1)))
        yield "view", VIEWS[view]
        yield "confidence", f"{view_probabilities(axis, probabilities)[0, view]:.3f}"
