cimport cython


cdef struct Pair:
    double cost
    int row, column


@cython.final
cdef class GreedyAssignment:
    cdef Pair *pairs
    cdef size_t count
    cdef int rows, columns

    cpdef void allow(self, int row, int column, double cost)
