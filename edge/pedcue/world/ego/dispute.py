"""Whether a signal that the vehicle reports is at odds with the picture."""

from pedcue.world.parameters import PARAMETERS

P = PARAMETERS.odometry

_MOST_DISAGREEMENT = 3.0


def agree(reported: float, visual: float, slack: float, ratio: float) -> bool:
    """The visual value may be out by `slack`, and then by a factor of `ratio`."""
    low, high = visual - slack, visual + slack
    return min(low / ratio, low * ratio) <= reported <= max(high * ratio, high / ratio)


class Dispute:
    """A dispute begins after a moment of disagreement, and ends after as much agreement."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.holds, self._disagreement = False, 0.0

    def update(self, span_s: float, agrees: bool, is_informative: bool) -> None:
        """Agreement near 0 is not informative, since a signal that is stuck at 0 gives it too."""
        if agrees:
            lasts_s = P.dispute_after_s if is_informative else P.dispute_fades_s
            self._disagreement = max(self._disagreement - span_s / lasts_s, 0.0)
        else:
            self._disagreement = min(
                self._disagreement + span_s / P.dispute_after_s, _MOST_DISAGREEMENT
            )
        self.holds = self._disagreement > (0.0 if self.holds else 1.0)
