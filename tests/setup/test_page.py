"""`pedcue setup` as a process, with a service beside it, over HTTP and in a browser."""

import io
import json
import os
import re
import subprocess
import threading
import time
import urllib.error
import urllib.request

import numpy as np
import PIL.Image
import pytest

from pedcue.outputs.sentences import sentence
from pedcue.settings.layers import load_settings
from pedcue.setup.marks import marks_of
from support import rig, walker
from support.phone import Phone

SMALL = ["--set=capture.width_px=640", "--set=capture.small_width_px=640", "--set=capture.fps=10"]
READS = ["state", "picture/front", "plan", "form", "walk", "record", "diagnostics"]
CHANGES = {
    "form": {"camera.height_m": "2"},
    "undo": {},
    "alert": {},
    "output": {"name": "left"},
    "bitrate": {},
    "walk": {"mark": 0, "stature": "1.8"},
    "angles": {},
    "verdict": {"date": "today"},
}


class Page:
    def __init__(self, *arguments):
        command = [*rig.PEDCUE, "setup", "--port=0", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.stderr.read()
        self.site, self.key = self.address.split("/#")
        rig.wait_for(lambda: self.ask("state")[0] == 200, "the service")

    def ask(self, path, body=None, **headers):
        """Gives the status and the reply."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.key}"} | headers
        try:
            reply = urllib.request.urlopen(
                urllib.request.Request(f"{self.site}/api/{path}", data, headers)
            )
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            is_json = reply.headers.get_content_type() == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read()

    def state(self):
        return self.ask("state")[1]


@pytest.fixture
def open_page():
    pages = []
    yield lambda *arguments: pages.append(Page(*arguments)) or pages[-1]
    for page in pages:
        page.process.terminate()
        assert "Traceback" not in (said := page.process.communicate()[1]), said


@pytest.fixture
def pins(camera, tmp_path, monkeypatch):
    """Mock pins, for a service on the fake camera."""
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    monkeypatch.setenv("GPIOZERO_MOCK_PIN_CLASS", "mockpwmpin")
    monkeypatch.setenv("MOCK_PINS", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(rig.FAKES / "pins"), prepend=os.pathsep)
    (tmp_path / "changes").touch()
    return tmp_path


def every(seconds, work):
    """Until the event that it gives is set."""

    def repeat():
        while not stop.wait(seconds):
            work()

    stop = threading.Event()
    threading.Thread(target=repeat, daemon=True).start()
    return stop


def test_without_the_key_or_from_another_site_there_is_no_picture_and_no_setting(open_page, clip):
    page = open_page(clip)
    requests = [
        *((path, None) for path in READS),
        *CHANGES.items(),
        ("form/check", {}),
        ("close", {}),
    ]
    for path, body in requests:
        for key in ("", "Bearer ", f"Bearer {page.key[:-1]}", "Bearer é"):
            assert page.ask(path, body, Authorization=key, Cookie=f"key={page.key}")[0] == 401
        assert page.ask(path, body, Origin="http://elsewhere.invalid")[0] == 403
    assert not page.state()["can_undo"]
    assert PIL.Image.open(io.BytesIO(page.ask("picture/front")[1])).size == (768, 432)

    with urllib.request.urlopen(page.site) as shell:
        assert "frame-ancestors 'none'" in shell.headers["Content-Security-Policy"]
        assert not {"Set-Cookie", "Access-Control-Allow-Origin"} & set(shell.headers)
    assert Page.ask(page, "../static/../access.py")[0] == 404


def test_on_a_recording_the_page_says_why_nothing_can_be_wired(open_page, clip, browser):
    browser.get(open_page(clip).address)
    note = browser.find_element("id", "not-live")
    browser.find_element("xpath", "//nav//*[contains(., 'Wire')]").click()
    rig.wait_for(note.is_displayed, "the reason")


def test_bad_requests_are_refused_and_what_was_saved_on_a_desktop_is_printed(open_page, clip):
    page = open_page(clip)
    for body in (b"", b"[", b"\xff", b"[" * 9000, [], {"camera.height_m": 2}, {"a": "b" * 101}):
        assert page.ask("form", body)[0] == 400
    assert page.ask("form", b" " * 20_000)[0] == 413
    for name in ("update.public_key", "capture.source", "can.obd2_requests", "mqtt.url"):
        assert "cannot be set on this page" in page.ask("form", {name: "x"})[1]["error"]
    assert page.ask("walk", {"mark": 99, "stature": "1.8"})[0] == 409
    assert page.ask("picture/nowhere")[0] == page.ask("record")[0] == 409

    assert page.ask("form", {"camera.lens": "pi3", "camera.height_m": "1.4"})[0] == 200
    assert page.state()["message"]["calibrated"]
    assert page.ask("close", {})[0] == 200
    assert page.process.wait(rig.PATIENCE_S) == 0
    assert "height_m = 1.4" in page.process.stdout.read()


def test_it_closes_when_only_strangers_ask(open_page):
    page = open_page("demo", "--idle-minutes=0.05")
    while page.process.poll() is None:
        try:
            assert page.ask("state", Authorization="")[0] == 401
        except OSError:
            break
        time.sleep(0.1)
    assert page.process.wait(rig.PATIENCE_S) == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.mp4"], "nowhere.mp4"),
        (["--port=0"], "name a SOURCE"),
        (["demo", "--listen=?"], "--listen"),
    ],
)
def test_a_page_that_cannot_open_says_why(arguments, words):
    result = rig.pedcue("setup", *arguments)
    assert result.returncode == 1 and words in result.stderr


def test_while_the_vehicle_moves_nothing_changes_and_the_button_opens_nothing(
    open_page, start, pins, unit, cable
):
    status, flag, speed_mps = pins / "status", pins / "open-setup", [3.0]
    options = [
        *SMALL,
        *unit.options,
        f"--set=runtime.status_file={status}",
        "--set=alert.enabled=true",
    ]
    options += [f"--set=serial.port={cable.path}"]
    start("picamera", *options)
    page = open_page(*options)
    telling = every(0.1, lambda: os.write(cable.far_end, sentence("PCUEV", speed_mps[0], 0)))

    def hold_button(seconds):
        presses = page.state()["button_presses"]
        (pins / "low-6").touch()
        rig.wait_for(lambda: page.state()["button_presses"] > presses, "the press")
        time.sleep(seconds)
        (pins / "low-6").unlink()
        time.sleep(0.5)

    rig.wait_for(
        lambda: (
            page.state()["is_moving"]
            and "working" in str(page.state()["links"].get("alert on the pins"))
        )
    )
    for path, body in CHANGES.items():
        assert page.ask(path, body) == (
            409,
            {"error": "nothing can be changed while the vehicle moves"},
        )
    assert page.ask("picture/front")[0] == 200
    hold_button(6)
    speed_mps[0] = 0.0
    rig.wait_for(lambda: not page.state()["is_moving"])
    hold_button(0)
    assert not flag.exists()
    (pins / "low-6").touch()
    rig.wait_for(flag.exists, "the long press")
    assert page.ask("form", CHANGES["form"])[0] == 200
    telling.set()


def test_changes_take_effect_in_the_running_service_and_are_undone(
    open_page, start, camera, unit, cable
):
    options = [*SMALL, *unit.options, f"--set=runtime.status_file={unit.folder / 'status'}"]
    options += ["--set=runtime.threads=2", f"--set=can.channel={cable.path}"]
    service = start("picamera", *options)
    page = open_page(*options)

    def sky_is_on_top():
        status, jpeg = page.ask("picture/front")
        blue = status == 200 and np.asarray(PIL.Image.open(io.BytesIO(jpeg)))[:, 300:450, 2]
        return None if blue is False else bool(blue[:40].mean() > blue[-40:].mean())

    rig.wait_for(sky_is_on_top)
    steep = {"camera.lens": "pi3-wide", "camera.height_m": "2", "camera.pitch_deg": "25"}
    assert page.ask("form", steep | {"capture.rotation_deg": "180"})[0] == 200
    service.next_with(calibrated=True)
    rig.wait_for(lambda: sky_is_on_top() is False)
    assert page.ask("undo", {})[0] == 200
    service.next_with(calibrated=False)
    rig.wait_for(sky_is_on_top)

    def bus_at_250k():
        if re.findall(rb"S\d", bytes(cable.received))[-1:] == [b"S5"]:
            os.write(cable.far_end, b"T18FEF1008FF0000FFFFFFFFFF\r")

    bus = every(0.05, bus_at_250k)
    assert "250 kbit/s" in page.ask("bitrate", {})[1]["text"]
    rig.wait_for(lambda: page.state()["message"]["vehicle"]["source"] == "can")
    bus.set()
    assert set(bytes(cable.received).split(b"\r")) <= {b"S6", b"S5", b"L", b"C", b"V", b""}
    assert len({message["boot"] for message in service.messages()}) == 1


def test_a_slow_service_an_undescribed_vehicle_and_unmentioned_lamps_fail(open_page, camera, unit):
    page = open_page("picamera", *SMALL, *unit.options, "--set=runtime.min_fps=100")
    assert page.ask("form", {"camera.lens": "pi3", "camera.height_m": "1.3"})[0] == 200
    assert "kind of vehicle" in page.ask("walk", CHANGES["walk"])[1]["error"]
    rig.wait_for(lambda: "slow" in page.state()["message"]["reasons"])

    def failed():
        findings = page.ask("verdict", CHANGES["verdict"])[1]["findings"]
        return {each["name"] for each in findings if each["verdict"] == "failed"}

    assert failed() >= {"service", "measurements", "lamps", "walk test"}
    assert page.ask("output", {"name": "none", "works": True})[0] == 200
    assert "lamps" not in failed()


@pytest.mark.slow
def test_a_van_with_two_cameras_is_fitted_in_a_browser(open_page, browser, camera, pins, unit):
    front = "profile=pi3-wide", "height_m=1.6", "pitch_deg=8", "yaw_deg=2", "left_m=-0.2"
    rear = "lens_model=fisheye", "hfov_deg=160", "height_m=1.2", "pitch_deg=24", "yaw_deg=176"
    truth = ["vehicle.profile=van", *(f"camera.{each}" for each in front)]
    truth = load_settings([], [*truth, *(f"cameras.rear.{each}" for each in rear)])
    scenes = [walker.pictures(truth, each[1:3]) for each in marks_of(truth)]
    cameras = {"front": camera, "rear": camera.on_port_0()}

    def stand_at(index):
        for name, each in cameras.items():
            each.showing(scenes[index][name])
        time.sleep(0.7)

    stand_at(1)
    page = open_page(
        "picamera:1", "--camera=rear=picamera:0", "--set=runtime.min_fps=1", *SMALL, *unit.options
    )
    stranger = Phone(browser, page.site, pins)
    stranger.see("#banner", "not the unit's key")
    phone = Phone(browser, page.address, pins)
    phone.see_picture("rear")

    phone.go_to("measure")
    phone.fill({"vehicle.name": "<b>Van 7", "vehicle.profile": "Van"})
    phone.fill({"camera.lens": "Camera Module 3 Wide", "camera.height_m": "160"})
    phone.see(".mistake", "type 160 cm")
    phone.look_over("measure-mistake")
    assert "in red" in phone.press("#save")
    phone.fill({"camera.height_m": "160 cm", "cameras.rear.lens": "A fisheye"})
    phone.fill({"camera.left_m": "0.2", "camera.side": "Right"})
    phone.fill(
        {
            f"cameras.rear.{k}": v
            for k, v in {"hfov_deg": "160", "height_m": "1.2", "pitch_deg": "20"}.items()
        }
    )
    assert phone.press("#save") == "Saved, and in use."
    phone.see("#name", "<b>Van 7")
    phone.fill({"vehicle.name": "Van 7"})
    assert phone.press("#save") == "Saved, and in use."
    phone.go_to("measure")
    phone.see("#name", "Van 7")
    phone.look_over("measure")

    phone.go_to("verdict")
    phone.press("#check")
    assert phone.text("#findings h2") == "Not passed" and "walk test" in phone.text("#findings")
    assert not page.state()["has_passed"]
    phone.look_over("verdict-failed")

    phone.go_to("wire")
    assert not phone.press("#alert")
    phone.see("#links", "working")
    assert not phone.press("#try-buzzer")
    rig.wait_for(lambda: " 12 0.5" in (pins / "changes").read_text(), "the buzzer")
    for part in ("left", "right", "ready", "unknown", "buzzer"):
        assert not phone.press(f"#works-{part}")
    phone.look_over("wire")

    phone.go_to("walk")
    assert "walker's height" in phone.press("#marks button")
    phone.fill({"stature": "1.78"})
    phone.walk(len(scenes), stand_at)
    assert phone.press("#save-angles") == "Saved, and in use."
    phone.look_over("walk-done")
    typed = page.ask("form")[1]["typed"]
    for name, angle_deg in {
        "camera.pitch_deg": 8,
        "cameras.rear.pitch_deg": 24,
        "cameras.rear.yaw_deg": 176,
    }.items():
        assert float(typed[name]) == pytest.approx(angle_deg, abs=1.5)
    stand_at(1)
    phone.go_to("walk")
    phone.look_over("walk")
    phone.go_to("look")
    phone.find("#look-plan .live")
    phone.see_picture("front")
    phone.look_over("look")

    phone.go_to("verdict")
    camera.showing(np.roll(scenes[1]["front"], 25, axis=0))
    time.sleep(0.7)
    phone.press("#check")
    assert "the front camera, or the vehicle, has moved" in phone.text("#findings")
    stand_at(1)
    phone.press("#check")
    assert phone.text("#findings h2") == "Passed", phone.text("#findings")
    phone.see("#name", "passed")
    phone.look_over("verdict")
    record = phone.download("#record", "*record.html")
    assert record.read_text().count("data:image/") == 3 and "Van 7" in record.read_text()
    figures = json.loads(phone.download("#diagnostics", "*diagnostics.json").read_text())
    assert figures["cameras"] == 2 and figures["cycle_stages_ms"]["detection"]["mean"] > 0
    assert "Van 7" not in str(figures)

    assert page.ask("form", {"camera.height_m": "1.7"})[0] == 200
    assert not page.state()["has_passed"]
    assert page.ask("undo", {})[0] == 200
    assert page.state()["has_passed"]
    # New settings start each camera again, and its ground is grey until it has started.
    rig.wait_for(lambda: not page.state()["message"]["cameras"]["rear"], "the rear camera")
    plan = page.ask("plan")[1]
    cameras["rear"].set(condition="black")
    rig.wait_for(lambda: page.ask("plan")[1] != plan, "the rear's ground to turn grey")
    assert not page.ask("verdict", {"date": ""})[1]["has_passed"] and not page.state()["has_passed"]
    phone.press("#close")
    phone.see("#banner", "closed")
    assert page.process.wait(rig.PATIENCE_S) == 0
    Phone(browser, record.as_uri(), pins).look_over("record")
