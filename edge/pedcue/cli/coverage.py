from pathlib import Path
from typing import TYPE_CHECKING

import click

from pedcue.cli._options import force_option, settings_options
from pedcue.errors import PedcueError

if TYPE_CHECKING:
    from pedcue.settings import Settings


@click.command("coverage")
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the ground that each camera shows, from above (.png or .jpg).",
)
@force_option
@settings_options
def command(picture: Path | None, settings: "Settings") -> None:
    """Say which zones the cameras cover, from the settings alone.

    Try a lens and a place with --set before you drill a hole.
    """
    from pedcue.calibration.picture import check_picture, save_picture
    from pedcue.messages import ZONES
    from pedcue.outputs.coverage_map import draw_coverage
    from pedcue.world.sensors.zones import covered_zones

    if picture:
        check_picture(picture)
    for name, camera in settings.all_cameras.items():
        if not camera.is_calibrated:
            raise PedcueError(f"the camera {name} needs height_m, and hfov_deg or a profile")
    covered = covered_zones(settings, settings.capture.size_px)
    for zone in ZONES:
        click.echo(f"{zone:8}{'covered' if zone in covered else 'not covered'}")
    if picture:
        save_picture(draw_coverage(settings, settings.capture.size_px), picture)
