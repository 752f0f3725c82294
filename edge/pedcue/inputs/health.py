"""What `pedcue status` and `pedcue doctor` show of an input."""

from msgspec import Struct


class SignalHealth(Struct):
    name: str
    sender: str
    value: float
    rate_hz: float
    age_s: float
    state: str
    """In use, spare or stale."""
    bias: float | None = None
    """A yaw rate's estimated bias, which is subtracted from its value."""

    def describe(self) -> str:
        sender = f" from {self.sender}" if self.sender else ""
        bias = "" if self.bias is None else f", bias {self.bias:+.2f}"
        timing = f"{self.rate_hz:g} a second, {self.age_s:.2f} s old"
        return f"{self.name} {self.value:g}{sender}, {timing}{bias}: {self.state}"


class InputHealth(Struct):
    source: str
    name: str
    problem: str | None
    signals: list[SignalHealth]
    dropped: dict[str, int]
    """The number of dropped messages for each cause."""

    @property
    def is_fresh(self) -> bool:
        return any(signal.state != "stale" for signal in self.signals)

    def describe(self) -> list[str]:
        state = self.problem or ("arriving" if self.is_fresh else "nothing is arriving")
        return [
            f"{self.name}: {state}",
            *(f"  {signal.describe()}" for signal in self.signals),
            *(f"  dropped {count}: {cause}" for cause, count in self.dropped.items()),
        ]
