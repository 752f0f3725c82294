"""Footage with the road, the path, people, the cue, the speed and a legend drawn on it."""

import math
from functools import lru_cache
from pathlib import Path
from typing import get_args

import numpy as np
import PIL.Image
from msgspec.structs import asdict, replace
from PIL import ImageDraw

from pedcue.messages import CUES, FrameMessage, Orientation, PathUnreadable, Pedestrian, Reason
from pedcue.outputs.labels import Box, Colour, Labels
from pedcue.outputs.mosaic import Mosaic, caption, has_failed
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.report import FurtherView, Report
from pedcue.records import FRONT, MAX_CAMERAS, ROLLING_BACK_MPS, Floats, Image, StreetMaps
from pedcue.storage.files import ANNOTATED_VIDEO_NOTE
from pedcue.world.ground_view import GroundView
from pedcue.world.sensors.visibility import unreadable_below

CUE_COLOURS: dict[str, Colour] = {
    "none": (90, 200, 120),
    "watch": (250, 225, 70),
    "caution": (255, 150, 30),
    "warning": (255, 60, 60),
    "unknown": (190, 190, 190),
}
# The fourth number is the opacity.
_ROAD_COLOUR = (40, 130, 255, 50)
_UNREADABLE_COLOUR = (230, 0, 230, 90)
_PATH_COLOUR = (170, 255, 0)
_BODY_COLOUR = (255, 255, 255)
_HEAD_COLOUR = (70, 220, 255)
# Arrows lie on the ground, as seen from a little above: toward the camera is down, and shorter.
_FORESHORTENING = 0.6
_PATH_S, _LEAST_PATH_M = 3.0, 6.0
_HALF_LEVEL = 128
_TILE_PX, _BAR_PX, _TEXT_PX = (768, 512), 36, 18
_LEGEND: dict[str, Colour] = {
    **{cue: CUE_COLOURS[cue] for cue in CUES},
    "path": _PATH_COLOUR,
    "road": (110, 170, 255),
    "unreadable": (240, 110, 240),
    "body faces": _BODY_COLOUR,
    "head faces": _HEAD_COLOUR,
}


class OverlayVideo:
    def __init__(self, path: Path) -> None:
        self._writer = Mp4Writer(path, preset="ultrafast", mark=ANNOTATED_VIDEO_NOTE)
        self._mosaic = MosaicOverlay()

    def send(self, report: Report) -> None:
        if report.message.cameras:
            self._writer.write(self._mosaic.draw(report), report.message.t)
        elif report.image is not None:
            drawn = draw_overlay(report.image, report.message, report.maps, report.ground)
            self._writer.write(drawn, report.message.t)

    def close(self) -> None:
        self._writer.close()


class MosaicOverlay:
    """A tile for each camera, between a bar with each zone's cue and one with the legend."""

    def __init__(self) -> None:
        self._front: PIL.Image.Image | None = None

    def draw(self, report: Report) -> Image:
        message = report.message
        mosaic = Mosaic(list(message.cameras), _TILE_PX)
        views = {FRONT: FurtherView(report.image, report.maps, report.ground), **report.further}
        tiles = {
            name: _tile(mosaic, name, views.get(name, FurtherView()), message)
            for name in message.cameras
        }
        # A report may have no new front picture, and then the last one stays.
        if report.image is not None or has_failed(message.cameras[FRONT]) or not self._front:
            self._front = tiles[FRONT]
        width, height = mosaic.size_px
        whole = PIL.Image.new("RGB", (width, height + 2 * _BAR_PX))
        whole.paste(mosaic.joined(tiles | {FRONT: self._front}), (0, _BAR_PX))
        zones = {f"{zone}: {cue}": CUE_COLOURS[cue] for zone, cue in asdict(message.zones).items()}
        labels = Labels(ImageDraw.Draw(whole))
        labels.row(_banner(message) | zones, _TEXT_PX, at_top=True)
        labels.row(_LEGEND, _TEXT_PX, at_top=False)
        return np.asarray(whole)


