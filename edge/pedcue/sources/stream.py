"""Live video that arrives encoded: from an RTSP camera, or on standard input."""

import contextlib
import functools
import math
import os
import queue
import re
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
from av.container import InputContainer

from pedcue.errors import Ended, PedcueError, Unplugged
from pedcue.records import USUAL_FPS, Frame
from pedcue.settings.device import Capture
from pedcue.sources.containers import CONTAINERS, LENIENT_TAGS, packets_of
from pedcue.sources.video import Display
from pedcue.storage.tables import read_text
from pedcue.system.worker import Worker

_OPEN_S, _SILENCE_S = 5.0, 1.0
# Older frames have been waiting somewhere, and are passed over.
_BACKLOG_S = 0.3
_CATCH_UP_S = 2.0
_CLOCK_DRIFT = 2e-4
# A live source may begin with a backlog, but not with this much of one.
_LONGEST_BURST_S = 60.0
# Cameras lock an account that is tried too often.
_AFTER_A_REFUSAL_S = 5.0
_QUICK_START = {"fpsprobesize": "0", "analyzeduration": "500000"}
_WITHOUT_TIMES = ("h264", "hevc", "m4v", "mjpeg", "jpeg_pipe", "mpjpeg")
_NOT_LIVE = (
    "it came faster than it was filmed, and is taken as live. Name a recording as a file, or play "
    "it with: ffmpeg -re -i FILE -c copy -f mpegts -"
)


class SenderClock:
    """Puts a sender's timestamps on the monotonic clock, by the frame that came most promptly.

    So a network's jitter does not become a person's speed, and a backlog shows as age.
    """

    def __init__(self) -> None:
        self._offset_s, self._stamp_s = math.inf, -math.inf
        self.burst_s = 0.0
        """How much video has just arrived faster than it was filmed."""

    def taken_s(self, stamp_s: float, now_s: float) -> float | None:
        """When the frame was taken. None during a burst, whose age shows only when it ends."""
        step_s = min(max(stamp_s - self._stamp_s, 0), 1)
        expected_s, self._stamp_s = self._offset_s + _CLOCK_DRIFT * step_s, stamp_s
        self._offset_s = min(expected_s, now_s - stamp_s)
        is_early = expected_s - self._offset_s > step_s / 2
        self.burst_s = self.burst_s + step_s if is_early else 0.0
        return None if is_early else stamp_s + self._offset_s


class RtspCamera:
    def __init__(self, address: str, settings: Capture) -> None:
        options = {"rtsp_transport": "tcp", "allowed_media_types": "video", **_QUICK_START}
        try:
            self._container = av.open(
                _with_password(address, settings.password_file),
                format="rtsp",
                container_options=options,
                timeout=(_OPEN_S, _SILENCE_S),
                **LENIENT_TAGS,
            )
        # Only the cause is passed on, since FFmpeg's errors quote the address with its password.
        except av.error.HTTPUnauthorizedError:
            time.sleep(_AFTER_A_REFUSAL_S)
            raise Unplugged("the camera refuses the user or the password") from None
        except av.FFmpegError as error:
            raise Unplugged(_cause(error)) from None
        self._frames, self._settings = _fresh_frames(self._container, self._give_up), settings

    def read(self) -> Frame:
        try:
            return _upright(next(filter(None, self._frames)), self._settings)
        except StopIteration:
            raise Unplugged("the camera has ended the stream") from None
        except av.FFmpegError as error:
            raise Unplugged(_cause(error)) from None

    def close(self) -> None:
        self._frames.close()
        self._container.close()

    def _give_up(self, is_waiting: bool) -> None:
        """Makes the feed connect again, which clears the backlog."""
        cause = "the network" if is_waiting else "this computer"
        raise Unplugged(f"{cause} is too slow for the stream; choose a smaller one")


class StandardInput:
    """One thread reads for as long as the process runs, since a read cannot be interrupted."""

    def __init__(self, settings: Capture) -> None:
        self._latest, self._settings = _reader_of_standard_input(), settings

    def read(self) -> Frame:
        try:
            latest = self._latest.get(timeout=_SILENCE_S)
        except queue.Empty:
            raise Unplugged("no fresh video comes") from None
        if isinstance(latest, Ended):
            raise latest
        return _upright(latest, self._settings)

    def close(self) -> None:
        pass


def _upright(frame: Frame, settings: Capture) -> Frame:
    if settings.rotation_deg:
        return replace(frame, image=np.ascontiguousarray(frame.image[::-1, ::-1]))
    return frame


