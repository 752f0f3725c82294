# How tall people are, which fixes how far away they are.
#
# A box's height gives distance if the stature is known; the feet give it if the ground is level.
# Neither is. So every pairing of a stature for each person with one tilt of the ground under them
# all is weighed: a crowd of adults reveals a slope, and a child stands out against it.

cdef double ADULT_M = 1.7
globals()["ADULT_M"] = ADULT_M  # for Python too

cdef enum:
    STATURES = 25
    TILTS = 25

cdef double SHORTEST_M = 0.8, STATURE_STEP_M = 0.05
cdef double CHILD_SHARE = 0.12
cdef double LOWEST_CAMERA_M = 0.6, HIGHEST_CAMERA_M = 2.5
cdef double HILL = 0.06, LYING_M = 0.4
cdef double KERB_SD_M = 0.1
cdef double UNEVEN_SD = 0.006  # of the slope to one person's feet, around the tilt that all share
# Likelihood, per unit of slope, left for feet that are hidden or up some steps.
cdef double OFF_THE_GROUND = 0.3
cdef double NEGLIGIBLE_DEVIATIONS = 10


cdef double stature_prior(double stature_m) noexcept:
    child, adult = normal_density(stature_m - 1.25, 0.2), normal_density(stature_m - ADULT_M, 0.09)
    return CHILD_SHARE * child + (1 - CHILD_SHARE) * adult


cdef double tilt_at(int step, const Vehicle *vehicle) noexcept:
    return (2.0 * step / (TILTS - 1) - 1) * (0.08 + 2 * vehicle.pitch_sd)


@cython.final
cdef class Footing:
    """What one person says of their stature and of the ground."""

    cdef double joint[STATURES][TILTS]
    cdef double evidence[TILTS]  # over all statures

    cdef void weigh(
        self, double x_m, double feet, double feet_sd, double gain, double gain_sd,
        const Vehicle *vehicle,
    ) noexcept:
        """For someone placed as if they were ADULT_M tall. `feet` is a downward slope, and `gain`
        how fast they near, over the vehicle's speed: only at the true scale is that 1."""
        cdef double tilts[TILTS]
        for t in range(TILTS):
            tilts[t] = tilt_at(t, vehicle)
        sd = sqrt(square(UNEVEN_SD) + square(KERB_SD_M / x_m) + square(feet_sd))
        gain_sd = hypot(gain_sd, vehicle.scale_sd)
        for s in range(STATURES):
            stature_m = SHORTEST_M + s * STATURE_STEP_M
            scale = stature_m / ADULT_M
            prior = stature_prior(stature_m) * (normal_density(gain - 1 / scale, gain_sd) + 1e-3)
            implied_tilt = feet - vehicle.camera_height_m / (x_m * scale)
            for t in range(TILTS):
                error, fit = implied_tilt - tilts[t], OFF_THE_GROUND
                if fabs(error) < NEGLIGIBLE_DEVIATIONS * sd:
                    fit += normal_density(error, sd)
                self.joint[s][t] = prior * fit
                self.evidence[t] += prior * fit

    cdef double stature_m(self, const double *tilt_chances) noexcept:
        """The median, since a mean of child and adult would be right for neither."""
        cdef double weights[TILTS]
        for t in range(TILTS):
            weights[t] = tilt_chances[t] / self.evidence[t]
        shorter, steps = 0.0, -0.5
        for s in range(STATURES):
            chance = 0.0
            for t in range(TILTS):
                chance += self.joint[s][t] * weights[t]
            shorter += chance
            steps += 1 - clip((shorter - 0.5) / (chance + 1e-12), 0, 1)
        return SHORTEST_M + steps * STATURE_STEP_M


cdef void weigh_tilts(list footings, const Vehicle *vehicle, double *chances):
    cdef Footing footing
    # Mostly level, sometimes a hill or hard braking.
    level_sd, hill_sd = hypot(0.006, vehicle.pitch_sd), hypot(0.035, vehicle.pitch_sd)
    for t in range(TILTS):
        tilt = tilt_at(t, vehicle)
        chances[t] = log(0.8 * normal_density(tilt, level_sd) + 0.2 * normal_density(tilt, hill_sd))
    for footing in footings:
        for t in range(TILTS):
            chances[t] += log(footing.evidence[t])
    likeliest = -INFINITY
    for t in range(TILTS):
        likeliest = max(likeliest, chances[t])
    for t in range(TILTS):
        chances[t] = exp(chances[t] - likeliest)
    normalise(chances, TILTS)


cdef double off_the_ground(Box outline, const Vehicle *vehicle) noexcept:
    """From 0 to 1: how far a box is from where anyone of its size could stand."""
    low_m = vehicle.camera_height_m or LOWEST_CAMERA_M
    high_m = vehicle.camera_height_m or HIGHEST_CAMERA_M
    # The extremes: someone tall whose legs are hidden, and someone who lies on the ground.
    highest = (0.75 * low_m - 0.5) * height_of(outline)
    lowest = high_m / LYING_M * height_of(outline)
    beyond = max(highest - outline.bottom, outline.bottom - lowest) - 1.5 * vehicle.pitch_sd
    return clip(beyond / HILL - 0.7, 0, 1)