def _tile(mosaic: Mosaic, name: str, view: FurtherView, message: FrameMessage) -> PIL.Image.Image:
    reasons, stroke_px = message.cameras[name], 2
    tile, scale, people = mosaic.empty_tile(), 1.0, []
    if view.image is not None:
        picture = PIL.Image.fromarray(view.image)
        tile = picture.resize(mosaic.fitted_px(picture.size), PIL.Image.Resampling.BILINEAR)
        scale = tile.width / picture.width
        people = [_scaled(each, scale) for each in message.pedestrians if each.camera == name]
        _draw_maps(tile, view.maps, next(iter(reasons), None))
    pen = ImageDraw.Draw(tile)
    if name == FRONT and view.image is not None and view.ground and _drives_ahead(message):
        _draw_path(pen, view.ground, stroke_px, scale)
    for person in reversed(people):
        _draw_person(pen, person, stroke_px)
    labels = Labels(pen)
    labels.row(caption(name, reasons, has_picture=view.image is not None), _TEXT_PX, at_top=True)
    for person in people:
        text = f"{_label(person)} ({person.zone})"
        labels.beside(person.box, text, _TEXT_PX - 2, CUE_COLOURS[person.cue])
    return tile


def _scaled(person: Pedestrian, scale: float) -> Pedestrian:
    person = replace(person, box=tuple(round(side * scale) for side in person.box))
    # The arrows are for someone who stands upright in the picture.
    return person if person.camera == FRONT else replace(person, body=None, head=None)


def draw_overlay(
    image: Image,
    message: FrameMessage,
    maps: StreetMaps | None = None,
    ground: GroundView | None = None,
) -> Image:
    picture = PIL.Image.fromarray(image)
    _draw_maps(picture, maps, message.reason)
    pen = ImageDraw.Draw(picture)
    stroke_px = max(1, round(min(picture.size) / 300))
    if ground and _drives_ahead(message):
        _draw_path(pen, ground, stroke_px)
    for person in reversed(message.pedestrians):  # the most urgent on top
        _draw_person(pen, person, stroke_px)

    labels, size_px = Labels(pen), 6 + 4 * stroke_px
    labels.row(_banner(message), 8 + 8 * stroke_px, at_top=True)
    labels.row(_LEGEND, size_px, at_top=False)
    for person in message.pedestrians:  # the most urgent gets the best place
        labels.beside(person.box, _label(person), size_px, CUE_COLOURS[person.cue])
    return np.asarray(picture)


def _drives_ahead(message: FrameMessage) -> bool:
    reverses = (
        "reversing" in message.reasons or (message.vehicle.speed_mps or 0) < -ROLLING_BACK_MPS
    )
    return message.status != "fault" and not reverses


def _banner(message: FrameMessage) -> dict[str, Colour]:
    health = f"  {message.status}: {message.reason}" if message.reason else ""
    banner = {message.cue.upper() + health: CUE_COLOURS[message.cue], _speed(message): _BODY_COLOUR}
    if side := message.vehicle.indicator:
        banner[f"indicating {side}"] = _BODY_COLOUR
    return banner


def _draw_maps(picture: PIL.Image.Image, maps: StreetMaps | None, reason: Reason | None) -> None:
    if maps:
        _tint(picture, maps.road, _ROAD_COLOUR)
        _tint(picture, _unreadable(maps, reason), _UNREADABLE_COLOUR)


def _speed(message: FrameMessage) -> str:
    speed_mps, source = message.vehicle.speed_mps, message.vehicle.source
    return "speed unknown" if speed_mps is None else f"{3.6 * speed_mps:.0f} km/h ({source})"


def _label(person: Pedestrian) -> str:
    label = f"{person.id} cyclist" if person.kind == "cyclist" else str(person.id)
    if person.why:
        label += f" {person.cue}: {person.why.replace('_', ' ')}"
        label += "" if person.ttc_s is None else f", {person.ttc_s:.1f} s"
    return label


