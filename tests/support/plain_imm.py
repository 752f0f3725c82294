"""The filter of docs/reference/filter.md in slow, plain NumPy, with every matrix written out."""

import numpy as np

from pedcue.world.parameters import COMMON, PARAMETERS, STATURE_SD_SHARE
from pedcue.world.priors import Behaviour

P = PARAMETERS.imm
X, Y, VX, VY, GAIN, SPEED, HEADING, TURN, RANGE, ACROSS = range(10)
BEHAVIOUR = Behaviour(
    0.15, 0.35, 0.5, pace_mps=1.3, pace_sd_mps=0.5, sojourn_s=5.0, passes_kerb=0.9
)
SENSOR_BIAS_S = 0.4


def _modes():
    """Each mode's usual state and its deviation, and its shares of walkers and of riders."""
    walk, ride, run, wheel = BEHAVIOUR.pace_mps, P.riding_mps, P.running_share, P.wheeling_share
    along, across = BEHAVIOUR.walks_along, BEHAVIOUR.crosses / 2
    still, walk_sd = COMMON.still_sd_mps, BEHAVIOUR.pace_sd_mps
    ride_sd = ride * walk_sd / walk
    table = np.array(
        [
            (0, still, still, BEHAVIOUR.stands, BEHAVIOUR.stands),
            (0, walk, walk * P.sway_share, along * (1 - run), along * wheel),
            (walk, walk_sd, walk_sd, across * (1 - run), across * wheel),
            (-walk, walk_sd, walk_sd, across * (1 - run), across * wheel),
            (0, ride, ride * P.sway_share, along * run, along * (1 - wheel)),
            (ride, ride_sd, ride_sd, across * run, across * (1 - wheel)),
            (-ride, ride_sd, ride_sd, across * run, across * (1 - wheel)),
        ]
    )
    means, sds = np.zeros((2, 7, 10))
    means[:, VY], sds[:, [VX, VY]], sds[:, SPEED:] = table[:, 0], table[:, 1:3], 1
    return means, sds, table[:, 3], table[:, 4]


USUAL, USUAL_SD, WALKERS, RIDERS = _modes()


def moments(weights, means, covariances):
    """Of a mixture of Gaussians."""
    mean = weights @ means
    spread = np.einsum("mi,mj->mij", means - mean, means - mean)
    return mean, np.einsum("m,mij->ij", weights, covariances + spread)


def decay(step):
    """The diagonal of A."""
    flow_s, acceleration = COMMON.flow_bias_s, PARAMETERS.odometry.acceleration_sd_mps2
    speed_s = flow_s + 2 * step.speed_sd_mps**2 / (acceleration**2 * flow_s)
    lasts_s = np.full(10, np.inf)
    lasts_s[[VX, VY]], lasts_s[[RANGE, ACROSS]] = P.walk_lasts_s, SENSOR_BIAS_S
    lasts_s[[SPEED, HEADING, TURN]] = speed_s, P.heading_bias_s, flow_s
    return np.exp(-step.dt_s / lasts_s)


def motion_matrix(step, ahead_m):
    """F."""
    moves, turns, misturns = np.eye(10), np.eye(10), np.zeros((10, 10))
    dt_s, distance_m = step.dt_s, step.distance_m
    moves[X, [VX, GAIN, SPEED]] = dt_s, -distance_m, -dt_s * step.speed_sd_mps
    sideways = -distance_m * step.turn_rad / 2, distance_m * step.heading_sd_rad
    moves[Y, [VY, GAIN, HEADING]] = dt_s, *sideways
    angle = step.turn_rad - step.realigned_rad
    rotation = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    turns[:2, :2] = turns[2:4, 2:4] = rotation
    misturns[Y, TURN] = dt_s * step.yaw_rate_sd_radps * ahead_m
    return turns @ moves + misturns


def innovation(mean, covariance, fix):
    """The innovation, its covariance S, and H."""
    sds = np.array([fix.range_sd_m, fix.across_sd_m])
    h = np.zeros((2, 10))
    cos, sin = np.cos(fix.bearing_rad), np.sin(fix.bearing_rad)
    h[:, :2] = [[cos, sin], [-sin, cos]]
    h[:, RANGE:] = np.diag(np.sqrt(fix.bias_share) * sds)
    r = np.diag((1 - fix.bias_share) * sds**2)
    z = h[:, :2] @ (fix.from_x_m, fix.from_y_m) + (fix.range_m, 0)
    return z - h @ mean, h @ covariance @ h.T + r, h


