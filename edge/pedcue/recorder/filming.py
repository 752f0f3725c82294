"""Plain footage from a camera, with the view, exposure and rotation of the service."""

import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.settings.device import Capture
from pedcue.sources.camera import open_camera
from pedcue.sources.camera_feed import CameraFeed

_POLL_S = 0.1


def record(
    source: str, settings: Capture, path: Path, seconds: float | None, stop: threading.Event
) -> tuple[int, float]:
    """Gives the frames and the seconds recorded. A camera lost on the way leaves a gap in time."""
    count, first_s, length_s = 0, 0.0, 0.0
    with ExitStack() as stack:
        feed = CameraFeed(source, partial(open_camera, source, settings))
        stack.callback(feed.close)
        feed.start()
        writer = None
        while not stop.is_set() and not (writer and seconds and feed.now_s() - first_s >= seconds):
            if feed.exhausted:
                break
            if not (frame := feed.take(_POLL_S)):
                if feed.trouble() and feed.problem and not writer:
                    raise PedcueError(f"{feed.name}: nothing was recorded: {feed.problem}")
                continue
            if not writer:
                writer = Mp4Writer(path, fps=settings.fps, crf=20, preset="ultrafast")
                stack.enter_context(writer)
                first_s = frame.t_s
            count, length_s = count + 1, frame.t_s - first_s
            writer.write(frame.image, length_s)
            frame.release()
    return count, length_s
