# cython: auto_pickle=False, binding=False, cdivision=True, cpow=True, infer_types=True
"""All arithmetic on tracks, written for one person at a time.

It is one extension, since each would carry its own copy of Cython's runtime. So the files below
share one namespace, and each uses only those above it. Every C array has a fixed length, and
Cython refuses to fill one from a list of another.
"""

cimport cython
from libc.math cimport (
    INFINITY, M_PI, NAN, atan, atan2, cos, exp, expm1, fabs, floor, fmax, fmin, hypot, isnan,
    log, rint, sin, sqrt,
)
from libc.stdlib cimport free, malloc, qsort

import numpy as np
from msgspec.structs import asdict, replace

from pedcue import measurements
from pedcue.angles import VIEWS, YAW_CENTRES_DEG
from pedcue.messages import CUES, Orientation, Pedestrian

include "chances.pxi"
include "vehicle.pxi"
include "detection.pxi"
include "stature.pxi"
include "shape.pxi"
include "existence.pxi"
include "orientation.pxi"
include "motion.pxi"
include "track.pxi"
include "matching.pxi"
include "tracker.pxi"
include "prediction.pxi"
include "kerb.pxi"
include "risk.pxi"
include "crossing.pxi"
include "cues.pxi"
include "report.pxi"
