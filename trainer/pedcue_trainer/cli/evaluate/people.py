from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.cli._options import EXISTING_FOLDER
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data import camvid, scenes
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.intervals import Estimate
from pedcue_trainer.evaluate.people import PeopleScores

_JAAD_EVERY_FRAMES = 5
_TRUE_LOST = 0.02


@click.command("people")
@bundle_options
@click.option("--camvid", "camvid_root", type=EXISTING_FOLDER, envvar="PEDCUE_CAMVID")
@click.option("--voc", "voc_root", type=EXISTING_FOLDER, envvar="PEDCUE_VOC")
def command(bundle: Bundle, camvid_root: Path | None, voc_root: Path | None) -> None:
    """Score false boxes and cyclists on JAAD's test clips, and on CamVid and VOC2007 if given."""
    clips = Jaad(shared_root() / "data/jaad").clips("test")
    sets = {"JAAD": scenes.jaad_scenes(clips, _JAAD_EVERY_FRAMES)}
    if camvid_root:
        sets["CamVid"] = scenes.camvid_scenes(camvid.held_out_stills(camvid_root))
    if voc_root:
        sets["VOC"] = scenes.voc_scenes(voc_root)
    columns = [
        _figures(PeopleScores.of(tqdm(each, name, leave=False), bundle))
        for name, each in sets.items()
    ]
    rows = [(figure, *(column[figure] for column in columns)) for figure in columns[0]]
    echo_table("Single boxes, with 95% intervals", ("", *sets), rows)


def _figures(scores: PeopleScores) -> dict[str, str]:
    false = scores.false
    shares: dict[str, Estimate] = {
        f"false boxes removed, at {_TRUE_LOST:.0%} of true": scores.false_removed_at(_TRUE_LOST),
        "cyclists found": scores.cyclists_found(),
        "of those, called cyclist": scores.called_cyclist("cyclist"),
        "pedestrians called so": scores.called_cyclist("pedestrian"),
    }
    counts = f"{(~false).sum()}, {false.sum()}; {len(scores.cyclists)}"
    return {"true, false boxes; cyclists": counts} | {
        name: "" if np.isnan(each.value) else f"{each:.1%}" for name, each in shares.items()
    }
