"""Whether a track is of a person at all: log odds, summed over a fading memory."""

import math
from dataclasses import dataclass

from pedcue.world.parameters import COMMON, PARAMETERS
from pedcue.world.priors import Existence
from pedcue.world.sensors.projection import Observation

P = PARAMETERS.track

_LARGEST_EXPONENT = 700.0  # math.exp overflows soon after


@dataclass(slots=True)
class Evidence:
    """A fading sum for each kind of evidence, which `priors.Existence` weighs."""

    cycles: float = 0.0
    score: float = 0.0
    presence: float = 0.0
    off_the_ground: float = 0.0
    duplicate: float = 0.0

    def add(self, dt_s: float, seen: Observation, duplication: float) -> None:
        """Only a detection fades the sums, so that a sure track survives being hidden."""
        kept = math.exp(-dt_s / P.evidence_memory_s)
        weight = min(dt_s / COMMON.independent_s, 1.0) if self.cycles else 1.0
        margin, presence = COMMON.gross_error_share, seen.detection.presence
        score = math.log((seen.score + margin) / (1 + margin - seen.score))
        # Half of all false boxes are on part of someone, so only a low presence says much.
        presence = 1.0 if presence is None else max(presence, margin)
        self.cycles = kept * self.cycles + weight
        self.score = kept * self.score + weight * score
        self.presence = kept * self.presence + weight * math.log(presence)
        self.off_the_ground = kept * self.off_the_ground + weight * seen.off_the_ground
        self.duplicate = kept * self.duplicate + weight * duplication

    def probability(self, unseen_s: float, weights: Existence) -> float:
        log_odds = (
            weights.prior
            + weights.cycles * self.cycles
            + weights.score * self.score
            + weights.presence * self.presence
            + weights.off_the_ground * self.off_the_ground
            + weights.duplicate * self.duplicate
            + weights.missed_s * unseen_s
        )
        return 1 / (1 + math.exp(min(-log_odds, _LARGEST_EXPONENT)))
