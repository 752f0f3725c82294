cimport cython

from pedcue.world.filters.orientation cimport Direction


@cython.final
cdef class SweptPath:
    cdef readonly double speed_mps
    cdef double speed_sd_mps, disputed_excess_mps, braking_mps2
    cdef bint has_reported_speed, has_visual_speed, keeps_right
    cdef double bend_radps, heading_sd_rad
    cdef readonly double width_m
    cdef bint reversing
    cdef double tail_m, axle_to_bumper_m, camera_to_bumper_m, margin_m

    cpdef double bend_m(self, double ahead_m) noexcept
    cdef bint sweeps(self, double x_m, double y_m, double behind_m) noexcept


# Positions are measured from the middle of the front bumper.
@cython.final
cdef class Encounter:
    cdef readonly double x_m, y_m, vy_mps, closing_mps
    cdef public double ttc_s  # NaN if the gap is not closing
    cdef double vy_sd_mps, closing_sd_mps
    cdef double camera_x_m  # x_m, but measured from the camera
    cdef double offset_m  # to the left of the path's centre line
    cdef double miss_m  # the offset that is expected when the vehicle gets there
    cdef double inward  # the sign of the direction from the person to the path
    cdef bint kerb_side  # they are on the side that traffic keeps to
    cdef Direction body, head
