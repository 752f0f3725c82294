"""Where someone may be since they were last seen.

Hypotheses set out from that place: one for each mode of the IMM, three paces along the
road, and each time at which they may have stopped. A hypothesis loses weight only while a person
there would be detected. So whoever walks into unseen ground stays, and whoever should have come out
of it fades.
"""

cimport cython
from libc.math cimport INFINITY, cos, exp, fabs, hypot, log, sin, sqrt

from pedcue.world.filters.imm cimport MODES, VX, VY, X, Y, Imm
from pedcue.world.numerics cimport ramp
from pedcue.world.path cimport SweptPath
from pedcue.world.sensors.coverage cimport Coverage

from msgspec.structs import asdict

from pedcue.world.parameters import COMMON, PARAMETERS


cdef enum:
    STOPS = 6
    PACES = 3
    HYPOTHESES = MODES * STOPS * PACES

# Those who stop between two of these times are taken to do so midway.
cdef double[STOPS + 1] STOP_EDGES_S = [0, 0.4, 1, 1.8, 3, 5, INFINITY]

cdef struct Constants:
    double walk_lasts_s, head_share, within_m, body_radius_m

cdef Constants P = asdict(PARAMETERS.coverage) | asdict(PARAMETERS.imm) | asdict(COMMON)


cdef struct Hypothesis:
    double x_m, y_m, vx_mps, vy_mps, stops_at_s, weight


@cython.final
cdef class Hypotheses:
    """The possible places of a missed person, who is `height_m` tall.

    `found_share` is the least share of them that has been in view when they were detected.
    `miss_rate` is how fast, in each second, a hypothesis fades where they would surely be found.
    """

    cdef Hypothesis all[HYPOTHESES]
    cdef double height_m, found_share, miss_rate
    cdef readonly double absent_s
    cdef readonly double missed_s  # the time in full view that would have cost as much weight
    cdef readonly double in_view  # the share of the remaining weight that is inside the picture
    # The weight that is out of the picture and in the vehicle's way, and its middle.
    cdef readonly double in_blind_path, x_m, y_m

    def __init__(self, Imm motion, double height_m, double found_share, double miss_rate):
        self.height_m, self.found_share, self.miss_rate = height_m, found_share, miss_rate
        for m in range(MODES):
            mean = &motion.modes[m].mean[0]
            spread_mps = sqrt(1.5 * motion.modes[m].covariance[VX][VX])
            for s in range(STOPS):
                first_s, last_s = STOP_EDGES_S[s], STOP_EDGES_S[s + 1]
                share = exp(-first_s / P.walk_lasts_s) - exp(-last_s / P.walk_lasts_s)
                for pace in range(PACES):  # they have the mode's mean and variance
                    self.all[(m * STOPS + s) * PACES + pace] = Hypothesis(
                        mean[X], mean[Y], mean[VX] + (pace - 1) * spread_mps, mean[VY],
                        (first_s + last_s) / 2, share * motion.mode_probabilities[m] / PACES,
                    )

    def predict(self, double dt_s, double distance_m, double turn_rad, SweptPath path):
        """Each hypothesis walks on, but not through the vehicle. The axes move with the vehicle."""
        turn_cos, turn_sin, axle_m = cos(turn_rad), sin(turn_rad), path.axle_to_bumper_m
        for n in range(HYPOTHESES):
            it = &self.all[n]
            walks_s = min(max(it.stops_at_s - self.absent_s, 0), dt_s)
            x_m, y_m = it.x_m + walks_s * it.vx_mps, it.y_m + walks_s * it.vy_mps
            alongside = -path.tail_m - P.body_radius_m < x_m < P.body_radius_m
            if alongside and fabs(y_m) < path.width_m / 2:
                x_m, y_m = it.x_m, it.y_m
            x_m += axle_m - distance_m
            it.x_m = turn_cos * x_m + turn_sin * y_m - axle_m
            it.y_m = turn_cos * y_m - turn_sin * x_m
            vx_mps = it.vx_mps
            it.vx_mps = turn_cos * vx_mps + turn_sin * it.vy_mps
            it.vy_mps = turn_cos * it.vy_mps - turn_sin * vx_mps

    def miss(self, double dt_s, list coverages, SweptPath path):
        """Lowers the weight of each hypothesis at which some camera should have detected them."""
        cdef Coverage coverage
        in_view = blind = x_m = y_m = 0.0
        total = 1e-300
        for n in range(HYPOTHESES):
            it = &self.all[n]
            detected = -1.0
            for coverage in coverages:
                share = coverage.share_in_view(it.x_m, it.y_m, self.height_m)
                # The less of someone shows, the likelier the detector is to overlook them.
                findable = ramp(share, self.found_share - P.head_share, 1)
                if findable:
                    clear = coverage.unobstructed(it.x_m, it.y_m, self.height_m)
                    detected = max(detected, findable * clear)
            if detected >= 0:
                it.weight *= exp(-self.miss_rate * detected * dt_s)
                in_view += it.weight
            elif path.sweeps(it.x_m, it.y_m, P.within_m):
                blind += it.weight
                x_m, y_m = x_m + it.weight * it.x_m, y_m + it.weight * it.y_m
            total += it.weight
        self.absent_s += dt_s
        self.missed_s = -log(total) / self.miss_rate if self.miss_rate else self.absent_s
        self.in_view, self.in_blind_path = in_view / total, blind
        if blind:
            self.x_m, self.y_m = x_m / blind, y_m / blind

    def share_near(self, double x_m, double y_m, bint from_below):
        """The share of the remaining weight that is near a place.

        For someone who rises into the picture `from_below`, any nearer place counts too.
        """
        total, near = 1e-300, 0.0
        for n in range(HYPOTHESES):
            it = &self.all[n]
            along_m = max(it.x_m - x_m, 0) if from_below else it.x_m - x_m
            total += it.weight
            near += it.weight * (hypot(along_m, it.y_m - y_m) < P.within_m)
        return near / total