def _draw_path(
    pen: ImageDraw.ImageDraw, ground: GroundView, stroke_px: int, scale: float = 1.0
) -> None:
    """Draws the path as far as the vehicle gets in a few seconds."""
    edges_px = ground.path_edges_px(max(_PATH_S * ground.path.speed_mps, _LEAST_PATH_M))
    outline_px = scale * np.vstack([edges_px[0], edges_px[1, ::-1]])
    # Far outside the picture a line takes long to draw. That also leaves out NaN.
    shown = outline_px[np.abs(outline_px).max(axis=1) < 3 * max(pen.im.size)]
    pen.line(shown.ravel().tolist(), fill=_PATH_COLOUR, width=stroke_px)


def _unreadable(maps: StreetMaps, reason: Reason | None) -> Floats:
    """1 in the cells where people ahead would appear, but the visibility is too low.

    While the message gives a reason, the limit is the one at which that reason would end.
    """
    counts = maps.street_level + 1e-3 >= (maps.street_level.max(axis=0) + 1e-3) / 2
    limit = unreadable_below(reason, True) if reason in get_args(PathUnreadable) else 0.5
    return (counts & (maps.visibility < limit)).astype(np.float32)


def _tint(picture: PIL.Image.Image, probabilities: Floats, colour: tuple[int, ...]) -> None:
    """Tints the picture where a map that covers it is over one half."""
    if (levels := (255 * probabilities).astype(np.uint8)).max() >= _HALF_LEVEL:
        box_px, mask = _tint_mask(levels.tobytes(), levels.shape, picture.size, colour[3])
        picture.paste(colour[:3], box_px, mask)


@lru_cache(2 * MAX_CAMERAS)  # the maps change only at a detection cycle
def _tint_mask(
    levels: bytes, shape: tuple[int, int], size_px: tuple[int, int], opacity: int
) -> tuple[Box, PIL.Image.Image]:
    """The part of the picture that is tinted, and the mask for that part alone."""
    grid = np.frombuffer(levels, np.uint8).reshape(shape)
    cells = np.argwhere(grid >= _HALF_LEVEL)[:, ::-1]
    cell_px = np.tile(np.divide(size_px, shape[::-1]), 2)
    # Interpolation spreads a cell into its neighbours.
    around = np.concatenate([cells.min(axis=0) - 1, cells.max(axis=0) + 2])
    box_px = np.clip(around * cell_px + (0, 0, 1, 1), 0, size_px * 2).astype(int)
    left, top, right, bottom = box_px.tolist()
    mask = PIL.Image.fromarray(grid).resize(
        (right - left, bottom - top), PIL.Image.Resampling.BILINEAR, tuple(box_px / cell_px)
    )
    opacities = [0] * _HALF_LEVEL + [opacity] * _HALF_LEVEL
    return (left, top, right, bottom), mask.point(opacities)


def _draw_person(pen: ImageDraw.ImageDraw, person: Pedestrian, stroke_px: int) -> None:
    left, top, right, bottom = person.box
    colour, middle, height = CUE_COLOURS[person.cue], (left + right) / 2, bottom - top
    pen.rectangle(person.box, outline=colour, width=stroke_px)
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
    colour: Colour,
) -> None:
    yaw = math.radians(facing.view_yaw_deg)
    direction = complex(math.sin(yaw), _FORESHORTENING * math.cos(yaw))
    tip = start + length_px * direction
    back = direction / abs(direction) * (2 + 3 * stroke_px)
    shaft = start, tip - back
    point = tip, tip - back * (1 + 0.6j), tip - back * (1 - 0.6j)
    pen.line([(z.real, z.imag) for z in shaft], fill=colour, width=stroke_px)
    pen.polygon([(z.real, z.imag) for z in point], fill=colour)
