"""What each output says of zones, and that a unit with one camera says no more than it did."""

import dataclasses
import itertools
import typing
from contextlib import closing

import cantools
import numpy as np
import pytest
from msgspec.structs import replace

from pedcue.errors import PedcueError
from pedcue.messages import ZONES, EventMessage, StatusMessage, Why, Zones
from pedcue.outputs import terminal
from pedcue.outputs.background import Background
from pedcue.outputs.can import CanLink
from pedcue.outputs.can_messages import DBC, CueEncoder
from pedcue.outputs.mqtt import MqttLink
from pedcue.outputs.overlay import CUE_COLOURS, MosaicOverlay, OverlayVideo
from pedcue.outputs.report import FurtherView
from pedcue.outputs.sentences import frame_sentences
from pedcue.outputs.serial import SerialLink
from pedcue.outputs.status_file import StatusFile
from pedcue.recorder.outputs import recorder_outputs
from pedcue.settings.device import Mqtt, Recorder, Serial
from pedcue.settings.layers import load_settings
from pedcue.settings.wiring import CanCues
from pedcue.sources.video import read_video
from support.around import CAMERAS, beside, rider, shows_the_face, turn
from support.drives import send
from support.rig import pedcue, person, report, sentences_in, wait_for


def test_mqtt_publishes_the_cue_at_once_when_only_a_zone_changes(broker):
    listener = broker.start().subscribe()
    began = EventMessage(
        boot="0badcafe", seq=1, frame=1, t=0, event="begin", id=7, cue="caution", previous="none"
    )
    with closing(MqttLink(Mqtt(broker.url, unit="truck", frames=False))) as link:
        link.start()
        wait_for(lambda: link.connected)
        for seq, zone in enumerate(["right", "right", "left"]):
            events = [replace(began, zone=zone)] * (zone == "left")
            link.send(beside(seq, zones=Zones(**{zone: "caution"}), events=events, valid_ms=9000))
        (event,) = wait_for(lambda: listener.heard("event"))
    first, second = listener.heard("cue")
    assert (first["zones"]["right"], first["zones"]["left"]) == ("caution", "unknown")
    assert (second["seq"], second["zones"]["left"], event["zone"]) == (2, "caution", "left")


def test_serial_gives_the_zones_after_the_people(cable):
    with closing(SerialLink(Serial(str(cable.path)))) as link:
        link.start()
        people = [rider(), person(2, "watch", x_m=9.0)]
        wait_for(lambda: link.send(beside(3, pedestrians=people)) or cable.sentences("PCUEZ"))
    assert cable.sentences("PCUEZ")[0] == ["3", "none", "none", "unknown", "caution", "none", "RA"]
    assert cable.sentences("PCUEP")[0][:5] == ["3", "7", "caution", "-3.2", "-2.4"]
    assert cable.sentences("PCUEW")[0][-1] == "beside"


@pytest.mark.parametrize("budget_bytes", [345, 9999])
def test_the_zones_sentence_keeps_to_its_length_and_to_the_line_s_time(budget_bytes):
    message = beside(65535, pedestrians=[rider()] * 100, zones=Zones()).message
    text = frame_sentences(message, budget_bytes)
    assert len(text) <= budget_bytes and max(map(len, text.splitlines(keepends=True))) <= 82
    assert sentences_in(text, "PCUEZ")[0][-1] == "R" * min(len(sentences_in(text, "PCUEP")), 20)


def test_one_camera_sends_no_new_sentence_or_message():
    message = report(zones=Zones("caution"), pedestrians=[person(1, "caution")]).message
    assert b"PCUEZ" not in frame_sentences(message, 999)
    assert len(CueEncoder().encode(message, 0)) == 4


def frames_on(cable, settings, sent, count):
    def frames():
        commands = bytes(cable.received).decode().split("\r")[:-1]
        return [(int(c[1:4], 16), bytes.fromhex(c[5:])) for c in commands if c.startswith("t")]

    with closing(CanLink(settings)) as link:
        link.start()
        wait_for(lambda: link.send(sent) or len(frames()) >= count)
    return frames()[:count]


def test_can_has_a_fifth_message_that_the_published_dbc_decodes(cable):
    people = [rider(), person(2, "watch", x_m=-9.5, zone="behind")]
    sent = beside(pedestrians=people, status="degraded", reason="zone_unseen")
    dbc = cantools.database.load_file(DBC)
    frame, first, second, _, zones = itertools.starmap(
        dbc.decode_message, frames_on(cable, CanCues(str(cable.path)), sent, 5)
    )
    assert frame["reason"] == "zone_unseen" and frame["counter"] == zones["counter"]
    assert (first["x_m"], second["x_m"]) == pytest.approx((-3.2, -9.5))
    assert [zones[zone] for zone in ZONES] == ["none", "none", "unknown", "caution", "none"]
    placed = [zones[name] for name in ("zone_1", "zone_2", "zone_3", "why_1")]
    assert placed == ["right", "behind", "nobody", "beside"]


