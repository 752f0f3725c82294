"""Yaw and head boxes derived from COCO's 17 keypoints, by the proportions of an adult."""

import math

import numpy as np

from pedcue.records import Floats, Posture
from pedcue_trainer.data.samples import Guess, Label

NOSE = 0
# Each pair is the person's left, then right.
EYES, EARS, SHOULDERS, HIPS, KNEES, ANKLES = [1, 2], [3, 4], [5, 6], [11, 12], [13, 14], [15, 16]

_EYES_APART_CM = 6.3
_NOSE_BEFORE_EYES_CM = 2.8
_NOSE_BEFORE_EARS_CM = 11.0
_EAR_FROM_MIDDLE_CM = 7.5
_HEAD_HEIGHT_CM = 23.0
_SHOULDERS_PER_TORSO = 0.68
_HIPS_PER_TORSO = 0.44
_HEAD_PER_TORSO = 0.45


class Pose:
    def __init__(self, keypoints: Floats, box: Floats) -> None:
        self._xy = keypoints[:, :2].astype(np.float64)
        self._x = self._xy[:, 0]
        self._has = keypoints[:, 2] > 0
        self._visible = keypoints[:, 2] > 1
        self._box = box

    def _middle(self, points: list[int]) -> Floats:
        return self._xy[points].mean(axis=0)

    @property
    def torso_px(self) -> float | None:
        """The length from shoulders to hips. None unless they are upright."""
        if not self._has[SHOULDERS + HIPS].all():
            return None
        across, down = self._middle(HIPS) - self._middle(SHOULDERS)
        return math.hypot(across, down) if down > 1.7 * abs(across) + 4 else None

    def standing_box(self) -> Floats | None:
        """Crown to feet, as a street detector would draw it; feet out of view are extrapolated."""
        torso_px, head = self.torso_px, self.head_box()
        if torso_px is None or head is None:
            return None
        hips = self._middle(HIPS)
        if self._has[KNEES].all() and self._middle(KNEES)[1] - hips[1] < 0.4 * torso_px:
            return None  # sitting
        top = max(self._box[1], head[1] - 0.1 * torso_px)
        feet = self._box[3] if self._has[ANKLES].any() else hips[1] + 1.65 * torso_px
        legs = [point for point in HIPS + KNEES + ANKLES + SHOULDERS if self._has[point]]
        middle = (
            hips[0] + self._x[legs].min() + self._x[legs].max() + self._middle(SHOULDERS)[0]
        ) / 4
        half = 0.2 * (feet - top)
        return np.array([middle - half, top, middle + half, feet]) if half > 0 else None

    def posture(self) -> Posture | None:
        """`low` or `lying`. None for someone who is upright, or not wholly in view."""
        if not (
            self._has[SHOULDERS + HIPS].all() and self._has[KNEES].any() and self._has[ANKLES].any()
        ):
            return None
        across, down = np.abs(self._middle(HIPS) - self._middle(SHOULDERS))
        width, height = self._box[2:] - self._box[:2]
        if down < 0.6 * across and width > 1.4 * height:
            return "lying"
        knees = self._xy[KNEES][self._has[KNEES], 1].max()
        torso_px = math.hypot(across, down)
        sits = knees - self._middle(HIPS)[1] < 0.3 * torso_px and height < 2.7 * torso_px
        return "low" if sits and down > 0.6 * across else None

    @property
    def legs_in_view(self) -> bool:
        return bool(self._has[KNEES].any())

    def body_yaw(self) -> Label | None:
        """Foreshortening gives the angle from the front; head and knees say to which side."""
        torso_px = self.torso_px
        if torso_px is None:
            return None
        shoulders, hips = (self._x[a] - self._x[b] for a, b in (SHOULDERS, HIPS))
        facing = (2 * shoulders / _SHOULDERS_PER_TORSO + hips / _HIPS_PER_TORSO) / 3 / torso_px
        turn_deg = math.degrees(math.acos(np.clip(facing / 0.92, -1, 1)))
        rightward = 0.0
        if head := self.head_yaw():
            rightward += 2.5 * math.sin(math.radians(head[0].value))
        if (head_box := self.head_box()) is not None:
            rightward += 8 * (head_box[::2].mean() - self._middle(SHOULDERS)[0]) / torso_px
        for leg in zip(HIPS, KNEES, ANKLES, strict=True):
            if self._has[list(leg)].all():
                hip, knee, ankle = self._x[list(leg)]
                rightward += 10 * (knee - (hip + ankle) / 2) / torso_px
        right = 1 / (1 + math.exp(-np.clip(rightward, -20, 20)))
        guesses = Guess(turn_deg, 18, right), Guess(-turn_deg, 18, 1 - right)
        return guesses if right >= 0.5 else guesses[::-1]

    def head_yaw(self) -> tuple[Guess, ...] | None:
        """From where the nose lies between ears and eyes. With no face in view, they face away."""
        x, has = self._x, self._visible
        ears, eyes = has[EARS].sum(), has[EYES].sum()
        side = 1 if has[EARS[1]] else -1  # the right ear shows on someone who faces right
        if has[NOSE] and ears == 2:
            sine = (x[NOSE] - x[EARS].mean()) / _NOSE_BEFORE_EARS_CM
            cosine = (x[EARS[0]] - x[EARS[1]]) / 2 / _EAR_FROM_MIDDLE_CM
            return (Guess(math.degrees(math.atan2(sine, cosine)), 12),)
        if has[NOSE] and eyes == 2:
            cosine = (x[EYES[0]] - x[EYES[1]]) / _EYES_APART_CM
            sine = (x[NOSE] - x[EYES].mean()) / _NOSE_BEFORE_EYES_CM
            if ears:
                ear = x[EARS[side > 0]] + side * _EAR_FROM_MIDDLE_CM * cosine
                sine = (x[NOSE] - ear) / _NOSE_BEFORE_EARS_CM
            return (Guess(math.degrees(math.atan2(sine, cosine)), 14),) if cosine > 0 else None
        if ears == 1:
            return (
                Guess(side * (85 if has[NOSE] and eyes else 105 if has[NOSE] or eyes else 135), 18),
            )
        backward = self._has[SHOULDERS].all() and x[SHOULDERS[0]] < x[SHOULDERS[1]]
        if not has[NOSE] and not eyes and backward:
            return (Guess(180, 15 if ears else 25),)
        return None

    def head_box(self) -> Floats | None:
        if not self._has[SHOULDERS].all():
            return None
        neck = self._middle(SHOULDERS)
        centre = self._head_centre()
        if centre is None:
            if self.torso_px is None:
                return None
            size = _HEAD_PER_TORSO * self.torso_px
            centre = np.array([neck[0], self._box[1] + size / 2])
            if not 0.6 * size < neck[1] - centre[1] < 1.3 * size:
                return None  # the head is out of view, or the box holds a raised arm
        elif neck[1] - centre[1] < abs(neck[0] - centre[0]) + 1:
            return None
        sizes = [1.2 * float(np.linalg.norm(neck - centre))]
        if self.torso_px is not None:
            sizes.append(_HEAD_PER_TORSO * self.torso_px)
        if len(face := self._x[:5][self._has[:5]]) > 2:
            sizes.append(np.ptp(face) * _HEAD_HEIGHT_CM / 13.5)
        half = np.median(sizes) / 2
        return np.concatenate([centre - half, centre + half])

    def _head_centre(self) -> Floats | None:
        ears = [point for point in EARS if self._has[point]]
        face = [point for point in (NOSE, *EYES) if self._has[point]]
        if ears and face:
            toward_face = 0.25 if len(ears) == 2 else 0.35
            return (1 - toward_face) * self._middle(ears) + toward_face * self._middle(face)
        if len(ears) == 1:
            ear = self._middle(ears)
            return np.array([(ear[0] + self._middle(SHOULDERS)[0]) / 2, ear[1]])
        return self._middle(ears or face) if ears or face else None
