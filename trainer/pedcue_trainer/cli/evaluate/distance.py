import click
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from pedcue.bundle import Bundle
from pedcue.records import Floats
from pedcue.settings import Settings
from pedcue.sources.images import read_folder
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data import kitti
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.drive_logs import measure, replay
from pedcue_trainer.evaluate.intervals import bootstrap
from pedcue_trainer.evaluate.on_kitti import MAX_DISTANCE_M, camera_of, distance_errors


@click.command("distance")
@bundle_options
def command(bundle: Bundle) -> None:
    """Score `x_m` on KITTI sequence 17."""
    sequence = kitti.read_sequence(shared_root() / "data/kitti")
    frames = list(read_folder(sequence.images, kitti.FPS))
    lens = camera_of(sequence, frames[0].size_px)
    drive = list(measure(frames, bundle, Settings(camera=lens)))
    cameras = {
        "lens": lens,
        "lens and height": replace(lens, height_m=kitti.CAMERA_HEIGHT_M),
        "lens, height, pitch 0": replace(lens, height_m=kitti.CAMERA_HEIGHT_M, pitch_deg=0.0),
    }
    rows = []
    for name, camera in cameras.items():
        messages = replay(drive, bundle.world_models, Settings(camera=camera))
        errors = distance_errors(sequence, messages)
        found = ~np.isnan(errors)
        rows.append((name, *_figures(errors[found], sequence.ids[found])))
    echo_table(
        f"KITTI 17, unoccluded people up to {MAX_DISTANCE_M:.0f} m, with 95% intervals",
        ("given", "median error", "median signed error", "boxes"),
        rows,
    )


def _figures(errors: Floats, people: ArrayLike) -> tuple[str, str, str]:
    median = bootstrap(lambda rows: float(np.median(np.abs(errors[rows]))), people)
    return f"{median:.1%}", f"{np.median(errors):+.1%}", str(len(errors))
