"""How far a detector's boxes are from the labelled ones, and how long those errors persist."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares, nnls

from pedcue.geometry.boxes import iou
from pedcue.measurements import Measurements
from pedcue.records import Floats
from pedcue.world.priors import BoxErrors
from pedcue_trainer.data.jaad import JaadClip

_MIN_CYCLES = 8
_LONGEST_LAG_S = 0.5
# Larger errors are hidden feet or two people in one box, which the tracker treats apart.
_OUTLIER = 0.2


def box_errors(clip: JaadClip, drive: list[Measurements]) -> Iterator[Floats]:
    """A table for each person, with a row for each detection of them.

    The columns are the time, their height as a share of the frame's, and the errors of height and
    centre as shares of their height. The median error is removed, since it causes no false motion.
    """
    for person in clip.people:
        labels = dict(zip(person.frames[person.counted], person.boxes[person.counted], strict=True))
        rows = []
        for measured in drive:
            if measured.cycle and measured.cycle.detections and measured.frame in labels:
                label = labels[measured.frame]
                boxes = np.array([each.box for each in measured.cycle.detections])
                if (overlaps := iou(label[None], boxes)[0]).max() >= 0.5:
                    height_px = label[3] - label[1]
                    left, top, right, bottom = (boxes[overlaps.argmax()] - label) / height_px
                    share = height_px / clip.size_px[1]
                    rows.append((measured.t_s, share, bottom - top, (left + right) / 2))
        if len(rows) >= _MIN_CYCLES:
            table = np.array(rows)
            table[:, 2:] = (table[:, 2:] - np.median(table[:, 2:], axis=0)).clip(
                -_OUTLIER, _OUTLIER
            )
            yield table


def fit_box_errors(people: list[Floats]) -> BoxErrors:
    rows = np.vstack(people)
    design = np.column_stack([np.ones(len(rows)), rows[:, 1] ** -2])
    variances = np.array([nnls(design, rows[:, column] ** 2)[0] for column in (2, 3)])

    lags_s, changes = [], []
    for table in people:
        errors = table[:, 2:] / np.sqrt(variances[:, 0] + variances[:, 1] / table[:, 1:2] ** 2)
        apart_s = table[:, 0] - table[:, :1]
        first, second = np.nonzero((apart_s > 0) & (apart_s <= _LONGEST_LAG_S))
        lags_s.append(apart_s[first, second])
        changes.append(((errors[first] - errors[second]) ** 2).mean(axis=1) / 2)
    lag_s, change = np.concatenate(lags_s), np.concatenate(changes)
    bias = least_squares(
        lambda x: 1 - x[0] * np.exp(-lag_s / x[1]) - change,
        (0.5, 0.3),
        bounds=((0, 0.05), (0.95, 3)),
    )
    return BoxErrors(
        *np.sqrt(variances).clip(1e-4).round(4).ravel().tolist(), *bias.x.round(2).tolist()
    )