def test_the_dbc_names_every_zone_and_why():
    layout = cantools.database.load_file(DBC).get_message_by_name("PEDCUE_ZONES")
    words = {s.name: [*map(str, s.choices.values())] for s in layout.signals if s.choices}
    assert words["zone_1"] == ["nobody", *ZONES]
    assert set(words["why_1"]) == {"none", *typing.get_args(Why)}
    assert {words[zone][0] for zone in ZONES} == {"unknown"}


def test_the_fifth_id_is_never_that_of_diagnostics(cable):
    assert load_settings([], ["can_cues.id=0x7DB"]).can_cues.id == 0x7DB
    with pytest.raises(PedcueError, match="a fifth id"):
        load_settings([], ["can_cues.id=0x7DB", "cameras.rear.height_m=1"])
    frames = frames_on(cable, CanCues(str(cable.path), id=0x7DB), beside(), 8)
    assert max(can_id for can_id, _ in frames) == 0x7DE


def test_the_terminal_and_status_name_the_zone_and_the_camera_that_has_failed(tmp_path, capfd):
    cameras = CAMERAS | {"rear": ("stalled",)}
    sent = beside(cameras=cameras)
    line = terminal.describe(sent.message)
    assert "camera rear (stalled)" in line and "#7 zone right -3 m" in line
    send([sent], terminal.Terminal(redraw=False))
    assert "by zone: right 1" in capfd.readouterr().err

    def shown():
        status = StatusMessage(online=True, cameras=cameras)
        StatusFile(tmp_path / "status", dict, list).send(dataclasses.replace(sent, status=status))
        return pedcue("status", "--set", f"runtime.status_file={tmp_path / 'status'}").stdout

    wait_for(lambda: "camera   right: working\ncamera   rear: stalled\n" in shown())


def test_each_person_is_drawn_on_their_own_camera_s_tile_alone():
    black = np.zeros((480, 640, 3), np.uint8)
    views = {"right": FurtherView(black), "rear": FurtherView(black)}
    sent = beside(pedestrians=[rider(box=(300, 240, 420, 360))])
    drawn = MosaicOverlay().draw(dataclasses.replace(sent, image=black, further=views))
    rows, columns = np.nonzero((drawn[40:-40] == CUE_COLOURS["caution"]).all(axis=-1))
    scale, left_px, top_px = 512 / 480, (768 - 683) // 2, 36 + 512 - 40
    assert columns.min() == pytest.approx(left_px + 300 * scale, abs=2) and columns.max() < 768
    assert rows.max() == pytest.approx(top_px + 360 * scale, abs=2) and rows.min() > top_px


def test_the_video_keeps_its_size_and_goes_on_whichever_camera_fails(tmp_path):
    (working,) = itertools.islice(turn(), 1)

    def without_front(seq, *reasons):
        message = replace(working.message, t=seq / 30, cameras=CAMERAS | {"front": reasons})
        return dataclasses.replace(working, message=message, image=None)

    reports = without_front(0, "starting"), working, without_front(2), without_front(3, "stalled")
    send(reports, OverlayVideo(tmp_path / "video.mp4"))
    images = [frame.image for frame in read_video(tmp_path / "video.mp4")]
    assert {image.shape for image in images} == {(1096, 1536, 3)}
    assert [image[150:450, 450:1100].std() > 10 for image in images] == [False, True, True, False]


def test_a_background_output_gets_its_own_copy_of_every_camera_s_picture():
    class Keeper(list):
        send = list.append

        def close(self):
            pass

    (sent,), kept = itertools.islice(turn(), 1), Keeper()
    output = Background(kept, pictures=True)
    output.send(sent)
    sent.further["right"].image[:] = 0
    output.close()
    assert wait_for(lambda: kept)[0].further["right"].image.any()


@pytest.mark.parametrize("blur", [True, False])
def test_a_clip_shows_every_camera_and_no_face_of_someone_fast_leaning_or_missed(tmp_path, blur):
    settings = Recorder(str(tmp_path), clips=True, blur_heads=blur)
    send(turn(missed_s=[2.03]), *recorder_outputs(settings, live=False)[1])
    frames = list(read_video(next(tmp_path.glob("*.mp4"))))
    assert len(frames) == 80 and frames[0].image.shape == (640, 960, 3)
    assert {shows_the_face(frame) for frame in frames[1:]} == {not blur}
    rear_works = [frame.image[400:600, 550:900].std() > 10 for frame in frames[1:]]
    assert rear_works == [True] * 59 + [False] * 20
