"""What `pedcue doctor` tries. Each check says what it found, or raises with the trouble.

A library is imported by the check that needs it, so that a broken one fails only that check.
"""

import importlib
import platform
import time
from collections.abc import Callable
from contextlib import closing
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pedcue.bundle import Bundle, default_bundle
from pedcue.diagnostics.running import running_service
from pedcue.errors import PedcueError
from pedcue.inputs.health import InputHealth
from pedcue.messages import UNSEEING, ZONES
from pedcue.outputs.status_file import WORKING
from pedcue.records import FRONT, Frame
from pedcue.settings import Settings
from pedcue.settings.cameras import face_of
from pedcue.settings.wiring import Can
from pedcue.storage.durable import why_not_lasting
from pedcue.system import board
from pedcue.update.store import Store
from pedcue.world.sensors.zones import blind_zone_advice, covered_zones

if TYPE_CHECKING:
    from pedcue.sources.camera_feed import CameraFeed

_CAMERA_WAIT_S = 15.0
_CAMERA_WATCH_S = 1.0
_LISTEN_S = 2.5


class NotInUse(Exception):
    """The settings do not ask for this, or the computer does not have it."""


def check_numpy(settings: Settings) -> str:
    try:
        importlib.import_module("simplejpeg")  # picamera2's, compiled against the system's NumPy
    except ModuleNotFoundError:
        pass
    except (ImportError, ValueError):
        raise PedcueError(f"{np.__version__} is not the one picamera2 was built for") from None
    return np.__version__


def check_litert(settings: Settings) -> str:
    """Runs a model, since a runtime built for another NumPy imports well and fails only then."""
    from pedcue.perception.detector import load_detector

    detector = load_detector(default_bundle() / "detector.tflite", settings.runtime.threads)
    detector.detect(np.zeros((360, 640, 3), np.uint8))
    return "runs the default detector"


def check_kernel(settings: Settings) -> str:
    from pedcue.forest import active_kernel, kernels

    if len(kernels()) == 1:
        raise PedcueError(
            f"only the slow {active_kernel()} kernel runs on this {platform.machine()}"
        )
    return active_kernel()


def check_models(settings: Settings) -> str:
    store = Store(settings.update.state_dir)
    if not (slots := store.read().slots):
        Bundle.load()
        return "the default models load"
    store.check(slots[0])
    Bundle.load(store.models_of(slots[0])[0])
    return f"version {slots[0].version} loads"


def check_camera(settings: Settings) -> str:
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


def check_calibration(settings: Settings) -> str:
    if not (camera := settings.camera).is_calibrated:
        raise PedcueError("the lens or its height is not known, so the status is always degraded")
    for name, each in settings.cameras.items():
        if not each.is_calibrated or each.pitch_deg is None:
            raise PedcueError(f"cameras.{name} needs its lens, height_m and pitch_deg")
    return f"{camera.hfov_deg:g} degrees across, {camera.height_m:g} m above the road"


def check_coverage(settings: Settings) -> str:
    size_px = settings.capture.size_px
    if not settings.camera.is_calibrated:
        raise NotInUse("needs the calibration")
    service = running_service(settings)
    if service and "blind_zone" in service.status.reasons:
        raise PedcueError("the running service reports: blind_zone")
    if advice := blind_zone_advice(settings, size_px):
        raise PedcueError(advice)
    watched = covered_zones(settings, size_px)
    for name, camera in settings.all_cameras.items():
        face = face_of(camera, settings.vehicle)
        zone = "behind" if face == "rear" else face
        if face != "front" and zone not in watched:
            raise PedcueError(
                f"the camera {name} misses part of the zone {zone}; see `pedcue coverage`"
            )
    further = "".join(f", and the zone {each}" for each in ZONES[2:] if each in watched)
    return f"an adult before the bumper is in view{further}"


def check_outputs(settings: Settings) -> str:
    keys = "alert.enabled", "mqtt.url", "serial.port", "can_cues.channel", "recorder.folder"
    if not (used := [key.partition(".")[0] for key in keys if attrgetter(key)(settings)]):
        raise PedcueError("no output is set, so the cues reach nobody")
    return ", ".join(used)


def check_can_links(settings: Settings) -> str:
    from pedcue.transport.can_links import hardware_names

    if not (names := hardware_names()):
        raise NotInUse("no SocketCAN hardware is attached")
    return "\n".join(f'channel = "{name}" is now {link}' for link, name in names.items())


def check_broker(settings: Settings) -> str:
    from pedcue.outputs.mqtt import MqttLink

    if not settings.mqtt.url:
        raise NotInUse("mqtt.url is not set")
    link = MqttLink(settings.mqtt)
    link.check()
    return f"{link.name} accepts the login"


def check_port(settings: Settings) -> str:
    from pedcue.outputs.serial import SerialLink

    if not settings.serial.port:
        raise NotInUse("serial.port is not set")
    link = SerialLink(settings.serial)
    return _try_link(link.name, link.check, "opens", settings)


def check_inputs(settings: Settings) -> str:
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


def check_can_cues(settings: Settings) -> str:
    if not settings.can_cues.channel:
        raise NotInUse("can_cues.channel is not set")
    from pedcue.outputs.can import CanLink

    link = CanLink(settings.can_cues, settings.can.channel)
    return _try_link(link.name, link.check, "can be sent", settings)


def check_alert(settings: Settings) -> str:
    from pedcue.outputs.alert.link import AlertLink

    if not settings.alert.enabled:
        raise NotInUse("alert.enabled is not set")
    link = AlertLink(settings.alert)
    return _try_link(link.name, link.check, "opens; `pedcue doctor --pins` tries each", settings)


def check_recorder(settings: Settings) -> str:
    if not settings.recorder.folder:
        raise NotInUse("recorder.folder is not set")
    from pedcue.recorder.outputs import log_recorder

    logs = log_recorder(settings.recorder, live=True)
    return _try_link(logs.name, logs.retention.check, "is on a disk that lasts", settings)


def _try_link(name: str, check: Callable[[], None], success: str, settings: Settings) -> str:
    """A link that the running service holds cannot be opened again, so the service is asked."""
    service = running_service(settings)
    if not (service and name in service.links):
        check()
        return f"{name} {success}"
    if service.links[name] != WORKING:
        raise PedcueError(f"the running service reports: {service.links[name]}")
    return f"{name} is in use by the service"


def check_throttling(settings: Settings) -> str:
    troubles, temperature_c = board.throttling(), board.temperature_c()
    if troubles:
        raise PedcueError(f"since the Pi started: {', '.join(troubles)}")
    if temperature_c is None:
        raise NotInUse("this computer reports no temperature")
    if temperature_c >= settings.runtime.hot_c:
        raise PedcueError(f"the processor is at {temperature_c:.0f} C")
    return f"{temperature_c:.0f} C" + ("" if troubles is None else ", never throttled")


def check_updates(settings: Settings) -> str:
    from pedcue.update.signatures import installed_key_files, read_public_keys

    if not installed_key_files(settings.update.public_key):
        raise NotInUse("no key is installed, so every stick is refused")
    keys = read_public_keys(settings.update.public_key)
    if why := why_not_lasting(Path(settings.update.state_dir)):
        raise PedcueError(f"{settings.update.state_dir} is {why}")
    return f"keys: {len(keys)}; kept in {settings.update.state_dir}"


def check_service(settings: Settings) -> str:
    if not (service := running_service(settings)):
        raise NotInUse("is not running; on a unit, `sudo systemctl start pedcue`")
    return service.status.describe()
