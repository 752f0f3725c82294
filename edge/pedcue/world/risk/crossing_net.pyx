"""The features of the crossing model, and its net. They are part of the format of its file."""

cimport cython
from libc.math cimport fabs, fmax

from pedcue.world.numerics cimport clip, sigmoid
from pedcue.world.path cimport Encounter

import numpy as np


cdef enum:
    FEATURE_COUNT = 16

# Sideways quantities point toward the path, so that one model serves either side of the road.
FEATURES = (
    "kerb_side",
    "offset_m",
    "inward_mps",
    "sideways_mps",
    "vy_sd_mps",
    "nearness",
    "closing_mps",
    "closing_sd_mps",
    "miss_m",
    "aspect",
    "body_inward",
    "body_sideways",
    "body_forward",
    "head_inward",
    "head_forward",
    "looking",
)


cdef void read_features(track, Encounter encounter, double *out):
    inward = encounter.inward
    out[:FEATURE_COUNT] = [
        1.0 if encounter.kerb_side else -1.0,
        fabs(encounter.offset_m),
        encounter.vy_mps * inward,
        fabs(encounter.vy_mps),
        encounter.vy_sd_mps,
        10 / (fabs(encounter.camera_x_m) + 5),
        encounter.closing_mps,
        encounter.closing_sd_mps,
        encounter.miss_m * -inward,
        track.silhouette.aspect,
        encounter.body.left * inward,
        fabs(encounter.body.left),
        encounter.body.forward,
        encounter.head.left * inward,
        encounter.head.forward,
        fmax(track.orientation.looking, 0),
    ]


def features(track, Encounter encounter):
    """The net's inputs for one track, in the order of FEATURES."""
    cdef double row[FEATURE_COUNT]
    read_features(track, encounter, row)
    return row


@cython.final
cdef class HiddenUnit:
    cdef double weights[FEATURE_COUNT]
    cdef double bias, output_weight

    def __init__(self, weights, double bias, double output_weight):
        self.weights, self.bias, self.output_weight = weights, bias, output_weight


cdef class CrossingNet:
    cdef double[FEATURE_COUNT] low, high
    cdef list units
    cdef double output_bias

    def __init__(self, model):
        self.low, self.high, self.output_bias = model.low, model.high, model.output_bias
        units = zip(model.hidden_weights, model.hidden_biases, model.output_weights)
        self.units = [HiddenUnit(*unit) for unit in units]

    def probability(self, track, Encounter encounter):
        cdef double row[FEATURE_COUNT]
        read_features(track, encounter, row)
        return self.forward(row)

    def predict(self, rows):
        """[N, len(FEATURES)] to N probabilities."""
        cdef double row[FEATURE_COUNT]
        probabilities = []
        for each in np.asarray(rows).tolist():
            row = each
            probabilities.append(self.forward(row))
        return np.array(probabilities)

    cdef double forward(self, const double *row):
        cdef HiddenUnit unit
        cdef double clipped[FEATURE_COUNT]
        for i in range(FEATURE_COUNT):
            clipped[i] = clip(row[i], self.low[i], self.high[i])
        log_odds = self.output_bias
        for unit in self.units:
            total = unit.bias
            for i in range(FEATURE_COUNT):
                total += unit.weights[i] * clipped[i]
            log_odds += unit.output_weight * max(total, 0)
        return sigmoid(log_odds)
