"""Which boxes may belong to which track and at what cost, and which duplicate another box."""

cimport cython
from libc.math cimport fabs, log

from pedcue.world.filters.association cimport GreedyAssignment
from pedcue.world.filters.imm cimport X, Y, Imm, sd_toward
from pedcue.world.numerics cimport square
from pedcue.world.sensors.outline cimport (
    Outline, area_of, azimuth_of, height_of, intersection, iou, width_of,
)
from pedcue.world.sensors.projection cimport Observation
from pedcue.world.sensors.silhouette cimport Silhouette

from msgspec.structs import asdict

from pedcue.world.parameters import PARAMETERS


cdef struct Constants:
    double start_score, sure_score, gate_iou, same_iou, inside_share
    double place_sd_heights, size_sd_share, width_sd_share, appearance_weight

cdef Constants P = asdict(PARAMETERS.box)
# All but 0.1% of a chi-squared distribution with three degrees of freedom.
cdef double GATE_CHI2 = 16.3


@cython.final
cdef class Gate:
    """Where a track's next box is expected.

    With a `given_id` it admits only boxes of that id. A `held` track needs a box to overlap.
    """

    cdef Outline expected
    cdef double across_variance, top_variance, size_variance  # in the box's own heights
    cdef double base_cost  # more for a vague or doubtful track
    cdef bint held, id_given
    cdef long long id

    def __init__(self, Silhouette silhouette, Imm motion, double existence, bint held, given_id):
        self.expected, self.held = silhouette.expected, held
        self.id_given, self.id = given_id is not None, given_id or 0
        state, height = &motion.combined, height_of(self.expected)
        range_m = silhouette.range_to(state.mean[X], state.mean[Y])
        x = (state.mean[X] - silhouette.viewpoint.x_m) / range_m
        y = (state.mean[Y] - silhouette.viewpoint.y_m) / range_m
        across_sd = sd_toward(-y, x, state) / range_m / height
        size_sd = sd_toward(x, y, state) / range_m
        self.across_variance = square(across_sd) + square(P.place_sd_heights)
        top_sd = size_sd * self.expected.top / height
        self.top_variance = square(top_sd) + square(P.place_sd_heights)
        self.size_variance = square(size_sd) + square(P.size_sd_share)
        determinant = self.across_variance * self.top_variance * self.size_variance
        self.base_cost = log(determinant) + P.appearance_weight * (1 - existence)

    cdef double mahalanobis_squared(self, Outline found) noexcept:
        expected, height = self.expected, height_of(self.expected)
        return (
            square((azimuth_of(found) - azimuth_of(expected)) / height) / self.across_variance
            + square((found.top - expected.top) / height) / self.top_variance
            + square(log(height_of(found) / height)) / self.size_variance
        )

    cdef bint admits(self, Observation seen) noexcept:
        if self.id_given or seen.id_given:
            return self.id_given and seen.id_given and self.id == seen.id
        expected, found, height = self.expected, seen.outline, height_of(self.expected)
        if seen.score < P.start_score:
            # Weak boxes of other sizes would lead a hidden person's track on to a road sign.
            alike = fabs(log(height_of(found) / height)) <= P.size_sd_share
            alike &= log(width_of(found) / width_of(expected)) <= 2 * P.width_sd_share
            return alike and iou(expected, found) >= P.same_iou
        # Overlap alone loses a narrow person at a low frame rate. The filter alone loses one whose
        # legs go behind a car. A vague track must not jump by its own height, to a stranger.
        return iou(expected, found) >= P.gate_iou or (
            not self.held
            and fabs(azimuth_of(found) - azimuth_of(expected)) < height
            and self.mahalanobis_squared(found) <= GATE_CHI2
        )

    cdef double cost(self, Observation seen) noexcept:
        distance = min(self.mahalanobis_squared(seen.outline), GATE_CHI2)
        overlap = iou(self.expected, seen.outline)
        return distance + self.base_cost - P.appearance_weight * (overlap + seen.score)


def associate(list gates, list observations):
    """Returns the observation that each gate's track is associated with, or None."""
    cdef Gate gate
    cdef Observation seen
    cdef int row, column
    assignment = GreedyAssignment(len(gates), len(observations))
    for row, gate in enumerate(gates):
        for column, seen in enumerate(observations):
            if gate.admits(seen):
                assignment.allow(row, column, gate.cost(seen))
    return [None if each is None else observations[each] for each in assignment.solve()]


def may_start_track(Observation spare, list tracked):
    """A weak box may not, nor may a second box on someone tracked, such as one on their torso.

    A box with a high score has to overlap more to be dismissed, since it may be a companion.
    """
    cdef Observation other
    if spare.id_given:
        return True
    if not spare.score >= P.start_score:
        return False
    for other in tracked:
        overlap = iou(spare.outline, other.outline)
        shared = intersection(spare.outline, other.outline)
        inside = shared > P.inside_share * area_of(spare.outline)
        weak = spare.score < min(other.score, P.sure_score)
        if overlap > P.same_iou or (weak and (overlap > P.gate_iou or inside)):
            return False
    return True


def duplication(Observation seen, list tracked):
    """From 0 to 1: how well a stronger box explains this one.

    Their heights must be alike too, so that a child in front of an adult is no duplicate.
    """
    cdef Observation other
    best = 0.0
    for other in tracked:
        if other.score > seen.score:
            inside = intersection(seen.outline, other.outline) / area_of(seen.outline)
            ratio = height_of(seen.outline) / height_of(other.outline)
            best = max(best, inside * min(ratio, 1 / ratio))
    return square(best)
