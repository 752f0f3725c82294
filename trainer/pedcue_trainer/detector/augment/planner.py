"""Chooses what each crop shows: a collage of photos, or a street with people pasted in."""

import math
from typing import Literal

import numpy as np

from pedcue.records import Floats
from pedcue_trainer.data.pictures import PictureFile
from pedcue_trainer.detector.augment.plan import CropPlan, Form, Pane, Paste, log_uniform
from pedcue_trainer.detector.data.dataset import StreetDataset

CROP_PX = 352, 160
SQUEEZE = 0.9, 1.7
"""The runtime squeezes frames vertically, by a factor that depends on their shape."""

FrameKind = Literal["any", "busy", "open", "photo"]

_Rng = np.random.Generator
# The heights of the people whom each pass is to find.
_FAR_HEIGHTS_PX, _NEAR_HEIGHTS_PX = (15.0, 100.0), (20.0, 300.0)
# How tall a whole frame is at the band's scale: as a rule, and at the extremes.
_BAND_FRAME_PX, _BAND_FRAME_LIMITS_PX = (240.0, 600.0), (200.0, 900.0)
_SUBJECT_SHARE = 0.58
_SHORTEST_SUBJECT = 0.035
_MOST_ZOOM, _MOST_ENLARGEMENT = 1.9, 1.6
_PADDED_SHARE = 0.08
_NARROWEST_PANE_PX = 32
_ROLLED_SHARE, _ROLL_SD = 0.6, math.radians(3)
# Feet lie below the horizon by a person's height times the camera's height over their stature.
_CAMERA_OVER_STATURE = 0.5, 1.2
_MOST_PASTES, _COMPANION_SHARE = 3, 0.35
_FORMS: dict[Form, float] = {"upright": 0.78, "lying": 0.08, "scrap": 0.14}


class _Pool:
    """Draws pictures by weight."""

    def __init__(self, pictures: list[PictureFile], weights: Floats) -> None:
        self._pictures, self._sums = pictures, np.cumsum(weights)

    def __bool__(self) -> bool:
        return bool(self._sums[-1] > 0)

    def draw(self, rng: _Rng) -> PictureFile:
        return self._pictures[self._sums.searchsorted(rng.random() * self._sums[-1], "right")]


