# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Perception's loops. Each function checks its shapes, and then trusts them."""

import numpy as np

from libc.math cimport exp, fabs, fabsf, hypot, sqrt, sqrtf
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

include "native/pixels.pxi"
include "native/corners.pxi"
include "native/egomotion.pxi"
include "native/boxes.pxi"
