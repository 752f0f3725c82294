cimport cython

from pedcue.world.sensors.outline cimport Outline, Sides
from pedcue.world.sensors.projection cimport Viewpoint


@cython.final
cdef class Silhouette:
    cdef readonly Viewpoint viewpoint  # of their last box
    cdef Outline expected  # where they are, or would be, in the picture
    cdef Sides cut  # in their last box
    cdef readonly bint whole  # their last box reached from head to feet
    cdef double whole_s  # for how long they have been seen whole
    cdef double jumped_s  # for how long their box has had another size than expected
    cdef readonly double aspect  # width over height, when whole

    cdef double range_to(self, double x_m, double y_m) noexcept
    cdef Outline moved(self, double x_m, double y_m, double to_x_m, double to_y_m) noexcept
