cimport cython
from libc.math cimport fabs, sqrt


cdef enum:
    X, Y  # forward and left of the middle of the front bumper
    VX, VY  # the person's own velocity over the ground
    GAIN  # scale error: how far this track moves for each metre of the vehicle's odometry
    # Gauss-Markov biases, each in its own standard deviations: three of the vehicle's motion, and
    # two of the sensor.
    SPEED_BIAS, HEADING_BIAS, TURN_BIAS, RANGE_BIAS, ACROSS_BIAS
    STATES

# The modes: stands; walks along, to the left, to the right; rides or runs in the same three ways.
cdef enum:
    MODES = 7


cdef struct Gaussian:
    double mean[STATES]
    double covariance[STATES][STATES]


@cython.final
cdef class PositionFix:
    cdef readonly double from_x_m, from_y_m, bearing_rad, range_m
    cdef readonly double range_sd_m, across_sd_m, bias_share
    cdef double cos, sin


@cython.final
cdef class Dynamics:
    cdef double means[MODES][STATES]
    cdef double variances[MODES][STATES]
    cdef double walkers_shares[MODES]
    cdef double riders_shares[MODES]
    cdef double sojourn_s, sensor_bias_s


@cython.final
cdef class Transition:
    cdef Dynamics dynamics
    cdef double dt_s, distance_m, turn_rad, cos, sin
    cdef double sidestep_m, camera_x_m
    cdef double speed_sd_mps, heading_sd_rad, yaw_rate_sd_radps
    cdef double switching  # the share of people who draw a new mode
    cdef double kept[STATES]  # the factor by which each state decays toward its mode's mean


@cython.final
cdef class Imm:
    cdef Gaussian modes[MODES]
    cdef Gaussian combined
    cdef readonly double mode_probabilities[MODES]
    cdef double mode_prior[MODES]
    cdef double gain_prior_variance

    cdef void mix(self, int m, Transition step) noexcept
    cdef void decay(self, int m, Transition step) noexcept
    cdef void slide(self, double factor, double from_x_m, double from_y_m, int last) noexcept
    cdef void combine(self) noexcept


# A linear function of the state, given by its coefficients.
cdef struct Row:
    double of[STATES]


cdef inline Row zero_row() noexcept:
    cdef Row row
    cdef int i
    for i in range(STATES):
        row.of[i] = 0
    return row


cdef inline Row driving_row(double speed_mps, double speed_sd_mps) noexcept:
    """The speed at which the vehicle alone closes the gap to the person."""
    cdef Row row = zero_row()
    row.of[GAIN], row.of[SPEED_BIAS] = speed_mps, speed_sd_mps
    return row


cdef inline Row closing_row(double speed_mps, double speed_sd_mps) noexcept:
    """The speed at which the gap closes, with the person's own motion included."""
    cdef Row row = driving_row(speed_mps, speed_sd_mps)
    row.of[VX] = -1
    return row


cdef inline double mean_along(const Row *row, const Gaussian *state) noexcept:
    cdef double total = 0
    cdef int i
    for i in range(STATES):
        total += row.of[i] * state.mean[i]
    return total


cdef inline double sd_along(const Row *row, const Gaussian *state) noexcept:
    cdef double variance = 0
    cdef int i, j
    for i in range(STATES):
        if row.of[i]:
            for j in range(STATES):
                variance += row.of[i] * state.covariance[i][j] * row.of[j]
    return sqrt(fabs(variance))


cdef inline double sd_toward(double x, double y, const Gaussian *state) noexcept:
    """The standard deviation of the position along a unit vector."""
    cdef Row row = zero_row()
    row.of[X], row.of[Y] = x, y
    return sd_along(&row, state)
