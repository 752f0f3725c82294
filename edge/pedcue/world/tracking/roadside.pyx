"""The road beside someone's feet, and what it says of where they stand and where the path goes."""

cimport cython
from libc.math cimport NAN, exp, fabs

from pedcue.world.numerics cimport ramp, square

from msgspec.structs import asdict

from pedcue import measurements
from pedcue.world.parameters import PARAMETERS


cdef struct Constants:
    double road_memory_s, stride_heights

cdef Constants P = asdict(PARAMETERS.track)
cdef double[ROAD_PLACES] STEPS = measurements.ROAD_STEPS  # to their right, in their own heights


@cython.final
cdef class Roadside:
    """A fading mean of the probability of road at each of ROAD_STEPS."""

    def update(self, double dt_s, readings):
        cdef double[ROAD_PLACES] road = readings
        kept = exp(-dt_s / P.road_memory_s)
        self.count = self.count * kept + 1
        for i in range(ROAD_PLACES):
            self.totals[i] = self.totals[i] * kept + road[i]

    @property
    def on_road(self):
        """The probability that they stand on the road; NaN if their feet have not been seen."""
        cdef double road[ROAD_PLACES]
        for i in range(ROAD_PLACES):
            road[i] = self.road_at(i, NAN)
        return underfoot(road)

    @property
    def road_aside(self):
        """The probabilities of road within a few steps to their left, and to their right."""
        kerb = self.kerb(0, 1)
        return kerb.road_left, kerb.road_right

    cdef double road_at(self, int place, double unread) noexcept:
        """The probability of road at one place, sharpened since the road map is underconfident."""
        road = self.totals[place] / self.count if self.count > 0 else unread
        return square(road) / (square(road) + square(1 - road))

    cdef Kerb kerb(self, double path_heights, double map_trust) noexcept:
        """The path's centre line is `path_heights` to their right."""
        cdef double road[ROAD_PLACES]
        kerb = Kerb(0, 0, 0, 0, 0, 0)
        for i in range(ROAD_PLACES):
            road[i] = 1 - map_trust * (1 - self.road_at(i, 1))
            if STEPS[i] < 0:
                kerb.road_left = max(kerb.road_left, road[i])
            if STEPS[i] > 0:
                kerb.road_right = max(kerb.road_right, road[i])
            if -P.stride_heights <= STEPS[i] < 0:
                kerb.kerb_left = max(kerb.kerb_left, road[i])
            if 0 < STEPS[i] <= P.stride_heights:
                kerb.kerb_right = max(kerb.kerb_right, road[i])
        kerb.on_road = underfoot(road)

        at_path = road[0]
        for i in range(1, ROAD_PLACES):
            at_path += (road[i] - road[i - 1]) * ramp(path_heights, STEPS[i - 1], STEPS[i])
        kerb.path_off_road = max(max(kerb.road_left, kerb.road_right) - at_path, 0)
        return kerb


cdef double underfoot(const double *road) noexcept:
    total = count = 0.0
    for i in range(ROAD_PLACES):
        if fabs(STEPS[i]) < P.stride_heights / 2:
            total, count = total + road[i], count + 1
    return total / count
