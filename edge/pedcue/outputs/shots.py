"""What a clip is made of: small pictures from detection cycles, each with the people found in it.

A camera's picture stays in a clip until its next detection cycle. One in between would show faces
where no box is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from pedcue.forest import resample
from pedcue.measurements import DetectionCycle, Measurements
from pedcue.messages import FrameMessage, Reason
from pedcue.outputs.mosaic import Mosaic, has_failed
from pedcue.outputs.report import Report
from pedcue.records import FRONT, Floats, Image

TILE_PX = 480, 320

_LONG_SIDE_PX = 480
_GAP_S = 0.095
_LONGEST_HELD_S = 1.0


@dataclass(frozen=True, slots=True)
class CameraShot:
    """One camera's picture. Boxes are in shares of the width and height."""

    image: Image
    people: Floats
    """Rows of a box and its score: everyone who may be there, however doubtful."""
    cued: list[tuple[Floats, str, str]]
    """The box, cue and zone of each person who has a cue."""
    leans: bool = False
    """Whether people may lean in this view, so that a head need not be at the top of its box."""

    @classmethod
    def of(cls, small: Image, detected: "NewCycle", message: FrameMessage) -> "CameraShot":
        size_px, found = np.tile(detected.size_px, 2), detected.cycle.detections
        own = [person for person in message.pedestrians if person.camera == detected.camera]
        people = [(*each.box, each.score) for each in found] + [(*p.box, 1.0) for p in own]
        cued = [(p.box / size_px, str(p.cue), str(p.zone)) for p in own if p.cue != "none"]
        leans = detected.camera != FRONT or any(each.sides for each in found)
        return cls(small, np.reshape(people, (-1, 5)) / (*size_px, 1), cued, leans)


@dataclass(frozen=True, slots=True)
class Shot:
    """One moment of a clip."""

    t_s: float
    pictures: Mapping[str, CameraShot]
    cameras: Mapping[str, tuple[Reason, ...]] = field(default_factory=dict)
    """As in the frame's message. With these, the clip is a mosaic."""


@dataclass(frozen=True, slots=True)
class NewCycle:
    camera: str
    size_px: tuple[int, int]
    cycle: DetectionCycle


def cycles_in(measured: Measurements | None) -> Iterator[NewCycle]:
    """The cameras that have a new detection cycle, the front one first."""
    if measured and measured.size_px and measured.cycle:
        yield NewCycle(FRONT, measured.size_px, measured.cycle)
    for frame in measured.further if measured else ():
        if frame.size_px and frame.cycle:
            yield NewCycle(frame.camera, frame.size_px, frame.cycle)


class HeldPictures:
    """Each camera's picture from its last detection cycle, until it fails or the picture is old."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[float, CameraShot]] = {}

    def keep(self, camera: str, t_s: float, picture: CameraShot) -> None:
        self._held[camera] = t_s, picture

    def shot(self, message: FrameMessage) -> Shot:
        self._held = {
            name: (t_s, picture)
            for name, (t_s, picture) in self._held.items()
            if message.t - t_s < _LONGEST_HELD_S and not has_failed(message.cameras.get(name, ()))
        }
        pictures = {name: picture for name, (_, picture) in self._held.items()}
        return Shot(message.t, pictures, message.cameras)


class ShotPicker:
    """From every report of a drive, picks and shrinks what its clips would show."""

    def __init__(self) -> None:
        self._held, self._picked_s = HeldPictures(), -np.inf

    def pick(self, report: Report) -> Shot | None:
        message = report.message
        if not message.cameras:
            detected = next(cycles_in(report.measured), None)
            if detected and report.image is not None and self._is_due(message.t):
                return Shot(
                    message.t, {FRONT: CameraShot.of(shrunk(report.image), detected, message)}
                )
            return None
        images = {FRONT: report.image} | {name: v.image for name, v in report.further.items()}
        mosaic = Mosaic(list(message.cameras), TILE_PX)
        for detected in cycles_in(report.measured):
            if (image := images.get(detected.camera)) is not None:
                small = _resized(image, mosaic.fitted_px(detected.size_px))
                self._held.keep(detected.camera, message.t, CameraShot.of(small, detected, message))
        shot = self._held.shot(message)
        return shot if self._is_due(message.t) else None

    def _is_due(self, t_s: float) -> bool:
        """True for about ten moments a second."""
        if is_due := abs(t_s - self._picked_s) >= _GAP_S:
            self._picked_s = t_s
        return is_due


def shrunk(image: Image) -> Image:
    height, width = image.shape[:2]
    scale = min(_LONG_SIDE_PX / max(height, width), 1)
    return _resized(
        image, (max(round(width * scale / 2), 1) * 2, max(round(height * scale / 2), 1) * 2)
    )


def _resized(image: Image, size_px: tuple[int, int]) -> Image:
    return resample(image, [0, 0, image.shape[1], image.shape[0]], size_px[::-1])[0]
