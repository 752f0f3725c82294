"""Writes labelled crops as manifests, contact sheets, a table for corrections, and recipes."""

import logging
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean, mode
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from pedcue.forest import CropFrontEnd
from pedcue.sources.images import read_image
from pedcue.storage.files import write_whole
from pedcue.storage.tables import encode_rows
from pedcue_trainer.labelling.journal import Crop

log = logging.getLogger(__name__)

PARTS, CROPS, PEOPLE = ("body", "head"), "crops", "people.csv"

_MAYBE_PERSON, _LIKELY_PERSON = 0.35, 0.45
_FEWEST_CROPS = 3
_COLUMNS = "image class yaw_deg confidence person left top right bottom origin split".split()  # noqa: SIM905
_TILES = {
    "body": CropFrontEnd(128, 72, crop_height=1.1, crop_width=0.62),
    "head": CropFrontEnd(72, 72, crop_height=1.6),
}
_SHEET_COLUMNS, _SHEET_PEOPLE, _TITLE_PX, _CAPTION_PX = 15, 6, 18, 26
_RECIPE = f"""# Adds trees for your footage to the default {{part}} model.
kind = "crpforest"
part = "{{part}}"
start_from = "default"

[[data]]
format = "manifest"
path = "{{part}}.csv"
corrections = "{PEOPLE}"
"""

_Numbered = tuple[int, Crop]
"""A crop with its row in the manifest, as a spreadsheet numbers it."""


def person_name(video: Path, frame: int, track: int) -> str:
    """Unique, safe as a file name, and never a formula to a spreadsheet."""
    return f"p{frame}_{track}_" + re.sub(r"\W+", "_", video.stem)[:40]


def write_labels(folder: Path, crops: list[Crop]) -> dict[str, int]:
    """Leaves out crops and whole tracks that are unlike a person. Gives each manifest's rows."""
    tracks = defaultdict(list)
    for crop in crops:
        if crop.is_person >= _MAYBE_PERSON:
            tracks[crop.person].append(crop)
    people = {
        name: own
        for name, own in tracks.items()
        if len(own) >= _FEWEST_CROPS and fmean(c.is_person for c in own) >= _LIKELY_PERSON
    }
    kept = {crop.image for own in people.values() for crop in own}
    for path in (folder / CROPS).glob("p*.jpg"):
        if f"{CROPS}/{path.name}" not in kept:
            path.unlink()
    (folder / "sheets").mkdir(exist_ok=True)
    uncorrected = [("person", *PARTS), *((name, "", "") for name in people)]
    write_whole(folder / PEOPLE, encode_rows(uncorrected))
    tested = _kept_for_testing(people)
    return {part: _write_part(folder, part, people, tested) for part in PARTS}


def _kept_for_testing(people: dict[str, list[Crop]]) -> set[str]:
    """Every fifth person, spread over the views. It is chosen once, so corrections keep it."""
    views = {name: mode(crop.parts["body"].view for crop in own) for name, own in people.items()}
    return set(sorted(views, key=views.__getitem__)[2::5])


def _write_part(folder: Path, part: str, people: dict[str, list[Crop]], tested: set[str]) -> int:
    rows: list[Any] = [_COLUMNS]
    numbered: dict[str, list[_Numbered]] = defaultdict(list)
    for name, own in people.items():
        split = "test" if name in tested else "train"
        for crop in own:
            if view := crop.parts.get(part):
                labels = view.view, view.yaw_deg, view.confidence
                rows.append([crop.image, *labels, name, *view.box, "model-labelled", split])
                numbered[name].append((len(rows), crop))
    write_whole(folder / f"{part}.csv", encode_rows(rows))
    (folder / f"{part}.toml").write_text(_RECIPE.format(part=part), encoding="utf-8")
    if tested.isdisjoint(numbered):
        log.warning(
            "%s.csv has too few people (%d) to keep any for testing, so `evaluate` cannot score "
            "a model; label more footage",
            *(folder / part, len(numbered)),
        )
    strips = [*numbered.items()]
    for page, first in enumerate(range(0, len(strips), _SHEET_PEOPLE), 1):
        sheet = _sheet(folder, part, strips[first : first + _SHEET_PEOPLE])
        sheet.save(folder / "sheets" / f"{part}-{page:03}.jpg", quality=90)
    return len(rows) - 1


def _sheet(folder: Path, part: str, people: list[tuple[str, list[_Numbered]]]) -> PIL.Image.Image:
    """A contact sheet: each person's crops under their name, in order of time."""
    front = _TILES[part]
    width, height = front.width_px + 4, front.height_px + _CAPTION_PX
    heights = [_TITLE_PX + height * -(-len(own) // _SHEET_COLUMNS) for _, own in people]
    sheet = PIL.Image.new("RGB", (width * _SHEET_COLUMNS, sum(heights)), "white")
    draw, top = PIL.ImageDraw.Draw(sheet), 0
    for (name, own), tall in zip(people, heights, strict=True):
        draw.rectangle((0, top, sheet.width, top + _TITLE_PX - 2), "gainsboro")
        draw.text((2, top), name, "black", font_size=13)
        for index, (row, crop) in enumerate(own):
            view, (down, across) = crop.parts[part], divmod(index, _SHEET_COLUMNS)
            x, y = across * width, top + _TITLE_PX + down * height
            tile = front.crops(read_image(folder / crop.image), np.array(view.box, np.float32))[0]
            sheet.paste(PIL.Image.fromarray(tile), (x, y))
            caption = f"{view.view} {view.yaw_deg:+}\N{DEGREE SIGN}\nrow {row}"
            draw.text((x + 2, y + front.height_px), caption, "black", spacing=1)
        top += tall
    return sheet
