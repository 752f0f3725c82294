from pathlib import Path

import click

from pedcue.bundle import Bundle
from pedcue.cli._options import EXISTING_FOLDER
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data.kitti_raw import read_drive
from pedcue_trainer.evaluate.motion import motion_errors


@click.command("motion")
@click.argument("drive", type=EXISTING_FOLDER)
@bundle_options
def command(drive: Path, bundle: Bundle) -> None:
    """Score the speed and the yaw rate that are read from the picture.

    DRIVE is a folder of KITTI's raw data, such as 2011_09_26_drive_0001_sync.
    """
    errors = motion_errors(read_drive(drive), bundle)
    rows = [
        ("Frames with a speed", f"{errors.known_share:.0%}"),
        ("Speed: median error, and its sign", f"{errors.speed:.1%}, {errors.speed_bias:+.1%}"),
        ("Yaw rate: median error", f"{errors.yaw_rate_dps:.2f} degrees a second"),
        ("Frames that dispute the true signals", f"{errors.disputed_share:.0%}"),
    ]
    echo_table(drive.name, ("", "from the camera alone"), rows)
