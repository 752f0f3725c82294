"""The ground that the cameras show, drawn from above."""

from typing import NamedTuple

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from pedcue.records import Floats, Image
from pedcue.settings import Settings
from pedcue.world.parameters import ADULT_M, PARAMETERS
from pedcue.world.sensors.zones import coverages

CELL_M, _CELL_PX, _AROUND_M = 0.1, 4, 6.0
_CHILD_M = 1.1
_COLOURS = np.array([(90, 160, 235), (90, 200, 130), (240, 185, 70)])
_UNSEEN, _BODY, _INK = (125, 125, 125), (235, 235, 235), (0, 0, 0)
_LEGEND_PX = 84


class Ground(NamedTuple):
    """In cells, with the vehicle pointing to the right."""

    colours: Image
    xs_m: Floats
    ys_m: Floats
    """The middles of its columns and its rows."""


def shown_ground(
    settings: Settings,
    size_px: tuple[int, int],
    ahead_m: float = _AROUND_M,
    only: list[str] | None = None,
) -> Ground:
    """`size_px` is that of the cameras' frames. Cameras that are not among `only` show nothing."""
    wide_m, limits = settings.vehicle.width_m / 2 + _AROUND_M, PARAMETERS.coverage
    xs_m = np.arange(-settings.vehicle.tail_m - _AROUND_M, ahead_m, CELL_M) + CELL_M / 2
    ys_m = np.arange(wide_m, -wide_m, -CELL_M) - CELL_M / 2
    views = coverages(settings, size_px)

    def shown(stature_m: float, share: float) -> np.ndarray:
        """[rows, columns, cameras]"""
        cells = [
            [[v.share_in_view(x, y, stature_m) for v in views.values()] for x in xs_m] for y in ys_m
        ]
        return (np.array(cells) >= share) & [only is None or name in only for name in views]

    def mixed(flags: np.ndarray) -> np.ndarray:
        return flags @ _COLOURS[: len(views)] / flags.sum(axis=2, keepdims=True).clip(1)

    child, adult = shown(_CHILD_M, limits.findable_share), shown(ADULT_M, limits.head_share)
    colours = np.where(adult.any(axis=2, keepdims=True), (mixed(adult) + _UNSEEN) / 2, _UNSEEN)
    colours = np.where(child.any(axis=2, keepdims=True), mixed(child), colours)
    return Ground(colours.astype(np.uint8), xs_m, ys_m)


def draw_coverage(settings: Settings, size_px: tuple[int, int]) -> PIL.Image.Image:
    half_m, tail_m = settings.vehicle.width_m / 2, settings.vehicle.tail_m
    colours, xs_m, ys_m = shown_ground(settings, size_px)
    cells = colours.repeat(_CELL_PX, 0).repeat(_CELL_PX, 1)
    picture = PIL.Image.new("RGB", (cells.shape[1], cells.shape[0] + _LEGEND_PX), "white")
    picture.paste(PIL.Image.fromarray(cells))
    draw, font, zone = ImageDraw.Draw(picture), ImageFont.load_default(15), PARAMETERS.zone

    def at_px(x_m: float, y_m: float) -> tuple[float, float]:
        return (x_m - xs_m[0]) * _CELL_PX / CELL_M, (ys_m[0] - y_m) * _CELL_PX / CELL_M

    wide_m = half_m + zone.close_aside_m
    areas = {
        "close": (0, wide_m, zone.close_m, -wide_m),
        "behind": (-tail_m - zone.close_m, wide_m, -tail_m, -wide_m),
        "left": (-tail_m, half_m + zone.flank_m, 0, half_m),
        "right": (-tail_m, -half_m, 0, -half_m - zone.flank_m),
        "vehicle  >": (-tail_m, half_m, 0, -half_m),
    }
    for name, (back_m, left_m, front_m, right_m) in areas.items():
        box = at_px(back_m, left_m), at_px(front_m, right_m)
        draw.rectangle(box, _BODY if name.startswith("vehicle") else None, _INK)
        draw.text(at_px((back_m + front_m) / 2, (left_m + right_m) / 2), name, _INK, font, "mm")
    for row, (name, camera) in enumerate(settings.all_cameras.items()):
        colour, top_px = tuple(_COLOURS[row].tolist()), len(cells) + 8 + 24 * row
        x_px, y_px = at_px(-camera.to_bumper_m, camera.left_m)
        draw.ellipse((x_px - 6, y_px - 6, x_px + 6, y_px + 6), colour, _INK, 2)
        draw.rectangle((10, top_px, 26, top_px + 16), colour)
        draw.text((34, top_px), name, _INK, font)
    key = "Bright: most of a small child shows\nDim: an adult's head or more shows\nGrey: unseen"
    draw.multiline_text((170, len(cells) + 8), key, _INK, font, spacing=9)
    return picture
