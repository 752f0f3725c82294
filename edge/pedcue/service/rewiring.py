"""The wiring that the fitting page can change or try while the service runs."""

import logging
import threading
from contextlib import ExitStack
from functools import partial

from pedcue.errors import PedcueError
from pedcue.inputs.can_bring_up import LinkRequests, links_to_listen_on
from pedcue.inputs.live import LiveInputs
from pedcue.outputs.alert.link import AlertLink
from pedcue.outputs.link import Link
from pedcue.outputs.report import Report
from pedcue.settings import Settings
from pedcue.settings.wiring import Bus
from pedcue.sources.camera import open_camera
from pedcue.sources.camera_feed import CameraFeed
from pedcue.system.worker import Worker

log = logging.getLogger(__name__)


class Rewiring:
    """It is also an output, so that it can drive an alert that is wired after the start."""

    def __init__(
        self,
        settings: Settings,
        inputs: LiveInputs,
        links: list[Link],
        cameras: dict[str, CameraFeed],
    ) -> None:
        self._wanted = self._wired = settings
        self._inputs, self._links, self._cameras = inputs, links, cameras
        self._lock = threading.Lock()
        self.added_links: list[Link] = []

    @property
    def alert(self) -> AlertLink | None:
        links = *self._links, *self.added_links
        return next((each for each in links if isinstance(each, AlertLink)), None)

    def follow(self, settings: Settings) -> None:
        """For the frame loop, so whatever may wait is done on another thread."""
        before, self._wanted = self._wanted, settings
        for name, feed in self._cameras.items():
            if (capture := settings.capture_of(name)) != before.capture_of(name):
                feed.reopen(partial(open_camera, feed.source, capture))
        if (settings.alert, settings.can) != (before.alert, before.can):
            Worker("rewiring", self._rewire).start()

    def find_bitrate(self) -> Bus:
        """Takes some seconds, in which the speed from CAN is missing."""
        from pedcue.inputs.can_bitrate import find_bitrate

        with self._lock, ExitStack() as stack:
            can, channels = self._wired.can, links_to_listen_on(self._wired)
            if not channels:
                raise PedcueError("no CAN adapter is attached that is free to listen")
            self._inputs.stop_can()
            stack.callback(self._inputs.start_can, self._wired)
            requests = LinkRequests() if can.is_serial else stack.enter_context(LinkRequests())
            for channel in channels:
                if bitrate := find_bitrate(channel, can.data_bitrate, requests.listen):
                    return Bus(channel, bitrate)
        raise PedcueError(
            "nothing is heard at any bit rate. Turn the ignition on, and check CAN high and low. "
            "A car's OBD port and a gateway that is alone on its bus are silent to a listener"
        )

    def send(self, report: Report) -> None:
        for link in self.added_links:
            link.send(report)

    def close(self) -> None:
        for link in self.added_links:
            link.close()

    def _rewire(self) -> None:
        with self._lock:
            before, self._wired = self._wired, self._wanted
            if self._wired.alert != before.alert:
                self._switch_alert()
            if self._wired.can != before.can:
                self._switch_can()

    def _switch_alert(self) -> None:
        alert, old = self._wired.alert, self.added_links
        self.added_links = [AlertLink(alert)] if alert.enabled else []
        for link in old:
            link.close()
        for link in self.added_links:
            link.start()

    def _switch_can(self) -> None:
        self._inputs.stop_can()
        try:
            if self._wired.can.bitrate and not self._wired.can.is_serial:
                with LinkRequests():  # closing it brings the links up as the settings say
                    pass
        except (OSError, PedcueError) as error:
            log.warning("the CAN link keeps its old bit rate: %s", error)
        try:
            self._inputs.start_can(self._wired)
        except (OSError, PedcueError) as error:
            log.warning("%s", error)
