"""A live camera for a program of one's own, kept open as the service keeps its own."""

from functools import partial
from typing import Self

from pedcue.errors import PedcueError
from pedcue.messages import Reason
from pedcue.records import FRONT, Frame
from pedcue.settings import Settings
from pedcue.sources.camera import is_camera, open_camera, shown_name
from pedcue.sources.camera_feed import CameraFeed


class LiveCamera:
    """Its frames' `t_s` is `time.monotonic()`, so several cameras and a robot's own clock agree."""

    def __init__(self, source: str, settings: Settings | None = None, name: str = FRONT) -> None:
        """`name` is that of the camera in the settings, for its rotation."""
        settings = settings or Settings()
        if not is_camera(source):
            raise PedcueError(f"{shown_name(source)}: not a camera; for a file, use read_video")
        if name not in settings.all_cameras:
            raise PedcueError(f"the settings have no [cameras.{name}]")
        self._feed = CameraFeed(
            source, partial(open_camera, source, settings.capture_of(name)), 0.0
        )
        self._lent: Frame | None = None
        self._feed.start()

    def read(self, timeout_s: float = 0.1) -> Frame | None:
        """The newest frame that has not been read, if one comes. It is good until the next call."""
        self._give_back()
        self._lent = self._feed.take(timeout_s)
        return self._lent

    @property
    def trouble(self) -> Reason | None:
        """Why no frames come, for `Pipeline.fault`. None while the next one is only not yet due."""
        return self._feed.trouble()

    def close(self) -> None:
        self._give_back()
        self._feed.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _give_back(self) -> None:
        if self._lent:
            self._lent.release()
        self._lent = None
