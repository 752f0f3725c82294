import click
import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data import kitti
from pedcue_trainer.data.jaad import UNLABELLED, Jaad, JaadClip
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.intervals import bootstrap, share
from pedcue_trainer.evaluate.on_kitti import yaw_errors_deg
from pedcue_trainer.evaluate.orientation import (
    StreetScores,
    counted_rows,
    play,
    single_crop_scores,
)
from pedcue_trainer.evaluate.scores import Scores


@click.command("orientation")
@bundle_options
@click.option("--split", type=click.Choice(["train", "test"]), default="test", show_default=True)
def command(bundle: Bundle, split: str) -> None:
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

    # Pose is sound only on tracks with behaviour labels, so other clips have nothing to score.
    clips = [clip for clip in Jaad(data / "jaad").clips(split) if _has_sound_views(clip)]
    by_clip = {
        clip.name: counted_rows(clip, play(clip, bundle)) for clip in tqdm(clips, leave=False)
    }
    rows = np.concatenate(list(by_clip.values()))
    everyone = StreetScores(rows)
    groups = {
        "everyone": everyone,
        "walking": everyone.where(rows["walking"] == 1),
        "standing": everyone.where(rows["walking"] == 0),
        "under 100 px": everyone.where(rows["height_px"] < 100),
        "100 to 200 px": everyone.where((rows["height_px"] >= 100) & (rows["height_px"] < 200)),
        "200 px and more": everyone.where(rows["height_px"] >= 200),
        "night": everyone.where(rows["night"]),
        "children": everyone.where(rows["child"]),
    } | {name: StreetScores(each) for name, each in by_clip.items()}
    echo_table(
        f"JAAD {split} clips, with 95% intervals",
        ("who", "people", "boxes", "view right", "opposite", "crops alone", "looking AUC", "heads"),
        [_line(name, scores) for name, scores in groups.items() if len(scores.posed)],
    )
    click.echo(f"\nCalibration error of body confidence: {everyone.calibration_error():.3f}")

    sequence = kitti.read_sequence(data / "kitti")
    errors_deg = yaw_errors_deg(sequence, bundle)
    found = ~np.isnan(errors_deg)
    median = bootstrap(lambda at: float(np.median(errors_deg[found][at])), sequence.ids[found])
    click.echo(f"KITTI 17, median error of body yaw: {median:.0f} degrees on {found.sum()} boxes")


def _has_sound_views(clip: JaadClip) -> bool:
    return any((person.sound_view != UNLABELLED).any() for person in clip.people)


def _crop_line(name: str, scores: Scores) -> tuple[str, ...]:
    people = [sample.who for sample in scores.samples]
    shares = (f"{share(hits, people):.1%}" for hits in (scores.right, scores.opposite))
    return name, str(len(people)), *shares


def _line(name: str, scores: StreetScores) -> tuple[str, ...]:
    auc = scores.looking_auc()
    return (
        name,
        str(len(np.unique(scores.posed["person"]))),
        str(len(scores.posed)),
        f"{scores.view_right():.1%}",
        f"{scores.view_opposite():.1%}",
        f"{scores.view_right('crop_view').value:.1%}",
        "" if np.isnan(auc.value) else f"{auc:.2f}",
        f"{scores.heads_read().value:.0%}",
    )
