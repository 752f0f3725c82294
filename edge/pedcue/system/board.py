"""The computer's model, temperature, clock and throttling."""

import re
import subprocess
from pathlib import Path

THERMAL_ZONE = Path("/sys/class/thermal/thermal_zone0/temp")
_SERIAL_NUMBER = Path("/proc/device-tree/serial-number")
_CLOCK = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq")

# The firmware sets bit n while a condition lasts, and bit n + 16 once it has occurred.
_THROTTLE_BITS = {0: "under-voltage", 1: "a capped clock", 2: "throttling", 3: "the heat limit"}


def name() -> str | None:
    """A Pi's model, or another computer's processor."""
    names = re.findall(r"^(?:model name|Model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return names[-1] if names else None


def serial_number() -> str | None:
    return _SERIAL_NUMBER.read_text().rstrip("\0") if _SERIAL_NUMBER.exists() else None


def throttling() -> list[str] | None:
    """The causes of any throttling since a Pi started; None on any other computer."""
    try:
        answer = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, timeout=5)
        bits = int(answer.stdout.partition(b"=")[2], 16)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return [name for bit, name in _THROTTLE_BITS.items() if (bits | bits >> 16) >> bit & 1]


def temperature_c() -> float | None:
    return _thousandths(THERMAL_ZONE)


def clock_mhz() -> float | None:
    return _thousandths(_CLOCK)


def _thousandths(path: Path) -> float | None:
    try:
        return int(path.read_text()) / 1000
    except (OSError, ValueError):
        return None
