# Probabilities from log odds and from normal errors, and means over a fading memory.

cdef double DEGREE = M_PI / 180


cdef inline double square(double value) noexcept:
    return value * value


cdef inline double clip(double value, double low, double high) noexcept:
    return min(max(value, low), high)


cdef inline double ramp(double value, double low, double high) noexcept:
    """From 0 at `low` to 1 at `high`."""
    return clip((value - low) / (high - low), 0, 1)


cdef void normalise(double *weights, int count) noexcept:
    total = 0.0
    for i in range(count):
        total += weights[i]
    for i in range(count):
        weights[i] /= total


cdef double sigmoid(double log_odds) noexcept:
    return 1 / (1 + exp(-log_odds))


cdef double logit(double probability) noexcept:
    """Kept within about 4 of even, since no single reading deserves more."""
    return log((probability + 0.02) / (1.02 - probability))


cdef inline double normal_density(double error, double sd) noexcept:
    return exp(-0.5 * square(error / sd)) / (sd * sqrt(2 * M_PI))


cdef double above_zero(double mean, double sd) noexcept:
    """The normal distribution's, to within 0.01."""
    return sigmoid(1.702 * mean / sd)


cdef double within(double mean, double sd, double half_width) noexcept:
    return above_zero(half_width - mean, sd) - above_zero(-half_width - mean, sd)


cdef struct FadingMean:
    double total, count


cdef void add_reading(FadingMean *mean, double reading, double kept) noexcept:
    """NaN is no reading, and leaves the mean as it is."""
    if reading >= 0:
        mean.total = mean.total * kept + reading
        mean.count = mean.count * kept + 1


cdef double mean_or(FadingMean mean, double unread) noexcept:
    return mean.total / mean.count if mean.count > 0 else unread
