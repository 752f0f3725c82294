"""Whether a fitting has passed: `doctor`'s checks, the walk test and the lamps."""

import socket

from pedcue import __version__
from pedcue.outputs.blur import HeadBlur
from pedcue.outputs.coverage_map import draw_coverage
from pedcue.records import Image
from pedcue.service import board
from pedcue.service.checkup import Finding, run_checks, running_service
from pedcue.settings import Settings
from pedcue.settings.fitted import Table
from pedcue.setup.form import field_groups, values_in_use
from pedcue.setup.record import Record
from pedcue.setup.views import camera_view, encoded
from pedcue.setup.walk import WalkResult
from pedcue.tap.protocol import Glimpse

# In place of doctor's, which are for someone who edits a file.
_REMEDIES = {
    "calibration": "Give each camera's lens and height under Measure, and do the walk test.",
    "coverage": "Aim the camera under Look, and then do the walk test again.",
    "outputs": "Switch the lamps on under Wire. Other outputs come with the card's settings.",
}


def judge(
    settings: Settings, fitted: Table, walk: WalkResult, untried: list[str], date: str
) -> Record:
    """`untried` are the alert's parts that nobody has seen or heard working."""
    findings = [
        each._replace(remedy=each.remedy and _REMEDIES.get(each.name, each.remedy))
        for each in run_checks(settings)
    ]
    findings += [_walk_finding(walk), _lamps_finding(settings, untried)]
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
    return Record(
        has_passed=all(each.verdict != "failed" for each in findings),
        unit=unit,
        measurements=measurements,
        findings=findings,
        walk=walk,
        fitted=fitted,
    )


def record_pictures(glimpse: Glimpse, images: dict[str, Image]) -> dict[str, tuple[str, bytes]]:
    blur, settings = HeadBlur(searches=True), glimpse.settings
    pictures = {
        f"The {name} camera, with people blurred": (
            "image/jpeg",
            camera_view(name, image, glimpse, blur),
        )
        for name, image in images.items()
    }
    if all(each.is_calibrated for each in settings.all_cameras.values()):
        plan = draw_coverage(settings, glimpse.size_px)
        pictures["The ground that the cameras show"] = "image/png", encoded(plan, "PNG")
    return pictures


def _walk_finding(walk: WalkResult) -> Finding:
    count, passed = len(walk.stations), sum(each.has_passed for each in walk.stations)
    text = " ".join([f"the walker was found at {passed} of {count} places.", *walk.troubles])
    if not walk.is_sound:
        return Finding("walk test", "failed", text, "Stand at each place under Walk.")
    if walk.has_new_angles:
        return Finding("walk test", "failed", "its angles are not in use.", "Save them under Walk.")
    return Finding("walk test", "ok", text)


def _lamps_finding(settings: Settings, untried: list[str]) -> Finding:
    if not settings.alert.enabled:
        return Finding("lamps", "unused", "alert.enabled is not set")
    if untried:
        return Finding(
            "lamps", "failed", f"not confirmed: {', '.join(untried)}.", "Try each under Wire."
        )
    return Finding("lamps", "ok", "the technician saw each lamp, and heard the buzzer")
