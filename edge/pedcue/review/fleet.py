"""Each vehicle over all its drives, and whether it needs a visit."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pedcue.messages import Reason
from pedcue.review.reviewed import Reviewed
from pedcue.review.timeline import Span

# A fault lasts if it holds for this share of the newest drives, which together are this long.
_LASTING_SHARE, _RECENT_S = 0.2, 600.0
_SILENT_DAYS = 7
_FAULTS: dict[Reason, str] = {
    "camera_moved": "camera moved",
    "speed_disputed": "speed disputed",
    "yaw_rate_disputed": "yaw rate disputed",
    "uncalibrated": "not calibrated",
    "hot": "hot",
    "slow": "slow",
}
# A technician can do nothing about these.
_NOT_FAULTS: tuple[Reason, ...] = ("starting", "stopped", "reversing", "crowded")


class FleetRow(NamedTuple):
    name: str
    drives: list[Reviewed]
    """In order of time."""
    whole: Span
    faults: list[str]


def fleet_rows(drives: Sequence[Reviewed], without_logs: Sequence[str]) -> list[FleetRow]:
    """Those that need a visit come first."""
    by_name: defaultdict[str, list[Reviewed]] = defaultdict(list)
    for drive in sorted(drives, key=lambda each: each.age):
        by_name[drive.vehicle].append(drive)
    wholes = {name: _total(each) for name, each in by_name.items()}
    speed_is_usual = any(whole.speed_reported_s for whole in wholes.values())
    newest_s = max((ended.since_1970_s for d in drives if (ended := d.ended)), default=0)
    rows = [
        FleetRow(name, each, wholes[name], _faults(each, speed_is_usual, newest_s))
        for name, each in by_name.items()
    ]
    rows += (
        FleetRow(name, [], Span(), ["no logs"]) for name in without_logs if name not in by_name
    )
    return sorted(rows, key=lambda row: (not row.faults, row.name.casefold()))


def _total(drives: Sequence[Reviewed]) -> Span:
    return sum((drive.survey.whole for drive in drives), Span())


def _faults(drives: list[Reviewed], speed_is_usual: bool, newest_s: float) -> list[str]:
    recent = Span()
    for hour in (h for drive in reversed(drives) for h in reversed(drive.survey.hours.values())):
        if (recent := recent + hour).recorded_s >= _RECENT_S:
            break
    lasting_s = _LASTING_SHARE * recent.recorded_s
    faults = [text for key, text in _FAULTS.items() if recent.troubled_s.get(key, 0) > lasting_s]
    blinding = [reason for reason in recent.reasons if reason not in _NOT_FAULTS]
    if sum(recent.blind_s[reason] for reason in blinding) > lasting_s:
        faults.insert(0, f"blind: {blinding[0].replace('_', ' ')}")
    for name, blind_s in recent.cameras_blind_s.items():
        own_s = {reason: each for reason, each in blind_s.items() if reason not in _NOT_FAULTS}
        if sum(own_s.values()) > lasting_s:
            faults.append(f"camera {name}: {max(own_s, key=own_s.__getitem__).replace('_', ' ')}")
    # Speed from the camera is enough, unless other vehicles in the fleet have a wired speed.
    if (recent.speed_reported_s if speed_is_usual else recent.speed_known_s) < lasting_s:
        faults.append("no speed")
    ended = drives[-1].ended
    if ended and (days := (newest_s - ended.since_1970_s) // 86_400) >= _SILENT_DAYS:
        faults.append(f"no drive for {days:.0f} days")
    return faults
