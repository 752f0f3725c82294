"""Compiled int8 forests: the file, its front end and its kernels."""

from pedcue.forest.axes import Axis
from pedcue.forest.front import CropFrontEnd, Crops, resample
from pedcue.forest.model import Forest, Prediction, active_kernel, kernels

__all__ = [
    "Axis",
    "CropFrontEnd",
    "Crops",
    "Forest",
    "Prediction",
    "active_kernel",
    "kernels",
    "resample",
]
