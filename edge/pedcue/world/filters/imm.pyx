"""Where someone is and how they move: an interacting multiple model (IMM) filter.

docs/reference/filter.md has the equations. The state is in the vehicle's frame, with no camera.
"""

cimport cython
from libc.math cimport INFINITY, NAN, cos, exp, expm1, log, sin, sqrt

from pedcue.world.numerics cimport normalise, square

from msgspec.structs import asdict

from pedcue.world import parameters
from pedcue.world.parameters import COMMON, PARAMETERS

MODES_LEFTWARD = (0, 0, 1, -1, 0, 1, -1)


cdef struct Constants:
    double facing_astray_share, walk_lasts_s, heading_bias_s, least_gain_factor
    double flow_bias_s, outlier_sds, gross_error_share

cdef Constants P = asdict(PARAMETERS.imm) | asdict(COMMON)
cdef double ACCELERATION_SD_MPS2 = PARAMETERS.odometry.acceleration_sd_mps2
cdef double KNOWN_VELOCITY_SD_MPS = PARAMETERS.orientation.walking_mps / 2


@cython.final
cdef class PositionFix:
    """A sensor's measurement: how far away someone is from it, on a bearing to the left.

    Of the variance of each error, `bias_share` is a bias that carries over to the next fix.
    """

    def __init__(
        self, double from_x_m, double from_y_m, double bearing_rad, double range_m,
        double range_sd_m, double across_sd_m, double bias_share,
    ):
        self.from_x_m, self.from_y_m = from_x_m, from_y_m
        self.bearing_rad, self.cos, self.sin = bearing_rad, cos(bearing_rad), sin(bearing_rad)
        self.range_m, self.range_sd_m, self.across_sd_m = range_m, range_sd_m, across_sd_m
        self.bias_share = bias_share

    @property
    def place_m(self):
        return self.from_x_m + self.range_m * self.cos, self.from_y_m + self.range_m * self.sin

    def shift(self, double x_m, double y_m):
        """Moves the fix by the distance that the person has gone since it was taken."""
        self.from_x_m, self.from_y_m = self.from_x_m + x_m, self.from_y_m + y_m


@cython.final
cdef class Dynamics:
    """The mean and variance of each mode's velocity, and each mode's prior probability."""

    def __init__(self, behaviour, double sensor_bias_s):
        p, spread_share = PARAMETERS.imm, behaviour.pace_sd_mps / behaviour.pace_mps
        paces_mps = [0] + [behaviour.pace_mps] * 3 + [p.riding_mps] * 3
        for m in range(MODES):
            pace_mps, leftward = paces_mps[m], MODES_LEFTWARD[m]
            vx_sd_mps = max(pace_mps * (spread_share if leftward else 1), COMMON.still_sd_mps)
            vy_sd_mps = pace_mps * (spread_share if leftward else p.sway_share)
            self.means[m][VY] = leftward * pace_mps
            self.variances[m][VX] = square(vx_sd_mps)
            self.variances[m][VY] = square(max(vy_sd_mps, COMMON.still_sd_mps))
        self.walkers_shares = _shares(behaviour, p.running_share)
        self.riders_shares = _shares(behaviour, 1 - p.wheeling_share)
        self.sojourn_s, self.sensor_bias_s = behaviour.sojourn_s, sensor_bias_s


def _shares(behaviour, double fast_share):
    """The prior of each mode, if `fast_share` of those who move go at a rider's pace."""
    ways = [behaviour.walks_along, behaviour.crosses / 2, behaviour.crosses / 2]
    moving = [way * share for share in (1 - fast_share, fast_share) for way in ways]
    return [behaviour.stands, *moving]


