"""Whether a head or body model could run on a unit, known before it is trained."""

import numpy as np

from pedcue.forest import Axis
from pedcue.geometry.angles import VIEWS, view_index
from pedcue.records import Floats

_LEAST_SHARE = 0.02


def why_not_deployable(histograms: dict[Axis, Floats], why_not_compiled: str | None) -> str | None:
    """`histograms` are the labels of each axis. Without rows, only the axes are judged."""
    if why_not_compiled:
        return why_not_compiled
    yaws = [axis for axis in histograms if (axis.name, axis.kind) == ("yaw", "circular")]
    if not yaws:
        return "a unit needs a circular axis named yaw, with labels all the way round"
    # Each label counts at its peak, since the spread of a side view reaches the front and the back.
    labels = histograms[yaws[0]]
    views = view_index(yaws[0].centres)[labels[labels.any(axis=1)].argmax(axis=1)]
    for view in ("front", "back"):
        if np.sum(views == VIEWS.index(view)) < _LEAST_SHARE * len(views):
            return f"hardly any crop shows the {view}, and a unit must tell the front from the back"
    return None
