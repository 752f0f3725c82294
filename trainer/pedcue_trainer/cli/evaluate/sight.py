import click

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.visibility import score_damages

_CLIP = "video_0046"


@click.command("sight")
@bundle_options
def command(bundle: Bundle) -> None:
    """Damage a clip, and count the frames that say `none` where the clean clip has a cue."""
    cued, scores = score_damages(Jaad(shared_root() / "data/jaad").clip(_CLIP).video, bundle)
    rows = [
        (damage, str(silent), ", ".join(f"{reason or 'ok'} {count}" for reason, count in reasons))
        for damage, (silent, reasons) in scores.items()
    ]
    echo_table(_CLIP, ("", f"none, of {cued} cued frames", "frames by reason"), rows)
