"""Boxes in pixels to outlines in slopes, and back.

The middle of each side goes through the lens, and all of a frame's boxes go in one call.
"""

cimport cython
from libc.math cimport fmax, fmin, isnan, rint

from pedcue.world.numerics cimport clip
from pedcue.world.sensors.outline cimport height_of, width_of

import numpy as np
from msgspec.structs import asdict

from pedcue.world.parameters import PARAMETERS


cdef struct Constants:
    double edge_share, smallest_box_px, lowest_m, highest_m, lying_m
    double half_hidden_heights_per_m, half_hidden_heights
    double ground_pitch_sds, hill_slope, hill_forgiven_share

cdef Constants P = asdict(PARAMETERS.camera)

cdef double FAR_OUTSIDE_PX = 1e6


@cython.final
cdef class Observation:
    """A detection as directions from the camera, with that camera's errors."""


def observe(detections, lens, camera, errors, double pitch_sd_rad):
    """Leaves out boxes with nothing inside the frame."""
    if not detections:
        return []
    cdef double width, height, left, top, right, bottom
    cdef double focal_px = lens.focal_px, bonnet = camera.bonnet, camera_m = camera.height_m or 0
    cdef Observation seen
    width, height = lens.size_px
    edge, floor = P.edge_share * height, height * (1 - bonnet)
    noise = BoxNoise(
        height_sd=errors.height_sd,
        height_grain=errors.height_grain * (height / focal_px),
        centre_sd=errors.centre_sd,
        centre_grain=errors.centre_grain * (height / focal_px),
        lasting_share=errors.lasting_share,
    )
    observations, middles = [], []
    for detection in detections:
        left, top, right, bottom = detection.box
        left, right = clip(left, 0, width), clip(right, 0, width)
        top, bottom = clip(top, 0, height), clip(bottom, 0, height)
        x, y = (left + right) / 2, (top + bottom) / 2
        middles += (left, y, x, top, right, y, x, bottom)
        seen = Observation()
        seen.detection, seen.score, seen.noise = detection, detection.score, noise
        seen.id_given, seen.id = detection.id is not None, detection.id or 0
        seen.cut = Sides(left < edge, top < edge, width - right < edge, floor - bottom < edge)
        observations.append(seen)

    inside = []
    slopes = lens.directions(np.array(middles).reshape(-1, 2)).reshape(-1, 8).tolist()
    for seen, each in zip(observations, slopes):
        seen.outline = Outline(-<double>each[0], each[3], -<double>each[4], each[7])
        if not seen.cut.bottom:
            seen.off_the_ground = off_the_ground(seen.outline, camera_m, pitch_sd_rad)
        if min(width_of(seen.outline), height_of(seen.outline)) * focal_px > P.smallest_box_px:
            inside.append(seen)
    return inside


cdef double off_the_ground(Outline outline, double camera_m, double pitch_sd_rad) noexcept:
    """From 0 to 1: how far it is from where anyone could stand. A `camera_m` of 0 is unknown."""
    low_m, high_m = camera_m or P.lowest_m, camera_m or P.highest_m
    # The extremes are someone tall whose legs are hidden, and someone who lies on the ground.
    highest = (P.half_hidden_heights_per_m * low_m - P.half_hidden_heights) * height_of(outline)
    lowest = high_m / P.lying_m * height_of(outline)
    beyond = max(highest - outline.bottom, outline.bottom - lowest)
    beyond -= P.ground_pitch_sds * pitch_sd_rad
    return clip(beyond / P.hill_slope - P.hill_forgiven_share, 0, 1)


cpdef list boxes_px(list outlines, lens):
    """They may reach outside the frame."""
    cdef double left, top, right, bottom
    if not outlines:
        return []
    middles, boxes = [], []
    for left, top, right, bottom in outlines:
        x, y = (left + right) / 2, (top + bottom) / 2
        middles += (1.0, -left, y, 1.0, -x, top, 1.0, -right, y, 1.0, -x, bottom)
    pixels = lens.pixels(np.array(middles).reshape(-1, 3)).reshape(-1, 8).tolist()
    for (left, top, right, bottom), each in zip(outlines, pixels):
        left, top = or_outside(each[0], left), or_outside(each[3], top)
        right, bottom = or_outside(each[4], right), or_outside(each[7], bottom)
        boxes.append((left, top, right, bottom))
    return boxes


def whole_boxes_px(list outlines, lens):
    """In whole pixels: inside the frame, and at least one each way."""
    cdef double width, height, left, top, right, bottom
    width, height = lens.size_px
    boxes = []
    for left, top, right, bottom in boxes_px(outlines, lens):
        x, y = pixel(left, 0, width - 1), pixel(top, 0, height - 1)
        boxes.append((x, y, pixel(right, x + 1, width), pixel(bottom, y + 1, height)))
    return boxes


cdef double or_outside(double at_px, double slope) noexcept:
    """What the lens cannot show lies far off to its own side."""
    return ((slope > 0) - (slope < 0)) * FAR_OUTSIDE_PX if isnan(at_px) else at_px


cdef int pixel(double value, double low, double high) noexcept:
    return <int>fmin(fmax(rint(value), low), high)
