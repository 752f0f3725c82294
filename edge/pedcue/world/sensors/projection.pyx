"""Boxes in pixels to outlines, and back.

The middle of each side goes through the lens, and all of a frame's boxes go in one call.
"""

cimport cython
from libc.math cimport M_PI, atan2, cos, fmax, fmin, hypot, isnan, remainder, rint, sin

from pedcue.world.numerics cimport clip
from pedcue.world.sensors.outline cimport height_of, width_of

import numpy as np

from pedcue.world import parameters
from pedcue.world.parameters import COMMON, PARAMETERS

cdef double EDGE_SHARE = PARAMETERS.camera.edge_share, DOUBT_SDS = COMMON.doubt_sds
cdef double HIGHEST_HEAD_M = (
    parameters.ADULT_M + COMMON.outlier_sds * PARAMETERS.stature.adult_sd_m
)
cdef double LOWEST_BODY_M = COMMON.body_radius_m, TOES_M = PARAMETERS.box.toes_m

cdef double FAR_OUTSIDE_PX = 1e6, SMALLEST_BOX_PX = 0.5


@cython.final
cdef class Viewpoint:
    """Where a camera is in the vehicle's frame, and the heading that its outlines count from.

    `tilt_sd_slope` is how far the ground may slope against where the camera is thought to point.
    """

    def __init__(
        self, double x_m, double y_m, double height_m, double heading_rad,
        double height_sd_m, double tilt_sd_slope, bint is_straightened=False,
    ):
        self.x_m, self.y_m, self.height_m, self.heading_rad = x_m, y_m, height_m, heading_rad
        self.height_sd_m, self.tilt_sd_slope = height_sd_m, tilt_sd_slope
        self.is_straightened = is_straightened


@cython.final
cdef class Observation:
    """A detection as directions from a camera, with that camera's errors."""

    @property
    def is_whole(self):
        """Neither the top edge of the picture nor the bottom one cuts the box."""
        return not (self.cut.top or self.cut.bottom)


def observe(detections, lens, Viewpoint viewpoint, bonnet, errors):
    """Leaves out boxes with nothing inside the frame. `bonnet` is as in a detection cycle."""
    if not detections:
        return []
    cdef double width, height, left, top, right, bottom, floor, focal_px = lens.focal_px
    cdef Observation seen
    cdef Sides cut
    width, height = lens.size_px
    edge = EDGE_SHARE * height
    noise = BoxNoise(
        height_sd=errors.height_sd,
        height_floor_sd=errors.height_floor_sd * (height / focal_px),
        centre_sd=errors.centre_sd,
        centre_floor_sd=errors.centre_floor_sd * (height / focal_px),
        bias_share=errors.bias_share,
    )
    observations, middles = [], []
    for detection in detections:
        left, top, right, bottom = detection.box
        left, right = clip(left, 0, width), clip(right, 0, width)
        top, bottom = clip(top, 0, height), clip(bottom, 0, height)
        x, y = (left + right) / 2, (top + bottom) / 2
        cut = Sides(left < edge, top < edge, width - right < edge, False)
        if detection.sides:
            middles += [at_px for side in detection.sides for at_px in side[:2]]
            at_left, at_top, at_right, (x, bottom, at_bottom) = detection.sides
            cut = Sides(at_left[2], at_top[2], at_right[2], at_bottom)
        else:
            middles += (left, y, x, top, right, y, x, bottom)
        floor = height
        if bonnet:
            floor *= 1 - bonnet[<int>clip(x / width * len(bonnet), 0, len(bonnet) - 1)]
        seen = Observation()
        seen.detection, seen.score = detection, detection.score
        seen.viewpoint, seen.noise = viewpoint, noise
        seen.id_given, seen.id = detection.id is not None, detection.id or 0
        seen.cut = cut
        seen.cut.bottom |= floor - bottom < edge
        observations.append(seen)

    inside = []
    for seen, sides in zip(observations, _in_fours(directions(middles, lens, viewpoint))):
        seen.outline = Outline(-<double>sides[0][0], sides[1][1], -<double>sides[2][0], sides[3][1])
        if not seen.cut.bottom:
            seen.outline.bottom = moved_out(seen.outline.bottom, TOES_M, viewpoint)
        if not (seen.cut.bottom or seen.cut.top):
            seen.off_the_ground = off_the_ground(seen.outline, viewpoint)
        if min(width_of(seen.outline), height_of(seen.outline)) * focal_px > SMALLEST_BOX_PX:
            inside.append(seen)
    return inside


