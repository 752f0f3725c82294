import click
from sklearn.metrics import roc_auc_score

from pedcue.bundle import Bundle
from pedcue.records import Flags, Floats
from pedcue.world.risk.crossing_net import CrossingNet
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.crossing.benchmark import Predictions, predict
from pedcue_trainer.crossing.samples import collect
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.intervals import bootstrap
from pedcue_trainer.evaluate.scores import calibration_bins, calibration_error

# A steady walk that ends this near the middle of the lane: the best F1 on the training list.
_RULE_REACH_M = 4.0


@click.command("crossing")
@click.option("--split", default="test", show_default=True, help="Which official list to score.")
@bundle_options
def command(split: str, bundle: Bundle) -> None:
    """Score `crossing` on JAAD's benchmark, from labels with simulated errors."""
    clips = Jaad(shared_root() / "data/jaad_all_labels.tar.xz").clips(f"default/{split}")
    on, off = (predict(clips, bundle.world_models, oriented) for oriented in (True, False))
    shaken = predict(clips, bundle.world_models, shaken=True)
    echo_table(
        f"{len(on.people)} windows of {len(set(on.people))} people, {on.crosses.mean():.0%} of whom"
        " cross, with 95% intervals",
        ("", "AUC", "F1"),
        [
            ("the model", *_figures(on, on.probability, on.probability >= 0.5)),
            ("head and body off", *_figures(off, off.probability, off.probability >= 0.5)),
            (
                "with the detector's errors",
                *_figures(shaken, shaken.probability, shaken.probability >= 0.5),
            ),
            ("a rule: walking on", *_figures(on, on.walk_rule, on.walk_rule >= -_RULE_REACH_M)),
        ],
    )
    samples = collect(clips, bundle.world_models, seed=0, ways=("whole",))
    said = CrossingNet(bundle.crossing).predict(samples.rows)
    echo_table(
        f"Calibration over whole tracks: off by {calibration_error(said, samples.crossing):.3f}",
        ("said", "crossed", "share of frames"),
        [[f"{value:.2f}" for value in row] for row in calibration_bins(said, samples.crossing)],
    )


def _figures(predictions: Predictions, scores: Floats, said: Flags) -> tuple[str, str]:
    truth, people = predictions.crosses, predictions.people
    auc = bootstrap(lambda rows: roc_auc_score(truth[rows], scores[rows]), people, draws=200)
    f1 = bootstrap(
        lambda rows: 2 * (truth & said)[rows].sum() / (truth[rows].sum() + said[rows].sum()), people
    )
    return f"{auc:.2f}", f"{f1:.2f}"
