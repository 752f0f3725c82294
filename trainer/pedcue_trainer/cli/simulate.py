from pathlib import Path

import click

from pedcue.cli._options import force_option
from pedcue.errors import PedcueError
from pedcue.storage.files import PICTURE_NOTE, check_replaceable, has_mark


@click.command("simulate")
@click.argument("scenario", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the results.  [default: runs/SCENARIO]",
)
@click.option("--video/--no-video", default=True, show_default=True, help="Draw the street.")
@click.option(
    "--crf",
    type=click.IntRange(0, 51),
    default=20,
    show_default=True,
    help="H.264 quality: higher is smaller.",
)
@force_option
def command(scenario: Path, out: Path | None, video: bool, crf: int) -> None:
    """Play a scenario: exact labels, noisy tracks, the cues they give, and video."""
    import numpy as np

    from pedcue.bundle import Bundle
    from pedcue_trainer.evaluate.scenarios import run
    from pedcue_trainer.evaluate.timeline import plot_timelines
    from pedcue_trainer.simulate import export
    from pedcue_trainer.simulate.measuring import found_boxes, observe
    from pedcue_trainer.simulate.scenario import load_scenario
    from pedcue_trainer.simulate.simulation import play

    world = play(load_scenario(scenario))
    out = out or Path("runs") / scenario.stem
    if (out / "settings.toml").resolve() == scenario.resolve():
        raise PedcueError(f"{scenario}: would be overwritten; choose another --out")
    check_replaceable(out / "settings.toml", export.SETTINGS_MARK)
    check_replaceable(out / "labels.jsonl", export.LABELS_MARK)
    # The MOT format has no room for a mark, so tracks count as ours if our labels lie beside them.
    simulated = has_mark(out / "labels.jsonl", export.LABELS_MARK)
    check_replaceable(out / "tracks.txt", export.TRACKS_MARK if simulated else None)
    check_replaceable(out / "timeline.png", PICTURE_NOTE)
    check_replaceable(out / "signals.csv", export.SIGNALS_MARK)
    further = {name: out / f"video-{name}.mp4" for name in world.scenario.cameras if video}
    for path in [out / "video.mp4", *further.values()] if video else []:
        check_replaceable(path, export.VIDEO_MARK)
    out.mkdir(parents=True, exist_ok=True)

    export.write_settings(world.scenario.settings, out / "settings.toml")
    export.write_tracks(
        found_boxes(world, np.random.default_rng(world.scenario.seed)), out / "tracks.txt"
    )
    boxes = export.write_video(world, out / "video.mp4", crf) if video else None
    for name, path in further.items():
        export.write_video(world.seen_by(name), path, crf)
    export.write_signals(world, out / "signals.csv")
    export.write_labels(world, out / "labels.jsonl", boxes)

    played = run(world, observe(world), Bundle.load().world_models)
    plot_timelines({scenario.stem: played}, out / "timeline.png")
    whose = " of the front camera alone" if world.scenario.cameras else ""
    click.echo(f"Simulated {len(world.t_s)} frames into {out}. From the noisy tracks{whose}:")
    for row in range(len(world.scenario.people)):
        cues, impact_s = played.first_cues_s(row), world.impact_s(row)
        story = [f"{cue} at {t_s:.1f} s" for cue, t_s in cues.items()] or ["no cue"]
        story += [] if impact_s is None else [f"impact at {impact_s:.1f} s"]
        click.echo(f"  person {row + 1}: {', '.join(story)}")
