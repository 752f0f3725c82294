"""The page's pictures: each camera's with an overlay, and the ground from above."""

import io

import numpy as np
import PIL.Image
from msgspec.structs import asdict, replace
from PIL import ImageDraw

from pedcue.calibration.picture import draw_ground
from pedcue.messages import UNSEEING, Pedestrian
from pedcue.outputs.blur import HeadBlur, blur_whole_people
from pedcue.outputs.coverage_map import shown_ground
from pedcue.outputs.labels import Labels
from pedcue.outputs.overlay import CUE_COLOURS
from pedcue.records import FRONT, Image
from pedcue.settings import Settings
from pedcue.setup.marks import gap_m
from pedcue.tap.protocol import LiveState

# A picture is about twice as wide as a phone in CSS pixels.
_WIDTH_PX, _STROKE_PX, _TEXT_PX = 768, 3, 26
_PLAN_AHEAD_M = 10.0


def camera_view(name: str, image: Image, live: LiveState, blur: HeadBlur | None = None) -> bytes:
    """The picture with its overlay, as JPEG. Give `blur` for one that will be stored."""
    height_px, width_px, _ = image.shape
    scale, settings = _WIDTH_PX / width_px, live.settings
    size_px = _WIDTH_PX, max(round(height_px * scale), 1)
    picture = PIL.Image.fromarray(image).resize(size_px, PIL.Image.Resampling.BILINEAR, None, 1.0)
    people = [each for each in live.message.pedestrians if each.camera == name]
    if blur:
        known = np.reshape([(*each.box, 1) for each in people], (-1, 5))
        everyone = blur.people(image, known / (*[width_px, height_px] * 2, 1), leans=True)
        blur_whole_people(picture, everyone, everyone)
    labels = Labels(pen := ImageDraw.Draw(picture))
    if pose := live.poses.get(name):
        camera = replace(settings.all_cameras[name], **asdict(pose))
        labels = draw_ground(picture, camera, settings.vehicle, _STROKE_PX)
    for person in people:
        left, top, right, bottom = (round(side * scale) for side in person.box)
        box, colour = (left, top, right, bottom), CUE_COLOURS[person.cue]
        pen.rectangle(box, outline=colour, width=_STROKE_PX)
        labels.beside(box, _label(person, settings), _TEXT_PX, colour)
    return encoded(picture, "JPEG")


def seeing(live: LiveState) -> list[str]:
    """The cameras that can see at this moment."""
    reasons = live.message.cameras or {FRONT: live.message.reasons}
    return [name for name, own in reasons.items() if not set(own) & set(UNSEEING)]


def plan_view(live: LiveState) -> tuple[bytes, list[float]]:
    """A PNG with the vehicle pointing up, and how far it reaches ahead, behind and to a side."""
    settings, size_px = live.settings, live.size_px
    colours, xs_m, ys_m = shown_ground(settings, size_px, _PLAN_AHEAD_M, seeing(live))
    reach_m = np.round([xs_m[-1], -xs_m[0], ys_m[0]], 2).tolist()
    return encoded(PIL.Image.fromarray(np.rot90(colours)), "PNG"), reach_m


def encoded(picture: PIL.Image.Image, kind: str) -> bytes:
    picture.save(file := io.BytesIO(), kind)
    return file.getvalue()


def _label(person: Pedestrian, settings: Settings) -> str:
    words: list[str] = [person.cue] * (person.cue != "none")
    if person.x_m is not None and person.y_m is not None:
        words.insert(0, f"{gap_m(person.x_m, person.y_m, settings.vehicle):.1f} m")
    return " ".join(words) or "person"
