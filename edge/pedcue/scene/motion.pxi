# Where someone is and how they move: one Kalman filter for each way of moving, which interact.
#
# Everyone is placed as if they were ADULT_M tall, so that a change of mind about their stature
# never looks like movement. Errors that last, the vehicle's and the boxes', are part of the state:
# more frames do not average them away.

cdef enum:
    X, Y  # forward and left of the camera
    VX, VY  # their own velocity over the ground
    GAIN  # how many of this track's metres the vehicle covers for each that it is thought to
    # Errors, each in its own deviations: of speed, aim and yaw rate, and of a box's size and place.
    SPEED, HEADING, TURN, TALL, ASIDE
    STATES

cdef enum:
    MODES = 7

# The modes: stands; walks along, to the left, to the right; rides or runs in the same ways.
MODES_LEFTWARD = (0, 0, 1, -1, 0, 1, -1)
cdef int[MODES] LEFTWARD = MODES_LEFTWARD

cdef double RIDING_MPS = 3.6, RIDING_SD_MPS = 1.4
cdef double[MODES] RIDERS_SHARES = [0.15, 0.1, 0.03, 0.03, 0.49, 0.1, 0.1]
cdef double RUNNING_SHARE = 0.02
cdef double PACE_LASTS_S = 8.0
cdef double SPEED_DRIFT_M2_S3 = 1.0
cdef double SPEED_ERROR_LASTS_S = 1.0, HEADING_ERROR_LASTS_S = 5.0, TURN_ERROR_LASTS_S = 0.6
cdef double STATURE_SD = 0.13
cdef double OUTLIER_DEVIATIONS_SQUARED = 9.0
# Any one box may be wrong, so it leaves every way of moving this much of its odds.
cdef double WILD_BOX = 0.05
cdef double FACING_SHARPNESS = 2.5, FACING_ASTRAY = 0.15
cdef double LOBE_MEAN = np.i0(FACING_SHARPNESS)  # of exp(sharpness * cos) round the circle


cdef struct Gaussian:
    double mean[STATES]
    double covariance[STATES][STATES]


@cython.final
cdef class Dynamics:
    """The tables that follow from the priors: each mode's velocity, and how common it is."""

    cdef double means[MODES][STATES]
    cdef double variances[MODES][STATES]
    cdef double walkers_shares[MODES]
    cdef double keeps_on_s, box_errors_last_s

    def __init__(self, priors):
        habits = priors.habits
        cdef double pace = habits.pace_mps
        along, across = (pace, 0.15), (pace / 2.5, habits.pace_sd_mps)
        fast_along, fast_across = (1.3 * RIDING_MPS, 0.3), (RIDING_SD_MPS, RIDING_SD_MPS)
        sds = [(0.1, 0.08), along, across, across, fast_along, fast_across, fast_across]
        paces = [pace] * 4 + [RIDING_MPS] * 3
        for m in range(MODES):
            self.means[m][VY] = LEFTWARD[m] * paces[m]
            self.variances[m][VX], self.variances[m][VY] = square(sds[m][0]), square(sds[m][1])
        moving = [habits.walks_along, habits.crosses / 2, habits.crosses / 2]
        walking = [share * (1 - RUNNING_SHARE) for share in moving]
        running = [share * RUNNING_SHARE for share in moving]
        shares = [habits.stands] + walking + running
        self.walkers_shares = shares
        self.keeps_on_s, self.box_errors_last_s = habits.keeps_on_s, priors.boxes.lasting_s


cdef struct Transition:  # from one look to the next; the same for everyone
    Travel travel
    double switching  # the share of people who take up a new way of moving
    double kept[STATES]  # of each state's distance from its mode's mean
    double cos, sin
    double speed_sd_mps, yaw_sd, rate_sd, lever_m


cdef Transition transition_of(Travel travel, const Vehicle *vehicle, Dynamics dynamics) noexcept:
    cdef Transition step
    dt_s = travel.dt_s
    step.travel, step.switching = travel, -expm1(-dt_s / dynamics.keeps_on_s)
    speed_s = max(SPEED_ERROR_LASTS_S, 2 * square(vehicle.speed_sd_mps) / SPEED_DRIFT_M2_S3)
    step.kept[X] = step.kept[Y] = step.kept[GAIN] = 1
    step.kept[VX] = step.kept[VY] = exp(-dt_s / PACE_LASTS_S)
    step.kept[SPEED] = exp(-dt_s / speed_s)
    step.kept[HEADING] = exp(-dt_s / HEADING_ERROR_LASTS_S)
    step.kept[TURN] = exp(-dt_s / TURN_ERROR_LASTS_S)
    step.kept[TALL] = step.kept[ASIDE] = exp(-dt_s / dynamics.box_errors_last_s)
    step.cos, step.sin = cos(travel.turn - travel.swing), sin(travel.turn - travel.swing)
    step.speed_sd_mps, step.yaw_sd = vehicle.speed_sd_mps, vehicle.yaw_sd
    step.rate_sd, step.lever_m = vehicle.rate_sd, vehicle.lever_m
    return step


