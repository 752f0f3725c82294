# Small functions that the compiled modules share. All are inline, so there is no .pyx.

from libc.math cimport M_PI, exp, sqrt


cdef inline double square(double value) noexcept:
    return value * value


cdef inline double clip(double value, double low, double high) noexcept:
    return min(max(value, low), high)


cdef inline double ramp(double value, double low, double high) noexcept:
    """From 0 at `low` to 1 at `high`."""
    return clip((value - low) / (high - low), 0, 1)


cdef inline void normalise(double *weights, int count) noexcept:
    cdef double total = 0
    cdef int i
    for i in range(count):
        total += weights[i]
    for i in range(count):
        weights[i] /= total


cdef inline double sigmoid(double log_odds) noexcept:
    return 1 / (1 + exp(-log_odds))


cdef inline double normal_density(double error, double sd) noexcept:
    return exp(-0.5 * square(error / sd)) / (sd * sqrt(2 * M_PI))


cdef inline double above_zero(double mean, double sd) noexcept:
    """The probability that a normal variable is positive, by a logistic that is within 0.01."""
    return sigmoid(1.702 * mean / sd)


cdef inline double within(double mean, double sd, double half_width) noexcept:
    """The probability that a normal variable is within `half_width` of zero."""
    return above_zero(half_width - mean, sd) - above_zero(-half_width - mean, sd)
