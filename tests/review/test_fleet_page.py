"""A safety manager's jobs, in a real browser."""

import itertools
import re
import shutil

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from pedcue import __version__
from pedcue.drivelog import reader
from pedcue.messages import Motion
from pedcue.records import Stamp
from pedcue.review.job import review
from support import rig
from support.browser import show
from support.drives import logged, scripted
from support.reviews import invoke, table

MONDAY_S, DAY_S = 1_799_668_800, 86_400
HOSTILE = '=1+1"><img src=x>&?#'
boots = (f"{number:08x}" for number in itertools.count())


def day_of(folder, name, day, incidents, **how):
    """Every fourth incident is at one junction, and the others are kilometres apart."""

    def stamp(t_s):
        at_junction = t_s // 10 % 4 == 0
        north_deg = (
            0.0001 * (t_s // 10 % 3) if at_junction else 0.01 * t_s + 0.002 * day + 3 * len(name)
        )
        return Stamp(t_s, MONDAY_S + day * DAY_S + t_s, "gps", 10 + north_deg, 179.99999)

    warned = [(10 * n + 2, 10 * n + 3, n, 0.5 + n % 10 / 4) for n in range(incidents)]
    drive = scripted(warned, 10 * incidents + 10, name=name, boot=next(boots), stamp=stamp, **how)
    return logged(folder / f"{day + 1:08}-incident.mcap", drive)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for day in range(2):
        day_of(folder / "a", "Van 2", day, 30, model=3 + day)
        day_of(folder / "b", HOSTILE, day, 20)
        moved = {"status": "degraded", "reason": "camera_moved", "reasons": ("camera_moved",)}
        day_of(folder / "c", "Van 10", day, 6, **moved, vehicle=Motion(9.0, 0.0, "camera"))
    (folder / "Van 4").mkdir()
    return folder


@pytest.fixture(scope="module")
def page(fleet, tmp_path_factory):
    return review([fleet], tmp_path_factory.mktemp("page"))


def column(find, section, number):
    return [
        cell.text
        for cell in find(f"#{section} .list > tbody > tr:not(.card) > td:nth-child({number})")
    ]


def test_the_fleet_comes_first_and_those_that_need_a_visit_stand_out(page, browser):
    find = show(browser, page)
    rows = [
        [cell.text for cell in row.find_elements("css selector", "td")]
        for row in find("#fleet tbody tr")
    ]
    assert [row[:2] for row in rows] == [
        ["Van 10", "Visit: camera moved, no speed"],
        ["Van 4", "Visit: no logs"],
        [HOSTILE, "no"],
        ["Van 2", "no"],
    ]
    assert rows[3][2:] == ["2027-01-12 12:00", "0.2", "348.9", "0.0%", __version__, "4", "its own"]
    assert len(find(".visit")) == 2 and not find("img")
    find("#fleet tbody a[href*=vehicle]")[1].click()
    assert set(column(find, "incidents", 2)) == {HOSTILE}
    assert {row["vehicle"] for row in table(page.with_name("incidents.csv"))} == {
        "Van 2",
        "Van 10",
        f"'{HOSTILE}",
    }


def test_incidents_sort_and_filter(page, browser):
    find = show(browser, page)
    assert (
        column(find, "incidents", 5)[0] == "0.5 s"
        and "1 to 20 of 112" in find("#incidents .pages")[0].text
    )
    for name, value in (
        ("vehicle", "Van 2"),
        ("day", "2027-01-12"),
        ("kind", "pedestrian"),
        ("severity", "low"),
    ):
        Select(find(f"#incidents select[name={name}]")[0]).select_by_value(value)
    assert column(find, "incidents", 5) == ["2.2 s"] * 3 + ["2.5 s"] * 3 + ["2.8 s"] * 3
    for _ in range(2):
        find("#incidents .list > thead button")[0].click()
    times = column(find, "incidents", 1)
    assert times == sorted(times, reverse=True) and times[0] == "2027-01-12 12:04"


def test_repeated_incidents_at_one_place_are_grouped(page, browser):
    find = show(browser, page)
    assert [column(find, "places", n) for n in (2, 3, 4)] == [["30"], ["3"], ["2"]]
    find("#places a")[0].click()
    assert "1 to 20 of 30" in find("#incidents .pages")[0].text


def test_a_link_opens_the_same_card_after_more_logs_have_come(fleet, page, tmp_path, browser):
    row = table(page.with_name("incidents.csv"))[77]
    before = show(browser, f"{page.parent.as_uri()}/{row['link']}")("article")[0].text
    assert row["utc"] in before
    day_of(tmp_path / "new", "Van 1", 2, 25)
    review([tmp_path / "new", shutil.copytree(fleet, tmp_path / "moved")], tmp_path / "out")
    (card,) = show(browser, f"{tmp_path.as_uri()}/out/{row['link']}")("article")
    assert card.text == before and card.is_displayed()


def test_it_works_by_keyboard_on_a_phone(page, browser):
    find = show(browser, page, 360)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert browser.execute_script("return document.documentElement.scrollHeight") < 5000

    def press(key):
        browser.switch_to.active_element.send_keys(key)
        return browser.switch_to.active_element

    next(it for _ in range(80) if (it := press(Keys.TAB)).text == "Next")
    assert press(Keys.ENTER).value_of_css_property("outline-style") == "solid"
    assert "21 to 40" in find("#incidents .pages")[0].text and not find("article")
    press(Keys.SHIFT + Keys.TAB)
    link = press(Keys.SHIFT + Keys.TAB)
    press(Keys.ENTER)
    assert len(find("article")) == 1 and browser.current_url == link.get_attribute("href")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert press(Keys.ESCAPE) == link and not find("article")


def test_no_pin_hides_another(page, browser):
    find = show(browser, page, 340)
    find("#drives tr[data-vehicle='Van 2'] a")[1].click()
    pins = find(".pins a")
    assert sum(int(pin.text) for pin in pins) == 30
    assert all(
        a.rect["x"] + a.rect["width"] <= b.rect["x"] + 1 for a, b in itertools.pairwise(pins)
    )


def test_the_blind_strip_is_as_full_as_the_drive_was_blind(tmp_path):
    def blind(reason, otherwise):
        return lambda t_s: reason if t_s % 30 < 1 else otherwise

    drive = scripted([], 5000, step_s=1, reason=blind("dark", None), cue=blind("unknown", "none"))
    page = review([logged(tmp_path / "a.mcap", drive)], tmp_path).read_text()
    (path,) = re.findall(r'class="blind".*? d="(.*?)"', page)
    steps = [(100 - int(top), int(width)) for top, width in re.findall(r"V(\d+)h(\d+)", path)]
    filled = sum(height * width for height, width in steps) / sum(width for _, width in steps)
    assert filled == pytest.approx(100 / 30, abs=0.5) and "Blind, 3.3%" in page


def test_a_log_with_no_name_takes_as_much_of_its_folders_as_tells_it_apart(tmp_path):
    old = rig.REPO / "tests/world/golden"
    for folder, log in (("x/drives", "demo"), ("y/drives", "cyclist"), ("z", "uncalibrated")):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(old / f"{log}.mcap", tmp_path / folder / "00000001-incident.mcap")
    (tmp_path / "empty").mkdir()
    code, output = invoke(*tmp_path.iterdir(), "--out", tmp_path / "out")
    assert code == 0 and "no logs" in (tmp_path / "out/index.html").read_text(), output
    names = {row["vehicle"] for row in table(tmp_path / "out/incidents.csv")}
    assert names == {"x/drives", "y/drives", "z"}


def test_a_second_review_reads_only_the_logs_that_are_new_or_have_grown(
    fleet, tmp_path, monkeypatch
):
    def noting(file, read=reader.read_messages):
        opened.add(file.name)
        return read(file)

    opened, fleet = set(), shutil.copytree(fleet, tmp_path / "fleet")
    (other := tmp_path / "other.toml").write_text("cues.warn_ttc_s = 4")
    review([fleet], tmp_path / "out")
    monkeypatch.setattr(reader, "read_messages", noting)
    new = {str(day_of(fleet / "a", "Van 2", day, 3)) for day in (1, 2)}
    again = review([fleet], tmp_path / "out").read_text()
    assert opened == new
    assert again == review([fleet], tmp_path / "afresh").read_text()
    review([fleet], tmp_path / "out", against=other)
    opened.clear()
    review([fleet], tmp_path / "out", against=other)
    assert len(opened) <= 1  # the other settings are checked against one drive's
