import click

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.crossing import score_crossing


@click.command("crossing")
@bundle_options
def command(bundle: Bundle) -> None:
    """Score `crossing` on JAAD's benchmark, from labels with simulated errors."""
    clips = Jaad(shared_root() / "data/jaad_all_labels.tar.xz").clips("default/test")
    scores = score_crossing(clips, bundle.world_models)
    echo_table(
        f"{scores.windows} windows of {scores.people} people, {scores.crossing_share:.0%} of whom"
        " cross, with 95% intervals",
        ("", "AUC", "F1"),
        [(name, f"{auc:.2f}", f"{f1:.2f}") for name, (auc, f1) in scores.variants.items()],
    )
    echo_table(
        f"Calibration over whole tracks: off by {scores.calibration_error:.3f}",
        ("said", "crossed", "share of frames"),
        [[f"{value:.2f}" for value in row] for row in scores.calibration_bins],
    )
