"""One person: a build, skin, hair and clothes picked by a seed, and their mesh in any pose."""

import colorsys

import numpy as np
from numpy.typing import NDArray

from pedcue.records import Flags, Floats
from pedcue_trainer.simulate.render.body import BONES, PARENTS, base_body, shape
from pedcue_trainer.simulate.render.gait import resting, riding, walking
from pedcue_trainer.simulate.render.mesh import Mesh, normals
from pedcue_trainer.simulate.render.wheels import bicycle, wheelchair
from pedcue_trainer.simulate.scenario import Pose

_CHILD_BELOW_M = 1.45
_LIGHT_SKIN, _DARK_SKIN = np.array([0.86, 0.67, 0.57]), np.array([0.33, 0.21, 0.15])
_HAIR = ((0.06, 0.05, 0.05), (0.13, 0.09, 0.06), (0.27, 0.17, 0.1), (0.55, 0.43, 0.26), (0.5,) * 3)
_TROUSERS = ((0.14, 0.19, 0.3), (0.08, 0.08, 0.09), (0.25, 0.33, 0.46), (0.48, 0.42, 0.32))
_EYES = ("helper-l-eye", "helper-r-eye")


class Figure:
    def __init__(self, stature_m: float, rng: np.random.Generator) -> None:
        body = base_body()
        female = bool(rng.integers(2))
        points = _build(stature_m, female, rng)
        self._stature_m = stature_m
        self._joints = np.array([points[joint].mean(axis=0) for joint in body.joints])

        bare = _share("head", "neck_01", "hand") > 0.02
        skin = body.triangles["body"]
        parts = [skin[bare[skin].any(axis=1)], body.triangles["helper-tights"]]
        parts += [body.triangles[eye] for eye in _EYES]
        colours, thickness_m = _dress(points, self._joints, rng)
        if female and rng.random() < 0.7:
            hair = body.triangles["helper-hair"]
            eye = points[body.triangles[_EYES[0]]].mean(axis=(0, 1))
            _, y, z = points[hair].mean(axis=1).T
            parts.append(hair[(y > eye[1] - rng.uniform(0.12, 0.3)) & (z < eye[2] - 0.04)])
        triangles = np.vstack(parts)
        _loosen(points, body.triangles["helper-tights"])
        points += normals(points, triangles) * thickness_m[:, None]

        used, renumbered = np.unique(triangles, return_inverse=True)
        self._triangles = renumbered.reshape(-1, 3).astype(np.int32)
        self._points, self._colours = points[used], colours[used]
        self._normals = normals(self._points, self._triangles)
        self._weights = body.weights[used]
        self.head = self._weights[:, BONES.index("head")] > 0.9
        """Which of the mesh's vertices belong to the head."""

    def mesh(
        self, feet_m: Floats, body_yaw: float, head_yaw: float, pace_mps: float, walked_m: float
    ) -> Mesh:
        """In the world's axes; yaws in radians."""
        steps = walked_m / (0.42 * self._stature_m)
        rotations = walking(self._joints, head_yaw - body_yaw, pace_mps, steps)
        return self._posed(rotations, feet_m, body_yaw)[0]

    def on_bicycle(
        self, ground_m: Floats, body_yaw: float, head_yaw: float, rng: np.random.Generator
    ) -> tuple[Mesh, Mesh]:
        """The rider, and a bicycle built to fit them."""
        lean, crank = rng.uniform(0.15, 0.85), rng.uniform(0, 2 * np.pi)
        rotations = riding(self._joints, head_yaw - body_yaw, lean, crank)
        pedal_m = self._stature_m * (0.14 - 0.09 * abs(np.sin(crank)))
        rider, joints_m = self._posed(rotations, ground_m + np.array([0, 0, pedal_m]), body_yaw)
        return rider, bicycle(dict(zip(BONES, joints_m, strict=True)), body_yaw, ground_m[2], rng)

    def at_rest(
        self,
        pose: Pose,
        ground_m: Floats,
        body_yaw: float,
        head_yaw: float,
        rng: np.random.Generator,
    ) -> list[Mesh]:
        """The person, and their wheelchair if they use one."""
        rotations = resting(self._joints, head_yaw - body_yaw, pose, rng)
        footrest_m = np.array([0, 0, 0.08 * (pose == "wheelchair")])
        person, joints_m = self._posed(rotations, ground_m + footrest_m, body_yaw)
        if pose != "wheelchair":
            return [person]
        return [
            person,
            wheelchair(dict(zip(BONES, joints_m, strict=True)), body_yaw, ground_m[2], rng),
        ]

    def _posed(self, rotations: Floats, feet_m: Floats, body_yaw: float) -> tuple[Mesh, Floats]:
        """The mesh, and where the root of each bone is."""
        roots = self._joints.copy()
        for bone, parent in enumerate(map(BONES.index, PARENTS.values())):
            reach = self._joints[bone] - self._joints[parent]
            roots[bone] = roots[parent] + rotations[parent] @ reach
        shifts = roots - (rotations @ self._joints[..., None])[..., 0]

        cos, sin = np.cos(body_yaw), np.sin(body_yaw)
        to_world = np.array([[-sin, 0, cos], [cos, 0, sin], [0, 1, 0]])
        bones = to_world @ np.concatenate([rotations, shifts[..., None]], axis=2)
        blended = (self._weights @ bones.reshape(-1, 12).astype(np.float32)).reshape(-1, 3, 4)
        vertices = np.zeros((len(blended), 12), np.float32)
        vertices[:, :3] = np.einsum("nij,nj->ni", blended[..., :3], self._points) + blended[..., 3]
        shift_m = feet_m - np.array([0, 0, vertices[:, 2].min()])
        vertices[:, :3] += shift_m
        vertices[:, 3:6] = np.einsum("nij,nj->ni", blended[..., :3], self._normals)
        vertices[:, 6:9] = self._colours
        return Mesh(vertices, self._triangles), roots @ to_world.T + shift_m