class PlainImm:
    def __init__(self, first, scale_sd_share):
        toward = np.array([np.cos(first.bearing_rad), np.sin(first.bearing_rad)])
        position = (first.from_x_m, first.from_y_m) + first.range_m * toward
        self.means, variances = USUAL.copy(), USUAL_SD**2
        self.means[:, :2], self.means[:, GAIN] = position, 1
        variances[:, :2] = first.range_m**2
        variances[:, GAIN] = STATURE_SD_SHARE**2 + scale_sd_share**2
        self.gain_variance = variances[0, GAIN]
        self.covariances = np.array([np.diag(each) for each in variances])
        self.probabilities = self.prior = np.full(7, 1 / 7)

    def combined(self):
        return moments(self.probabilities, self.means, self.covariances)

    def predict(self, step):
        f = motion_matrix(step, self.combined()[0][X] - step.camera_x_m)
        a = np.diag(decay(step))
        sidestep_m = step.turn_rad * step.lever_m + step.realigned_rad * step.camera_x_m
        self._mix(1 - np.exp(-step.dt_s / BEHAVIOUR.sojourn_s))
        for m in range(7):
            q = (np.eye(10) - a @ a) @ np.diag(USUAL_SD[m] ** 2)
            self.means[m] = f @ (USUAL[m] + a @ (self.means[m] - USUAL[m]))
            self.means[m, Y] -= sidestep_m
            self.covariances[m] = f @ (a @ self.covariances[m] @ a + q) @ f.T

    def _mix(self, switching):
        """Each mode is a mixture of eight: itself, and a switch from each of the seven."""
        carry = np.diag(~np.isin(range(10), [VX, VY])).astype(float)
        mixed = []
        for m, prior in enumerate(self.prior):
            fresh = (np.eye(10) - carry) @ np.diag(USUAL_SD[m] ** 2)
            stays = (1 - switching) * self.probabilities[m]
            weights = np.array([stays, *(switching * prior * self.probabilities)])
            means = np.array([self.means[m], *(self.means @ carry + USUAL[m])])
            covariances = [self.covariances[m], *(carry @ self.covariances @ carry + fresh)]
            mixed.append((weights.sum(), *moments(weights / weights.sum(), means, covariances)))
        self.probabilities, self.means, self.covariances = map(np.array, zip(*mixed, strict=True))

    def revise_mode_prior(self, riding, along, left, right):
        fits = np.array([1, along, left, right, along, left, right])
        prior = (1 - riding) * WALKERS + riding * RIDERS
        prior *= P.facing_astray_share + (1 - P.facing_astray_share) * fits
        posterior = self.probabilities * prior / self.prior
        self.probabilities, self.prior = posterior / posterior.sum(), prior / prior.sum()

    def update(self, fix):
        news = [innovation(*each, fix) for each in zip(self.means, self.covariances, strict=True)]
        distances = np.array([error @ np.linalg.solve(s, error) for error, s, _ in news])
        trust = min(COMMON.outlier_sds**2 / max(distances.min(), 1e-300), 1)
        for m, (error, s, h) in enumerate(news):
            k = trust * self.covariances[m] @ h.T @ np.linalg.inv(s)
            self.means[m] += k @ error
            self.covariances[m] -= k @ h @ self.covariances[m]
            short, with_gain = P.least_gain_factor - self.means[m, GAIN], self.covariances[m, GAIN]
            self.means[m] += with_gain / with_gain[GAIN] * max(short, 0)
        log_likelihoods = -(distances + np.log([np.linalg.det(s) for _, s, _ in news])) / 2
        tempered = np.exp(trust * (log_likelihoods - log_likelihoods.max()))
        posterior = self.probabilities * (tempered + COMMON.gross_error_share)
        self.probabilities = posterior / posterior.sum()

    def rescale_range(self, factor, *origin_m):
        self._scale([X, Y], factor, origin_m)

    def rescale(self, factor, *origin_m):
        self._scale([X, Y, VX, VY, GAIN], factor, origin_m)
        self.gain_variance *= factor**2
        self.means += self.covariances[:, GAIN] * (1 - factor) / self.gain_variance

    def _scale(self, states, factor, origin_m):
        scaling = np.diag(np.where(np.isin(range(10), states), factor, 1.0))
        origin = np.pad(origin_m, (0, 8))
        self.means = origin + (self.means - origin) @ scaling
        self.covariances = scaling @ self.covariances @ scaling
