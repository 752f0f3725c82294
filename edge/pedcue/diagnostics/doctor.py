"""What `pedcue doctor` tries. Each check says what it found, or raises with the trouble."""

import importlib
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from pedcue.errors import PedcueError
from pedcue.inputs.health import InputHealth
from pedcue.messages import UNSEEING, ZONES
from pedcue.outputs.status_file import SYSTEM_STATUS_FILE, WORKING, Snapshot, read_snapshot
from pedcue.records import FRONT, Frame
from pedcue.settings import Settings
from pedcue.settings.cameras import face_of
from pedcue.settings.wiring import Can
from pedcue.system import board

if TYPE_CHECKING:
    from pedcue.sources.camera_feed import CameraFeed

_CAMERA_WAIT_S = 15.0
_CAMERA_WATCH_S = 1.0
_LISTEN_S = 2.5


class NotInUse(Exception):
    """The settings do not ask for this, or the computer does not have it."""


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
        except NotInUse as reason:
            yield Finding(check.name, "unused", str(reason))
        # A broken installation can raise anything, and finding that out is the point.
        except Exception as error:
            yield Finding(check.name, "failed", str(error), check.remedy)


def _numpy(settings: Settings) -> str:
    try:
        importlib.import_module("simplejpeg")  # picamera2's, compiled against the system's NumPy
    except ModuleNotFoundError:
        pass
    except (ImportError, ValueError):
        raise PedcueError(f"{np.__version__} is not the one picamera2 was built for") from None
    return np.__version__


def _litert(settings: Settings) -> str:
    """Runs a model, since a runtime built for another NumPy imports well and fails only then."""
    from pedcue.bundle import default_bundle
    from pedcue.perception.detector import load_detector

    detector = load_detector(default_bundle() / "detector.tflite", settings.runtime.threads)
    detector.detect(np.zeros((360, 640, 3), np.uint8))
    return "runs the default detector"


def _kernel(settings: Settings) -> str:
    from pedcue.forest import active_kernel, kernels

    if len(kernels()) == 1:
        raise PedcueError(
            f"only the slow {active_kernel()} kernel runs on this {platform.machine()}"
        )
    return active_kernel()


def _models(settings: Settings) -> str:
    from pedcue.bundle import Bundle
    from pedcue.update.store import Store

    store = Store(settings.update.state_dir)
    if not (slots := store.read().slots):
        Bundle.load()
        return "the default models load"
    store.check(slots[0])
    Bundle.load(store.models_of(slots[0])[0])
    return f"version {slots[0].version} loads"


def _camera(settings: Settings) -> str:
    from pedcue.sources.camera import is_camera, shown_name
    from pedcue.sources.further_cameras import camera_feeds

    source = settings.capture.source
    if not is_camera(source):
        if not Path(source).exists():
            raise PedcueError(
                f"capture.source is {shown_name(source)!r}, which is no camera and no file"
            )
        raise NotInUse(f"capture.source is the recording {source}")
    if service := running_service(settings):
        for name, reasons in (service.status.cameras or {"": service.status.reasons}).items():
            if reasons and reasons[0] in UNSEEING:
                raise PedcueError(f"the running service reports: {f'{name} {reasons[0]}'.strip()}")
        return f"in use by the service, at {service.fps:g} frames a second"
    feeds = camera_feeds(source, settings)
    for name in settings.cameras.keys() - feeds.keys():
        raise PedcueError(f"cameras.{name}.source is not set")
    return "\n".join(_try_camera(name, feed, settings) for name, feed in feeds.items())


def _try_camera(name: str, feed: "CameraFeed", settings: Settings) -> str:
    from pedcue.pipeline import Pipeline

    source = f"{name}: {feed.name}" if settings.cameras else feed.name
    times_s: list[float] = []
    with closing(feed):
        feed.start()
        deadline_s = time.monotonic() + _CAMERA_WAIT_S
        while not times_s or times_s[-1] - times_s[0] < _CAMERA_WATCH_S:
            if feed.problem or time.monotonic() > deadline_s:
                raise PedcueError(f"{source}: {feed.problem or 'no frames come'}")
            if frame := feed.take(0.1):
                times_s.append(frame.t_s)
                (width, height), last = frame.size_px, Frame(0, 0.0, frame.image.copy())
                frame.release()
    message = Pipeline(settings).step(last, cameras={} if name == FRONT else {name: last}).message
    if (reason := next(iter(message.cameras.get(name, message.reasons)), None)) in UNSEEING:
        raise PedcueError(f"{source}: the road cannot be seen: {reason}")
    fps = (len(times_s) - 1) / (times_s[-1] - times_s[0])
    return f"{source}, {width}x{height}, {fps:.0f} frames a second"


