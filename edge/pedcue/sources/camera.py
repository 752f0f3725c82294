"""Live cameras. Their frames are timed on the monotonic clock; the service numbers them."""

import logging
import os
import re
from itertools import combinations
from typing import Protocol

from pedcue.errors import PedcueError
from pedcue.records import Frame
from pedcue.settings.device import Capture

log = logging.getLogger(__name__)

STANDARD_INPUT = "-"


class CameraDevice(Protocol):
    def read(self) -> Frame:
        """The next frame, to be released by the caller. Raises if the camera is lost."""

    def close(self) -> None: ...


def is_camera(source: str) -> bool:
    return is_stream(source) or bool(
        re.fullmatch(r"picamera(:[01])?|/dev/video\d+|/dev/v4l/.+", source)
    )


def is_stream(source: str) -> bool:
    return source == STANDARD_INPUT or source.lower().startswith("rtsp://")


def shown_name(source: str) -> str:
    """The source without its login, path or query, any of which may hold a password."""
    if source == STANDARD_INPUT:
        return "standard input"
    if not (scheme := re.match(r"\w+://", source)):
        return source
    host = re.fullmatch(
        r"(?:[^/?#@]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?(?:/[^@]*)?", source[scheme.end() :]
    )
    return scheme[0] + (host[1] + (host[2] or "") if host else "...")


def with_distinct_sources(sources: dict[str, str]) -> dict[str, str]:
    """Gives each named camera a source of its own, so that none can open another's device."""
    ports = {"picamera:0", "picamera:1"}
    if "picamera" in sources.values() and ports <= set(sources.values()):
        raise PedcueError("a Pi has two camera ports; a third camera needs USB")
    if len(free := ports - set(sources.values())) == 1:
        sources = {
            name: min(free) if each == "picamera" else each for name, each in sources.items()
        }
    for (one, first), (other, second) in combinations(sources.items(), 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise PedcueError(
                f"the cameras {one} and {other} cannot both be {shown_name(first)}"
                + "; name the ports, picamera:0 and picamera:1" * first.startswith("picamera")
            )
    if len([each for each in sources.values() if each.startswith("/dev/")]) > 1:
        for numbered in (each for each in sources.values() if each.startswith("/dev/video")):
            log.warning("%s may be another camera after a restart; use /dev/v4l/by-path", numbered)
    return sources


def open_camera(source: str, settings: Capture) -> CameraDevice:
    if is_stream(source):
        from pedcue.sources.stream import RtspCamera, StandardInput

        return StandardInput(settings) if source == STANDARD_INPUT else RtspCamera(source, settings)
    if source.startswith("picamera"):
        from pedcue.sources.picamera import PiCamera

        return PiCamera(settings, int(source[-1]) if ":" in source else None)
    from pedcue.sources.usb import UsbCamera

    return UsbCamera(source, settings)
