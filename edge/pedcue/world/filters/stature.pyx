"""How tall people are, which fixes how far away they are.

Apparent size gives distance if the stature is known, and the feet give it if the ground is level.
Neither is known. So a grid weighs each person's stature jointly with one tilt of the ground under
them all: a crowd of adults reveals a slope, and a child stands out against it.
"""

cimport cython
from libc.math cimport INFINITY, exp, fabs, hypot, log, sqrt

from pedcue.world.numerics cimport clip, normal_density, normalise, square

from msgspec.structs import asdict

from pedcue.world.parameters import PARAMETERS


cdef enum:
    STATURES = 25
    TILTS = 25

cdef struct Constants:
    double adult_m, adult_sd_m, child_m, child_sd_m, child_share, shortest_m, step_m
    double level_sd_slope, hill_sd_slope, hill_share, steepest_slope, steepest_pitch_sds
    double uneven_sd_slope, kerb_sd_m, feet_floor_density, gain_floor_density, negligible_sds

cdef Constants P = asdict(PARAMETERS.stature)


@cython.final
cdef class Footing:
    """What is known of one person, who is `x_m` ahead if they are an adult.

    `feet_slope` points down at their feet. `gain` is how fast they near, over the vehicle's speed:
    it is 1 for an adult, and more for a child.
    """

    cdef double x_m, feet_slope, feet_sd_slope, gain, gain_sd
    cdef double joint[STATURES][TILTS]
    cdef double marginal[TILTS]

    def __init__(
        self, double x_m, double feet_slope, double feet_sd_slope, double gain, double gain_sd
    ):
        self.x_m, self.feet_slope, self.feet_sd_slope = x_m, feet_slope, feet_sd_slope
        self.gain, self.gain_sd = gain, gain_sd

    cdef void weigh(self, const double *tilts, double camera_m, double scale_sd_share) noexcept:
        """Fills the tables with each stature's prior times the likelihood."""
        kerb_sd = P.kerb_sd_m / self.x_m
        sd = sqrt(square(P.uneven_sd_slope) + square(kerb_sd) + square(self.feet_sd_slope))
        gain_sd = hypot(self.gain_sd, scale_sd_share)
        for t in range(TILTS):
            self.marginal[t] = 0
        for s in range(STATURES):
            stature_m = P.shortest_m + s * P.step_m
            scale = stature_m / P.adult_m
            gain_fit = normal_density(self.gain - 1 / scale, gain_sd) + P.gain_floor_density
            weight = stature_prior(stature_m) * gain_fit
            implied_tilt = self.feet_slope - camera_m / (self.x_m * scale)
            for t in range(TILTS):
                error, fit = implied_tilt - tilts[t], P.feet_floor_density
                if fabs(error) < P.negligible_sds * sd:
                    fit += normal_density(error, sd)
                self.joint[s][t] = weight * fit
                self.marginal[t] += weight * fit

    cdef double median_m(self, const double *tilt_probabilities) noexcept:
        """The median, since the mean of a child and an adult would be right for neither."""
        cdef double weights[TILTS]
        for t in range(TILTS):
            weights[t] = tilt_probabilities[t] / self.marginal[t]
        cumulative, steps = 0.0, -0.5
        for s in range(STATURES):
            probability = 0.0
            for t in range(TILTS):
                probability += self.joint[s][t] * weights[t]
            cumulative += probability
            steps += 1 - clip((cumulative - 0.5) / (probability + 1e-12), 0, 1)
        return P.shortest_m + steps * P.step_m


def statures_m(list footings, double camera_height_m, double pitch_sd_rad, double scale_sd_share):
    """Everyone's stature. `scale_sd_share` is by how much the vehicle's speed may be out."""
    cdef Footing footing
    cdef double[TILTS] tilts, posterior
    steepest = P.steepest_slope + P.steepest_pitch_sds * pitch_sd_rad
    for t in range(TILTS):
        tilts[t] = (2.0 * t / (TILTS - 1) - 1) * steepest
        posterior[t] = log(tilt_prior(tilts[t], pitch_sd_rad))
    for footing in footings:
        footing.weigh(tilts, camera_height_m, scale_sd_share)
        for t in range(TILTS):
            posterior[t] += log(footing.marginal[t])
    likeliest = -INFINITY
    for t in range(TILTS):
        likeliest = max(likeliest, posterior[t])
    for t in range(TILTS):
        posterior[t] = exp(posterior[t] - likeliest)
    normalise(posterior, TILTS)
    return [footing.median_m(posterior) for footing in footings]


cdef double stature_prior(double stature_m) noexcept:
    child = normal_density(stature_m - P.child_m, P.child_sd_m)
    adult = normal_density(stature_m - P.adult_m, P.adult_sd_m)
    return P.child_share * child + (1 - P.child_share) * adult


cdef double tilt_prior(double tilt, double pitch_sd_rad) noexcept:
    """Mostly level, and sometimes a hill or hard braking."""
    level = normal_density(tilt, hypot(P.level_sd_slope, pitch_sd_rad))
    hill = normal_density(tilt, hypot(P.hill_sd_slope, pitch_sd_rad))
    return (1 - P.hill_share) * level + P.hill_share * hill
