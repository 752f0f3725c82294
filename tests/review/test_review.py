"""`pedcue review`, with its page in a real browser."""

import dataclasses
import tracemalloc

import pytest
from msgspec.structs import replace

from pedcue.drivelog.reader import LoggedDrive
from pedcue.recorder import logs
from pedcue.recorder.outputs import recorder_outputs
from pedcue.records import Stamp
from pedcue.review.job import review
from pedcue.review.survey import Survey
from pedcue.settings.device import Recorder
from pedcue_trainer.simulate.scenario import Actor
from support import rig
from support.browser import show
from support.drives import crosser, logged, reports, send
from support.reviews import invoke, table
from support.stories import black, gone

HOSTILE = '=cmd|"<img src=x onerror=alert(1)>".mp4'
NOON = Stamp(0, 1_800_014_400, "gps", 48.1173, -11.516667)


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """Someone who looks and is lost early, a blind spell, and then a worse incident."""

    def alter(seen):
        seen = replace(seen, file=HOSTILE, file_frame=seen.frame)
        return gone(8.6, 12)(black(14, 17)(seen))

    people = crosser(10, glances_s=((0, 10),)), crosser(26)
    drive = reports(*people, seconds=30, alter=alter, stamp=NOON)
    return logged(tmp_path_factory.mktemp("day") / "<b>day.mcap", drive)


def test_the_table_has_each_incident_worst_first_and_names_stay_text(day, tmp_path):
    assert invoke(day, "--out", tmp_path)[0] == 0
    worst, other = table(tmp_path / "incidents.csv")
    assert (float(worst["t_s"]), float(other["t_s"])) == pytest.approx((23.4, 8.0), abs=0.4)
    assert float(worst["least_ttc_s"]) < float(other["least_ttc_s"])
    assert float(worst["least_distance_m"]) < 1 < float(other["least_distance_m"])
    assert (worst["looked"], other["looked"], worst["why"]) == ("no", "yes", "collision")
    assert (worst["file"], worst["file_s"]) == (f"'{HOSTILE}", worst["t_s"])
    assert (worst["utc"], worst["longitude_deg"]) == ("2027-01-15 12:00:23", "-11.516667")
    assert float(worst["speed_kmh"]) == pytest.approx(36, abs=1)


def test_from_above_the_person_walks_across_where_the_vehicle_will_be(day):
    drive = LoggedDrive(day)
    incident = Survey.of(drive, drive.as_given()).incidents[1]
    ahead_m = 10 * (26 - incident.start_s)
    assert [place.x_m for place in incident.person_path] == pytest.approx(
        [ahead_m] * len(incident.person_path), abs=2.5
    )
    assert incident.person_path[0].y_m < -4 and abs(incident.person_path[-1].y_m) < 1.5
    assert all(abs(complex(p.x_m, p.y_m) - 10 * p.t_s) < 0.5 for p in incident.vehicle_path)


@pytest.mark.parametrize("width_px", [1300, 800, 340])
def test_the_page_shows_the_drive_and_fits_the_window(day, tmp_path, browser, width_px):
    find = show(browser, review([day], tmp_path), width_px)
    figures = [each.text.split() for each in find(".figures li")]
    assert [each[0] for each in figures] == ["30", "2", "2", "10.0%"]
    assert find(".blindness")[0].text == "Blind for 3.0 s (black)"
    assert find(".cues .warning")[0].get_attribute("d").count("M") == 2
    assert HOSTILE in find("article")[0].text and "<b>day.mcap" in find(".drive h3")[0].text
    assert not find("img, link, [src^=http]") and len(find("script")) == 1
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width_px
    find(".pins a")[0].click()
    rig.wait_for(lambda: "Had looked\nyes" in find("#incidents")[0].text, "its card")


def test_damage_in_the_middle_of_a_log_is_named_and_hides_nothing_after_it(day, tmp_path):
    data = bytearray(day.read_bytes())
    data[data.index(b"\x28\xb5\x2f\xfd", len(data) // 8) + 40] ^= 1  # in a zstd frame
    (tmp_path / "a.mcap").write_bytes(data)
    code, output = invoke(tmp_path / "a.mcap", "--out", tmp_path)
    assert code == 1 and "is damaged" in output
    assert len(table(tmp_path / "incidents.csv")) == 2
    assert "power cut" not in (tmp_path / "index.html").read_text()


def test_damage_long_after_the_last_incident_in_footage_is_named(tmp_path):
    def filmed(seen):
        return replace(seen, file="0001.mp4", file_frame=seen.frame)

    log = logged(tmp_path / "a.mcap", reports(crosser(10), seconds=40, alter=filmed))
    data = bytearray(log.read_bytes())
    data[data.rindex(b"\x28\xb5\x2f\xfd") + 40] ^= 1  # in the last zstd frame
    log.write_bytes(data)
    code, output = invoke(log, "--out", tmp_path)
    assert code == 1 and "is damaged" in output


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        ("", []),
        ("warn_ttc_s = 2.2", ["moves"]),
        ("range_m = 5", ["vanishes", "moves"]),
        ("path_margin_m = 2", ["appears"]),
    ],
)
def test_against_shows_what_appears_vanishes_and_moves(tmp_path, settings, changes):
    stands_aside, stands_ahead = Actor(40, 2.5), Actor(240, 0)
    people = crosser(14), stands_aside, stands_ahead
    drive = reports(*people, seconds=25, alter=gone(12.4, 15))
    log = logged(tmp_path / "a.mcap", drive)
    (tmp_path / "other.toml").write_text(f"[cues]\n{settings}")
    assert invoke(log, "--out", tmp_path, "--against", tmp_path / "other.toml")[0] == 0
    rows = table(tmp_path / "changes.csv")
    assert {row["change"] for row in rows} >= set(changes) and bool(rows) == bool(changes)
    assert (tmp_path / "index.html").read_text().count('id="change-') == len(rows)


