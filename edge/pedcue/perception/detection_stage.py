"""Runs the networks on as few frames, and as little of each, as will do.

It knows nothing of tracks, so it can work a frame ahead of the other stages, on its own thread.
"""

from time import perf_counter
from typing import NamedTuple

import numpy as np

from pedcue.messages import Reason
from pedcue.perception.blankness import blankness
from pedcue.perception.cadence import Cadence, Pace
from pedcue.perception.changes import Changes
from pedcue.perception.detector import Detector
from pedcue.perception.detector.street import StreetNetwork, WholePass
from pedcue.perception.search import Reach, Search
from pedcue.perception.straightening import Straightening
from pedcue.records import Detections, Frame, Image, StreetMaps

_LONGEST_LEAD_S = 0.045  # a frame, at 24 a second or more


class Detected(NamedTuple):
    detections: Detections | None
    maps: StreetMaps | None
    """Both are None on a frame with no detection cycle."""
    took_s: float
    blank: Reason | None = None
    """Why the picture shows nothing at all."""
    upright: Image | None = None
    """The straightened picture, if the boxes and the maps are of that and not of the frame."""
    front_end: object = None
    """The one that found it, where that may be replaced before it is measured."""
    number: int = 0
    """Counts the frames that the pipeline was given."""


class DetectionStage:
    """Runs a cycle when one is due, and an extra one at once if someone may have appeared.

    So that no frame is slow, a due cycle's whole pass is made in the frame before it.
    """

    def __init__(self) -> None:
        self._cadence, self._search, self._changes = Cadence(), Search(), Changes()
        self._early: tuple[float, WholePass] | None = None

    def run(
        self,
        frame: Frame,
        street: StreetNetwork,
        detector: Detector | None,
        pace: Pace,
        reach: Reach,
        straightening: Straightening | None = None,
    ) -> Detected:
        """With no `detector`, nobody is looked for."""
        began_s, image = perf_counter(), frame.image if frame.small is None else frame.small
        if blank := blankness(frame.image):
            self._cadence.pass_over(frame.t_s)  # so the next good frame gets the cycle
            return Detected(None, None, perf_counter() - began_s, blank)
        is_due, watches = self._cadence.is_due(frame.t_s, pace), detector and pace.can_hurry
        spreads = watches and detector is street and not straightening
        onset = self._changes.see(image) if watches else None
        is_sudden = onset is not None and self._search.note_onset(frame.t_s, onset, reach)
        whole = None
        if is_due:
            whole = self._early_pass(frame.t_s, image) if spreads and not is_sudden else None
        elif spreads and self._cadence.is_due_next(pace):
            whole = street.whole_pass(image)
            near = whole.people.where(whole.are_near)
            is_sudden |= self._search.has_newcomer(near, whole.size_px, reach)
        if not (is_due or is_sudden or (watches and self._cadence.follows_newcomer)):
            # A pass serves one cycle only. Were it used twice, a false box would confirm itself.
            self._early = whole and (frame.t_s, whole)
            return Detected(None, None, perf_counter() - began_s)

        upright = horizon = None
        if straightening:
            image = upright = straightening.picture(frame.image)
            horizon = straightening.panorama.horizon
        whole, found, cut = whole or street.whole_pass(image, horizon), None, []
        if detector is street:
            wanted = self._search.wanted(frame.t_s, whole, reach, pace.usual_s if is_due else None)
            band = street.band.search(image, whole.maps.horizon, wanted)
            found, cut = whole.with_band(band), [band.cut]
        elif detector:
            found = detector.detect(image)
        if found:
            if self._search.has_newcomer(found, whole.size_px, reach):
                self._cadence.hurry()
            self._search.remember(frame.t_s, Detections.joined([found, *cut]))
            if image is frame.small:
                found.boxes[:] *= np.tile(np.divide(frame.size_px, whole.size_px), 2)
        return Detected(found, whole.maps, perf_counter() - began_s, None, upright)

    def _early_pass(self, t_s: float, image: Image) -> WholePass | None:
        """The one made for this frame, if it is still of use."""
        if not self._early:
            return None
        (made_s, whole), self._early = self._early, None
        if not 0 < t_s - made_s < _LONGEST_LEAD_S or whole.size_px != image.shape[1::-1]:
            return None
        boxes = self._changes.carried_on(whole.people.boxes, whole.size_px)
        return whole._replace(people=Detections(boxes, whole.people.scores))
