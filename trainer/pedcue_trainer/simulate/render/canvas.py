"""Meshes to pixels, through a camera that is mounted and distorted as its settings say."""

from typing import NamedTuple, Self

import cv2
import moderngl
import numpy as np
from scipy.spatial.transform import Rotation

from pedcue.errors import PedcueError
from pedcue.geometry.lens import Lens
from pedcue.records import Floats, Image
from pedcue_trainer.simulate.render.mesh import TEXTURE_PX, Mesh, textures

SKY = (0.72, 0.80, 0.89)

_NEAR_M, _FAR_M = 0.2, 1500.0
_VERTEX_SHADER = """
#version 330
uniform mat4 projection;
uniform vec3 eye, sun, sky;
in vec3 position, normal, colour, place;
out vec3 lit, haze, uvw;
out float height;
void main() {
    height = position.z;
    gl_Position = projection * vec4(position, 1);
    vec3 outward = normal * sign(dot(normal, eye - position));
    float light = 0.55 + 0.2 * outward.z + 0.5 * max(dot(outward, sun), 0.0);
    float clear = exp(-distance(eye, position) / 500.0);
    lit = 2.0 * colour * light * clear;
    haze = sky * (1.0 - clear);
    uvw = place;
}
"""
_FRAGMENT_SHADER = """
#version 330
uniform sampler2DArray surfaces;
in vec3 lit, haze, uvw;
in float height;
out vec4 pixel;
// Only the road, with its paint and shadows, lies this low.
void main() { pixel = vec4(lit * texture(surfaces, uvw).r + haze, height < 0.018 ? 1.0 : 0.5); }
"""


_WIDEST_FACE_SLOPE = 1.9
# To the middle, the sides, up and down: turns of the optical axis about the picture's y and x.
_FACE_TURNS = np.radians([[0, 0, 0], [0, 60, 0], [0, -60, 0], [75, 0, 0], [-75, 0, 0]])
_FACE_HANDICAPS = np.array([0, 0, 0, 0.4, 0.4])


class _Face(NamedTuple):
    """A flat picture: how it is turned from the camera, its slopes, and its part of the target."""

    turn: Floats
    low: Floats
    span: Floats
    viewport: tuple[int, int, int, int]


