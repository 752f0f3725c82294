# The features of the crossing model, and its net. `crossing.py` reads its file.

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


cdef void read_features(
    Track track, const Prediction *prediction, const Vehicle *vehicle, double *out
) noexcept:
    inward = prediction.inward
    out[:FEATURE_COUNT] = [
        inward if vehicle.keeps_right else -inward,
        fabs(prediction.offset_m),
        prediction.vy_mps * inward,
        fabs(prediction.vy_mps),
        prediction.vy_sd_mps,
        10 / (fabs(track.motion.blended.mean[X]) * track.scale + 5),
        prediction.closing_mps,
        prediction.closing_sd_mps,
        prediction.miss_m * -inward,
        track.shape.aspect,
        prediction.body.left * inward,
        fabs(prediction.body.left),
        prediction.body.forward,
        prediction.head.left * inward,
        prediction.head.forward,
        fmax(track.orientation.looking, 0),
    ]


def crossing_features(Tracker tracker not None):
    """[tracks, len(FEATURES)] as of the last look."""
    cdef Track track
    cdef double features[FEATURE_COUNT]
    rows = []
    for track in tracker.tracks:
        prediction = prediction_of(track, &tracker.vehicle)
        read_features(track, &prediction, &tracker.vehicle, features)
        rows.append(features)
    return np.array(rows).reshape(-1, FEATURE_COUNT)


@cython.final
cdef class HiddenUnit:
    cdef double weights[FEATURE_COUNT]
    cdef double bias, output_weight

    def __cinit__(self, weights, double bias, double output_weight):
        self.weights, self.bias, self.output_weight = weights, bias, output_weight


cdef class CrossingNet:
    cdef double[FEATURE_COUNT] low, high
    cdef list units
    cdef double output_bias

    def __cinit__(self, file):
        self.low, self.high, self.output_bias = file.low, file.high, file.output_bias
        units = zip(file.hidden_weights, file.hidden_biases, file.output_weights)
        self.units = [HiddenUnit(*unit) for unit in units]

    def predict(self, rows):
        """[N, len(FEATURES)] to N probabilities."""
        cdef double features[FEATURE_COUNT]
        probabilities = []
        for row in np.asarray(rows).tolist():
            features = row
            probabilities.append(self.probability(features))
        return np.array(probabilities)

    cdef double probability(self, const double *features):
        cdef HiddenUnit unit
        cdef double clipped[FEATURE_COUNT]
        for i in range(FEATURE_COUNT):
            clipped[i] = clip(features[i], self.low[i], self.high[i])
        log_odds = self.output_bias
        for unit in self.units:
            total = unit.bias
            for i in range(FEATURE_COUNT):
                total += unit.weights[i] * clipped[i]
            log_odds += unit.output_weight * max(total, 0)
        return sigmoid(log_odds)
