"""Listens to a live CAN bus. It sends only OBD-II requests, and those only when asked to."""

import errno
import logging
import math
import time
from collections.abc import Callable

from can import BusABC, CanOperationError, Message

from pedcue.errors import PedcueError
from pedcue.inputs import obd2
from pedcue.inputs.can_decoders import choose_decoders
from pedcue.inputs.can_frames import FrameReader
from pedcue.inputs.readings import Items
from pedcue.settings.wiring import Can
from pedcue.transport.can_bus import SEND_TIMEOUT_S, open_bus
from pedcue.transport.can_links import check_certain, interface_of
from pedcue.transport.connection import Connection

log = logging.getLogger(__name__)

_REQUEST_EVERY_S = 0.2
# On a busy bus, a wrong bit rate shows in this time without anything being sent.
_LISTEN_FIRST_S = 0.5
_MOST_UNANSWERED = 15
_SILENCE_S = 5.0
_WAIT_S = 0.1


class CanInput(Connection):
    """`cues_channel` is where the cues are sent, which this link must not be mistaken for."""

    def __init__(
        self, settings: Can, cues_channel: str | None, hear: Callable[[Items], None]
    ) -> None:
        super().__init__(f"CAN {settings.channel}")
        self._settings, self._cues_channel, self._hear = settings, cues_channel, hear
        self._decoders = choose_decoders(settings)
        self._requests = _SpeedRequests(settings) if settings.sends else None
        self._has_named_silence = False

    def _connect(self) -> None:
        settings, channel, cues = self._settings, self._settings.channel or "", self._cues_channel
        if (
            any(d.needs_fd for d in self._decoders)
            and settings.bitrate
            and not settings.data_bitrate
        ):
            raise PedcueError("its signals come in CAN FD frames, so set can.data_bitrate")
        if cues not in (None, channel) and interface_of(cues or "") == interface_of(channel):
            raise PedcueError(f"it is the link for cues, {cues}; name it by its hardware too")
        self._doubt = self._why_uncertain()
        self._bus = open_bus(
            settings,
            [(d.can_id, d.mask, d.extended) for d in self._decoders],
            is_active=settings.is_active and not self._doubt,
            watches_errors=settings.sends,
        )

    def _serve(self) -> None:
        reader, requests = FrameReader(self._decoders), self._requests
        ask_at_s, silent_at_s = time.monotonic() + _LISTEN_FIRST_S, time.monotonic() + _SILENCE_S
        while not self._worker.stopping.is_set():
            if requests and not (requests.stopped or self._doubt) and time.monotonic() >= ask_at_s:
                ask_at_s, self._doubt = time.monotonic() + _REQUEST_EVERY_S, self._why_uncertain()
                if not self._doubt:
                    requests.ask(self._bus)
            if frame := self._bus.recv(_WAIT_S):
                silent_at_s = math.inf
                self._hear(reader.read(frame))
                if requests:
                    requests.hear(frame)
            elif time.monotonic() > silent_at_s and not self._has_named_silence:
                self._has_named_silence = True
                log.warning("%s: nothing is heard; %s", self.name, self._settings.silence_remedy)
            self._note(self._doubt or (requests.stopped if requests else None), retries=False)

    def _why_uncertain(self) -> str | None:
        try:
            if self._settings.is_active:
                check_certain(self._settings.channel or "", self._cues_channel)
        except PedcueError as error:
            return str(error)
        return None

    def _disconnect(self, orderly: bool) -> None:
        self._bus.shutdown()


class _SpeedRequests:
    """ISO 15765-4 has a tester stop at the first bus error. It stays stopped until a restart."""

    def __init__(self, settings: Can) -> None:
        can_id = obd2.REQUEST_IDS[settings.obd2_requests]
        self._frame = Message(
            arbitration_id=can_id, is_extended_id=can_id > 0x7FF, data=obd2.REQUEST
        )
        # Many serial adapters report no errors, so unanswered requests count as an error.
        self._unanswered_left = _MOST_UNANSWERED if settings.is_serial else math.inf
        self.stopped: str | None = None

    def ask(self, bus: BusABC) -> None:
        if self._unanswered_left <= 0:
            return self._stop("none was answered")
        self._unanswered_left -= 1
        try:
            bus.send(self._frame, SEND_TIMEOUT_S)
        except CanOperationError as error:
            if error.error_code in (errno.ENETDOWN, errno.ENODEV, errno.ENXIO):
                raise
            self._stop("one could not be sent")

    def hear(self, frame: Message) -> None:
        if frame.is_error_frame:
            self._stop("the bus gave an error")
        else:
            self._unanswered_left = math.inf

    def _stop(self, cause: str) -> None:
        self.stopped = self.stopped or (
            f"OBD-II requests have stopped, since {cause}; check can.bitrate and the wiring, "
            "and restart pedcue with the ignition on"
        )