@cython.final
cdef class Transition:
    """The motion model for one step between detection cycles, shared by a camera's tracks.

    The vehicle drives `distance_m` and turns left by `turn_rad`, about an axle that is `lever_m`
    behind the bumper. `realigned_rad` is by how much the estimate of the camera's yaw has grown.
    """

    def __init__(
        self, Dynamics dynamics, *, double dt_s, double distance_m, double turn_rad,
        double realigned_rad, double lever_m, double camera_x_m,
        double speed_sd_mps, double heading_sd_rad, double yaw_rate_sd_radps,
    ):
        self.dynamics, self.dt_s, self.distance_m = dynamics, dt_s, distance_m
        self.turn_rad, self.camera_x_m = turn_rad, camera_x_m
        self.sidestep_m = turn_rad * lever_m + realigned_rad * camera_x_m
        self.cos, self.sin = cos(turn_rad - realigned_rad), sin(turn_rad - realigned_rad)
        self.speed_sd_mps, self.heading_sd_rad = speed_sd_mps, heading_sd_rad
        self.yaw_rate_sd_radps = yaw_rate_sd_radps

        self.switching = -expm1(-dt_s / dynamics.sojourn_s)
        # A vehicle's speed changes only so fast, so a large error in it must be a slow one.
        change_s = speed_sd_mps / ACCELERATION_SD_MPS2
        speed_bias_s = P.flow_bias_s + 2 * square(change_s) / P.flow_bias_s
        self.kept[X] = self.kept[Y] = self.kept[GAIN] = 1
        self.kept[VX] = self.kept[VY] = exp(-dt_s / P.walk_lasts_s)
        self.kept[SPEED_BIAS] = exp(-dt_s / speed_bias_s)
        self.kept[HEADING_BIAS] = exp(-dt_s / P.heading_bias_s)
        self.kept[TURN_BIAS] = exp(-dt_s / P.flow_bias_s)
        self.kept[RANGE_BIAS] = self.kept[ACROSS_BIAS] = exp(-dt_s / dynamics.sensor_bias_s)


cdef inline void move(double *state, Transition step, double ahead_m) noexcept:
    """F x: the person and the vehicle move on, and the axes turn with the vehicle."""
    dt_s, distance_m, vx, vy = step.dt_s, step.distance_m, state[VX], state[VY]
    x = state[X] + dt_s * (vx - step.speed_sd_mps * state[SPEED_BIAS]) - distance_m * state[GAIN]
    y = state[Y] + dt_s * vy
    y += distance_m * (step.heading_sd_rad * state[HEADING_BIAS] - step.turn_rad / 2 * state[GAIN])
    misturned_m = dt_s * step.yaw_rate_sd_radps * ahead_m * state[TURN_BIAS]
    state[X] = step.cos * x + step.sin * y
    state[Y] = step.cos * y - step.sin * x + misturned_m
    state[VX] = step.cos * vx + step.sin * vy
    state[VY] = step.cos * vy - step.sin * vx


cdef void move_covariance(Gaussian *state, Transition step, double ahead_m) noexcept:
    """F P F', as F applied to the rows, and then to the rows of the transpose."""
    for i in range(STATES):
        move(state.covariance[i], step, ahead_m)
    for i in range(STATES):
        for j in range(i):
            swapped = state.covariance[i][j]
            state.covariance[i][j] = state.covariance[j][i]
            state.covariance[j][i] = swapped
    for i in range(STATES):
        move(state.covariance[i], step, ahead_m)


cdef struct Innovation:  # of the range, and of the offset from the line of sight
    double error[2]
    double inverse[2][2]  # of its covariance S
    double cross[2][STATES]  # H P
    double mahalanobis_squared, determinant


cdef inline void observe(const double *state, PositionFix fix, double *out) noexcept:
    """H x."""
    bias = sqrt(fix.bias_share)
    out[0] = fix.cos * state[X] + fix.sin * state[Y] + bias * fix.range_sd_m * state[RANGE_BIAS]
    out[1] = fix.cos * state[Y] - fix.sin * state[X] + bias * fix.across_sd_m * state[ACROSS_BIAS]


