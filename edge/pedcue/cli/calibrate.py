import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pedcue.cli._options import EXISTING_FILE, force_option, settings_options
from pedcue.errors import PedcueError

if TYPE_CHECKING:
    from pedcue.records import Frame
    from pedcue.settings import Settings
    from pedcue.settings.scene import LensModel

_SMALL_CHILD_M = 1.0


@click.command("calibrate")
@click.argument("drive")
@click.option("--opencv", type=EXISTING_FILE, help="Take the lens from this calibration file.")
@click.option(
    "--lens-model",
    type=click.Choice(["standard", "fisheye"]),
    help="For a calibration file that does not say.",
)
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw horizon, path and distances on the first frame (.jpg or .png).",
)
@click.option("--check", is_flag=True, help="Measure nothing: use the settings as they are.")
@force_option
@settings_options
def command(
    drive: str,
    opencv: Path | None,
    lens_model: "LensModel | None",
    picture: Path | None,
    check: bool,
    settings: "Settings",
) -> None:
    """Find how the camera is mounted, from a short drive.

    DRIVE is footage of ten seconds or more along a straight street; with --check, one image,
    picamera or /dev/videoN will do. Give camera.height_m, and the lens as camera.profile,
    camera.hfov_deg or --opencv. The camera's settings are printed as TOML.
    """
    from msgspec import json, structs

    from pedcue.calibration.lens_file import read_lens
    from pedcue.calibration.mounting import find_mounting
    from pedcue.calibration.picture import blind_distance_m, check_picture, draw_check, save_picture
    from pedcue.settings.scene import Camera
    from pedcue.settings.toml import convert
    from pedcue.sources.camera import shown_name
    from pedcue.world.sensors.zones import blind_zone_advice

    missing = []
    if settings.camera.height_m is None:
        missing.append("measure the camera's height above the road: --set camera.height_m=1.3")
    if settings.camera.hfov_deg is None and opencv is None:
        missing.append(
            "name the lens: --set camera.profile=pi3, --set camera.hfov_deg=100 (from side to "
            "side, which is less than the diagonal on a dashcam's box) or --opencv"
        )
    if missing:
        raise PedcueError("; and ".join(missing))
    if lens_model and not opencv:
        raise PedcueError("--lens-model goes with --opencv; otherwise set camera.lens_model")
    if picture:
        if Path(drive).resolve() in (picture.resolve(), picture.resolve().parent):
            raise PedcueError(f"{picture}: save the picture outside the footage")
        check_picture(picture)

    frames, drive = _frames(drive, settings, check), shown_name(drive)
    first = next(frames)
    image, size_px = first.image.copy(), first.size_px
    table: dict[str, Any] = structs.asdict(settings.camera)
    if opencv:
        table |= read_lens(opencv, size_px, lens_model)
    camera = convert(table, Camera, str(opencv))
    notes = []
    if not check:
        found = find_mounting(
            chain([first], frames), structs.replace(settings, camera=camera), drive
        )
        pitch_deg, yaw_deg = round(found.pitch_deg, 2), round(found.yaw_deg, 2)
        camera = structs.replace(camera, pitch_deg=pitch_deg, yaw_deg=yaw_deg)
        spread_deg = max(found.spread_deg, 0.1)
        notes.append(f"From {found.pairs} pairs of frames, to about {spread_deg:.1f} degrees.")
    elif camera.pitch_deg is None:
        notes.append("pitch_deg is not set, so the camera is taken to be level.")
    settings = structs.replace(settings, camera=camera)

    road_m, child_m = (blind_distance_m(settings, size_px, top) for top in (0.0, _SMALL_CHILD_M))
    if math.isinf(road_m):
        raise PedcueError(f"{drive}: at this pitch the camera sees no road; tilt it down")
    notes.append(f"Blind distance: the road is out of the picture up to {road_m:.1f} m ahead,")
    notes.append(f"and all of a child {_SMALL_CHILD_M:.0f} m tall up to {child_m:.1f} m.")
    if advice := blind_zone_advice(settings, size_px):
        notes.append(f"{advice[0].upper()}{advice[1:]}.")
    if not camera.to_bumper_m:
        notes.append("to_bumper_m is 0, so distances run from the camera: measure and set it.")
    click.echo("".join(f"# {note}\n" for note in notes) + "[camera]")
    for key, value in structs.asdict(camera).items():
        if value is not None and key != "fps":
            click.echo(f"{key} = {json.encode(value).decode()}")
    if picture:
        save_picture(draw_check(image, settings), picture)


def _frames(source: str, settings: "Settings", check: bool) -> Iterator["Frame"]:
    from pedcue.sources.camera import is_camera
    from pedcue.sources.drive import Drive
    from pedcue.sources.listing import list_footage
    from pedcue.sources.snapshot import take_snapshot

    if not is_camera(source):
        return Drive(list_footage([source]), settings.camera.fps).frames()
    if not check:
        raise PedcueError("a camera serves --check; to measure, `pedcue record` a drive")
    return iter([take_snapshot(source, settings.capture)])
