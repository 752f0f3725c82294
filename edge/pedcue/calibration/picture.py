"""What a calibration means on the road: the blind distance, and a picture to check it by."""

from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageDraw

from pedcue.errors import PedcueError
from pedcue.geometry.lens import Lens
from pedcue.outputs.labels import Labels
from pedcue.records import Floats, Image
from pedcue.settings import Camera, Settings, Vehicle
from pedcue.settings.cameras import Face, face_of
from pedcue.storage.files import PICTURE_NOTE, check_replaceable, replacing

GRID_M = (2, 5, 10, 20, 40)

_HORIZON, _PATH, _GRID = (80, 200, 255), (255, 210, 0), (255, 255, 255)
_BONNET = (255, 60, 60)
_GRID_HALF_WIDTH_M = 3.0
_NEAR_GRID_M = (1, 2, 4)


def check_picture(path: Path) -> None:
    """Raises unless `save_picture` may write there."""
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise PedcueError(f"{path}: the picture's name must end in .jpg or .png")
    check_replaceable(path, PICTURE_NOTE)


def save_picture(picture: PIL.Image.Image, path: Path) -> None:
    exif = PIL.Image.Exif()
    exif[ExifTags.Base.ImageDescription] = PICTURE_NOTE
    with replacing(path) as file:
        picture.save(file, PIL.Image.registered_extensions()[path.suffix.lower()], exif=exif)


def blind_distance_m(settings: Settings, size_px: tuple[int, int], height_m: float = 0.0) -> float:
    """How far ahead of the bumper something of this height first shows above the bonnet."""
    camera = settings.camera
    assert camera.height_m is not None
    _, down = Lens(camera, size_px).directions([size_px[0] / 2, size_px[1] * (1 - camera.bonnet)])
    if down <= 0:
        return float("inf")
    return max(float((camera.height_m - height_m) / down) - camera.to_bumper_m, 0.0)


def draw_check(image: Image, settings: Settings) -> PIL.Image.Image:
    picture = PIL.Image.fromarray(image)
    draw_ground(picture, settings.camera, settings.vehicle, max(picture.width // 640, 1))
    return picture


def draw_ground(
    picture: PIL.Image.Image, camera: Camera, vehicle: Vehicle, stroke_px: int
) -> Labels:
    """The horizon, the vehicle's path, and distances from the camera's face of the vehicle."""
    lens, pen = Lens(camera, picture.size), ImageDraw.Draw(picture)
    labels, face = Labels(pen), face_of(camera, vehicle)

    def line(x_m: Floats | float, y_m: Floats | float, colour: tuple[int, int, int]) -> Floats:
        ground = np.stack(np.broadcast_arrays(x_m, y_m, 0.0), axis=1)
        points = lens.pixels(
            ground + np.array([camera.to_bumper_m, -camera.left_m, camera.height_m])
        )
        points = points[(np.abs(points) < 4 * picture.width).all(axis=1)]
        pen.line(points.ravel().tolist(), colour, stroke_px)
        return points

    bearings = np.radians(np.linspace(-120, 120, 241) + (camera.yaw_deg or 0))
    line(1e6 * np.cos(bearings), 1e6 * np.sin(bearings), _HORIZON)
    half_m, onward_m = vehicle.width_m / 2, np.geomspace(0.1, 200, 80)
    for y_m in (-half_m, half_m) if face in ("front", "rear") else ():
        line(onward_m if face == "front" else -vehicle.tail_m - onward_m, y_m, _PATH)
    if camera.bonnet:
        row_px = picture.height * (1 - camera.bonnet)
        pen.line([0, row_px, picture.width, row_px], _BONNET, stroke_px)
    across_m, along_m = np.linspace(1, -1, 41) * _GRID_HALF_WIDTH_M, np.linspace(-vehicle.tail_m, 2)
    for out_m in GRID_M if face == "front" else _NEAR_GRID_M:
        grid: dict[Face, tuple[Floats | float, Floats | float]] = {
            "front": (out_m, across_m),
            "rear": (-vehicle.tail_m - out_m, -across_m),
            "left": (along_m, half_m + out_m),
            "right": (along_m[::-1], -half_m - out_m),
        }
        points = line(*grid[face], _GRID)
        if len(points := points[((points > 0) & (points < picture.size)).all(axis=1)]):
            x_px, y_px = points[-1].astype(int).tolist()
            labels.beside(
                (x_px, y_px, x_px, y_px), f"{out_m} m", 8 * stroke_px + 2, _GRID, near=True
            )
    return labels
