cimport cython

from pedcue.world.sensors.outline cimport Outline, Sides


@cython.final
cdef class Silhouette:
    cdef Outline expected  # where they show, or would
    cdef Sides cut  # in their last box
    cdef readonly bint whole  # their last box reached from head to feet
    cdef double whole_s  # for how long they have been seen whole
    cdef double jumped_s  # for how long their box has had another height than expected
    cdef readonly double aspect  # width over height, when whole
    cdef readonly bint rose  # their first box was cut by the picture's floor, and by neither side
