import click

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.steadiness import kept_shares, score_clips


@click.command("steadiness")
@bundle_options
def command(bundle: Bundle) -> None:
    """Score how much of each clip's highest cue outlasts a black frame, a new size and the like."""
    clips = Jaad(shared_root() / "data/jaad").clips("test")
    if not (cued := score_clips(clips, bundle)):
        raise click.ClickException("none of these clips has a cue to keep")
    rows = [(name, *(f"{kept}/{of}" for kept, of in cued[name].values())) for name in cued]
    rows.append(("all", *(f"{share:.1%}" for share in kept_shares(cued.values()))))
    echo_table("Frames that keep their cue or are flagged", ("", *next(iter(cued.values()))), rows)
