"""How much of a person a camera would see at each place on the ground, in one detection cycle."""

cimport cython
from libc.math cimport M_PI, atan2, hypot, remainder

from pedcue.world.numerics cimport clip, ramp
from pedcue.world.sensors.outline cimport Outline, area_of, intersection
from pedcue.world.sensors.silhouette cimport Silhouette

import numpy as np

from pedcue.world.parameters import COMMON

cdef double BODY_RADIUS_M = COMMON.body_radius_m

ACROSS = np.linspace(1, 0, EDGE_POINTS)


@cython.final
cdef class Coverage:
    """`edges` has the azimuths and slopes of the picture's bottom and then of its top, at ACROSS.

    `readable`, if there is one, has for each column the probability that someone there is found.
    """

    def __init__(self, Viewpoint viewpoint, list edges, readable):
        self.viewpoint, self.occluders, self.readable = viewpoint, [], across(readable, 1)
        for n in range(EDGE_POINTS):
            self.floor_rad[n], self.floor_slope[n] = edges[n]
            self.top_rad[n], self.top_slope[n] = edges[EDGE_POINTS + n]

    def add_occluder(self, Silhouette silhouette, double range_m):
        """Adds a person who hides whoever is behind them."""
        self.occluders.append((silhouette, range_m))

    cpdef double share_in_view(self, double x_m, double y_m, double height_m) noexcept:
        """How much of someone that tall is inside the picture, and above the bonnet."""
        camera = self.viewpoint
        range_m, azimuth = polar(x_m, y_m, camera)
        feet, head = camera.height_m / range_m, (camera.height_m - height_m) / range_m
        lowest = min(feet, interpolated(azimuth, self.floor_rad, self.floor_slope))
        highest = max(head, interpolated(azimuth, self.top_rad, self.top_slope))
        # The sides of a camera that looks down spread wider at its floor than at its top.
        down = ramp((lowest + highest) / 2, self.top_slope[0], self.floor_slope[0])
        last = EDGE_POINTS - 1
        right = self.top_rad[0] + down * (self.floor_rad[0] - self.top_rad[0])
        left = self.top_rad[last] + down * (self.floor_rad[last] - self.top_rad[last])
        inside_m = min(azimuth - right, left - azimuth) * range_m
        across = ramp(inside_m, -BODY_RADIUS_M, BODY_RADIUS_M)
        return across * clip((lowest - highest) / (feet - head), 0, 1)

    cdef double unobstructed(self, double x_m, double y_m, double height_m):
        """The visibility at a place, from 0 to 1, less the share that nearer people hide."""
        cdef Silhouette other
        cdef double other_m
        camera = self.viewpoint
        range_m, azimuth = polar(x_m, y_m, camera)
        half, feet = BODY_RADIUS_M / range_m, camera.height_m / range_m
        own = Outline(-azimuth - half, feet - height_m / range_m, half - azimuth, feet)
        clear = interpolated(azimuth, self.floor_rad, self.readable)
        for other, other_m in self.occluders:
            if other_m < range_m:
                clear *= 1 - intersection(own, other.expected) / area_of(own)
        return clear


def across(columns, double otherwise):
    """Resamples one value for each column of the picture at the shares of its width in ACROSS."""
    if not columns:
        return np.full(EDGE_POINTS, otherwise)
    return np.interp(ACROSS * len(columns) - 0.5, range(len(columns)), columns)


cdef (double, double) polar(double x_m, double y_m, Viewpoint camera) noexcept:
    x_m, y_m = x_m - camera.x_m, y_m - camera.y_m
    azimuth = remainder(atan2(y_m, x_m) - camera.heading_rad, 2 * M_PI)
    return max(hypot(x_m, y_m), BODY_RADIUS_M), azimuth


cdef double interpolated(double azimuth, const double *azimuths, const double *values) noexcept:
    cdef int n = 1
    while n < EDGE_POINTS - 1 and azimuths[n] < azimuth:
        n += 1
    return values[n - 1] + ramp(azimuth, azimuths[n - 1], azimuths[n]) * (values[n] - values[n - 1])