cdef inline void drive(double *state, const Transition *step, double ahead_m) noexcept:
    """The vehicle drives on, and everything swings the other way as it turns.

    Linear in the state, so it serves for the rows of a covariance too.
    """
    dt_s, distance_m, vx, vy = step.travel.dt_s, step.travel.distance_m, state[VX], state[VY]
    x = state[X] + dt_s * (vx - step.speed_sd_mps * state[SPEED]) - distance_m * state[GAIN]
    y = state[Y] + dt_s * vy
    y += distance_m * (step.yaw_sd * state[HEADING] - step.travel.turn / 2 * state[GAIN])
    state[X] = step.cos * x + step.sin * y
    state[Y] = step.cos * y - step.sin * x + dt_s * step.rate_sd * ahead_m * state[TURN]
    state[VX] = step.cos * vx + step.sin * vy
    state[VY] = step.cos * vy - step.sin * vx


cdef void drive_covariance(Gaussian *state, const Transition *step, double ahead_m) noexcept:
    """F P F', as F applied to the rows, and then to the rows of the transpose."""
    for i in range(STATES):
        drive(state.covariance[i], step, ahead_m)
    for i in range(STATES):
        for j in range(i):
            swapped = state.covariance[i][j]
            state.covariance[i][j] = state.covariance[j][i]
            state.covariance[j][i] = swapped
    for i in range(STATES):
        drive(state.covariance[i], step, ahead_m)


cdef struct Innovation:  # of a distance and of a place across the line of sight, in that order
    double error[2]
    double inverse[2][2]  # of its covariance
    double cross[2][STATES]  # its covariance with the state
    double deviations_squared, determinant


cdef void innovate(const Gaussian *state, Place place, double lasting, Innovation *out) noexcept:
    """`lasting` is the share of a box's variance that TALL and ASIDE stand for."""
    cdef double[2] each, expected, of_x, of_across
    for i in range(STATES):
        observe(state.covariance[i], place, lasting, each)
        out.cross[0][i], out.cross[1][i] = each[0], each[1]
    observe(state.mean, place, lasting, expected)
    observe(out.cross[0], place, lasting, of_x)
    observe(out.cross[1], place, lasting, of_across)
    xx = of_x[0] + (1 - lasting) * square(place.x_sd)
    yy = of_across[1] + (1 - lasting) * square(place.across_sd)
    xy = of_across[0]
    out.determinant = xx * yy - xy * xy
    out.inverse[0][0], out.inverse[1][1] = yy / out.determinant, xx / out.determinant
    out.inverse[0][1] = out.inverse[1][0] = -xy / out.determinant
    out.error[0], out.error[1] = place.x - expected[0], -expected[1]
    out.deviations_squared = 0
    for a in range(2):
        for b in range(2):
            out.deviations_squared += out.error[a] * out.inverse[a][b] * out.error[b]


cdef inline void observe(const double *state, Place place, double lasting, double *out) noexcept:
    """What a box would show: the distance, and how far they are left of its line of sight."""
    out[0] = state[X] + sqrt(lasting) * place.x_sd * state[TALL]
    out[1] = state[Y] - place.bearing * state[X] + sqrt(lasting) * place.across_sd * state[ASIDE]


cdef void correct(Gaussian *state, const Innovation *new, double trust) noexcept:
    for i in range(STATES):
        by_x = trust * (new.cross[0][i] * new.inverse[0][0] + new.cross[1][i] * new.inverse[1][0])
        by_y = trust * (new.cross[0][i] * new.inverse[0][1] + new.cross[1][i] * new.inverse[1][1])
        state.mean[i] += by_x * new.error[0] + by_y * new.error[1]
        # One half and its mirror, so that rounding cannot make it lopsided.
        for j in range(i + 1):
            state.covariance[i][j] -= by_x * new.cross[0][j] + by_y * new.cross[1][j]
            state.covariance[j][i] = state.covariance[i][j]