cdef void innovate(const Gaussian *state, PositionFix fix, Innovation *out) noexcept:
    cdef double[2] column, expected, of_x, of_across
    for i in range(STATES):
        observe(state.covariance[i], fix, column)
        out.cross[0][i], out.cross[1][i] = column[0], column[1]
    observe(state.mean, fix, expected)
    observe(out.cross[0], fix, of_x)
    observe(out.cross[1], fix, of_across)
    xx = of_x[0] + (1 - fix.bias_share) * square(fix.range_sd_m)
    yy = of_across[1] + (1 - fix.bias_share) * square(fix.across_sd_m)
    xy = of_across[0]
    out.determinant = xx * yy - xy * xy
    out.inverse[0][0], out.inverse[1][1] = yy / out.determinant, xx / out.determinant
    out.inverse[0][1] = out.inverse[1][0] = -xy / out.determinant
    out.error[0] = fix.cos * fix.from_x_m + fix.sin * fix.from_y_m + fix.range_m - expected[0]
    out.error[1] = fix.cos * fix.from_y_m - fix.sin * fix.from_x_m - expected[1]
    out.mahalanobis_squared = 0
    for a in range(2):
        for b in range(2):
            out.mahalanobis_squared += out.error[a] * out.inverse[a][b] * out.error[b]


cdef void correct(Gaussian *state, const Innovation *new, double trust) noexcept:
    """The Kalman update, with its gain scaled by `trust`."""
    for i in range(STATES):
        by_x = trust * (new.cross[0][i] * new.inverse[0][0] + new.cross[1][i] * new.inverse[1][0])
        by_y = trust * (new.cross[0][i] * new.inverse[0][1] + new.cross[1][i] * new.inverse[1][1])
        state.mean[i] += by_x * new.error[0] + by_y * new.error[1]
        # One triangle is mirrored, so that rounding cannot break the symmetry.
        for j in range(i + 1):
            state.covariance[i][j] -= by_x * new.cross[0][j] + by_y * new.cross[1][j]
            state.covariance[j][i] = state.covariance[i][j]


cdef void constrain_gain(Gaussian *state) noexcept:
    """Keeps GAIN above a floor. Near 0, someone who keeps pace would be taken to stand still."""
    shift = max(P.least_gain_factor - state.mean[GAIN], 0) / state.covariance[GAIN][GAIN]
    for i in range(STATES):
        state.mean[i] += state.covariance[i][GAIN] * shift


