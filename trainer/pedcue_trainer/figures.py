"""Saves a plot with a note that marks it as pedcue's, so that a later run may overwrite it."""

from pathlib import Path

from matplotlib.figure import Figure

from pedcue.storage.files import PICTURE_NOTE, replacing


def save_figure(figure: Figure, path: Path, dpi: int) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=dpi, metadata={"Creator": PICTURE_NOTE})
