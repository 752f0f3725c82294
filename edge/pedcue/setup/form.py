"""The form of measurements: its fields, and the reading of what was typed into settings."""

import contextlib
import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import asdict

from pedcue.errors import PedcueError
from pedcue.records import FRONT
from pedcue.settings import Settings
from pedcue.settings.fitted import ORIGIN, Table, checked_fitted
from pedcue.settings.layers import Layers, sections_of
from pedcue.settings.scene import LENS_KEYS, PROFILES, WIDEST_STANDARD_DEG
from pedcue.settings.toml import read_toml

_LENSES = {
    "pi2": "Camera Module 2",
    "pi3": "Camera Module 3",
    "pi3-wide": "Camera Module 3 Wide",
    "standard": "Another lens",
    "fisheye": "A fisheye",
}
_SIDES = {"left": "Left", "right": "Right"}
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)) *(m|cm|mm|°|deg|%)?", re.ASCII)
_PER_UNIT = {"m": {"m": 1, "cm": 100, "mm": 1000}, "°": {"°": 1, "deg": 1}, "%": {"%": 100}}
# A mirror's arm or a tail lift may hold a camera this far outside the body.
_OUTSIDE_M = 0.6


class Field(NamedTuple):
    name: str
    """The name of its setting. Two fields have none: a camera's `lens` sets its profile or its
    lens_model, and its `side` is the sign of left_m."""
    label: str
    unit: str = ""
    """A field with no unit and no choices takes text."""
    choices: Mapping[str, str] | None = None
    is_signed: bool = False
    is_rare: bool = False


class Mistakes(PedcueError):
    def __init__(self, by_field: dict[str, str]) -> None:
        super().__init__("; ".join(f"{name}: {text}" for name, text in by_field.items()))
        self.by_field = by_field


def heading_of(camera: str) -> str:
    return "camera" if camera == FRONT else f"cameras.{camera}"


def field_groups(settings: Settings) -> dict[str, list[Field]]:
    """The fields under each title. The letters in labels refer to the page's drawing."""
    kinds = {name: name.capitalize() for name in read_toml(PROFILES)["vehicle"]}
    vehicle = [
        Field("vehicle.name", "Name in the fleet"),
        Field("vehicle.profile", "Kind", choices=kinds),
        Field("vehicle.width_m", "W: width, without mirrors", "m"),
        Field("vehicle.length_m", "L: length", "m"),
        Field("vehicle.wheelbase_m", "X: between the axles", "m"),
        Field("vehicle.keeps", "Drives on the", choices=_SIDES),
    ]
    cameras = {f"The {name} camera": _camera_fields(name) for name in settings.all_cameras}
    return {"The vehicle": vehicle} | cameras


def typed_form(fitted: Table, settings: Settings) -> dict[str, str]:
    """The text that each field shows for the saved settings."""
    return _shown(sections_of(fitted), settings)


def values_in_use(settings: Settings) -> dict[str, str]:
    """The value that each field has when it is left empty."""
    sections = {"vehicle": asdict(settings.vehicle), "capture": asdict(settings.capture)}
    for name, camera in settings.all_cameras.items():
        lens = camera.hfov_deg and f"{camera.hfov_deg:g}° across"
        rotation_deg = settings.capture_of(name).rotation_deg
        sections[heading_of(name)] = asdict(camera) | {
            "profile": lens,
            "rotation_deg": rotation_deg,
        }
    return _shown(sections, settings)


def unmeasured(settings: Settings, given: set[str]) -> list[str]:
    """The measurements that are still missing, in words. `given` are the names that are set."""
    sized = "vehicle.profile" in given or {"vehicle.width_m", "vehicle.length_m"} <= given
    wanted = {
        "the kind of vehicle, or its width and length": sized,
        "C of the front camera, even if it is 0": "camera.left_m" in given,
    }
    for name, camera in settings.all_cameras.items():
        wanted[f"the {name} camera's lens and height"] = camera.is_calibrated
        wanted[f"the {name} camera's tilt"] = name == FRONT or camera.pitch_deg is not None
    return [words for words, is_there in wanted.items() if not is_there]


def read_form(typed: Mapping[str, str], own: Layers, saved: Table) -> Table:
    """The `saved` settings with the form's in place. Raises `Mistakes`."""
    fields = {field.name: field for field in _fields(own.settings())}
    if unknown := typed.keys() - fields.keys():
        raise PedcueError(f"{min(unknown)!r:.60} cannot be set on this page")
    fitted, mistakes = copy.deepcopy(saved), {}
    # The lens comes last, since it decides whether the angle across counts.
    for name in sorted(typed, key=lambda name: name.endswith(".lens")):
        heading, _, key = name.rpartition(".")
        section = fitted
        for part in heading.split("."):
            section = section.setdefault(part, {})
        try:
            value = _read_value(fields[name], typed[name].strip(), own)
            if key == "lens":
                _choose_lens(section, value)
            elif key == "left_m":
                section[key] = value and _signed_m(value, typed.get(f"{heading}.side"))
            elif key != "side":
                section[key] = value
        except PedcueError as error:
            mistakes[name] = str(error)
    fitted = _without_blanks(fitted)
    if mistakes := mistakes or dict(_mistakes_together(own, fitted)):
        raise Mistakes(mistakes)
    return fitted


def _choose_lens(section: Table, lens: str | None) -> None:
    if lens not in ("standard", "fisheye"):
        section.update(dict.fromkeys(LENS_KEYS), profile=lens)
    elif section.get("hfov_deg") is None:
        raise PedcueError("This lens needs its angle across.")
    elif lens == "standard" and section["hfov_deg"] > WIDEST_STANDARD_DEG:
        raise PedcueError("A lens this wide is a fisheye.")
    else:
        section.update(profile=None, lens_model=lens)


