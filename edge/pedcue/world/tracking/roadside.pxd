cimport cython


cdef enum:
    ROAD_PLACES = 9


# Probabilities. Where the road map means nothing, all the ground counts as road.
cdef struct Kerb:
    double on_road
    double road_left, road_right  # that there is road within a few steps
    double kerb_left, kerb_right  # that there is road within a stride
    # The path, as the vehicle now steers, is off the road there, while there is road nearby.
    double path_off_road


@cython.final
cdef class Roadside:
    cdef double totals[ROAD_PLACES]
    cdef double count

    cdef double road_at(self, int place, double unread) noexcept
    cdef Kerb kerb(self, double path_heights, double map_trust) noexcept
