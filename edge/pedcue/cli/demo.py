from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pedcue.cli._running import run_options, run_sources

if TYPE_CHECKING:
    from pedcue.messages import Pedestrian
    from pedcue.outputs.report import Report

CLIP = Path(__file__).parents[1] / "assets" / "demo.mp4"
TRUCK_CLIP = CLIP.with_stem("demo-truck")
DEFAULT_VIDEO, REVIEW_FOLDER = Path("pedcue-demo.mp4"), "pedcue-demo"

_STORIES = {
    "street": "One person walks along the pavement, one waits and looks, a cyclist rides by,\n"
    "and one steps out without looking.",
    "truck": "A cyclist comes up the near side of a truck, which turns without indicating.",
}
_COLOURS = {"watch": "cyan", "caution": "yellow", "warning": "red"}


@click.command("demo")
@click.argument("scene", type=click.Choice(list(_STORIES)), default="street")
@run_options
def command(scene: str, config_files: tuple[Path, ...], video: Path | None, **options: Any) -> None:
    """Watch pedcue at work on a short simulated street, or on a truck with two cameras.

    Takes the options of `pedcue run`. Without --video, the annotated clip is pedcue-demo.mp4.
    Beside it, the folder pedcue-demo gets the page of `pedcue review`.
    """
    from pedcue.outputs.alert.printer import AlertPrinter
    from pedcue.review.job import review

    click.echo(
        "This street is simulated; the detector, the forests and the cues are the real ones.\n"
        + _STORIES[scene],
        err=True,
    )
    clip, folder = CLIP, None
    if scene == "truck":
        clip, options["signals"] = TRUCK_CLIP, options["signals"] or TRUCK_CLIP.with_suffix(".csv")
        options["cameras"] = (f"right={clip.with_stem(f'{clip.stem}-right')}", *options["cameras"])
    if not options["loop"]:  # which would fill the disk
        video = video or _unused(DEFAULT_VIDEO)
        (folder := _unused(video.with_name(REVIEW_FOLDER))).mkdir()
        options["log"] = options["log"] or folder / "drive.mcap"
    try:
        run_sources(
            [clip],
            config_files=(clip.with_suffix(".toml"), *config_files),
            video=video,
            extra_outputs=[CuePrinter(), AlertPrinter()],
            **options,
        )
        if video:
            click.echo(f"The annotated video is {video}", err=True)
        if folder:
            page = review([options["log"]], folder, blur=False)
            click.echo(f"Open {page} to see the drive reviewed", err=True)
        if scene == "street":
            click.echo("`pedcue demo truck` shows a second scene, with a side camera", err=True)
            click.echo("`pedcue setup demo` shows the page on which a unit is fitted", err=True)
    finally:
        if folder and not any(folder.iterdir()):
            folder.rmdir()


def _unused(path: Path) -> Path:
    name, number = path.stem, 1
    while path.exists():
        number += 1
        path = path.with_stem(f"{name}-{number}")
    return path


class CuePrinter:
    """A line for each change of cue, on standard error, so that `--jsonl -` stays clean."""

    def send(self, report: "Report") -> None:
        from pedcue.outputs.terminal import print_above

        people = {person.id: person for person in report.message.pedestrians}
        for event in report.events:
            cue = click.style(f"{event.cue:8}", fg=_COLOURS.get(event.cue), bold=True)
            details = _describe(people[event.id]) if event.id in people else "out of sight"
            print_above(f"{event.t:5.1f} s  id {event.id}  {cue} {details}")

    def close(self) -> None:
        pass


def _describe(person: "Pedestrian") -> str:
    parts = [person.why.replace("_", " ")] if person.why else []
    if person.kind == "cyclist":
        parts.append("cyclist")
    if person.x_m is not None:
        parts.append(
            f"{abs(person.x_m):.0f} m {'ahead' if person.x_m >= 0 else 'behind the bumper'}"
        )
    if person.y_m is not None:
        parts.append(f"{abs(person.y_m):.1f} m {'left' if person.y_m > 0 else 'right'}")
    if person.body:
        parts.append(f"body {person.body.view}")
    if person.head:
        parts.append(f"head {person.head.view}")
    if person.cue == "warning" and person.ttc_s is not None:
        parts.append(f"contact in {person.ttc_s:.1f} s")
    return ", ".join(parts)
