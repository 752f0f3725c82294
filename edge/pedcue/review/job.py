"""From logs to a folder with the page."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.review import page
from pedcue.review.pictures import Footage, gather, shown_on
from pedcue.review.survey import Survey, changes
from pedcue.service.replay import LoggedDrive, find_drives
from pedcue.settings.layers import Layers

log = logging.getLogger(__name__)


def review(
    logs: Sequence[Path],
    out: Path,
    *,
    against: Path | None = None,
    footage: Sequence[Path] = (),
    blur: bool = True,
) -> Path:
    """Gives the page. One bad log hides no other: PedcueError names it once the page is written."""
    page.check_outputs(out)
    drives, troubles = find_drives(logs)
    if others := Layers.read([against]) if against else None:
        others.settings(drives[0].settings)  # a mistake is named before the long part
    out.mkdir(parents=True, exist_ok=True)
    reviewed, shown_before = [], shown_on(out / page.PAGE)
    for drive in drives:
        reviewed.append(result := _survey(drive, others))
        troubles += drive.damage  # now, since the pictures read the log again only in part
        incidents = [*result.survey.incidents, *(change.incident for change in result.changes)]
        result.pictures = gather(drive, incidents, out, Footage(footage), blur=blur)
        length_s, count = result.survey.timeline.whole.recorded_s, len(result.survey.incidents)
        log.info("%s: %.0f s, incidents: %d", result.name, length_s, count)
    page.write(out, reviewed, against.name if against else None, troubles)
    # The folder is for sharing, so it keeps no picture that the page has ceased to show.
    for stale in shown_before - shown_on(out / page.PAGE):
        if not any(stale.parent.glob("*.mcap")):  # where the vehicle's own would be
            stale.unlink(missing_ok=True)
    if troubles:
        raise PedcueError(f"{out / page.PAGE} is written, but:\n" + "\n".join(troubles))
    return out / page.PAGE


def _survey(drive: LoggedDrive, others: Layers | None) -> page.Reviewed:
    first, last = drive.paths[0].name, drive.paths[-1].name
    name = first if len(drive.paths) == 1 else f"{first} to {last}"
    result = page.Reviewed(name, Survey.of(drive, drive.as_given()), bool(drive.cut_off))
    if others:
        # Both are replays, so that a gap in the log or a newer pedcue shows as no change.
        before, after = (Survey.of(drive, drive.replayed(each)) for each in (Layers(), others))
        result.replays = before.timeline.whole, after.timeline.whole
        result.changes = changes(before.incidents, after.incidents)
    return result
