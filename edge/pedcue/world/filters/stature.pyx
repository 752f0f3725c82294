"""How large people are, which fixes how far away they are.

Apparent size gives range if the body's size is known, and the feet give it if the ground is level.
Neither is known. So a grid weighs each person's size jointly with one tilt of the ground under
them all: a crowd of adults reveals a slope, and a child stands out against it. The size is a
stature for someone upright, and less for someone low or lying.
"""

cimport cython
from libc.math cimport INFINITY, exp, fabs, hypot, log, sqrt

from pedcue.world.numerics cimport clip, normal_density, normalise, square

from msgspec.structs import asdict

from pedcue.world.parameters import COMMON, PARAMETERS


cdef enum:
    SIZES = 30
    TILTS = 25

cdef double SMALLEST_M = 0.55, STEP_M = 0.05, STEEPEST_SLOPE = 0.08, NEGLIGIBLE_SDS = 10

cdef struct Constants:
    double adult_m, adult_sd_m, child_m, child_share, low_m, lying_m, small_sd_m, small_probability
    double level_sd_slope, hill_sd_slope, uneven_share, kerb_sd_m, feet_floor_density
    double gross_error_share

cdef Constants P = asdict(PARAMETERS.stature) | asdict(COMMON)


@cython.final
cdef class SizeEvidence:
    """The evidence for the size of one person, now estimated at `size_m` and `range_m` away.

    `feet_slope` is the slope of the ray to their feet. `gain` is their closing speed over the
    vehicle's speed: 1 if that size is right, and more if they are smaller. `posture` has the
    probabilities of upright, low and lying. `sizes_m` sets `size_sd_m`, its estimate's deviation.
    """

    cdef readonly double size_sd_m
    cdef double size_m, range_m, feet_slope, feet_sd_slope, gain, gain_sd
    cdef double posture[3]
    cdef double joint[SIZES][TILTS]
    cdef double marginal[TILTS]

    def __init__(
        self, double size_m, double range_m, double feet_slope, double feet_sd_slope,
        double gain, double gain_sd, posture,
    ):
        self.size_m, self.range_m, self.posture = size_m, range_m, posture
        self.feet_slope, self.feet_sd_slope = feet_slope, feet_sd_slope
        self.gain, self.gain_sd = gain, gain_sd

    cdef void weigh(
        self, const double *tilts, double camera_m, double camera_sd_m, double scale_sd_share
    ) noexcept:
        """Fills the tables with each size's prior times the likelihood."""
        gain_sd = hypot(self.gain_sd, scale_sd_share * self.size_m / P.adult_m)
        # Half a step keeps a sharp reading from falling between two tilts.
        own_sd = hypot(max(P.level_sd_slope, (tilts[1] - tilts[0]) / 2), self.feet_sd_slope)
        for t in range(TILTS):
            self.marginal[t] = 0
        for s in range(SIZES):
            size_m = SMALLEST_M + s * STEP_M
            scale = size_m / self.size_m
            gain_fit = normal_density(self.gain - 1 / scale, gain_sd) + P.gross_error_share
            weight = size_prior(size_m, self.posture) * gain_fit
            range_m = self.range_m * scale
            sd = hypot(own_sd, hypot(P.kerb_sd_m, camera_sd_m) / range_m)
            implied_tilt = self.feet_slope - camera_m / range_m
            for t in range(TILTS):
                # Feet that seem too high may be hidden, or up some steps. Too low is rarer.
                error = implied_tilt - tilts[t]
                fit = P.feet_floor_density * (P.uneven_share if error > sd else 1)
                if fabs(error) < NEGLIGIBLE_SDS * sd:
                    fit += normal_density(error, sd)
                self.joint[s][t] = weight * fit
                self.marginal[t] += weight * fit

    cdef double estimate_m(self, const double *tilt_probabilities) noexcept:
        """The median of the small sizes if those are likely enough, and else of the large ones.

        A mean of the two would be right for neither a child nor an adult.
        """
        cdef double weights[TILTS]
        cdef double probabilities[SIZES]
        for t in range(TILTS):
            weights[t] = tilt_probabilities[t] / self.marginal[t]
        small = 0.0
        for s in range(SIZES):
            probabilities[s] = 0
            for t in range(TILTS):
                probabilities[s] += self.joint[s][t] * weights[t]
            small += probabilities[s] * (SMALLEST_M + s * STEP_M < (P.child_m + P.adult_m) / 2)
        quantile = small / 2 if small >= P.small_probability else (1 + small) / 2
        cumulative, steps = 0.0, -0.5
        for s in range(SIZES):
            cumulative += probabilities[s]
            steps += 1 - clip((cumulative - quantile) / (probabilities[s] + 1e-12), 0, 1)
        size_m, variance_m2 = SMALLEST_M + steps * STEP_M, 0.0
        for s in range(SIZES):
            variance_m2 += probabilities[s] * square(SMALLEST_M + s * STEP_M - size_m)
        self.size_sd_m = sqrt(variance_m2)
        return size_m


def sizes_m(
    list people, double camera_height_m, double camera_sd_m, double pitch_sd_rad,
    double scale_sd_share,
):
    """Estimates everyone's size. `scale_sd_share` is the relative error of the vehicle's speed."""
    cdef SizeEvidence person
    cdef double[TILTS] tilts, posterior
    steepest = STEEPEST_SLOPE + 2 * pitch_sd_rad
    for t in range(TILTS):
        tilts[t] = (2.0 * t / (TILTS - 1) - 1) * steepest
        posterior[t] = log(tilt_prior(tilts[t], pitch_sd_rad))
    for person in people:
        person.weigh(tilts, camera_height_m, camera_sd_m, scale_sd_share)
        for t in range(TILTS):
            posterior[t] += log(person.marginal[t])
    likeliest = -INFINITY
    for t in range(TILTS):
        likeliest = max(likeliest, posterior[t])
    for t in range(TILTS):
        posterior[t] = exp(posterior[t] - likeliest)
    normalise(posterior, TILTS)
    return [person.estimate_m(posterior) for person in people]


def usual_size_m(posture):
    """The prior size for the likeliest posture."""
    upright, low, lying = posture
    return P.adult_m if upright >= max(low, lying) else P.low_m if low > lying else P.lying_m


cdef double upright_prior(double stature_m) noexcept:
    child = normal_density(stature_m - P.child_m, P.small_sd_m)
    adult = normal_density(stature_m - P.adult_m, P.adult_sd_m)
    return P.child_share * child + (1 - P.child_share) * adult


cdef double size_prior(double size_m, const double *posture) noexcept:
    return (
        posture[0] * upright_prior(size_m)
        + posture[1] * normal_density(size_m - P.low_m, P.small_sd_m)
        + posture[2] * normal_density(size_m - P.lying_m, P.small_sd_m)
    )


cdef double tilt_prior(double tilt, double pitch_sd_rad) noexcept:
    """The ground is mostly level, but a hill or hard braking sometimes tilts it."""
    level = normal_density(tilt, hypot(P.level_sd_slope, pitch_sd_rad))
    hill = normal_density(tilt, hypot(P.hill_sd_slope, pitch_sd_rad))
    return (1 - P.uneven_share) * level + P.uneven_share * hill
