"""A fleet's month on one page: the time to review it, to add a day, and to open the page."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from msgspec import structs

from pedcue.records import Stamp
from pedcue.review.job import review
from pedcue.system import board

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browser import chromium, show
from support.drives import crosser, logged, reports

VEHICLES, DAYS, DRIVES_A_DAY = 25, 30, 3
INCIDENTS = 2000


def write_day(folder, day, with_incident, without):
    """Every drive is 12 simulated seconds, at 10 frames a second."""
    for number in range(day * VEHICLES * DRIVES_A_DAY, (day + 1) * VEHICLES * DRIVES_A_DAY):
        name, boot = f"Van {number % VEHICLES + 1}", f"{number:08x}"
        stamp = Stamp(0, 1.8e9 + 86_400 * day + number, "gps", 48 + number % 700 / 500, 11.5)
        drive = with_incident if number < INCIDENTS else without
        settings = drive[0].settings
        settings = structs.replace(settings, vehicle=structs.replace(settings.vehicle, name=name))
        own = (
            replace(
                r, message=structs.replace(r.message, boot=boot), settings=settings, stamp=stamp
            )
            for r in drive
        )
        logged(folder / name / f"{number:08}.mcap", own)


def timed(what, job):
    began_s = perf_counter()
    result = job()
    print(f"{what}: {perf_counter() - began_s:.1f} s")
    return result


if __name__ == "__main__":
    print(board.name())
    drives = list(reports(crosser(6), seconds=12)), list(reports(seconds=12))
    with TemporaryDirectory() as name:
        logs, out = Path(name, "logs"), Path(sys.argv[1] if sys.argv[1:] else name, "review")
        for day in range(DAYS):
            write_day(logs, day, *drives)
        frames = VEHICLES * DAYS * DRIVES_A_DAY * len(drives[0])
        timed(f"{frames} frames", lambda: review([logs], out))
        write_day(logs, DAYS, *drives)
        page = timed("a day more", lambda: review([logs], out))
        with chromium() as browser:
            show(browser, "about:blank")
            timed(f"opening {page.stat().st_size / 1e6:.0f} MB", lambda: show(browser, page))