def _build(stature_m: float, female: bool, rng: np.random.Generator) -> Floats:
    body = base_body()
    kind = f"{'female' if female else 'male'}-{'child' if stature_m < _CHILD_BELOW_M else 'young'}"
    points = body.points + shape(f"{rng.choice(['african', 'asian', 'caucasian'])}-{kind}")
    points += rng.uniform(0, 1) * shape(f"universal-{kind}-averagemuscle-maxweight")
    heights = points[body.triangles["body"], 1]
    points -= [0, heights.min(), points[body.joints[0], 2].mean()]
    hair_and_soles_m = 0.025
    return points * np.float32((stature_m - hair_and_soles_m) / np.ptp(heights))


def _loosen(points: Floats, cloth: NDArray[np.int32]) -> None:
    """Smooths the cloth over the trunk, so that it hangs like a jacket."""
    slack = _share("spine_02", "pelvis")[:, None]
    corners = np.bincount(cloth.ravel(), minlength=len(points))[:, None]
    for _ in range(12):
        pull = np.zeros_like(points)
        np.add.at(pull, cloth, points[cloth].mean(axis=1, keepdims=True) - points[cloth])
        points += slack * pull / np.maximum(corners, 1)


def _share(*names: str) -> Floats:
    """How much each point follows these bones, on either side."""
    return base_body().weights[:, [bone.startswith(names) for bone in BONES]].sum(axis=1)


def _dress(points: Floats, joints: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The colour of each point, and how far hair or cloth lifts it off the skin."""
    body = base_body()
    skin = _LIGHT_SKIN + rng.random() ** 1.5 * (_DARK_SKIN - _LIGHT_SKIN)
    colours, thickness_m = np.tile(skin, (len(points), 1)), np.zeros(len(points), np.float32)

    def part(*names: str) -> Flags:
        return np.isin(np.arange(len(points)), np.vstack([body.triangles[n] for n in names]))

    def cover(where: Flags, colour: object, thick_m: float) -> None:
        waves = points[where] @ rng.normal(0, [[25], [45], [25]], (3, 6)) + rng.uniform(0, 6, 6)
        folds = np.sin(waves).mean(axis=1)
        colours[where] = np.asarray(colour) * (1 + 0.3 * folds[:, None])
        thickness_m[where] = thick_m * (1 + 0.5 * folds)

    clothes, y = part("helper-tights"), points[:, 1]
    hem_m = joints[0, 1] - rng.uniform(-0.03, 0.12)
    arms = _share("upperarm", "lowerarm", "hand") > 0.5
    bare_arms = (_share("lowerarm", "hand") > 0.3) & (rng.random() < 0.25)
    top = colorsys.hsv_to_rgb(rng.uniform(0.17, 0.98), rng.uniform(0, 0.8), rng.uniform(0.12, 0.8))
    cover(clothes & ~arms & (y < hem_m), _TROUSERS[rng.integers(len(_TROUSERS))], 0.012)
    cover(clothes & (arms | (y >= hem_m)) & ~bare_arms, top, rng.uniform(0.014, 0.026))
    cover(clothes & (_share("foot") > 0.6), [rng.choice([0.08, 0.15, 0.75])] * 3, 0.01)

    # The face is laid out in units of the distance between the eyes, from midway between them.
    eye = points[part(_EYES[0])].mean(axis=0)
    across, up, ahead = ((points - eye * [0, 1, 1]) / (2 * eye[0])).T
    across, head = np.abs(across), part("body") & (_share("head") > 0.3)
    hair = np.array(_HAIR[rng.integers(len(_HAIR))])
    hairline = np.interp(ahead, [-2.0, -1.45, -1.3, -0.75, -0.3], [-1.0, -0.6, 0.25, 0.2, 0.95])
    cover(head & (up > hairline), hair, 0.012)
    cover(part("helper-hair"), hair, 0.0)
    face = head & (ahead > -0.3)
    colours[face & (np.hypot((across - 0.5) / 0.36, up / 0.2) < 1)] *= 0.7
    colours[face & (np.hypot((across - 0.52) / 0.4, (up - 0.3) / 0.1) < 1)] = hair * 0.8
    colours[face & (np.hypot(across / 0.42, (up + 1.12) / 0.15) < 1)] *= (0.8, 0.58, 0.6)
    colours[part(*_EYES)] = (0.16, 0.13, 0.12)
    return colours, thickness_m