def _calibration(settings: Settings) -> str:
    camera = settings.camera
    hfov_deg, height_m = camera.hfov_deg, camera.height_m
    if hfov_deg is None or height_m is None:
        raise PedcueError("the lens or its height is not known, so the status is always degraded")
    for name, each in settings.cameras.items():
        if not each.is_calibrated or each.pitch_deg is None:
            raise PedcueError(f"cameras.{name} needs its lens, height_m and pitch_deg")
    return f"{hfov_deg:g} degrees across, {height_m:g} m above the road"


def _coverage(settings: Settings) -> str:
    from pedcue.world.sensors.zones import blind_zone_advice, covered_zones

    size_px = settings.capture.size_px
    if settings.camera.hfov_deg is None or settings.camera.height_m is None:
        raise NotInUse("needs the calibration")
    service = running_service(settings)
    if service and "blind_zone" in service.status.reasons:
        raise PedcueError("the running service reports: blind_zone")
    if advice := blind_zone_advice(settings, size_px):
        raise PedcueError(advice)
    watched = covered_zones(settings, size_px)
    for name, camera in settings.all_cameras.items():
        zone = {"front": None, "rear": "behind"}.get(
            face := face_of(camera, settings.vehicle), face
        )
        if zone and zone not in watched:
            raise PedcueError(
                f"the camera {name} misses part of the zone {zone}; see `pedcue coverage`"
            )
    further = "".join(f", and the zone {each}" for each in ZONES[2:] if each in watched)
    return f"an adult before the bumper is in view{further}"


def _outputs(settings: Settings) -> str:
    keys = "alert.enabled", "mqtt.url", "serial.port", "can_cues.channel", "recorder.folder"
    if not (used := [key.partition(".")[0] for key in keys if attrgetter(key)(settings)]):
        raise PedcueError("no output is set, so the cues reach nobody")
    return ", ".join(used)


def _can_links(settings: Settings) -> str:
    from pedcue.transport.can_links import hardware_names

    if not (names := hardware_names()):
        raise NotInUse("no SocketCAN hardware is attached")
    return "\n".join(f'channel = "{name}" is now {link}' for link, name in names.items())


def _broker(settings: Settings) -> str:
    from pedcue.outputs.mqtt import MqttLink

    if not settings.mqtt.url:
        raise NotInUse("mqtt.url is not set")
    link = MqttLink(settings.mqtt)
    link.check()
    return f"{link.name} accepts the login"


def _port(settings: Settings) -> str:
    from pedcue.outputs.serial import SerialLink

    if not settings.serial.port:
        raise NotInUse("serial.port is not set")
    link = SerialLink(settings.serial)
    if _works_in_service(link.name, settings):
        return f"{settings.serial.port} is in use by the service"
    link.check()
    return f"{settings.serial.port} opens"


def _inputs(settings: Settings) -> str:
    if settings.can != Can() and not settings.can.channel:
        raise PedcueError("[can] has settings, but no channel")
    service = running_service(settings)
    if not (inputs := service.inputs if service else _listen(settings)):
        raise NotInUse("no CAN or GPS is set; speed over MQTT or serial shows while pedcue runs")
    report = "\n".join(line for heard in inputs for line in heard.describe())
    # MQTT and serial may be there for the cues alone.
    for heard in inputs:
        if heard.source in ("can", "gps", "pins") and (heard.problem or not heard.is_fresh):
            raise PedcueError(report)
    return report


def _listen(settings: Settings) -> list[InputHealth]:
    from pedcue.inputs.live import LiveInputs

    with closing(LiveInputs(settings)) as inputs:
        inputs.start()
        time.sleep(_LISTEN_S if inputs.health() else 0)
        return inputs.health()


def _can_cues(settings: Settings) -> str:
    if not settings.can_cues.channel:
        raise NotInUse("can_cues.channel is not set")
    from pedcue.outputs.can import CanLink

    link = CanLink(settings.can_cues, settings.can.channel)
    if _works_in_service(link.name, settings):
        return f"the service sends on {settings.can_cues.channel}"
    link.check()
    return f"{settings.can_cues.channel} opens"


def _alert(settings: Settings) -> str:
    from pedcue.outputs.alert.link import AlertLink

    if not settings.alert.enabled:
        raise NotInUse("alert.enabled is not set")
    link = AlertLink(settings.alert)
    if _works_in_service(link.name, settings):
        return "the pins are in use by the service"
    link.check()
    return "the pins open; `pedcue doctor --pins` tries each"


