cimport cython

from pedcue.world.sensors.outline cimport Outline, Sides


# As `priors.BoxErrors`, but with the floors as slopes.
cdef struct BoxNoise:
    double height_sd, height_floor_sd, centre_sd, centre_floor_sd, bias_share


@cython.final
cdef class Viewpoint:
    cdef readonly double x_m, y_m, height_m, heading_rad
    cdef readonly double height_sd_m, tilt_sd_slope
    cdef readonly bint is_straightened


@cython.final
cdef class Observation:
    cdef readonly Viewpoint viewpoint
    cdef readonly object detection
    cdef readonly double score
    cdef readonly double off_the_ground  # from 0 to 1
    cdef Outline outline
    cdef Sides cut  # by the frame's edge or the bonnet
    cdef BoxNoise noise
    cdef bint id_given
    cdef long long id