class Canvas:
    """`backdrop` is drawn in every picture. Use it in a `with` block, which frees its context."""

    def __init__(self, lens: Lens, backdrop: Mesh, sun: Floats) -> None:
        try:
            # moderngl's own annotation of this argument is wrong.
            self._gl = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
        except Exception as error:  # glcontext raises nothing narrower
            raise PedcueError(
                f"drawing needs OpenGL through EGL ({error}); on Debian: "
                "apt install libegl1 libgl1 libgl1-mesa-dri"
            ) from None
        self._lens = lens
        self._program = self._gl.program(_VERTEX_SHADER, _FRAGMENT_SHADER)
        self._set(sun=sun / np.linalg.norm(sun), sky=np.array(SKY))
        layers = textures()
        surfaces = self._gl.texture_array((TEXTURE_PX, TEXTURE_PX, len(layers)), 1, layers.data)
        surfaces.build_mipmaps()
        surfaces.filter = moderngl.LINEAR_MIPMAP_NEAREST, moderngl.LINEAR
        surfaces.use()
        self._gl.enable(moderngl.DEPTH_TEST)
        self._gl.gc_mode = "context_gc"
        self._surfaces, self._backdrop = surfaces, self._upload(backdrop)

        self._faces, self._lookup = _flat_faces(lens)
        corners = [(x + width, height) for x, _, width, height in (f.viewport for f in self._faces)]
        self._size_px = max(x for x, _ in corners), max(y for _, y in corners)
        self._target = self._gl.simple_framebuffer(self._size_px)

    def draw(self, meshes: list[Mesh], eye_m: Floats, axes: Floats) -> Image:
        """`axes` has the vehicle's forward, left and down as rows."""
        rgba = self.draw_labelled(meshes, eye_m, axes)
        return np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8)

    def draw_labelled(self, meshes: list[Mesh], eye_m: Floats, axes: Floats) -> Image:
        """With a fourth channel: 0 for sky, 255 for road and 128 for all else."""
        with self._gl:  # each camera has a canvas, and they take turns
            return self._draw(meshes, eye_m, axes)

    def _draw(self, meshes: list[Mesh], eye_m: Floats, axes: Floats) -> Image:
        self._target.use()
        self._target.viewport = (0, 0, *self._size_px)
        self._target.clear(*SKY)
        drawn = [*map(self._upload, meshes), self._backdrop]
        for face in self._faces:
            rotation = face.turn @ self._lens.axes @ axes
            right, down, depth = np.column_stack([rotation, -rotation @ eye_m])
            x, y = 2 * (np.array([right, down]) - face.low[:, None] * depth) / face.span[:, None]
            z = ((_FAR_M + _NEAR_M) * depth - [0, 0, 0, 2 * _FAR_M * _NEAR_M]) / (_FAR_M - _NEAR_M)
            self._set(projection=np.array([x - depth, y - depth, z, depth]).T, eye=eye_m)
            self._target.viewport = face.viewport
            for each in drawn:
                each.render()
        del drawn, each
        pixels = np.frombuffer(self._target.read((0, 0, *self._size_px), 4), np.uint8)
        self._gl.gc()
        image: cv2.typing.MatLike = pixels.reshape(*self._size_px[::-1], 4)
        if self._size_px != self._lens.size_px:
            image = cv2.remap(image, self._lookup[..., 0], self._lookup[..., 1], cv2.INTER_LINEAR)
        # As soft as a real lens, which also hides the steps along edges.
        return np.asarray(cv2.GaussianBlur(image, (3, 3), 0.65), np.uint8)

    def _set(self, **uniforms: Floats) -> None:
        for name, value in uniforms.items():
            self._program[name] = tuple(value.ravel().tolist())

    def _upload(self, mesh: Mesh) -> moderngl.VertexArray:
        layout = self._gl.buffer(mesh.vertices.tobytes()), "3f 3f 3f 3f"
        content = [(*layout, "position", "normal", "colour", "place")]
        return self._gl.vertex_array(
            self._program, content, self._gl.buffer(mesh.triangles.tobytes())
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._gl.release()


def _flat_faces(lens: Lens) -> tuple[list[_Face], Floats]:
    """OpenGL has no lens distortion, so a distorted picture is remapped from several flat ones."""
    width, height = lens.size_px
    ideal = lens.undistort(np.stack(np.meshgrid(np.arange(width), np.arange(height)), 2) + 0.5)
    rays = np.dstack([ideal, np.ones((height, width))])
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    count = len(_FACE_TURNS) if np.abs(ideal).max() > _WIDEST_FACE_SLOPE else 1
    turns = Rotation.from_rotvec(_FACE_TURNS[:count]).as_matrix()
    chosen = (rays @ turns[:, 2].T - _FACE_HANDICAPS[:count]).argmax(axis=2)
    faces, lookup, left_px = [], np.empty((height, width, 2), np.float32), 0
    margin = (0.5 if count == 1 else 2.5) / lens.focal_px
    for face in np.unique(chosen):
        local = rays[chosen == face] @ turns[face].T
        slopes = local[:, :2] / local[:, 2:]
        low = slopes.min(axis=0) - margin
        span = slopes.max(axis=0) + margin - low
        across, down = np.round(span * lens.focal_px).astype(int).tolist()
        lookup[chosen == face] = (slopes - low) / span * (across, down) + (left_px - 0.5, -0.5)
        faces.append(_Face(turns[face], low, span, (left_px, 0, across, down)))
        left_px += across
    return faces, lookup
