"""Ways to stand, move, sit and lie, as a rotation of each bone from its modelled pose."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pedcue.records import Floats
from pedcue_trainer.simulate.render.body import BONES
from pedcue_trainer.simulate.scenario import Pose

_ROW = {bone: row for row, bone in enumerate(BONES)}


class _Limbs(NamedTuple):
    """One side's angles: how far each limb swings forward from hanging, and each joint bends."""

    hip_swing: float
    knee: float
    shoulder_swing: float
    elbow: float


def walking(joints: Floats, neck_turn: float, pace_mps: float, steps: float) -> Floats:
    """[BONES, 3, 3] in the body's own axes. `neck_turn` is in radians, to the person's left."""
    vigour = min(pace_mps / 1.3, 1.0) + 0.25 * np.clip(pace_mps - 1.5, 0, 2)
    running = float(np.clip(pace_mps - 1.8, 0, 1))
    sides = [
        _Limbs(
            hip_swing=vigour * (0.12 + 0.36 * np.sin(phase)),
            knee=0.04 + vigour * (0.1 + 0.85 * max(np.cos(phase + 0.45), 0) ** 2),
            shoulder_swing=-0.05 - 0.32 * vigour * np.sin(phase),
            elbow=0.25 + 0.15 * vigour * (1 - np.sin(phase)) + running,
        )
        for phase in (np.pi * steps, np.pi * (steps + 1))
    ]
    return _rotations(joints, neck_turn, 0.05 * vigour, sides)


def riding(joints: Floats, neck_turn: float, lean: float, crank: float) -> Floats:
    """Like `walking`, for someone who leans forward and pedals, with the cranks at an angle."""
    sides = []
    for phase in (crank, crank + np.pi):
        # From hip to pedal, in lengths of a leg whose thigh and calf are equally long.
        ahead, down = 0.2 + 0.18 * np.cos(phase), 0.75 + 0.18 * np.sin(phase)
        bend = np.arccos(np.hypot(ahead, down))
        sides.append(_Limbs(np.arctan2(ahead, down) + bend, 2 * bend, 0.55, 0.45))
    return _rotations(joints, neck_turn, lean, sides)


# For each pose, the range of the trunk's lean and then of each field of `_Limbs`.
_RESTING: dict[Pose, tuple[tuple[float, float], ...]] = {
    "crouching": ((0.3, 0.9), (1.5, 2.0), (2.2, 2.6), (0.1, 0.9), (0.2, 1.2)),
    "sitting": ((-0.2, 0.4), (1.6, 2.3), (0.0, 0.0), (0.1, 0.7), (0.7, 1.3)),
    "wheelchair": ((-0.05, 0.25), (1.5, 1.6), (1.3, 1.5), (-0.4, 0.1), (0.6, 1.4)),
    "lying": ((-0.05, 0.1), (0.0, 0.3), (0.0, 0.4), (-0.1, 0.1), (0.0, 0.3)),
}


def resting(joints: Floats, neck_turn: float, pose: Pose, rng: np.random.Generator) -> Floats:
    """Like `walking`, for someone who is not on their feet, in a random variant of the pose."""
    low, high = np.transpose(_RESTING[pose])
    lean, *limbs = rng.uniform(low, high, len(low))
    sides = [_Limbs(*(limbs + rng.normal(0, 0.15, 4) * (high - low)[1:])) for _ in "lr"]
    if pose == "sitting":  # with their heels on the ground
        sides = [each._replace(knee=2 * each.hip_swing - np.pi + 0.15) for each in sides]
    rotations = _rotations(joints, neck_turn, lean, sides)
    if pose == "lying":  # on their back, side or front, with their head the way they are heading
        on_side = rng.choice([-1, 1]) * np.pi / 2
        roll = rng.choice([0, np.pi]) if rng.random() < 0.4 else on_side + rng.normal(0, 0.3)
        rotations = Rotation.from_euler("yx", [roll, np.pi / 2]).as_matrix() @ rotations
    return rotations


def _rotations(joints: Floats, neck_turn: float, lean: float, sides: list[_Limbs]) -> Floats:
    vectors = np.zeros((len(BONES), 3))
    vectors[_ROW["spine_02"]] = lean, 0.12 * neck_turn, 0
    vectors[_ROW["neck_01"], 1], vectors[_ROW["head"], 1] = 0.55 * neck_turn, neck_turn
    for side, out, (hip, knee, shoulder, elbow) in zip("lr", (1, -1), sides, strict=True):
        for bone, tip, swing, splay in (
            ("thigh", "calf", hip, 0.0),
            ("calf", "foot", hip - knee, 0.0),
            ("upperarm", "lowerarm", shoulder, 0.17),
            ("lowerarm", "hand", shoulder + elbow, 0.05),
        ):
            row = _ROW[f"{bone}_{side}"]
            aim = np.array([out * splay, -np.cos(swing), np.sin(swing)])
            vectors[row] = _turn(joints[_ROW[f"{tip}_{side}"]] - joints[row], aim)
        vectors[_ROW[f"hand_{side}"]] = vectors[_ROW[f"lowerarm_{side}"]]
        vectors[_ROW[f"foot_{side}"], 0] = 0.6 * (knee - hip)
    return Rotation.from_rotvec(vectors).as_matrix()


def _turn(start: Floats, end: Floats) -> Floats:
    """The shortest rotation from one direction to another, as a rotation vector."""
    axis = np.cross(start, end)
    sine = np.linalg.norm(axis) + 1e-12
    return axis / sine * np.arctan2(sine, start @ end)
