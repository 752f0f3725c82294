"""The text in a video's subtitle tracks, where many dashcams keep their GPS."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av

from pedcue.sources.containers import open_container, packets_of


def has_subtitles(video: Path) -> bool:
    with open_container(video) as container:
        return bool(container.streams.subtitles)


def read_subtitles(video: Path) -> Iterator[tuple[float, str]]:
    """Each with its time from the video's first frame. Damage ends them, as it does the video."""
    with open_container(video) as container, contextlib.suppress(av.FFmpegError):
        if not container.streams.subtitles:
            return
        start_s = (container.start_time or 0) / av.time_base
        for packet in packets_of(container, *container.streams.subtitles):
            if packet.pts is not None and packet.time_base:
                # Some formats put a length before the text, which is no letter of it.
                text = bytes(packet)[2 * (packet.stream.codec_context.name == "mov_text") :]
                yield (
                    float(packet.pts * packet.time_base) - start_s,
                    text.decode("ascii", "replace"),
                )
