"""Brings up the CAN links that the settings give a bit rate. pedcue-can.service runs it.

With --serve it sets links up at the request of the service, which lacks the rights to do so.
"""

import socket
import subprocess
import sys
from pathlib import Path

import msgspec

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.layers import Layers
from pedcue.settings.wiring import Bus
from pedcue.transport.can_links import check_certain, hardware_names, interface_of
from pedcue.update.effective_settings import effective_settings

SOCKET = Path("/run/pedcue-can.socket")

_ANSWER_S = 60.0


def bring_up_links(settings: Settings, *, vehicles_only: bool = False) -> None:
    """A link is listen-only, unless the settings make it send and its identity is certain."""
    vehicle, cues, troubles = settings.can, settings.can_cues, []
    is_shared = vehicle.channel == cues.channel
    roles = [(vehicle, cues, vehicle.is_active or is_shared), (cues, vehicle, True)]
    for bus, other, is_active in roles[
        : 1 if vehicles_only or (is_shared and vehicle.bitrate) else 2
    ]:
        if not (bus.channel and bus.bitrate) or bus.is_serial:
            continue
        try:
            if is_active:
                check_certain(bus.channel, other.channel)
        except PedcueError as error:
            troubles.append(str(error))
            is_active = False
        asks = is_active and vehicle.sends and bus.channel == vehicle.channel
        try:
            _bring_up(bus, is_active=is_active, asks=asks)
        except PedcueError as error:
            troubles.append(str(error))
    if troubles:
        raise PedcueError("\n".join(troubles))


def _bring_up(bus: Bus, *, is_active: bool, asks: bool) -> None:
    interface = interface_of(bus.channel or "")

    def set_link(options: str, *, is_needed: bool = True) -> None:
        command = ["ip", "link", "set", "dev", interface, *options.split()]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode and is_needed:
            raise PedcueError(f"{bus.channel} stays down: {options}: {result.stderr.strip()}")

    set_link("down")
    fd = f"dbitrate {bus.data_bitrate} fd on" if bus.data_bitrate else ""
    set_link(f"type can bitrate {bus.bitrate} {fd} listen-only {'off' if is_active else 'on'}")
    # Not every driver has these options. An OBD-II request is sent once, and an error stops the
    # link. A link for cues restarts after errors.
    once = "on" if asks else "off"
    restart = f"restart-ms {1000 if is_active and not asks else 0}"
    for option in (f"one-shot {once}", f"berr-reporting {once}", restart, *["fd off"] * (not fd)):
        set_link(f"type can {option}", is_needed=False)
    set_link("up")


def links_to_listen_on(settings: Settings) -> list[str]:
    """The vehicle's link, or with none set any SocketCAN hardware. Never the link for cues."""
    channels = [settings.can.channel] if settings.can.channel else hardware_names().values()
    for_cues = interface_of(settings.can_cues.channel or "")
    return [each for each in channels if interface_of(each) != for_cues]


class LinkRequests:
    """The service's client for `_serve`. Links that it makes listen are restored when it closes."""

    def __enter__(self) -> "LinkRequests":
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_ANSWER_S)
            try:
                connection.connect(str(SOCKET))
            except OSError as error:
                raise PedcueError(f"{SOCKET}: {error.strerror}; is pedcue installed?") from None
            self._lines = connection.makefile("rwb")
        return self

    def listen(self, bus: Bus) -> None:
        self._ask(bus)

    def __exit__(self, *_: object) -> None:
        with self._lines:
            self._ask(None)

    def _ask(self, bus: Bus | None) -> None:
        self._lines.write(msgspec.json.encode(bus) + b"\n")
        self._lines.flush()
        if (answer := self._lines.readline()) != b"\n":
            raise PedcueError(answer.decode().strip() or "see: journalctl -u 'pedcue-can@*'")


def _present_bitrate(channel: str) -> int | None:
    """The present bit rate of a link that the settings do not set up; None if it is down."""
    command = ["ip", "-json", "-details", "link", "show", "dev", interface_of(channel)]
    if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise PedcueError(f"{channel}: {result.stderr.strip()}")
    (link,) = msgspec.json.decode(result.stdout)
    facts = link.get("linkinfo", {}).get("info_data", {})
    if "UP" not in link["flags"]:
        return None
    if "LISTEN-ONLY" not in facts.get("ctrlmode", ()):
        raise PedcueError(f"{channel} has been set up to send by something else, and is left alone")
    return facts.get("bittiming", {}).get("bitrate")


def _put_back(channel: str, bitrate: int | None) -> None:
    if bitrate:
        _bring_up(Bus(channel, bitrate), is_active=False, asks=False)
    else:
        subprocess.run(["ip", "link", "set", "dev", interface_of(channel), "down"])


def _serve(settings: Settings) -> None:
    """Each line is a `Bus` that is to listen, and is answered with what went wrong, if anything."""

    before: dict[str, int | None] = {}

    def answered(bus: Bus | None) -> str:
        try:
            if bus is None:
                for channel, bitrate in before.items():
                    _put_back(channel, bitrate)
                bring_up_links(settings, vehicles_only=True)
            elif bus.channel in links_to_listen_on(settings) and bus.channel and bus.bitrate:
                if not (settings.can.bitrate or bus.channel in before):
                    before[bus.channel] = _present_bitrate(bus.channel)
                _bring_up(bus, is_active=False, asks=False)
            else:
                return f"{bus.channel} is not the vehicle's link"
        except PedcueError as error:
            return " ".join(str(error).split())
        return ""

    # A service that dies in the middle also has its links put back.
    while bus := msgspec.json.decode(sys.stdin.readline(1024) or "null", type=Bus | None):
        print(answered(bus), flush=True)
    print(answered(None), flush=True)


if __name__ == "__main__":
    try:
        run = _serve if "--serve" in sys.argv else bring_up_links
        run(effective_settings(Layers.read([Path(sys.argv[1])])))
    except PedcueError as error:
        sys.exit(str(error))
