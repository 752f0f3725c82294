"""Settings of what is wired to the unit: CAN, GPS, the indicator and the driver's alert."""

from typing import Annotated, Literal

from msgspec import Meta

from pedcue.records import Side
from pedcue.settings.device import Section, Text, TextOrList

Channel = Annotated[str, Meta(pattern=r"\A(/[^\x00@]+|\w[\w.:-]{0,99})\Z")]
Pin = Annotated[int, Meta(ge=2, le=27)]


class Bus(Section, frozen=True):
    channel: Channel | None = None
    """A SocketCAN interface or its hardware, or the path of a serial adapter that speaks slcan."""
    bitrate: Annotated[int, Meta(ge=10_000, le=1_000_000)] | None = None
    """Left out, the link is used as someone else has set it up."""
    data_bitrate: Annotated[int, Meta(ge=100_000, le=15_000_000)] | None = None
    """Switches CAN FD on."""

    @property
    def is_serial(self) -> bool:
        return (self.channel or "").startswith("/")

    def __post_init__(self) -> None:
        if self.data_bitrate and not (self.bitrate and self.bitrate <= self.data_bitrate):
            raise ValueError("data_bitrate needs a bitrate, which is no higher")


class Can(Bus, frozen=True):
    obd2_requests: Literal["off", "11-bit", "29-bit"] = "off"
    acknowledge: bool = False
    """The link joins the bus, for a gateway that has nobody else to acknowledge its frames."""
    dbc: Text | None = None
    speed: Text | None = None
    """MESSAGE.SIGNAL. Left out, J1939 and OBD-II are read."""
    yaw_rate: Text | None = None
    """With a minus sign in front if the signal is positive to the right."""
    yaw_rate_sign: Text | None = None
    """For a yaw rate with no sign of its own: SIGNAL, or SIGNAL=VALUE, that makes it negative."""
    reverse: Text | None = None
    """MESSAGE.SIGNAL=VALUE"""
    indicator: TextOrList | None = None
    """A signal with values named left and right, or a SIGNAL[=VALUE] for each, the left first."""
    speed_unit: Literal["km/h", "m/s", "mph"] | None = None
    yaw_rate_unit: Literal["deg/s", "rad/s"] | None = None
    """For a DBC that states none, or the wrong one."""

    @property
    def sends(self) -> bool:
        return self.obd2_requests != "off"

    @property
    def is_active(self) -> bool:
        """Whether the link acknowledges or sends frames, and so is not listen-only."""
        return self.sends or self.acknowledge

    @property
    def silence_remedy(self) -> str:
        return "check can.bitrate and the wiring" + (
            ""
            if self.is_active
            else "; a car's OBD port needs can.obd2_requests, and a gateway that is alone on its "
            "bus, or an adapter that cannot listen only, needs can.acknowledge"
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.indicator, tuple) and len(self.indicator) != 2:
            raise ValueError("indicator is one signal, or a list of two: the left and the right")
        if self.yaw_rate_sign and not self.yaw_rate:
            raise ValueError("yaw_rate_sign needs yaw_rate")
        if bool(self.dbc) != bool(self.speed or self.yaw_rate or self.reverse or self.indicator):
            raise ValueError(
                "dbc goes together with the name of speed, yaw_rate, reverse or indicator in it"
            )
        if self.sends and self.speed:
            raise ValueError("obd2_requests ask for a speed, so leave out the DBC's")


class CanCues(Bus, frozen=True):
    id: Annotated[int, Meta(ge=1, le=0x1FFFFCFF)] = 0x6E0
    """The first id of four messages, or five with several cameras. Above 0x7FF it has 29 bits."""

    @property
    def has_fifth_id(self) -> bool:
        """Whether a fifth message's id would be valid, and not one of those for diagnostics."""
        return self.id != 0x7DB and self.id <= 0x1FFFFBFF

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0x7DC <= self.id <= 0x7FF:
            raise ValueError("the four ids from this one reach those of diagnostics, from 0x7DF")


class Gps(Section, frozen=True):
    port: Text | None = None
    baud: Annotated[int, Meta(ge=4800, le=4_000_000)] = 9600


class Indicator(Section, frozen=True):
    left_pin: Pin | None = None
    right_pin: Pin | None = None
    """Each is pulled to ground while that side's lamp is lit."""

    @property
    def pins(self) -> dict[Side, int]:
        pins: dict[Side, int | None] = {"left": self.left_pin, "right": self.right_pin}
        return {side: pin for side, pin in pins.items() if pin}


class Alert(Section, frozen=True):
    enabled: bool = False
    left_pin: Pin = 5
    right_pin: Pin = 27
    ready_pin: Pin = 4
    unknown_pin: Pin = 24
    buzzer_pin: Pin = 12
    mute_pin: Pin = 6
    close_pin: Pin | None = None
    behind_pin: Pin | None = None
    buzzer_hz: Annotated[int, Meta(ge=200, le=5000)] = 2700
    mute_s: Annotated[float, Meta(ge=1, le=600)] = 60.0

    @property
    def pins(self) -> list[int]:
        pins = (getattr(self, name) for name in self.__struct_fields__ if name.endswith("_pin"))
        return [pin for pin in pins if pin]

    def __post_init__(self) -> None:
        check_unshared(self.pins)


def check_unshared(pins: list[int]) -> None:
    if shared := [pin for pin in pins if pins.count(pin) > 1]:
        raise ValueError(f"GPIO {shared[0]} has two uses")
