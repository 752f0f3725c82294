"""Whether a fitting has passed: `doctor`'s checks, and those that need a technician."""

import socket
from collections.abc import Iterator
from urllib.parse import urlsplit

from pedcue import __version__
from pedcue.diagnostics.doctor import Finding, run_checks
from pedcue.diagnostics.running import running_service
from pedcue.messages import REASONS, FrameMessage
from pedcue.outputs.blur import HeadBlur
from pedcue.outputs.coverage_map import draw_coverage
from pedcue.records import Image
from pedcue.settings import Settings
from pedcue.settings.fitted import Table
from pedcue.setup.form import field_groups, values_in_use
from pedcue.setup.record import FittingRecord
from pedcue.setup.views import camera_view, encoded
from pedcue.setup.walk import WalkResult
from pedcue.setup.wifi import WHILE_OPEN
from pedcue.system import board
from pedcue.tap.protocol import LiveState

# These replace doctor's remedies, which are written for someone who edits a file.
_REMEDIES = {
    "calibration": "Give each camera's lens and height under Measure, and do the walk test.",
    "coverage": "Aim the camera under Look, and then do the walk test again.",
    "outputs": "Switch the lamps on under Wire. Other outputs come with the card's settings.",
}


def doctors_findings(settings: Settings) -> Iterator[Finding]:
    for each in run_checks(settings):
        if (each.name, each.verdict) == ("broker", "failed") and _may_need_wifi(settings):
            yield Finding(each.name, "unused", "cannot be tried while this page has the Wi-Fi")
        elif each.name != "service":  # `service_finding` is stricter
            yield each._replace(remedy=each.remedy and _REMEDIES.get(each.name, each.remedy))


def make_record(
    settings: Settings, fitted: Table, walk: WalkResult, findings: list[Finding], date: str
) -> FittingRecord:
    service, values = running_service(settings), values_in_use(settings)
    unit = {
        "Unit": settings.vehicle.name or socket.gethostname(),
        "Date, by the phone": date,
        "Board": ", ".join(filter(None, (board.name(), board.serial_number()))),
        "pedcue": __version__,
        "Models": str(service and (service.status.model or "default")),
        "The fleet's settings": str(service and (service.status.settings or "none")),
    }
    measurements = {
        title: {
            field.label: f"{(field.choices or {}).get(value, value)} {field.unit}".strip()
            for field in fields
            if (value := values[field.name])
        }
        for title, fields in field_groups(settings).items()
    }
    return FittingRecord(
        has_passed=all(each.verdict != "failed" for each in findings),
        unit=unit,
        measurements=measurements,
        findings=findings,
        walk=walk,
        fitted=fitted,
    )


def record_pictures(live: LiveState, images: dict[str, Image]) -> dict[str, tuple[str, bytes]]:
    blur, settings = HeadBlur(searches=True), live.settings
    pictures = {
        f"The {name} camera, with people blurred": (
            "image/jpeg",
            camera_view(name, image, live, blur),
        )
        for name, image in images.items()
    }
    if all(each.is_calibrated for each in settings.all_cameras.values()):
        plan = draw_coverage(settings, live.size_px)
        pictures["The ground that the cameras show"] = "image/png", encoded(plan, "PNG")
    return pictures


def service_finding(messages: list[FrameMessage]) -> Finding:
    """The messages span some seconds, and a reason counts only if all of them give it."""
    if lasting := [why for why in REASONS if all(why in each.reasons for each in messages)]:
        remedy = "docs/reference/recover.md gives the remedy for each."
        return Finding("service", "failed", f"it reports: {', '.join(lasting)}.", remedy)
    return Finding("service", "ok", "it reports no lasting trouble")


def measurements_finding(missing: list[str]) -> Finding:
    if missing:
        return Finding("measurements", "failed", f"missing: {'; '.join(missing)}.", "See Measure.")
    return Finding("measurements", "ok", "none is left to a default")


def walk_finding(walk: WalkResult, shifted: list[str]) -> Finding:
    """`shifted` are the cameras whose view is not what it was during the walk."""
    count, passed = len(walk.marks), sum(each.has_passed for each in walk.marks)
    text = " ".join([f"the walker was found at {passed} of {count} places.", *walk.troubles])
    if not walk.has_passed:
        return Finding("walk test", "failed", text, "Stand at each place under Walk.")
    if walk.has_new_angles:
        return Finding("walk test", "failed", "its angles are not in use.", "Save them under Walk.")
    if shifted:
        text = f"the {shifted[0]} camera, or the vehicle, has moved since."
        return Finding("walk test", "failed", text, "Tighten the camera, and walk again.")
    return Finding("walk test", "ok", text)


def lamps_finding(settings: Settings, untried: list[str]) -> Finding:
    """`untried` are the boxes that the technician has not ticked."""
    if untried and not settings.alert.enabled:
        remedy = "Under Wire, switch them on, or tick that there are none."
        return Finding("lamps", "failed", "they are switched off.", remedy)
    if untried:
        text = f"not confirmed: {', '.join(untried)}."
        return Finding("lamps", "failed", text, "Try each under Wire.")
    if not settings.alert.enabled:
        return Finding("lamps", "unused", "the technician says that none is wired")
    return Finding("lamps", "ok", "the technician saw each lamp, and heard the buzzer")


def _may_need_wifi(settings: Settings) -> bool:
    is_local = urlsplit(settings.mqtt.url or "").hostname in ("localhost", "127.0.0.1", "::1")
    return WHILE_OPEN.exists() and not is_local
