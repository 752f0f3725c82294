"""From many overlapping candidates to one box for each person."""

import numpy as np

from pedcue.perception._native import suppress
from pedcue.records import Detections, Floats

WEAKEST_SCORE = 0.1
MAX_CANDIDATES = 1500
_SAME_PERSON_IOU = 0.5
_VOTING_IOU = 0.6


def non_maximum_suppression(boxes: Floats, scores: Floats, size_px: tuple[int, int]) -> Detections:
    """Best first, within a frame of `size_px` (width, height).

    Each survivor becomes the weighted mean of the candidates that agree with it, which is much
    steadier from frame to frame than the best one alone.
    """
    boxes = np.minimum(np.maximum(boxes, 0), size_px * 2).astype(np.float32)
    usable = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1))
    order = usable[np.argsort(-scores[usable], kind="stable")[:MAX_CANDIDATES]]
    boxes, scores = boxes[order], scores[order].astype(np.float32)
    rows, voted = suppress(boxes, scores, _SAME_PERSON_IOU, _VOTING_IOU)
    return Detections(voted, scores[rows])
