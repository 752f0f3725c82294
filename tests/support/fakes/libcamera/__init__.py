"""What the real picamera2 needs around it, on a computer that is no Pi.

Only the camera and the Pi's kernel are stood in for. libcamera's plain values come from its own
binding where that is installed, and otherwise from `_libcamera.py`.
"""

import sys
from pkgutil import extend_path
from unittest.mock import MagicMock

__path__ = extend_path(__path__, __name__)[::-1]

from ._libcamera import *  # noqa: F403
from .camera import CameraManager, FrameBuffer  # noqa: F401

# picamera2 imports these for screens, photos and FFmpeg's process, which pedcue never asks for.
_UNUSED = ("kms", "pidng", "pidng.camdefs", "pidng.core", "piexif", "prctl", "simplejpeg")
sys.modules |= dict.fromkeys(_UNUSED, MagicMock())
