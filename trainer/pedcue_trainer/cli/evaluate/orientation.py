import click
import numpy as np

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data import kitti
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.kitti import score_body_yaw_deg
from pedcue_trainer.evaluate.orientation import StreetScores, score_clips, single_crop_scores
from pedcue_trainer.evaluate.scores import Scores


@click.command("orientation")
@bundle_options
def command(bundle: Bundle) -> None:
    """Score body view on VOC, PA-100K and JAAD, looking on JAAD, and body yaw on KITTI."""
    data = shared_root() / "data"
    crops = {
        "VOC people": single_crop_scores(data / "voc_people/labels.csv", bundle.body, False),
        "PA-100K test": single_crop_scores(data / "pa100k/labels.csv", bundle.body, True),
    }
    echo_table(
        "Single crops, with 95% intervals",
        ("set", "crops", "view right", "view opposite"),
        [_crop_line(name, scores) for name, scores in crops.items()],
    )

    groups = score_clips(Jaad(data / "jaad").clips("test"), bundle)
    echo_table(
        "JAAD test clips, with 95% intervals",
        ("who", "people", "boxes", "view right", "opposite", "crops alone", "looking AUC"),
        [_line(name, scores) for name, scores in groups.items()],
    )
    error = groups["everyone"].calibration_error()
    click.echo(f"\nCalibration error of body confidence: {error:.3f}")

    yaw = score_body_yaw_deg(kitti.read_sequence(data / "kitti"), bundle)
    click.echo(
        f"KITTI 17, median error of body yaw: {yaw.absolute:.0f} degrees on {yaw.boxes} boxes"
    )


def _crop_line(name: str, scores: Scores) -> tuple[str, ...]:
    shares = (f"{scores.share_of(hits):.1%}" for hits in (scores.right, scores.opposite))
    return name, str(len(scores.samples)), *shares


def _line(name: str, scores: StreetScores) -> tuple[str, ...]:
    auc = scores.looking_auc()
    return (
        name,
        str(scores.people),
        str(len(scores.posed)),
        f"{scores.view_right():.1%}",
        f"{scores.view_opposite():.1%}",
        f"{scores.view_right('crop_view').value:.1%}",
        "" if np.isnan(auc.value) else f"{auc:.2f}",
    )
