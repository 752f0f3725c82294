"""The list of `pedcue doctor`'s checks, each with its remedy."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from pedcue.diagnostics import checks
from pedcue.settings import Settings


class Check(NamedTuple):
    name: str
    run: Callable[[Settings], str]
    remedy: str


class Finding(NamedTuple):
    name: str
    verdict: Literal["ok", "unused", "failed"]
    text: str
    remedy: str = ""


def run_checks(settings: Settings) -> Iterator[Finding]:
    for check in CHECKS:
        try:
            yield Finding(check.name, "ok", check.run(settings))
        except checks.NotInUse as reason:
            yield Finding(check.name, "unused", str(reason))
        # A broken installation can raise anything, and finding that out is the point.
        except Exception as error:
            yield Finding(check.name, "failed", str(error), check.remedy)


_REINSTALL = "Install pedcue again"
CHECKS = (
    Check(
        "numpy",
        checks.check_numpy,
        f"{_REINSTALL}: it keeps the system's NumPy (1.24 on Bookworm).",
    ),
    Check(
        "litert",
        checks.check_litert,
        f"{_REINSTALL}, or: pip install --force-reinstall ai-edge-litert",
    ),
    Check(
        "kernel",
        checks.check_kernel,
        "Use the 64-bit Raspberry Pi OS, or an x86 processor with AVX2.",
    ),
    Check(
        "models",
        checks.check_models,
        f"Try `pedcue rollback`. For the default models: {_REINSTALL}.",
    ),
    Check(
        "camera",
        checks.check_camera,
        "Set capture.source to picamera or /dev/videoN."
        " Clean the lens and aim it, upright, along the road. With the power off,"
        " reseat the cable; try `rpicam-hello --list-cameras`."
        " picamera2 comes from apt, and needs a venv made with --system-site-packages.",
    ),
    Check(
        "calibration",
        checks.check_calibration,
        "Set camera.height_m, and camera.profile or hfov_deg.",
    ),
    Check(
        "coverage",
        checks.check_coverage,
        "Then set camera.pitch_deg; see docs/reference/cameras.md.",
    ),
    Check(
        "outputs",
        checks.check_outputs,
        "Set alert.enabled, mqtt.url, serial.port or can_cues.channel.",
    ),
    Check(
        "broker",
        checks.check_broker,
        "Start the broker; check mqtt.url, the login and the certificates.",
    ),
    Check(
        "port",
        checks.check_port,
        "Choose from `ls /dev/serial/by-id` (GPIO pins: /dev/ttyAMA0); be in the group dialout.",
    ),
    Check("can_links", checks.check_can_links, "See `ip -details link show type can`."),
    Check(
        "inputs",
        checks.check_inputs,
        "Turn the ignition on. CAN: check can.bitrate and the wiring; a car's OBD port is silent"
        " without can.obd2_requests, and a gateway alone on its bus without can.acknowledge."
        " GPS: check gps.baud, and give it a view of the sky.",
    ),
    Check(
        "can_cues",
        checks.check_can_cues,
        "Check the channel, its bit rate and 120 ohms at each end; a receiver must be on the bus.",
    ),
    Check(
        "alert",
        checks.check_alert,
        "Install python3-lgpio; be in the group gpio; choose free pins.",
    ),
    Check(
        "recorder",
        checks.check_recorder,
        "Put recorder.folder under /var/lib/pedcue, on ext4 with room.",
    ),
    Check(
        "throttling",
        checks.check_throttling,
        "Use a steady 5.1 V supply and short leads; add a fan, and shade.",
    ),
    Check(
        "updates",
        checks.check_updates,
        "Install signing.pub, and keep update.state_dir on writable ext4.",
    ),
    Check("service", checks.check_service, "See `journalctl -u pedcue -b`."),
)
