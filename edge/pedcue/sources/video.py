"""Video files as a player shows them: upright, in square pixels and true colours, and on time."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import Colorspace, VideoReformatter

from pedcue.errors import PedcueError
from pedcue.records import USUAL_FPS, Frame, Image
from pedcue.sources.containers import open_container, packets_of
from pedcue.sources.limits import check_size

log = logging.getLogger(__name__)
_DURATION_SLACK_S = 0.25
_TS_PACKET_BYTES = (188, 192)
# The element that holds all of the file, and its length.
_MATROSKA_SEGMENT = re.compile(rb"\x18\x53\x80\x67\x01(.{7})", re.DOTALL)


def read_video(path: str | os.PathLike[str], fps: float | None = None) -> Iterator[Frame]:
    """Every frame of the file's main video stream, timed from 0.

    `fps` takes the place of the stream's own times, as for a time-lapse. A recording that was cut
    off is read as far as it goes and then raises PedcueError.
    """
    path = Path(path)
    with open_container(path) as container:
        stream = _main_stream(path, container)
        step_s = 1.0 / float(fps or stream.guessed_rate or USUAL_FPS)
        display = Display(path, float(stream.sample_aspect_ratio or 1))
        first_s: float | None = None
        t_s = 0.0
        for index, picture in enumerate(_decode(path, container, stream)):
            stamp_s = None if fps or picture.pts is None else picture.time
            if first_s is not None and stamp_s is not None and stamp_s - first_s > t_s:
                t_s = stamp_s - first_s
            else:  # the first frame, no timestamp, or a clock that was set back
                t_s += step_s if index else 0.0
                first_s = None if stamp_s is None else stamp_s - t_s
            yield Frame(index, t_s, display.show(picture))


def sample_video(path: Path, first: int, every: int) -> Iterator[Image]:
    """The frames `first`, `first + every` and so on. `first` is less than `every`.

    Only the groups of pictures that hold one are decoded. Damaged frames are left out. If a group
    refers to the one before it, a frame may be replaced by one just after it.
    """
    with open_container(path) as container, suppress(av.FFmpegError):
        stream = _main_stream(path, container)
        display, start = Display(path, float(stream.sample_aspect_ratio or 1)), 0
        for packets in _groups_of_pictures(container, stream):
            wanted = range((first - start) % every, len(packets), every)
            start += len(packets)
            if not wanted:
                continue
            pictures = (each for packet in (*packets, None) for each in stream.decode(packet))
            with suppress(av.FFmpegError):
                for picture in islice(pictures, wanted.start, wanted[-1] + 1, every):
                    if not picture.is_corrupt:
                        yield display.show(picture)
            stream.codec_context.flush_buffers()


def _groups_of_pictures(container: InputContainer, stream: av.VideoStream) -> Iterator[list[Any]]:
    """The packets from each key frame to the next."""
    group: list[Any] = []
    for packet in packets_of(container, stream):
        if packet.is_keyframe and group:
            yield group
            group = []
        if packet.size:
            group.append(packet)
    yield group


def stated_frames(path: Path) -> int:
    """About how many frames the file holds, without decoding it; 0 if that cannot be told."""
    try:
        with open_container(path) as container:
            stream = _main_stream(path, container)
            length_s = (container.duration or 0) / av.time_base
            return stream.frames or round(length_s * float(stream.guessed_rate or USUAL_FPS))
    except PedcueError:
        return 0


def _main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    """The first video stream, which is the front camera of a two-camera dashcam."""
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            if (codec := stream.codec_context) is None:
                raise PedcueError(f"{path}: its video is in a codec that cannot be decoded")
            if codec.width:
                check_size(path, codec.width, codec.height)
            return stream
    raise PedcueError(f"{path}: the file holds no video")


def _decode(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame]:
    frames, end_tick, end_byte, last_damage = 0, 0, 0, None
    try:
        for packet in packets_of(container):
            end_byte = max(end_byte, (packet.pos or 0) + packet.size)
            if packet.is_corrupt:
                last_damage = frames
            if packet.stream is not stream:
                continue
            end_tick = max(end_tick, (packet.pts or packet.dts or 0) + (packet.duration or 0))
            try:
                pictures = stream.decode(packet)
            except av.FFmpegError:
                pictures, last_damage = [], frames
            if any(picture.is_corrupt for picture in pictures):
                last_damage = frames
            for picture in pictures:
                frames += 1
                yield picture
    except av.FFmpegError:
        last_damage = frames

    if frames == 0:
        raise PedcueError(f"{path}: no frame of it can be decoded")
    # A decoder holds a few frames back, so damage to the last packet shows a little before the end.
    ends_damaged = last_damage is not None and last_damage >= frames - 4
    if ends_damaged or _is_short(path, stream, end_tick, end_byte):
        raise PedcueError(f"{path}: the recording is cut off; {frames} frames could be read")
    if last_damage is not None:
        log.warning("%s: damaged near frame %d; some frames may be missing", path, last_damage)


def _is_short(path: Path, stream: av.VideoStream, end_tick: int, end_byte: int) -> bool:
    """Whether the container promises more than was read; FFmpeg reports that as a plain end."""
    kind, file_bytes = stream.container.format.name, path.stat().st_size
    if kind == "mpegts":
        return all(file_bytes % size for size in _TS_PACKET_BYTES)
    if kind.startswith("matroska") and path.is_file():
        with path.open("rb") as file:
            segment = _MATROSKA_SEGMENT.search(file.read(128))
        if segment is None:
            return False
        if segment[1] == b"\xff" * 7:
            # The file was never closed, so any bytes after the last packet are a partial packet.
            return file_bytes > end_byte + 64
        return file_bytes < segment.end() + int.from_bytes(segment[1])
    if kind.startswith(("mov", "avi")) and stream.duration and stream.time_base:
        promised = max(stream.duration, stream.frames if kind == "avi" else 0)
        return (promised - end_tick) * stream.time_base > _DURATION_SLACK_S
    return False


class Display:
    """Applies what a stream states about the shape of its pixels, its colours and its turning."""

    def __init__(self, origin: object, pixel_aspect: float) -> None:
        self._origin = origin
        self._pixel_aspect = pixel_aspect
        self._converter = VideoReformatter()
        self._matrix: list[int] = []

    def show(self, picture: av.VideoFrame) -> Image:
        width = round(picture.width * self._pixel_aspect)
        check_size(self._origin, width, picture.height)
        # PyAV 14 ignores the source's range unless it is passed, and its colour matrix unless
        # another is named for the destination.
        rgb = self._converter.reformat(
            picture,
            width,
            format="rgb24",
            src_color_range=picture.color_range,
            dst_colorspace=Colorspace.ITU601,
        )
        image = rgb.to_ndarray().view(np.uint8)
        # Read once, since a frame whose side data was read stays in memory until it is collected.
        self._matrix = self._matrix or _display_matrix(picture)
        across, turns_down, _, turns_across, down = self._matrix
        if abs(turns_down) > abs(across):
            image, across, down = image.swapaxes(0, 1), turns_across, turns_down
        elif across > 0 and down > 0:
            return image
        return np.ascontiguousarray(image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def _display_matrix(picture: av.VideoFrame) -> list[int]:
    """The first five numbers of FFmpeg's 3x3 matrix, which turn and mirror."""
    try:
        if stated := picture.side_data.get("DISPLAYMATRIX"):
            return np.frombuffer(bytes(stated), np.int32)[:5].tolist()
    except ValueError:  # PyAV 14 fails on side data that it has no name for, such as an iPhone's
        pass
    turn = 1j ** round(picture.rotation / 90)
    return [round(each) for each in (turn.real, -turn.imag, 0, turn.imag, turn.real)]
