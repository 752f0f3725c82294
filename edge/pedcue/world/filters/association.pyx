"""Association of tracks with measurements, from the costs that a sensor gives to pairs of them."""

cimport cython
from libc.math cimport INFINITY, fmin
from libc.stdlib cimport free, malloc, qsort


@cython.final
cdef class GreedyAssignment:
    """Takes the cheapest pair whose row and column are both free, until none is left."""

    def __cinit__(self, int rows, int columns):
        if rows < 0 or columns < 0:
            raise ValueError("a size is negative")
        self.rows, self.columns = rows, columns
        self.pairs = <Pair *>malloc((<size_t>rows * columns + 1) * sizeof(Pair))  # never 0
        if not self.pairs:
            raise MemoryError

    def __dealloc__(self):
        free(self.pairs)

    cpdef void allow(self, int row, int column, double cost):
        """Call this once for each pair that passed its gate."""
        if not (0 <= row < self.rows and 0 <= column < self.columns):
            raise IndexError("no such pair")
        if self.count == <size_t>self.rows * self.columns:
            raise IndexError("a pair was allowed twice")
        # fmin turns NaN into infinity, since sorting needs a total order.
        self.pairs[self.count] = Pair(fmin(cost, INFINITY), row, column)
        self.count += 1

    def solve(self):
        """Returns the column that each row is given, or None."""
        cdef list chosen = [None] * self.rows, taken = [False] * self.columns
        qsort(self.pairs, self.count, sizeof(Pair), cheaper)
        for pair in self.pairs[:self.count]:
            if chosen[pair.row] is None and not taken[pair.column]:
                chosen[pair.row], taken[pair.column] = pair.column, True
        return chosen


cdef int cheaper(const void *one, const void *other) noexcept nogil:
    """Ties go by index, so that every machine breaks them alike."""
    a, b = <const Pair *>one, <const Pair *>other
    if a.cost != b.cost:
        return -1 if a.cost < b.cost else 1
    return a.row - b.row if a.row != b.row else a.column - b.column
