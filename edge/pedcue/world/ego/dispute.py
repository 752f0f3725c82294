"""Whether a signal that the vehicle reports is at odds with the picture."""

from pedcue.world.parameters import PARAMETERS

P = PARAMETERS.odometry

_MOST_STRAIN = 3.0


def agree(reported: float, visual: float, slack: float, ratio: float) -> bool:
    """The visual value may be out by `slack`, and then by a factor of `ratio`."""
    low, high = visual - slack, visual + slack
    return min(low / ratio, low * ratio) <= reported <= max(high * ratio, high / ratio)


class Dispute:
    """It begins after a moment of disagreement, and ends once as much agreement has followed."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.holds, self._strain = False, 0.0

    def update(self, span_s: float, agrees: bool, is_telling: bool) -> None:
        """A signal that is stuck at 0 agrees whenever 0 is right, which is not `is_telling`."""
        if agrees:
            lasts_s = P.dispute_after_s if is_telling else P.dispute_fades_s
            self._strain = max(self._strain - span_s / lasts_s, 0.0)
        else:
            self._strain = min(self._strain + span_s / P.dispute_after_s, _MOST_STRAIN)
        self.holds = self._strain > (0.0 if self.holds else 1.0)