def test_a_recorders_folder_is_its_drives_with_their_gaps_and_clips(tmp_path, monkeypatch, browser):
    monkeypatch.setattr(logs, "PIECE_S", 5)
    folder = tmp_path / "drives"
    for people in ([], [crosser(27)]):
        _, outputs = recorder_outputs(Recorder(str(folder), clips=True), live=False)
        send(reports(*people, seconds=30, image=rig.street(1280, 720)), *outputs)
    (folder / "00000008.mcap").unlink()
    (last := max(folder.glob("*.mcap"))).write_bytes(last.read_bytes()[:-3000])
    (folder / "00000013.mcap").touch()
    (folder / "._00000001.mcap").write_bytes(b"a shadow")
    assert invoke(folder, folder / "00000001.mcap", "--out", tmp_path / "page")[0] == 0
    find = show(browser, tmp_path / "page/index.html")
    (second,) = find(".drive")
    assert "Date and time unknown" in second.text and "power cut" in second.text
    assert find(".cues .unrecorded")[0].get_attribute("d") == "M20 50h20"
    assert len(find("#drives tr[id]")) == 2
    assert len(find("video")) == 1 and find("article h3")[0].text.startswith("drives: ")


def test_one_bad_log_hides_no_other_and_nothing_of_ones_own_is_overwritten(day, tmp_path):
    (bad := tmp_path / "bad.mcap").write_text("not a log")
    code, output = invoke(bad, day, "--out", tmp_path)
    assert code == 1 and "bad.mcap: not a drive log" in output
    assert len(table(tmp_path / "incidents.csv")) == 2
    assert "no drive log" in invoke(rig.FAKES, "--out", tmp_path)[1]
    (tmp_path / "wrong.toml").write_text("cues.warn_s = 3")
    assert "wrong.toml" in invoke(day, "--out", tmp_path, "--against", tmp_path / "wrong.toml")[1]

    noted = (tmp_path / "incidents.csv").read_bytes().replace(b"link", b"link,my notes")
    (tmp_path / "incidents.csv").write_bytes(noted)
    assert "--force" in invoke(day, "--out", tmp_path)[1]
    assert (tmp_path / "incidents.csv").read_bytes() == noted


def test_eight_hours_take_no_more_memory_than_a_minute(tmp_path):
    """Blind in every other frame, of which the hours have fewer a second."""
    clear, blind, *_ = reports(seconds=0.5, alter=black(0.1, 1))

    def day(frames, step_s):
        for seq in range(frames):
            report, t_s = blind if seq % 2 else clear, seq * step_s
            message = replace(report.message, seq=seq, t=t_s)
            measured = replace(report.measured, t_s=t_s)
            yield dataclasses.replace(report, message=message, measured=measured)

    (tmp_path / "other.toml").write_text("cues.warn_ttc_s = 4")
    minute, hours = (logged(tmp_path / f"{s}.mcap", day(n, s)) for n, s in ((600, 0.1), (7200, 4)))

    def peak_bytes(log):
        tracemalloc.start()
        review([log], tmp_path, against=tmp_path / "other.toml")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(minute)
    assert peak_bytes(hours) < peak_bytes(minute) + 500_000
    assert (tmp_path / "index.html").stat().st_size < 100_000


def test_a_short_drive_shows_no_folder_no_fleet_and_no_hourly_rate(tmp_path, monkeypatch):
    def alter(seen):
        return replace(seen, file=f"/home/private/{seen.frame // 50}.mp4", file_frame=seen.frame)

    monkeypatch.chdir(tmp_path)
    logged(tmp_path / "day.mcap", reports(crosser(8), seconds=10, alter=alter))
    assert invoke("day.mcap", "--out", "day")[0] == 0
    page = (tmp_path / "day/index.html").read_text()
    assert "1.mp4" in page and "Unnamed" in page
    for absent in ("private", tmp_path.name, "Fleet", "an hour</li>"):
        assert absent not in page
    assert table(tmp_path / "day/incidents.csv")[0]["file"].startswith("/home/private/")


@pytest.mark.parametrize("damaged", ["1<b>.mp4", "3<b>.mp4"])
def test_the_page_names_footage_that_could_not_be_read(damaged, clip, tmp_path):
    (card := tmp_path / "private").mkdir()
    (card / "2.mp4").symlink_to(clip)
    (card / damaged).write_bytes(b"no video" * 100)
    assert rig.pedcue("run", card, "--log", tmp_path / "day.mcap").returncode == 1
    assert invoke(tmp_path / "day.mcap", "--out", tmp_path / "day")[0] == 0
    page = (tmp_path / "day/index.html").read_text()
    assert f"{damaged[0]}&lt;b&gt;.mp4: this footage could not be read" in page
    assert "private" not in page