@functools.cache
def _reader_of_standard_input() -> queue.Queue[Frame | Ended]:
    latest: queue.Queue[Frame | Ended] = queue.Queue(1)

    def on_lasting_backlog(is_waiting: bool) -> None:
        """If frames are late although we wait for them, the sender has only paused."""
        if not is_waiting:
            raise PedcueError("this computer is too slow to decode it; send a smaller picture")

    def work() -> None:
        options, has_fresh, early = {"format_whitelist": CONTAINERS, **_QUICK_START}, False, 0
        try:
            if os.isatty(0):
                raise PedcueError("it is a terminal; pipe video into it")
            if Path("/dev/stdin").is_file():
                raise PedcueError("it is a file; name that as SOURCE, so that no frame is lost")
            with av.open("pipe:0", container_options=options, **LENIENT_TAGS) as container:
                opened_s = time.monotonic()
                for frame in _fresh_frames(container, on_lasting_backlog):
                    if frame is None:
                        early += 1
                        continue
                    has_fresh = True
                    with contextlib.suppress(queue.Empty):  # the feed is between two tries
                        latest.get_nowait()
                    latest.put(frame)
            # A pause in decoding makes a few frames of a recording look fresh, but its early frames
            # still last longer than it took to read them all.
            was_live = has_fresh and early / USUAL_FPS < time.monotonic() - opened_s
            latest.put(Ended(None if was_live else _NOT_LIVE))
        except av.FFmpegError:
            latest.put(
                Ended("not video that can be streamed (TS, MKV, Y4M, or raw H.264 or MJPEG)")
            )
        except PedcueError as error:
            latest.put(Ended(str(error)))

    Worker("standard input", work).start()
    return latest


def _fresh_frames(
    container: InputContainer, on_lasting_backlog: Callable[[bool], None]
) -> Generator[Frame | None, None, None]:
    """Decodes a live stream, and drops the frames that are late. None stands for an early frame.

    If they stay late, `on_lasting_backlog` is called with whether most of the time went on waiting
    for data. Unless it raises, the sender's clock is estimated afresh.
    """
    stream = next(iter(container.streams.video), None)
    if stream is None or stream.codec_context is None:
        raise PedcueError("it holds no video that can be decoded")
    has_times = container.format.name not in _WITHOUT_TIMES
    display = Display("the stream", float(stream.sample_aspect_ratio or 1))
    clock, fresh_s, busy_s = SenderClock(), time.monotonic(), 0.0
    for picture, decoding_s in _pictures(container, stream):
        now_s = time.monotonic()
        taken_s = (
            clock.taken_s(picture.time, now_s) if has_times and picture.time is not None else now_s
        )
        if clock.burst_s > _LONGEST_BURST_S:
            raise PedcueError(_NOT_LIVE)
        if taken_s is None or now_s - taken_s <= _BACKLOG_S:
            fresh_s, busy_s = now_s, 0.0
        else:
            fresh_s, busy_s = fresh_s if busy_s else now_s, busy_s + decoding_s
            if now_s - fresh_s > _CATCH_UP_S:
                on_lasting_backlog(busy_s < (now_s - fresh_s) / 2)
                clock = SenderClock()
            continue
        if taken_s is None:
            yield None
        elif not picture.is_corrupt:
            image = display.show(picture)
            yield Frame(0, taken_s, image, exposed_s=taken_s, is_predicted=not picture.key_frame)


def _pictures(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float]]:
    """The decoded pictures, each with the time that it took. Damaged packets are skipped."""
    for packet in packets_of(container, stream):
        began_s = time.monotonic()
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:
            continue
        yield from ((each, time.monotonic() - began_s) for each in pictures)


def _with_password(address: str, password_file: str | None) -> str:
    """Puts the file's password into an address that names a user and no password."""
    address = f"rtsp{address[4:]}"
    if not (password_file and (user := re.match(r"rtsp://[^:/@]+(?=@)", address))):
        return address
    try:
        password = read_text(Path(password_file), 1 << 20, "UTF-8").strip("\r\n")
    except OSError as error:
        raise PedcueError(f"{password_file}: {error.strerror}") from None
    return f"{user[0]}:{quote(password, safe='')}{address[user.end() :]}"


def _cause(error: av.FFmpegError) -> str:
    return "the camera does not answer" if isinstance(error, av.ExitError) else str(error.strerror)
