cimport cython
from libc.math cimport fmax


cdef enum:
    YAW_BINS = 12


cdef struct Direction:
    double forward, left


@cython.final
cdef class Yaw:
    cdef double memory_s, unread_s, count
    cdef double log_sums[YAW_BINS]
    cdef double visual[YAW_BINS]  # the histogram from recent crops alone; flat if there are none
    cdef double last_angle_cos[YAW_BINS]  # of each bin's angle to the last estimate
    cdef readonly double view_yaw_deg  # NaN if unknown
    cdef readonly double confidence  # the probability that the view is right

    cdef void update(self, double dt_s, probabilities)
    cdef bint known(self) noexcept
    cdef void estimate(self, const double *fused) noexcept
    cdef Direction direction(self, double bearing_rad) noexcept


@cython.final
cdef class OrientationFilter:
    cdef readonly Yaw body, head
    cdef readonly double looking  # NaN if unknown


cdef inline int view_of(double view_yaw_deg) noexcept:
    """An index into `angles.VIEWS`, for an angle of -360 or more."""
    return <int>fmax((view_yaw_deg + 405) / 90, 0) % 4