class CropPlanner:
    def __init__(self, dataset: StreetDataset, street_share: float) -> None:
        sources = dataset.sources
        pictures = [picture for source in sources for picture in source.pictures]
        counts = [len(source.pictures) for source in sources]
        # A large source is drawn more often than a small one, but less than in proportion.
        weights = np.repeat([each.weight for each in sources] * np.power(counts, -0.2), counts)
        is_street = np.repeat([each.is_street for each in sources], counts)
        people = np.array([np.sum(_heights(each) > _SHORTEST_SUBJECT) for each in pictures])
        self._streets = _Pool(pictures, weights * is_street)
        self._busy_streets = _Pool(pictures, weights * is_street * people**0.6)
        # Empty roads differ most between sources, so all sources give them about equally often.
        is_empty = is_street * (people == 0)
        empty_counts = [each.sum() for each in np.split(is_empty, np.cumsum(counts)[:-1])]
        self._open_roads = _Pool(
            pictures, is_empty / np.repeat(empty_counts, counts).clip(1) ** 0.8
        )
        self._photos = _Pool(pictures, weights * ~is_street * (people**0.4 + 0.15))
        self._street_share = street_share if self._photos else 1.0
        self._cutout_shapes = [each.shape[1] / each.shape[0] for each in dataset.cutouts]

    def crop(self, is_near: bool, rng: _Rng) -> CropPlan:
        """At the scale of the whole pass if `is_near`, and else of the band."""
        plan, heights_px = CropPlan(CROP_PX), _NEAR_HEIGHTS_PX if is_near else _FAR_HEIGHTS_PX
        if rng.random() >= self._street_share:
            self._fill_with_photos(plan, heights_px, 400 if is_near else 220, rng)
        else:
            has_subject = bool(self._busy_streets) and rng.random() < _SUBJECT_SHARE
            picture = (self._busy_streets if has_subject else self._streets).draw(rng)
            (_show_whole if is_near else _show_part)(plan, picture, has_subject, rng)
            if plan.horizon_px is not None and rng.random() < (0.3 if has_subject else 0.6):
                self._paste_walkers(plan, heights_px, rng)
        if rng.random() < _ROLLED_SHARE:
            plan.turn(rng.normal(0, _ROLL_SD))
        return plan

    def frame(self, size_px: tuple[int, int], kind: FrameKind, rng: _Rng) -> CropPlan:
        """One picture, as another lens that is aimed a little higher or lower would show it."""
        pools = {"busy": self._busy_streets, "open": self._open_roads, "photo": self._photos}
        picture, plan = (pools.get(kind) or self._streets).draw(rng), CropPlan(size_px)
        squeeze = log_uniform(SQUEEZE, rng)
        scale = _filling_scale(plan, picture, squeeze) * _MOST_ZOOM ** (rng.random() ** 3)
        _show_street(plan, picture, _any_place(rng), scale, squeeze, rng)
        return plan

    def paste(
        self, plan: CropPlan, feet_px: Floats, height_px: float, form: Form, rng: _Rng
    ) -> None:
        """`height_px` is that of the person when they stand."""
        cutout, squeeze = int(rng.integers(len(self._cutout_shapes))), log_uniform(SQUEEZE, rng)
        breadth_px = height_px * self._cutout_shapes[cutout]
        width, height = breadth_px * squeeze, height_px
        if form == "lying":  # foreshortened, unless they lie straight across the road
            width, height = height_px * squeeze * rng.uniform(0.6, 1), 0.7 * breadth_px
        corner = feet_px - (width / 2, height)
        target = np.append(corner, corner + np.maximum((width, height), 2)).round().astype(int)
        # Street clothes are darker and duller than those in photos.
        lighting = rng.uniform(0.4, 1), rng.uniform(0, 0.2)
        plan.add_paste(Paste(cutout, target, rng.random() < 0.5, form, *lighting))

    def _paste_walkers(self, plan: CropPlan, heights_px: tuple[float, float], rng: _Rng) -> None:
        walkers: list[tuple[Floats, float]] = []
        for _ in range(rng.integers(1, _MOST_PASTES + 1) if self._cutout_shapes else 0):
            if walkers and rng.random() < _COMPANION_SHARE:  # perhaps a child, just in front
                feet_px, height_px = walkers[-1]
                step_px = height_px * np.array([rng.uniform(-0.5, 0.5), 0.03])
                walkers.append((feet_px + step_px, height_px * rng.uniform(0.5, 1)))
            else:
                height_px = log_uniform(heights_px, rng)
                walkers.append((on_the_ground(plan, height_px, rng), height_px))
        for feet_px, height_px in sorted(walkers, key=lambda each: each[0][1]):
            form = list(_FORMS)[rng.choice(len(_FORMS), p=list(_FORMS.values()))]
            self.paste(plan, feet_px, height_px, form, rng)

    def _fill_with_photos(
        self, plan: CropPlan, heights_px: tuple[float, float], widest_px: int, rng: _Rng
    ) -> None:
        width_px, height_px = plan.size_px
        left_px = 0
        while width_px - left_px >= _NARROWEST_PANE_PX:
            right_px, top_px = min(left_px + int(rng.uniform(90, widest_px)), width_px), 0
            first = len(plan.panes)
            while height_px - top_px >= _NARROWEST_PANE_PX:  # a small photo leaves room for more
                picture = self._photos.draw(rng)
                focus, subject_px = _someone(picture, rng)
                scale = min(log_uniform(heights_px, rng) / subject_px, _MOST_ENLARGEMENT)
                scale = max(scale, 2 * _NARROWEST_PANE_PX / min(picture.size_px))
                room = np.array([left_px, top_px, right_px, height_px])
                pane = _pane(picture, room, focus, scale, log_uniform(SQUEEZE, rng), rng)
                plan.add_pane(pane)
                right_px, top_px = pane.target[2:]
            left_px = plan.panes[first].target[2]  # those below it may be narrower