@cython.final
cdef class Imm:
    """The filter starts with a vague position around `first`. Call `update(first)` next.

    `scale_sd_share` is by how much the vehicle's speed may be out of scale.
    """

    def __init__(self, Dynamics dynamics, PositionFix first, double scale_sd_share):
        x, y = first.place_m
        self.gain_prior_variance = square(parameters.STATURE_SD_SHARE) + square(scale_sd_share)
        for m in range(MODES):
            mode = &self.modes[m]
            for i in range(STATES):
                mode.mean[i] = dynamics.means[m][i]
                mode.covariance[i][i] = 1 if i >= SPEED_BIAS else dynamics.variances[m][i]
            mode.mean[X], mode.mean[Y], mode.mean[GAIN] = x, y, 1
            mode.covariance[X][X] = mode.covariance[Y][Y] = square(first.range_m)
            mode.covariance[GAIN][GAIN] = self.gain_prior_variance
            self.mode_probabilities[m] = self.mode_prior[m] = 1.0 / MODES
        self.combined = self.modes[0]

    def copy(self):
        cdef Imm other = Imm.__new__(Imm)
        other.modes, other.combined = self.modes, self.combined
        other.mode_probabilities, other.mode_prior = self.mode_probabilities, self.mode_prior
        other.gain_prior_variance = self.gain_prior_variance
        return other

    def predict(self, Transition step):
        ahead_m = self.combined.mean[X] - step.camera_x_m
        for m in range(MODES):
            mode = &self.modes[m]
            self.mix(m, step)
            self.decay(m, step)
            move_covariance(mode, step, ahead_m)
            move(mode.mean, step, ahead_m)
            mode.mean[Y] -= step.sidestep_m
        self.combine()

    def revise_mode_prior(
        self, Dynamics dynamics, double riding, double along, double left, double right
    ):
        """Sets the mode prior from the probability of riding and each direction's likelihood.

        It replaces the last prior, since successive pictures of one person are not independent.
        """
        cdef double prior[MODES]
        cdef double[MODES] fits = [1, along, left, right, along, left, right]
        for m in range(MODES):
            prior[m] = (1 - riding) * dynamics.walkers_shares[m]
            prior[m] += riding * dynamics.riders_shares[m]
            prior[m] *= P.facing_astray_share + (1 - P.facing_astray_share) * fits[m]
        normalise(prior, MODES)
        for m in range(MODES):
            self.mode_probabilities[m] *= prior[m] / self.mode_prior[m]
            self.mode_prior[m] = prior[m]
        normalise(self.mode_probabilities, MODES)

    def update(self, PositionFix fix):
        cdef Innovation innovations[MODES]
        cdef double costs[MODES]  # negative log likelihoods
        nearest = least = INFINITY
        for m in range(MODES):
            innovate(&self.modes[m], fix, &innovations[m])
            nearest = min(nearest, innovations[m].mahalanobis_squared)
        # A fix that no mode explains is probably an outlier.
        trust = 1 / max(nearest / square(P.outlier_sds), 1)
        for m in range(MODES):
            new = &innovations[m]
            correct(&self.modes[m], new, trust)
            constrain_gain(&self.modes[m])
            costs[m] = trust * (new.mahalanobis_squared + log(new.determinant)) / 2
            least = min(least, costs[m])
        for m in range(MODES):
            self.mode_probabilities[m] *= exp(least - costs[m]) + P.gross_error_share
        normalise(self.mode_probabilities, MODES)
        self.combine()

    def riding_probability(self, Dynamics dynamics, double riding):
        """Updates `riding`, the probability from appearance, with the velocity's likelihood."""
        state = &self.combined
        rides = walks = 1e-300
        for m in range(MODES):
            density = 1.0
            for i in range(VX, VY + 1):
                variance = dynamics.variances[m][i] + state.covariance[i][i]
                miss = state.mean[i] - dynamics.means[m][i]
                density *= exp(-square(miss) / variance / 2) / sqrt(variance)
            rides += riding * dynamics.riders_shares[m] * density
            walks += (1 - riding) * dynamics.walkers_shares[m] * density
        return rides / (rides + walks)

    def gain_likelihood(self):
        """The mean and standard deviation of GAIN that the fixes alone imply.

        The prior is divided out of each mode, since their mixture is no Gaussian.
        """
        information = shift = 0.0
        for m in range(MODES):
            weight = self.mode_probabilities[m] / self.modes[m].covariance[GAIN][GAIN]
            information += weight
            shift += weight * (self.modes[m].mean[GAIN] - 1)
        prior = 1 / self.gain_prior_variance
        learned = max(information - prior, P.gross_error_share * prior)
        return 1 + shift / learned, 1 / sqrt(learned)

    def rescale(self, double factor, double from_x_m, double from_y_m):
        """Corrects the state when all ranges from the sensor there were too small by `factor`.

        The result is as if the fixes had been right, with a GAIN that started from 1.
        """
        self.slide(factor, from_x_m, from_y_m, GAIN)
        self.gain_prior_variance *= square(factor)
        shift = (1 - factor) / self.gain_prior_variance
        for m in range(MODES):
            for i in range(STATES):
                self.modes[m].mean[i] += self.modes[m].covariance[i][GAIN] * shift
        self.combine()

    def rescale_range(self, double factor, double from_x_m, double from_y_m):
        """Scales only the position, along the line of sight from the sensor there."""
        self.slide(factor, from_x_m, from_y_m, Y)
        self.combine()

    def move_to(self, double x_m, double y_m):
        for m in range(MODES):
            self.modes[m].mean[X], self.modes[m].mean[Y] = x_m, y_m
        self.combine()

    cdef void slide(self, double factor, double from_x_m, double from_y_m, int last) noexcept:
        """Scales the states from X to `last` about the sensor's position."""
        for m in range(MODES):
            mode = &self.modes[m]
            for i in range(last + 1):
                mode.mean[i] *= factor
                for j in range(STATES):
                    mode.covariance[i][j] *= factor
                    mode.covariance[j][i] *= factor
            mode.mean[X] += (1 - factor) * from_x_m
            mode.mean[Y] += (1 - factor) * from_y_m

    cdef void mix(self, int m, Transition step) noexcept:
        """The IMM's mixing step. Whoever switches to mode `m` keeps all states but the velocity."""
        cdef double[STATES] gap, carried
        mode, arriving = &self.modes[m], step.switching * self.mode_prior[m]
        staying = (1 - step.switching) * self.mode_probabilities[m]
        self.mode_probabilities[m] = staying + arriving + 1e-12
        weight = arriving / self.mode_probabilities[m]
        for i in range(STATES):
            carried[i] = 0 if i == VX or i == VY else 1
            gap[i] = carried[i] * self.combined.mean[i] + step.dynamics.means[m][i] - mode.mean[i]
            mode.mean[i] += weight * gap[i]
        for i in range(STATES):
            for j in range(STATES):
                stays = mode.covariance[i][j] + weight * gap[i] * gap[j]
                arrives = carried[i] * carried[j] * self.combined.covariance[i][j]
                mode.covariance[i][j] = (1 - weight) * stays + weight * arrives
            mode.covariance[i][i] += weight * step.dynamics.variances[m][i]

    cdef void decay(self, int m, Transition step) noexcept:
        """Velocities and biases decay toward the mode's mean. This adds all the process noise."""
        mode, usual = &self.modes[m], &step.dynamics.means[m][0]
        for i in range(STATES):
            mode.mean[i] = usual[i] + step.kept[i] * (mode.mean[i] - usual[i])
            for j in range(STATES):
                mode.covariance[i][j] *= step.kept[i] * step.kept[j]
            variance = 1.0 if i >= SPEED_BIAS else step.dynamics.variances[m][i]
            mode.covariance[i][i] += variance * (1 - square(step.kept[i]))

    cdef void combine(self) noexcept:
        """The mixture's mean and covariance, with the spread of the modes' means."""
        cdef Gaussian whole
        cdef double gap[STATES]
        for i in range(STATES):
            whole.mean[i] = 0
            for m in range(MODES):
                whole.mean[i] += self.mode_probabilities[m] * self.modes[m].mean[i]
            for j in range(STATES):
                whole.covariance[i][j] = 0
        for m in range(MODES):
            mode, weight = &self.modes[m], self.mode_probabilities[m]
            for i in range(STATES):
                gap[i] = mode.mean[i] - whole.mean[i]
            for i in range(STATES):
                for j in range(STATES):
                    whole.covariance[i][j] += weight * (mode.covariance[i][j] + gap[i] * gap[j])
        self.combined = whole

    def closing_mps(self, double speed_mps, double speed_sd_mps):
        """How fast the gap closes, at this speed of the vehicle."""
        row = closing_row(speed_mps, speed_sd_mps)
        return mean_along(&row, &self.combined)

    def velocity_in_view_mps(self, double bearing_rad):
        """The velocity to the right of a line of sight, and toward its sensor; NaN if unknown."""
        state, bearing = &self.combined, bearing_rad
        unsure_x = state.covariance[VX][VX] > square(KNOWN_VELOCITY_SD_MPS)
        unsure_y = state.covariance[VY][VY] > square(KNOWN_VELOCITY_SD_MPS)
        vx, vy = 0.0 if unsure_x else state.mean[VX], NAN if unsure_y else state.mean[VY]
        toward_mps = NAN if unsure_x else -vx * cos(bearing) - vy * sin(bearing)
        return vx * sin(bearing) - vy * cos(bearing), toward_mps

    @property
    def x_m(self):
        return self.combined.mean[X]

    @property
    def y_m(self):
        return self.combined.mean[Y]

    @property
    def position_covariance(self):
        """XX, XY and YY."""
        covariance = &self.combined.covariance[0]
        return covariance[X][X], covariance[X][Y], covariance[Y][Y]

    @property
    def vy_mps(self):
        return self.combined.mean[VY]

    @property
    def mode_vy(self):
        """Each mode's mean and variance of VY."""
        return [(self.modes[m].mean[VY], self.modes[m].covariance[VY][VY]) for m in range(MODES)]

    @property
    def mean(self):
        """The mean of the mixture of all modes."""
        return self.combined.mean

    @property
    def covariance(self):
        return self.combined.covariance