@cython.final
cdef class Motion:
    cdef Gaussian modes[MODES]
    cdef readonly double chances[MODES]
    cdef double pictured[MODES]  # the chances by the picture alone
    cdef Gaussian blended  # over all modes
    cdef double gain_prior, gain_prior_variance  # before any box is measured

    @property
    def vy_mps(self):
        """Of each mode, as is its variance."""
        return [self.modes[m].mean[VY] for m in range(MODES)]

    @property
    def vy_variance(self):
        return [self.modes[m].covariance[VY][VY] for m in range(MODES)]

    cdef void start(self, Place place, const Vehicle *vehicle, Dynamics dynamics) noexcept:
        """Vague about where they are, until `measure` is given their first box."""
        x, y = place.x, place.x * place.bearing
        self.gain_prior = 1
        self.gain_prior_variance = square(STATURE_SD) + square(vehicle.scale_sd)
        for m in range(MODES):
            mode = &self.modes[m]
            for i in range(STATES):
                mode.mean[i] = dynamics.means[m][i]
                mode.covariance[i][i] = 1 if i >= SPEED else dynamics.variances[m][i]
            mode.mean[X], mode.mean[Y], mode.mean[GAIN] = x, y, self.gain_prior
            mode.covariance[X][X] = mode.covariance[Y][Y] = x * x + y * y
            mode.covariance[GAIN][GAIN] = self.gain_prior_variance
            self.chances[m] = self.pictured[m] = 1.0 / MODES
        self.blended = self.modes[0]

    cdef void predict(self, const Transition *step, Dynamics dynamics, bint held) noexcept:
        """Someone who is `held` is taken to stay where they are on the ground."""
        ahead_m = self.blended.mean[X]
        for m in range(MODES):
            mode = &self.modes[m]
            self.mix(m, step.switching, dynamics)
            if held:
                self.hold(m)
            else:
                self.relax(m, step.kept, dynamics)
                drive_covariance(mode, step, ahead_m)
            drive(mode.mean, step, ahead_m)
            mode.mean[Y] -= step.travel.turn * step.lever_m
        self.blend()

    cdef void mix(self, int m, double switching, Dynamics dynamics) noexcept:
        """Takes in those who switch to this mode: at its velocity, from where they are."""
        cdef double[STATES] gap, carried
        mode, arriving = &self.modes[m], switching * self.pictured[m]
        self.chances[m] = (1 - switching) * self.chances[m] + arriving + 1e-12
        weight = arriving / self.chances[m]
        for i in range(STATES):
            carried[i] = 0 if i == VX or i == VY else 1
            gap[i] = carried[i] * self.blended.mean[i] + dynamics.means[m][i] - mode.mean[i]
            mode.mean[i] += weight * gap[i]
        for i in range(STATES):
            for j in range(STATES):
                stays = mode.covariance[i][j] + weight * gap[i] * gap[j]
                arrives = carried[i] * carried[j] * self.blended.covariance[i][j]
                mode.covariance[i][j] = (1 - weight) * stays + weight * arrives
            mode.covariance[i][i] += weight * dynamics.variances[m][i]

    cdef void relax(self, int m, const double *kept, Dynamics dynamics) noexcept:
        """Velocities and errors drift back to what is usual for the mode."""
        mode = &self.modes[m]
        for i in range(STATES):
            mode.mean[i] = dynamics.means[m][i] + kept[i] * (mode.mean[i] - dynamics.means[m][i])
            for j in range(STATES):
                mode.covariance[i][j] *= kept[i] * kept[j]
            usual = 1.0 if i >= SPEED else dynamics.variances[m][i]
            mode.covariance[i][i] += usual * (1 - square(kept[i]))

    cdef void hold(self, int m) noexcept:
        self.modes[m] = self.blended
        for i in range(STATES):
            if i != X and i != Y and i != GAIN:
                self.modes[m].mean[i] = 0

    cdef void picture(
        self, const double *body, double bearing, double riding, Dynamics dynamics
    ) noexcept:
        """The picture's word is one piece of evidence, which each look revises.

        `body` is the probability of each view yaw.
        """
        cdef double shares[MODES]
        turn = M_PI + atan(bearing)
        along = left = right = 0.0
        for b in range(YAW_BINS):
            ahead = exp(FACING_SHARPNESS * (BIN_COS[b] * cos(turn) - BIN_SIN[b] * sin(turn)))
            leftward = exp(FACING_SHARPNESS * (BIN_SIN[b] * cos(turn) + BIN_COS[b] * sin(turn)))
            along += body[b] * (ahead + 1 / ahead) / 2 / LOBE_MEAN
            left += body[b] * leftward / LOBE_MEAN
            right += body[b] / leftward / LOBE_MEAN
        cdef double[MODES] fits = [1, along, left, right, along, left, right]
        for m in range(MODES):
            shares[m] = (1 - riding) * dynamics.walkers_shares[m] + riding * RIDERS_SHARES[m]
            shares[m] *= FACING_ASTRAY + (1 - FACING_ASTRAY) * fits[m]
        normalise(shares, MODES)
        for m in range(MODES):
            self.chances[m] *= shares[m] / self.pictured[m]
            self.pictured[m] = shares[m]
        normalise(self.chances, MODES)

    cdef void measure(self, Place place, double lasting) noexcept:
        cdef Innovation innovations[MODES]
        cdef double surprises[MODES]
        nearest = least = INFINITY
        for m in range(MODES):
            innovate(&self.modes[m], place, lasting, &innovations[m])
            nearest = min(nearest, innovations[m].deviations_squared)
        # A box that no way of moving explains is more likely wrong than all of them.
        trust = 1 / max(nearest / OUTLIER_DEVIATIONS_SQUARED, 1)
        for m in range(MODES):
            new = &innovations[m]
            correct(&self.modes[m], new, trust)
            surprises[m] = trust * (new.deviations_squared + log(new.determinant)) / 2
            least = min(least, surprises[m])
        for m in range(MODES):
            self.chances[m] *= exp(least - surprises[m]) + WILD_BOX
        normalise(self.chances, MODES)
        self.blend()

    cdef (double, double) gain_shown(self) noexcept:
        """What the boxes alone have said of GAIN: its mean and its deviation."""
        variance = self.blended.covariance[GAIN][GAIN]
        shift = self.blended.mean[GAIN] - self.gain_prior
        learned = max(1 - variance / self.gain_prior_variance, 0.01)
        return self.gain_prior + shift / learned, sqrt(variance / learned)

    cdef void assume_gain(self, double gain) noexcept:
        """Moves every state to where it would be, had GAIN started from this value."""
        shift = (gain - self.gain_prior) / self.gain_prior_variance
        for m in range(MODES):
            for i in range(STATES):
                self.modes[m].mean[i] += self.modes[m].covariance[i][GAIN] * shift
        self.gain_prior = gain
        self.blend()

    cdef void slide(self, double factor) noexcept:
        """Along the line of sight, so that bearing and time to contact stay."""
        for m in range(MODES):
            mode = &self.modes[m]
            for i in range(X, Y + 1):
                mode.mean[i] *= factor
                for j in range(STATES):
                    mode.covariance[i][j] *= factor
                    mode.covariance[j][i] *= factor

    cdef void blend(self) noexcept:
        cdef Gaussian blended
        cdef double gap[STATES]
        for i in range(STATES):
            blended.mean[i] = 0
            for m in range(MODES):
                blended.mean[i] += self.chances[m] * self.modes[m].mean[i]
            for j in range(STATES):
                blended.covariance[i][j] = 0
        for m in range(MODES):
            mode, chance = &self.modes[m], self.chances[m]
            for i in range(STATES):
                gap[i] = mode.mean[i] - blended.mean[i]
            for i in range(STATES):
                for j in range(STATES):
                    blended.covariance[i][j] += chance * (mode.covariance[i][j] + gap[i] * gap[j])
        self.blended = blended

    cdef inline double distance(self) noexcept:
        return max(self.blended.mean[X], NEAREST_M)

    cdef inline double bearing(self) noexcept:
        """In radians to the left."""
        return atan2(self.blended.mean[Y], self.blended.mean[X])


# Rows: the product of one with a state is some linear function of it.
cdef struct Row:
    double of[STATES]


cdef Row zero_row() noexcept:
    cdef Row row
    for i in range(STATES):
        row.of[i] = 0
    return row


cdef Row driving_row(double speed_mps, double speed_sd_mps) noexcept:
    """The speed at which the vehicle closes the gap."""
    row = zero_row()
    row.of[GAIN], row.of[SPEED] = speed_mps, speed_sd_mps
    return row


cdef Row closing_row(double speed_mps, double speed_sd_mps) noexcept:
    """The speed at which the vehicle and the person close it together."""
    row = driving_row(speed_mps, speed_sd_mps)
    row.of[VX] = -1
    return row


cdef double mean_along(const Row *row, const Gaussian *state) noexcept:
    total = 0.0
    for i in range(STATES):
        total += row.of[i] * state.mean[i]
    return total


cdef double sd_along(const Row *row, const Gaussian *state) noexcept:
    variance = 0.0
    for i in range(STATES):
        if row.of[i]:
            for j in range(STATES):
                variance += row.of[i] * state.covariance[i][j] * row.of[j]
    return sqrt(fabs(variance))
