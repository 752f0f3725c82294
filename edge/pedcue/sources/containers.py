"""Opens video files with FFmpeg, and reads their packets."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

from pedcue.errors import PedcueError
from pedcue.records import USUAL_FPS

# Only these are tried: FFmpeg would also follow playlists, and render text files as video.
CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,ivf,"
    "h264,hevc,m4v,mjpeg,jpeg_pipe,mpjpeg,yuv4mpegpipe"
)
# Cameras write tags in any encoding. Before version 19, PyAV fails on that by default.
LENIENT_TAGS: Any = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(path: Path) -> InputContainer:
    if path.stat().st_size == 0 and path.is_file():
        raise PedcueError(f"{path}: the file is empty")
    try:
        return av.open(
            f"file:{path}",
            container_options={"format_whitelist": CONTAINERS},
            # Only raw streams use this. Among `container_options`, PyAV would warn of any other.
            options={"framerate": str(USUAL_FPS)},
            **LENIENT_TAGS,
        )
    except PermissionError:
        raise PedcueError(f"{path}: permission denied") from None
    except av.FFmpegError:
        cause = "not a video that can be read (MP4, MOV, MKV, AVI, TS, or raw H.264 or MJPEG)"
        if path.suffix.lower() in (".mp4", ".mov"):
            cause += "; a recording cut off before it was closed has no index, and cannot be read"
        raise PedcueError(f"{path}: {cause}") from None


def packets_of(container: InputContainer, *streams: Stream) -> Iterator[Any]:
    """The packets of these streams, or of all. Each stream ends in an empty packet, to flush it."""
    # A stream may begin in the middle of a TS file, as a dashcam's GPS does. PyAV skips its
    # packets, but fails when it comes to flush it, after all the streams that it knows.
    with contextlib.suppress(IndexError):
        yield from container.demux(*streams)