def on_the_ground(plan: CropPlan, height_px: float, rng: _Rng) -> Floats:
    """Where the feet of someone this tall might be; anywhere, if the ground is not known."""
    x, y = plan.size_px * rng.random(2)
    if plan.horizon_px is None:
        return np.array([x, y + height_px / 2])
    return np.array([x, plan.horizon_px + height_px * rng.uniform(*_CAMERA_OVER_STATURE)])


def _show_whole(plan: CropPlan, picture: PictureFile, has_subject: bool, rng: _Rng) -> None:
    focus, subject_px = _someone(picture, rng) if has_subject else (_any_place(rng), 0.0)
    squeeze = log_uniform(SQUEEZE, rng)
    scale = _filling_scale(plan, picture, squeeze)
    if has_subject and rng.random() < 0.25:  # as if they were close
        scale = max(min(log_uniform((50, 240), rng) / subject_px, _MOST_ENLARGEMENT), scale)
    else:
        scale *= _MOST_ZOOM ** (rng.random() ** 2)
        if rng.random() < _PADDED_SHARE:  # as frames of another shape are
            scale *= rng.uniform(0.6, 1)
    _show_street(plan, picture, focus, scale, squeeze, rng)


def _show_part(plan: CropPlan, picture: PictureFile, has_subject: bool, rng: _Rng) -> None:
    focus, subject_px = _someone(picture, rng) if has_subject else (_any_place(rng), 0.0)
    frame_px = log_uniform(_BAND_FRAME_PX, rng)
    if has_subject and rng.random() < 0.5:
        frame_px = log_uniform(_FAR_HEIGHTS_PX, rng) / subject_px * picture.size_px[1]
    scale = float(np.clip(frame_px, *_BAND_FRAME_LIMITS_PX)) / picture.size_px[1]
    _show_street(plan, picture, focus, scale, log_uniform(SQUEEZE, rng), rng)


def _show_street(
    plan: CropPlan, picture: PictureFile, focus: Floats, scale: float, squeeze: float, rng: _Rng
) -> None:
    plan.add_pane(
        pane := _pane(picture, np.array([0, 0, *plan.size_px]), focus, scale, squeeze, rng)
    )
    if picture.road and picture.horizon is not None:
        plan.horizon_px = float(pane.in_crop(np.full((1, 4), picture.horizon, np.float32))[0, 1])


def _pane(
    picture: PictureFile, room: Floats, focus: Floats, scale: float, squeeze: float, rng: _Rng
) -> Pane:
    """The part of the picture around `focus` that fits into `room`, placed at its top left."""
    scales, whole_px = scale * np.array([squeeze * picture.stretch, 1]), np.array(picture.size_px)
    size_px = np.minimum(room[2:] - room[:2], np.ceil(whole_px * scales)).astype(int)
    part_px = (size_px / scales).round().clip(1, whole_px).astype(int)
    corner = focus * whole_px - part_px * rng.uniform((0.03, 0.2), (0.97, 0.8))
    corner = corner.clip(0, whole_px - part_px).astype(int)
    source, target = np.append(corner, corner + part_px), np.append(room[:2], room[:2] + size_px)
    return Pane(picture, source, target.astype(int), rng.random() < 0.5)


def _filling_scale(plan: CropPlan, picture: PictureFile, squeeze: float) -> float:
    extent_px = np.multiply(picture.size_px, (squeeze * picture.stretch, 1))
    return float((plan.size_px / extent_px).max())


def _someone(picture: PictureFile, rng: _Rng) -> tuple[Floats, float]:
    """Draws a person, favouring the tall. Gives their middle as shares, and height in pixels."""
    if not len(picture.people):
        return rng.random(2), picture.size_px[1] / 3
    weights = _heights(picture).clip(1e-3, 0.2).astype(float)
    box = picture.people[rng.choice(len(weights), p=weights / weights.sum())]
    return (box[:2] + box[2:]) / 2, max(float(box[3] - box[1]) * picture.size_px[1], 1)


def _any_place(rng: _Rng) -> Floats:
    return np.array([rng.random(), rng.normal(0.55, 0.13)])


def _heights(picture: PictureFile) -> Floats:
    return picture.people[:, 3] - picture.people[:, 1]
