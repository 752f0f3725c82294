"""Pictures into an H.264 MP4 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Image

_TICKS_PER_S = 90_000
# Each fragment stands alone, so that a power cut or a full disk costs only the last second.
_FRAGMENTED = {
    "movflags": "empty_moov+default_base_moof",
    "frag_duration": "1000000",
    "flush_packets": "1",
}
_AT_ONCE = {"tune": "zerolatency", "threads": "1", "g": "20"}


class Mp4Writer:
    """Keeps each picture's own time. The first picture sets the size, cut down to even sides.

    An old file is kept until the first picture comes.
    """

    def __init__(
        self,
        path: Path,
        *,
        fps: float = 30.0,
        crf: int = 23,
        preset: str = "veryfast",
        mark: str = "",
        at_once: bool = False,
    ) -> None:
        """`at_once` encodes on one thread, holds no picture back, and writes shorter fragments."""
        self._path = path
        Path(path).open("ab").close()  # FFmpeg would not find a bad path until the first picture
        layout = _FRAGMENTED | ({"frag_duration": "500000"} if at_once else {})
        self._container = av.open(f"file:{path}", "w", format="mp4", container_options=layout)
        self._container.metadata["comment"] = mark
        # Without B-frames the first picture is shown at time 0 with no edit list.
        options = {"crf": str(crf), "preset": preset, "bf": "0"} | (_AT_ONCE if at_once else {})
        self._stream = self._container.add_stream(
            "libx264", rate=Fraction(fps).limit_denominator(1001), options=options
        )
        self._stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
        self._last_tick = -1
        self._failure: str | None = None

    def write(self, image: Image, t_s: float) -> None:
        height, width = image.shape[0] & ~1, image.shape[1] & ~1
        if self._last_tick < 0:
            codec = self._stream.codec_context
            codec.width, codec.height = width, height
        pixels = np.ascontiguousarray(image[:height, :width])
        picture = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")  # encoding makes its own copy
        picture.pts = self._last_tick = max(round(t_s * _TICKS_PER_S), self._last_tick + 1)
        picture.time_base = Fraction(1, _TICKS_PER_S)
        with self._naming_errors():
            self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._naming_errors(), self._container:
            # FFmpeg crashes if it is given another packet after a write has failed.
            if self._last_tick >= 0 and not self._failure:
                self._container.mux(self._stream.encode(None))

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            self._failure = self._failure or f"{self._path}: {error.strerror}"
            raise PedcueError(self._failure) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
