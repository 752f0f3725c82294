"""From logs to a folder with the page."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pedcue.drivelog.finding import DriveFiles, find_drives
from pedcue.drivelog.reader import LoggedDrive
from pedcue.errors import PedcueError
from pedcue.review import page
from pedcue.review.cache import Cache, settings_digest
from pedcue.review.changes import changes
from pedcue.review.gallery import SHARP_FOLDER, Gallery
from pedcue.review.reviewed import Comparison, Reviewed
from pedcue.review.survey import Survey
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
    """Writes the page and gives its path. PedcueError then names any logs that were bad."""
    page.check_outputs(out, with_changes=bool(against))
    cache, gallery = Cache(out), Gallery(out, footage, blur=blur)
    drives, troubles, without_logs = find_drives(logs, cache.opening_of)
    if others := Layers.read([against]) if against else None:
        others.settings(LoggedDrive(*drives[0].paths).settings)  # a mistake is named at once
    out.mkdir(parents=True, exist_ok=True)
    gallery.put_sharp_clips_aside()
    reviewed = []
    for drive in drives:
        try:
            reviewed.append(result := _review(drive, others, cache, gallery))
            troubles += result.survey.damage
        except PedcueError as error:
            troubles.append(str(error))
    cache.finish()

    for name in without_logs:
        log.warning("%s: no drive log (.mcap) in it", name)
    if blur and gallery.sharp_clips:
        log.warning("%s: its clips show heads; leave it out when you share", out / SHARP_FOLDER)
    unread = (name for each in reviewed for name in each.survey.unread)
    left_out = [*troubles, *(f"{name}: this footage could not be read whole" for name in unread)]
    notes = page.Notes(
        against.name if against else None, left_out, without_logs, blur, gallery.sharp_clips
    )
    page.write(out, reviewed, notes)
    if troubles:
        raise PedcueError(f"{out / page.PAGE} is written, but:\n" + "\n".join(troubles))
    return out / page.PAGE


def _review(files: DriveFiles, others: Layers | None, cache: Cache, gallery: Gallery) -> Reviewed:
    """Reviews one drive, reusing what the last review into this folder has cached."""
    result = cache.load(files)
    before = result and (result.comparison, result.illustrations)
    if result is None:
        drive = LoggedDrive(*files.paths)
        survey, written_ns = Survey.of(drive, drive.as_given()), drive.path.stat().st_mtime_ns
        result = Reviewed(files.vehicle, cache.logs_digest(files), written_ns, survey)
        text = "%s, %s: %.0f s, incidents: %d"
        log.info(text, files.vehicle, survey.logs, survey.whole.recorded_s, len(survey.incidents))
    incidents = [*result.survey.incidents]
    if others:
        if not (result.comparison and result.comparison.settings == settings_digest(others)):
            result.comparison = _compare(LoggedDrive(*files.paths), others)
        incidents += (change.incident for change in result.comparison.changes)
    result.illustrations = gallery.illustrate(files, result.survey, incidents, result.illustrations)
    if before != (result.comparison, result.illustrations):
        cache.save(files, result)
    return result


def _compare(drive: LoggedDrive, others: Layers) -> Comparison:
    """Both are replays, so that a gap in the log or a newer pedcue shows as no change."""
    before, after = (Survey.of(drive, drive.replayed(each)) for each in (Layers(), others))
    found = changes(before.incidents, after.incidents)
    log.info("%s: incidents that the other settings change: %d", before.logs, len(found))
    return Comparison(settings_digest(others), (before.whole, after.whole), found)
