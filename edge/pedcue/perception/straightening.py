"""Frames to an upright panorama, and what is found there back to the frame.

The networks learned from level cameras. They know nobody who leans, or is squashed from above.
"""

from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from pedcue.geometry.panorama import Panorama, outward_rad
from pedcue.measurements import ROAD_STEPS, Detection
from pedcue.perception._native import remapped
from pedcue.perception.road import road_at
from pedcue.records import Boxes, Flags, Floats, Image, StreetMaps
from pedcue.settings import Camera, Vehicle

_OUTSIDE = np.iinfo(np.uint16).max
_EDGE_PX = 4
# Of a box's width and height: the middles of its left, top, right and bottom, and then its corners.
_OUTLINE = np.array([(0, 0.5), (0.5, 0), (1, 0.5), (0.5, 1), (0, 0), (1, 0), (0, 1), (1, 1)])
# Camera heights from the camera: ground that the vehicle is on, or is about to be on.
_OUTWARD_AND_ALONG = np.array([[(x, y) for y in (-0.3, 0, 0.3)] for x in (1.0, 2.0, 4.0)])
_BESIDE = np.array([[(0.25, y * each) for each in (0.8, 1, 1.2)] for y in (-3, -1.5, 0.5, 1.5, 3)])


class Straightening:
    def __init__(self, camera: Camera, vehicle: Vehicle, frame_px: tuple[int, int]) -> None:
        self.panorama = panorama = Panorama(camera, vehicle, frame_px)
        self._bonnet = [camera.bonnet]
        places_px = panorama.to_frame(_middles(panorama.size_px[::-1]) * panorama.size_px)
        self._shown = panorama.shows(places_px, self._bonnet)
        # Sixteenths of a pixel must fit 16 bits, so a huge frame is read in steps.
        self._step = max(frame_px) // 4096 + 1
        sixteenths = ((places_px - 0.5) / self._step).clip(
            0, np.floor_divide(frame_px, self._step) - 1.1
        ) * 16
        lookup = np.where(self._shown[..., None], sixteenths, _OUTSIDE).astype(np.uint16)
        # Each column's ends are drawn out, since the networks take a blank border for a cover.
        rows, columns = np.indices(self._shown.shape)
        self._ends = (
            self._shown.argmax(axis=0),
            len(self._shown) - 1 - self._shown[::-1].argmax(axis=0),
        )
        self._lookup = lookup[rows.clip(*self._ends), columns]
        self._places: dict[tuple[bool, tuple[int, ...]], Floats] = {}

        facing_rad = outward_rad(camera, vehicle)
        cos, sin = np.cos(facing_rad), np.sin(facing_rad)
        ground = (_BESIDE if abs(sin) > 0.5 else _OUTWARD_AND_ALONG) @ [[cos, sin], [-sin, cos]]
        self._own_road = panorama.pixels(np.insert(ground, 2, 1, axis=-1)) / panorama.size_px

    def picture(self, frame: Image) -> Image:
        return remapped(frame[:: self._step, :: self._step], self._lookup)

    def own_road(self, road: Floats) -> float:
        """Of the ground next to the vehicle, the part that is most clearly road."""
        return float(road_at(road, self._own_road).mean(axis=1).max())

    def road_at_feet(self, road: Floats, boxes: Boxes) -> Floats:
        """[N, len(ROAD_STEPS)], to the vehicle's right of their feet whichever way one looks."""
        panorama = self.panorama
        heads, feet = panorama.rays(_outlines(boxes)[:, 1:4:2]).swapaxes(0, 1)
        steps = np.outer(feet[:, 2] - heads[:, 2], ROAD_STEPS)[..., None] * (0, -1, 0)
        return road_at(road, panorama.pixels(feet[:, None] + steps) / panorama.size_px)

    def boxes_from_frame(self, boxes: Boxes) -> Boxes:
        sides = self.panorama.from_frame(_outlines(boxes)[:, :4])
        return np.hstack([sides.min(axis=1), sides.max(axis=1)]).astype(np.float32)

    def detections_in_frame(self, people: list[Detection]) -> list[Detection]:
        """Only as much of each as the frame really shows."""
        panorama, boxes = self.panorama, np.reshape([each.box for each in people], (-1, 4))
        middles = boxes[:, ::2].mean(axis=1).astype(int).clip(0, panorama.size_px[0] - 1)
        boxes[:, 1::2] = boxes[:, 1::2].clip(*(each[middles, None] + 0.5 for each in self._ends))
        outlines = _outlines(boxes)
        beyond = outlines[:, :4] + _EDGE_PX * np.array([(-1, 0), (0, -1), (1, 0), (0, 1)])
        cuts, points_px = ~self._is_shown(beyond), panorama.to_frame(outlines)
        # A side may lie where the lens shows nothing. Its place is then that of their middle.
        centres_px = panorama.to_frame(outlines.mean(axis=1, keepdims=True))
        points_px = np.where(np.isnan(points_px), centres_px, points_px)
        kept = (boxes[:, 3] > boxes[:, 1]) & ~np.isnan(points_px).any(axis=(1, 2))
        ends = np.hstack([np.fmin.reduce(points_px, axis=1), np.fmax.reduce(points_px, axis=1)])
        columns = ends.clip(0, np.tile(panorama.frame_px, 2)), points_px[:, :4], cuts
        return [
            structs.replace(
                person,
                box=tuple(box),
                sides=tuple((x, y, bool(cut)) for (x, y), cut in zip(sides, cut_at, strict=True)),
            )
            for person, is_kept, box, sides, cut_at in zip(
                people,
                kept,
                *(each.astype(float).round(2).tolist() for each in columns),
                strict=True,
            )
            if is_kept
        ]

    def grid_from_frame(self, grid: Flags, shape: tuple[int, ...]) -> Flags:
        places = self._places_of(shape, in_frame=True)
        return _nearest(grid, places) & _are_inside(places)

    def maps_in_frame(self, maps: StreetMaps, horizon: float) -> StreetMaps:
        def in_frame(grid: Floats) -> Floats:
            return _nearest(grid, self._places_of(grid.shape[:2], in_frame=False))

        inside = _are_inside(self._places_of(maps.road.shape, in_frame=False))
        others = map(in_frame, (maps.visibility, maps.street_level, maps.causes))
        return StreetMaps(in_frame(maps.road) * inside, horizon, *others)

    def _is_shown(self, points_px: Floats) -> Flags:
        places = points_px / self.panorama.size_px
        return _nearest(self._shown, places) & _are_inside(places)

    def _places_of(self, shape: tuple[int, ...], *, in_frame: bool) -> Floats:
        """Where each cell of a grid over the one picture lies in the other, as shares."""
        if (key := (in_frame, shape)) not in self._places:
            view, middles = self.panorama, _middles(shape)
            self._places[key] = (
                np.nan_to_num(view.to_frame(middles * view.size_px) / view.frame_px, nan=-1)
                if in_frame
                else view.from_frame(middles * view.frame_px) / view.size_px
            )
        return self._places[key]


def _middles(shape: tuple[int, ...]) -> Floats:
    """Of the cells of a grid, as shares of its width and height."""
    return np.stack(np.meshgrid(*((np.arange(n) + 0.5) / n for n in shape[1::-1])), axis=-1)


def _outlines(boxes: Floats) -> Floats:
    return boxes[:, None, :2] + _OUTLINE * (boxes[:, None, 2:] - boxes[:, None, :2])


def _are_inside(places: Floats) -> Flags:
    return np.logical_and.reduce((places >= 0) & (places < 1), axis=-1)


def _nearest(grid: NDArray[Any], places: Floats) -> NDArray[Any]:
    columns, rows = np.moveaxis((places.clip(0, 1 - 1e-6) * grid.shape[1::-1]).astype(int), -1, 0)
    return grid[rows, columns]