def _signed_m(distance_m: float, side: str | None) -> float:
    if distance_m < 0 or side not in _SIDES:
        raise PedcueError("Type it with no sign, and choose its side below.")
    return distance_m if side == "left" else -distance_m


def _shown(sections: dict[str, Table], settings: Settings) -> dict[str, str]:
    texts = {}
    for field in _fields(settings):
        heading, _, key = field.name.rpartition(".")
        section = sections.get(heading, {})
        values = section | {"lens": section.get("profile", section.get("lens_model"))}
        if left_m := section.get("left_m"):
            values |= {"left_m": abs(left_m), "side": "left" if left_m > 0 else "right"}
        texts[field.name] = _as_text(field, values.get(key))
    return texts


def read_stature_m(text: str) -> float:
    with contextlib.suppress(PedcueError):
        if 1.4 <= (stature_m := _read_number(text, "m")) <= 2.2:
            return stature_m
    raise PedcueError("first type the walker's height, from 1.4 to 2.2 m")


def _camera_fields(camera: str) -> list[Field]:
    at, is_front = heading_of(camera), camera == FRONT
    rotation = "capture.rotation_deg" if is_front else f"{at}.rotation_deg"
    return [
        Field(f"{at}.lens", "Lens", choices=_LENSES),
        Field(f"{at}.hfov_deg", "Angle across the picture, not the diagonal", "°"),
        Field(f"{at}.height_m", "A: lens above the road", "m"),
        Field(f"{at}.to_bumper_m", "B: lens to the front bumper", "m"),
        Field(f"{at}.left_m", "C: lens from the centre line", "m"),
        Field(f"{at}.side", "That is to the driver's", choices=_SIDES),
        Field(rotation, "The camera hangs", choices={"0": "Upright", "180": "Upside down"}),
        Field(
            f"{at}.pitch_deg", "D: tilt down, roughly; the walk test refines it", "°", None, True
        ),
        Field(
            f"{at}.bonnet", "The bonnet hides this much of the picture", "%", is_rare=not is_front
        ),
        Field(f"{at}.yaw_deg", "Turned left of straight ahead", "°", None, True, is_rare=True),
        Field(f"{at}.roll_deg", "Its right side is lower by", "°", None, True, is_rare=True),
    ]


def _fields(settings: Settings) -> list[Field]:
    return [field for group in field_groups(settings).values() for field in group]


def _as_text(field: Field, value: object) -> str:
    if isinstance(value, int | float):
        return f"{value * (100 if field.unit == '%' else 1):g}"
    return str(value or "")


def _read_value(field: Field, text: str, own: Layers) -> Any:
    """None for an empty field."""
    heading, _, key = field.name.rpartition(".")
    if not text:
        return None
    if any(key in sections_of(table).get(heading, ()) for _, table in own.assigned):
        raise PedcueError("This was given with --set, which wins over the page.")
    if field.choices and text not in field.choices:
        raise PedcueError("Choose one from the list.")
    value: Any = int(text) if key == "rotation_deg" else text
    if field.unit:
        value = _read_number(text, field.unit)
    if key not in ("lens", "side"):
        _check_alone(field, value)
    return value


def _read_number(text: str, unit: str) -> float:
    """The number in `unit`. A percentage is given as a share of 1."""
    number = _NUMBER.fullmatch(text.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not (number and (scale := _PER_UNIT[unit].get(number[2] or unit))):
        raise PedcueError(f"Type a number, such as {'1.35' if unit == 'm' else '20'}.")
    return round(float(number[1]) / scale, 4)


def _check_alone(field: Field, value: Any) -> None:
    heading, _, key = field.name.rpartition(".")
    section = (
        "vehicle" if heading == "vehicle" else "capture" if key == "rotation_deg" else "camera"
    )
    widest = {"lens_model": "fisheye"} if key == "hfov_deg" else {}
    try:
        Layers(((ORIGIN, {section: widest | {key: value}}),)).settings()
    except PedcueError as error:
        cause = str(error).rpartition(": ")[2]
        if bound := re.fullmatch(r"(must be .*) (\S+)", cause) if field.unit else None:
            cause = f"it {bound[1]} {_as_text(field, float(bound[2]))} {field.unit}"
        hint = f" For centimetres, type {value:g} cm." if field.unit == "m" and value >= 30 else ""
        raise PedcueError(f"{cause.capitalize()}.{hint}") from None


def _mistakes_together(own: Layers, fitted: Table) -> Iterator[tuple[str, str]]:
    settings = checked_fitted(own, fitted).settings()
    vehicle = settings.vehicle
    if (vehicle.wheelbase_m or 0) >= vehicle.length_m:
        yield "vehicle.wheelbase_m", f"This is more than the length, {vehicle.length_m:g} m."
    for name, camera in settings.all_cameras.items():
        if abs(camera.left_m) > vehicle.width_m / 2 + _OUTSIDE_M:
            yield f"{heading_of(name)}.left_m", f"The vehicle is only {vehicle.width_m:g} m wide."
        if camera.to_bumper_m > vehicle.tail_m + _OUTSIDE_M:
            yield (
                f"{heading_of(name)}.to_bumper_m",
                f"The vehicle is only {vehicle.tail_m:g} m long.",
            )


def _without_blanks(table: Table) -> Table:
    inner = {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in table.items()}
    return {key: value for key, value in inner.items() if value is not None and value != {}}
