"""One picture from a camera, as the service would see it."""

from contextlib import closing
from functools import partial

from pedcue.errors import PedcueError
from pedcue.records import Frame
from pedcue.settings.device import Capture
from pedcue.sources.camera import open_camera
from pedcue.sources.camera_feed import CameraFeed

_POLL_S = 0.1
_EXPOSURE_SETTLES_S = 0.5


def take_snapshot(source: str, settings: Capture) -> Frame:
    first_s = None
    with closing(CameraFeed(source, partial(open_camera, source, settings))) as feed:
        feed.start()
        while not (feed.trouble() and feed.problem):
            if frame := feed.take(_POLL_S):
                first_s = frame.t_s if first_s is None else first_s
                t_s, image, release = frame.t_s, frame.image.copy(), frame.release
                del frame  # a view of the camera's buffer would keep it from closing
                release()
                if t_s - first_s >= _EXPOSURE_SETTLES_S:
                    return Frame(0, 0.0, image)
        raise PedcueError(f"{feed.name}: {feed.problem}")