cdef double moved_out(double slope, double by_m, Viewpoint viewpoint) noexcept:
    """The slope to the ground `by_m` further out. Only a steep camera needs this correction."""
    if not viewpoint.is_straightened or slope <= 0:
        return slope
    return slope / fmax(1 + by_m * slope / viewpoint.height_m, 0.1)


cdef _in_fours(list items):
    return zip(items[::4], items[1::4], items[2::4], items[3::4])


cpdef list directions(points_px, lens, Viewpoint viewpoint):
    """For each pixel, its azimuth to the left of the viewpoint's heading, and its slope down."""
    cdef double ahead, left, down
    found = []
    for ahead, left, down in lens.rays(np.reshape(points_px, (-1, 2))).tolist():
        azimuth_rad = remainder(atan2(left, ahead) - viewpoint.heading_rad, 2 * M_PI)
        found.append((azimuth_rad, down / fmax(hypot(ahead, left), 1e-3)))
    return found


cdef double off_the_ground(Outline outline, Viewpoint viewpoint) noexcept:
    """From 0 to 1: how implausible the box's place is for a person on the ground.

    The extremes are someone tall of whom the upper half shows, and someone who lies on the ground.
    """
    height = height_of(outline)
    low_m = viewpoint.height_m - viewpoint.height_sd_m
    high_m = viewpoint.height_m + DOUBT_SDS * viewpoint.height_sd_m
    head_drop_m = low_m - HIGHEST_HEAD_M
    highest = min(head_drop_m, 2 * head_drop_m) / HIGHEST_HEAD_M * height
    beyond = max(highest - outline.top, outline.bottom - high_m / LOWEST_BODY_M * height)
    return clip(beyond / (DOUBT_SDS * viewpoint.tilt_sd_slope) - 1, 0, 1)


cpdef list boxes_px(list outlines, lens, Viewpoint viewpoint):
    """Projects outlines to boxes in pixels, which may reach outside the frame."""
    cdef double left, top, right, bottom, rightward, down, heading_rad = viewpoint.heading_rad
    if not outlines:
        return []
    if viewpoint.is_straightened:
        return leaning_boxes_px(outlines, lens, viewpoint)
    middles, boxes = [], []
    for left, top, right, bottom in outlines:
        x, y = (left + right) / 2, (top + bottom) / 2
        for rightward, down in ((left, y), (x, top), (right, y), (x, bottom)):
            middles += (cos(heading_rad - rightward), sin(heading_rad - rightward), down)
    pixels = lens.pixels(np.array(middles).reshape(-1, 3)).reshape(-1, 8).tolist()
    for (left, top, right, bottom), each in zip(outlines, pixels):
        left, top = or_outside(each[0], left), or_outside(each[3], top)
        right, bottom = or_outside(each[4], right), or_outside(each[7], bottom)
        boxes.append((left, top, right, bottom))
    return boxes


cdef list leaning_boxes_px(list outlines, lens, Viewpoint viewpoint):
    """The bounds of those corners of each outline that the lens can show."""
    cdef double left, top, right, bottom, rightward, down, heading_rad = viewpoint.heading_rad
    corners = []
    for left, top, right, bottom in outlines:
        for rightward in (left, right):
            for down in (top, moved_out(bottom, -TOES_M, viewpoint)):
                corners += (cos(heading_rad - rightward), sin(heading_rad - rightward), down)
    pixels = lens.pixels(np.reshape(corners, (-1, 4, 3)))
    boxes = np.hstack([np.fmin.reduce(pixels, axis=1), np.fmax.reduce(pixels, axis=1)])
    return [tuple(box) for box in np.nan_to_num(boxes, nan=FAR_OUTSIDE_PX).tolist()]


def whole_boxes_px(list outlines, lens, Viewpoint viewpoint):
    """As `boxes_px`, but rounded, clipped to the frame, and at least one pixel each way."""
    cdef double width, height, left, top, right, bottom
    width, height = lens.size_px
    boxes = []
    for left, top, right, bottom in boxes_px(outlines, lens, viewpoint):
        x, y = pixel(left, 0, width - 1), pixel(top, 0, height - 1)
        boxes.append((x, y, pixel(right, x + 1, width), pixel(bottom, y + 1, height)))
    return boxes


cdef double or_outside(double at_px, double side) noexcept:
    """A side that the lens cannot show is put far outside the frame, in its own direction."""
    return ((side > 0) - (side < 0)) * FAR_OUTSIDE_PX if isnan(at_px) else at_px


cdef int pixel(double value, double low, double high) noexcept:
    return <int>fmin(fmax(rint(value), low), high)
