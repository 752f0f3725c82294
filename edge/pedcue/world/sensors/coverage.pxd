cimport cython

from pedcue.world.sensors.projection cimport Viewpoint


cdef enum:
    EDGE_POINTS = 13


@cython.final
cdef class Coverage:
    cdef Viewpoint viewpoint
    # Along the picture's bottom edge and its top, from right to left: azimuths, and slopes down.
    cdef double[EDGE_POINTS] floor_rad, floor_slope, top_rad, top_slope
    cdef double readable[EDGE_POINTS]
    cdef list occluders

    cpdef double share_in_view(self, double x_m, double y_m, double height_m) noexcept
    cdef double unobstructed(self, double x_m, double y_m, double height_m)