def _recorder(settings: Settings) -> str:
    if not settings.recorder.folder:
        raise NotInUse("recorder.folder is not set")
    from pedcue.recorder.outputs import log_recorder

    logs = log_recorder(settings.recorder, live=True)
    if _works_in_service(logs.name, settings):
        return f"the service records in {settings.recorder.folder}"
    logs.retention.check()
    return f"{settings.recorder.folder} is on a disk that lasts"


def _works_in_service(link: str, settings: Settings) -> bool:
    """False unless a running service has this link."""
    service = running_service(settings)
    if (state := service.links.get(link) if service else None) not in (None, WORKING):
        raise PedcueError(f"the running service reports: {state}")
    return state is not None


def _throttling(settings: Settings) -> str:
    troubles, temperature_c = board.throttling(), board.temperature_c()
    if troubles:
        raise PedcueError(f"since the Pi started: {', '.join(troubles)}")
    if temperature_c is None:
        raise NotInUse("this computer reports no temperature")
    if temperature_c >= settings.runtime.hot_c:
        raise PedcueError(f"the processor is at {temperature_c:.0f} C")
    return f"{temperature_c:.0f} C" + ("" if troubles is None else ", never throttled")


def _updates(settings: Settings) -> str:
    from pedcue.storage.durable import why_not_lasting
    from pedcue.update.signatures import installed_key_files, read_public_keys

    if not installed_key_files(settings.update.public_key):
        raise NotInUse("no key is installed, so every stick is refused")
    keys = read_public_keys(settings.update.public_key)
    if why := why_not_lasting(Path(settings.update.state_dir)):
        raise PedcueError(f"{settings.update.state_dir} is {why}")
    return f"keys: {len(keys)}; kept in {settings.update.state_dir}"


def _service(settings: Settings) -> str:
    if not (service := running_service(settings)):
        raise NotInUse("is not running; on a unit, `sudo systemctl start pedcue`")
    return service.status.describe()


def running_service(settings: Settings) -> Snapshot | None:
    return read_snapshot(Path(settings.runtime.status_file or SYSTEM_STATUS_FILE))


_REINSTALL = "Install pedcue again"
CHECKS = (
    Check("numpy", _numpy, f"{_REINSTALL}: it keeps the system's NumPy (1.24 on Bookworm)."),
    Check("litert", _litert, f"{_REINSTALL}, or: pip install --force-reinstall ai-edge-litert"),
    Check("kernel", _kernel, "Use the 64-bit Raspberry Pi OS, or an x86 processor with AVX2."),
    Check("models", _models, f"Try `pedcue rollback`. For the default models: {_REINSTALL}."),
    Check(
        "camera",
        _camera,
        "Set capture.source to picamera or /dev/videoN."
        " Clean the lens and aim it, upright, along the road. With the power off,"
        " reseat the cable; try `rpicam-hello --list-cameras`."
        " picamera2 comes from apt, and needs a venv made with --system-site-packages.",
    ),
    Check("calibration", _calibration, "Set camera.height_m, and camera.profile or hfov_deg."),
    Check("coverage", _coverage, "Then set camera.pitch_deg; see docs/reference/cameras.md."),
    Check("outputs", _outputs, "Set alert.enabled, mqtt.url, serial.port or can_cues.channel."),
    Check("broker", _broker, "Start the broker; check mqtt.url, the login and the certificates."),
    Check(
        "port",
        _port,
        "Choose from `ls /dev/serial/by-id` (GPIO pins: /dev/ttyAMA0); be in the group dialout.",
    ),
    Check("can_links", _can_links, "See `ip -details link show type can`."),
    Check(
        "inputs",
        _inputs,
        "Turn the ignition on. CAN: check can.bitrate and the wiring; a car's OBD port is silent"
        " without can.obd2_requests, and a gateway alone on its bus without can.acknowledge."
        " GPS: check gps.baud, and give it a view of the sky.",
    ),
    Check(
        "can_cues",
        _can_cues,
        "Check the channel, its bit rate and 120 ohms at each end; a receiver must be on the bus.",
    ),
    Check("alert", _alert, "Install python3-lgpio; be in the group gpio; choose free pins."),
    Check("recorder", _recorder, "Put recorder.folder under /var/lib/pedcue, on ext4 with room."),
    Check(
        "throttling",
        _throttling,
        "Use a steady 5.1 V supply and short leads; add a fan, and shade.",
    ),
    Check("updates", _updates, "Install signing.pub, and keep update.state_dir on writable ext4."),
    Check("service", _service, "See `journalctl -u pedcue -b`."),
)
