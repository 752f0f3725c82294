import click

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data import kitti
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.kitti import MAX_DISTANCE_M, score_distances


@click.command("distance")
@bundle_options
def command(bundle: Bundle) -> None:
    """Score `x_m` on KITTI sequence 17."""
    sequence = kitti.read_sequence(shared_root() / "data/kitti")
    rows = [
        (given, f"{error.absolute:.1%}", f"{error.signed:+.1%}", str(error.boxes))
        for given, error in score_distances(sequence, bundle).items()
    ]
    echo_table(
        f"KITTI 17, unoccluded people up to {MAX_DISTANCE_M:.0f} m, with 95% intervals",
        ("given", "median error", "median signed error", "boxes"),
        rows,
    )
