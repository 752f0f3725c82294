"""Footage with the road, unreadable parts, boxes, head and body arrows and the cue drawn on it."""

import math
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from pedcue.files import ANNOTATED_VIDEO_NOTE
from pedcue.messages import FrameMessage, Orientation, PathUnreadable, Pedestrian, Reason
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.report import Report
from pedcue.records import Floats, Image, StreetMaps
from pedcue.world.sensors.visibility import unreadable_below

CUE_COLOURS = {
    "none": (90, 200, 120),
    "watch": (250, 225, 70),
    "caution": (255, 150, 30),
    "warning": (255, 60, 60),
    "unknown": (190, 190, 190),
}
# With their opacity.
_ROAD_COLOUR = (40, 130, 255, 50)
_UNREADABLE_COLOUR = (230, 0, 230, 90)
_BODY_COLOUR = (255, 255, 255)
_HEAD_COLOUR = (70, 220, 255)
# Arrows lie on the ground, as seen from a little above: toward the camera is down, and shorter.
_FORESHORTENING = 0.6


class OverlayVideo:
    def __init__(self, path: Path) -> None:
        self._writer = Mp4Writer(path, preset="ultrafast", mark=ANNOTATED_VIDEO_NOTE)

    def send(self, report: Report) -> None:
        if report.image is not None:
            self._writer.write(
                draw_overlay(report.image, report.message, report.maps), report.message.t
            )

    def close(self) -> None:
        self._writer.close()


def draw_overlay(image: Image, message: FrameMessage, maps: StreetMaps | None = None) -> Image:
    picture = PIL.Image.fromarray(image)
    if maps:
        _tint(picture, maps.road, _ROAD_COLOUR)
        _tint(picture, _unreadable(maps, message.reason), _UNREADABLE_COLOUR)
    pen = ImageDraw.Draw(picture)
    stroke_px = max(1, round(min(picture.size) / 300))
    for person in reversed(message.pedestrians):  # the most urgent on top
        _draw_person(pen, person, stroke_px)
    banner = message.cue.upper() + (
        f"  {message.status}: {message.reason}" if message.reason else ""
    )
    corner = (4 * stroke_px, 4 * stroke_px)
    _draw_label(pen, corner, "lt", banner, 8 + 8 * stroke_px, CUE_COLOURS[message.cue])
    return np.asarray(picture)


def _unreadable(maps: StreetMaps, reason: Reason | None) -> Floats:
    """1 in the cells that a verdict rests on: those where people ahead would show.

    While a reason is given, every cell that keeps it up is marked.
    """
    counts = maps.street_level + 1e-3 >= (maps.street_level.max(axis=0) + 1e-3) / 2
    limit = unreadable_below(reason, True) if reason in get_args(PathUnreadable) else 0.5
    return (counts & (maps.sight < limit)).astype(np.float32)


def _tint(picture: PIL.Image.Image, probabilities: Floats, colour: tuple[int, ...]) -> None:
    """Where a map that covers the picture is more likely than not."""
    if probabilities.max() > 0.5:
        levels = PIL.Image.fromarray((255 * probabilities).astype(np.uint8))
        mask = levels.resize(picture.size, PIL.Image.Resampling.BILINEAR)
        picture.paste(colour[:3], mask=mask.point([0] * 128 + [colour[3]] * 128))


def _draw_person(pen: ImageDraw.ImageDraw, person: Pedestrian, stroke_px: int) -> None:
    left, top, right, bottom = person.box
    colour, middle, height = CUE_COLOURS[person.cue], (left + right) / 2, bottom - top
    pen.rectangle(person.box, outline=colour, width=stroke_px)
    label = f"{person.id} cyclist" if person.kind == "cyclist" else str(person.id)
    if person.why:
        label += f" {person.cue}: {person.why.replace('_', ' ')}"
        label += "" if person.ttc_s is None else f", {person.ttc_s:.1f} s"
    _draw_label(pen, (left, top - 2 * stroke_px), "lb", label, 6 + 4 * stroke_px, colour)
    if person.body:
        start = complex(middle, top + 0.55 * height)
        _draw_arrow(pen, start, person.body, 0.4 * height, stroke_px, _BODY_COLOUR)
    if person.head:
        start = complex(middle, top + 0.1 * height)
        _draw_arrow(pen, start, person.head, 0.28 * height, stroke_px, _HEAD_COLOUR)


def _draw_arrow(
    pen: ImageDraw.ImageDraw,
    start: complex,
    facing: Orientation,
    length_px: float,
    stroke_px: int,
    colour: tuple[int, int, int],
) -> None:
    yaw = math.radians(facing.view_yaw_deg)
    direction = complex(math.sin(yaw), _FORESHORTENING * math.cos(yaw))
    tip = start + length_px * direction
    back = direction / abs(direction) * (2 + 3 * stroke_px)
    shaft = start, tip - back
    point = tip, tip - back * (1 + 0.6j), tip - back * (1 - 0.6j)
    pen.line([(z.real, z.imag) for z in shaft], fill=colour, width=stroke_px)
    pen.polygon([(z.real, z.imag) for z in point], fill=colour)


def _draw_label(
    pen: ImageDraw.ImageDraw,
    at: tuple[int, int],
    anchor: str,
    text: str,
    size_px: int,
    colour: tuple[int, int, int],
) -> None:
    margin = size_px // 5
    at = min(at[0], pen.im.size[0] - margin - round(pen.textlength(text, _font(size_px)))), at[1]
    left, top, right, bottom = pen.textbbox(at, text, _font(size_px), anchor)
    pen.rectangle((left - margin, top - margin, right + margin, bottom + margin), fill=colour)
    pen.text(at, text, (0, 0, 0), _font(size_px), anchor)


@cache
def _font(size_px: int) -> Any:
    return ImageFont.load_default(size_px)
