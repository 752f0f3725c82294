"""A drive's log gives the same cues again, whatever became of the drive."""

import contextlib
import io
import json
import logging
import shutil
import tracemalloc
from dataclasses import replace

import jsonschema
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import Writer

from pedcue import Bundle, Frame, PedcueError, Pipeline, default_bundle
from pedcue.drivelog.container import read_messages
from pedcue.drivelog.reader import LoggedDrive
from pedcue.drivelog.writer import DriveLog
from pedcue.outputs.report import Report
from pedcue.records import Tracks, VehicleMotion
from pedcue.settings.layers import Layers, load_settings
from pedcue.world.parameters import PARAMETERS
from support import rig

DEMO = default_bundle().parent / "demo.mp4"
SECRETS = "mqtt.username=fleet-login"


def cues(text):
    """Without what belongs to one run alone."""
    apart = dict.fromkeys(["boot", "latency_ms", "age_ms"])
    return [message | apart for message in rig.json_lines(text)]


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    path = tmp_path_factory.mktemp("drive") / "drive.mcap"
    settings = "--config", DEMO.with_suffix(".toml"), "--set", SECRETS
    result = rig.pedcue("run", DEMO, *settings, "--log", path, "--jsonl", "-")
    assert result.returncode == 0, result.stderr
    return path, cues(result.stdout)


def replayed(path, *options):
    return cues(rig.pedcue("replay", path, "--jsonl", "-", *options).stdout)


def test_a_replay_gives_exactly_the_same_messages(driven):
    path, messages = driven
    assert "warning" in {message["cue"] for message in messages}
    assert replayed(path) == messages


def test_a_replay_under_other_settings_is_the_run_that_they_would_have_given(driven):
    """Settings that steer the detector's search would also change what was measured."""
    path, messages = driven
    changes = "--set", "cues.warn_probability=0.95", "--set", "cues.watch_margin_m=0.5"
    again = rig.pedcue("run", DEMO, "--config", DEMO.with_suffix(".toml"), *changes, "--jsonl", "-")
    assert replayed(path, *changes) == cues(again.stdout) != messages


def test_a_replay_with_a_shorter_time_to_contact_warns_later(driven):
    path, messages = driven
    before_s, after_s = (
        next(message["t"] for message in each if message["cue"] == "warning")
        for each in (messages, replayed(path, "--set", "cues.warn_ttc_s=1.5"))
    )
    assert after_s > before_s


def test_a_profile_wins_over_the_logged_settings(driven):
    assert replayed(driven[0], "--set", "vehicle.profile=bus") != driven[1]


def test_other_tools_find_an_index_and_a_schema_for_every_topic(driven):
    def check(node, value):
        assert node.keys() <= {"type", "description", "properties", "items"}
        assert "items" not in node.get("items", ()), "Foxglove refuses an array of arrays"
        if isinstance(value, dict):
            for name in value.keys() - {"hidden_weights", "parameters", "cameras", "sides"}:
                check(node["properties"][name], value[name])
        elif isinstance(value, list):
            for each in value:
                check(node["items"], each)
        elif value is not None:
            jsonschema.validate(value, node)

    path, messages = driven
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        summary = reader.get_summary()
        counts = summary.statistics.channel_message_counts
        assert {each.topic: counts.get(each.id, 0) for each in summary.channels.values()} == {
            "/unread": 0,
            "/drive": 2,
            "/models": 2,
            "/level": len(messages),
            "/stamp": 8,
            "/measurements": len(messages),
            "/cues": len(messages),
        }
        for schema, _, message in reader.iter_messages():
            assert b"fleet-login" not in message.data
            if message.sequence % 60 == 0:
                check(json.loads(schema.data), json.loads(message.data))


def test_the_cue_is_there_as_a_number_to_plot(driven):
    with driven[0].open("rb") as file:
        found = [json.loads(m.data)["level"] for *_, m in make_reader(file).iter_messages("/level")]
    assert [("none", "watch", "caution", "warning")[each] for each in found] == [
        message["cue"] for message in driven[1]
    ]


def chunks_of(path):
    """Where each lies, and the frames in it."""
    with path.open("rb") as file:
        indexes = make_reader(file).get_summary().chunk_indexes
    times_ns = [round(each.t_s * 1e9) for each in LoggedDrive(path).measurements()]
    return [
        (
            range(each.chunk_start_offset, each.chunk_start_offset + each.chunk_length),
            {
                n
                for n, ns in enumerate(times_ns)
                if each.message_start_time <= ns <= each.message_end_time
            },
        )
        for each in indexes
    ]


@given(st.floats(0, 0.999), st.sampled_from([0x01, 0x80, "zeros"]), st.booleans())
def test_damage_anywhere_loses_only_the_chunks_that_it_touches(driven, share, how, in_a_heading):
    path, messages = driven
    data, chunks = bytearray(path.read_bytes()), chunks_of(path)
    at = int(share * len(data))
    if in_a_heading:  # of a chunk, or of the index before it
        at = max(chunks[int(share * len(chunks))][0].start + at % 80 - 25, 0)
    hit = range(at, min(at + 1024, len(data))) if how == "zeros" else range(at, at + 1)
    data[hit.start : hit.stop] = bytes(len(hit)) if how == "zeros" else [data[at] ^ how]
    (damaged := path.with_name("damaged.mcap")).write_bytes(data)
    touched = [frames for place, frames in chunks if hit[0] < place.stop and place.start <= hit[-1]]

    drive = LoggedDrive(damaged)
    given = list(drive.as_given())
    lost = set(range(len(messages))) - {report.message.seq for report in given}
    assert lost <= set().union(*touched)
    assert not lost or drive.damage or drive.cut_off
    if len(touched) < 2:
        assert {report.settings.camera for report in given} == {
            load_settings([DEMO.with_suffix(".toml")]).camera
        }


def test_no_flipped_length_carries_the_reader_past_the_next_chunk(driven):
    data, (place, _) = driven[0].read_bytes(), chunks_of(driven[0])[2]

    def sequences(data):
        return {each.sequence for each in read_messages(io.BytesIO(data)) if each}

    whole = sequences(data)
    for at in range(place.start - 25, place.start + 55):
        for bit in (0x01, 0x80):
            assert (
                len(whole - sequences(data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :])) <= 31
            )


def test_a_log_whose_first_chunk_is_lost_replays_under_its_own_settings(driven, tmp_path):
    data = bytearray(driven[0].read_bytes())
    data[chunks_of(driven[0])[0][0].stop - 9] ^= 1
    (tmp_path / "a.mcap").write_bytes(data)
    result = rig.pedcue("replay", tmp_path / "a.mcap", "--jsonl", "-")
    assert result.returncode == 1 and "a.mcap: a part after 0.0 s is damaged" in result.stderr
    again = cues(result.stdout)
    assert len(again) == len(driven[1]) - 1 and all(each["calibrated"] for each in again)
    assert "warning" in {each["cue"] for each in again}


def test_a_log_of_0_2_0_whose_first_chunk_is_lost_keeps_its_other_frames(tmp_path):
    old = rig.REPO / "tests/world/golden/bend.mcap"
    data, (place, frames) = bytearray(old.read_bytes()), chunks_of(old)[0]
    data[place.stop - 9] ^= 1
    (tmp_path / "a.mcap").write_bytes(data)
    whole, drive = len(list(LoggedDrive(old).as_given())), LoggedDrive(tmp_path / "a.mcap")
    assert len(list(drive.as_given())) == len(list(drive.replayed(Layers()))) == whole - len(frames)
    assert "the default models and settings stand in" in drive.damage[0]


def test_a_log_that_is_cut_off_is_replayed_up_to_the_cut(driven, tmp_path):
    path, messages = driven
    cut = tmp_path / "cut.mcap"
    cut.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + bytes(4096))
    result = rig.pedcue("replay", cut, "--jsonl", "-")
    kept = cues(result.stdout)
    assert len(messages) // 4 < len(kept) < len(messages)
    assert kept == messages[: len(kept)]
    assert result.returncode == 1
    assert f"cut.mcap: cut off or damaged after {kept[-1]['t']:.1f} s" in result.stderr
    with pytest.raises(PedcueError, match=r"cut\.mcap: cut off or damaged"):
        list(LoggedDrive(cut).measurements())


def test_a_log_is_never_overwritten_unasked(driven, tmp_path):
    path = shutil.copy(driven[0], tmp_path / "only.mcap")
    assert "--force" in rig.pedcue("run", DEMO, "--log", path).stderr
    assert "is an input" in rig.pedcue("replay", path, "--jsonl", path, "--force").stderr
    assert path.read_bytes() == driven[0].read_bytes()


def drive_by_hand(path, frames, dropped=()):
    """A live drive with faults, a reported speed and a change of models, and no orderly end."""
    bundle, image, sent = Bundle.load(), rig.street(), []
    bold = msgspec.structs.replace(bundle.crossing, output_bias=9.0)
    pipeline, log = Pipeline(live=True), DriveLog(path, durable=True)

    def publish(step):
        sent.append(step)
        if step.message.frame not in dropped:
            log.send(Report.of(step, pipeline.measured, pipeline.world))

    publish(pipeline.fault("starting", 0.0))
    pipeline.use(bundle)
    for index in range(frames):
        if index == 20:
            publish(pipeline.fault("stalled", index / 10 + 0.05))
        if index == 30:
            pipeline.use(replace(bundle, crossing=bold, version=7))
        box = np.array([[250 - index * 2.3, 60, 280 - index * 2.3, 140 + index / 3]])
        tracks = Tracks(np.array([5]), box.astype(np.float32), np.array([0.9]), np.array([True]))
        frame, vehicle = Frame(index, (index + 1) / 10, image), VehicleMotion(8.0, 1.0)
        publish(
            pipeline.step(frame, tracks=tracks, vehicle=vehicle, troubles=["hot"] * (index > 9))
        )
    return sent, log


def comparable(step):
    text = b"".join(msgspec.json.encode(each) + b"\n" for each in (step.message, *step.events))
    return cues(text.decode())


def test_a_power_cut_loses_a_second_at_most_of_faults_signals_and_all(tmp_path):
    sent, log = drive_by_hand(tmp_path / "live.mcap", 45)
    on_the_disk = shutil.copy(tmp_path / "live.mcap", tmp_path / "cut.mcap")
    log.close()
    again = []
    with on_the_disk.open("rb") as file:  # PlotJuggler needs a summary
        summary = (viewer := make_reader(file)).get_summary()
        assert len(summary.channels) == len(summary.schemas) == 7
        assert summary.statistics.message_count == len(list(viewer.iter_messages())) > 100
    with pytest.raises(PedcueError, match="cut off"):
        again.extend(LoggedDrive(on_the_disk).reports(Layers()))
    assert sent[-1].message.t - again[-1].message.t <= 1
    assert again[-1].message.model == 7
    assert list(map(comparable, again)) == list(map(comparable, sent[: len(again)]))


def test_frames_that_a_slow_disk_lost_are_named(tmp_path, caplog):
    drive_by_hand(tmp_path / "gap.mcap", 9, dropped=(3, 4))[1].close()
    with caplog.at_level(logging.WARNING):
        assert len(list(LoggedDrive(tmp_path / "gap.mcap").reports(Layers()))) == 8
    assert "2 frames before 0.6 s were not logged" in caplog.text


def test_faults_before_the_first_frame_leave_an_old_log_whole(tmp_path):
    (path := tmp_path / "old.mcap").write_bytes(b"yesterday")
    drive_by_hand(path, 0)[1].close()
    assert path.read_bytes() == b"yesterday"


def write_topics(path, *messages):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        for topic, data in messages:
            writer.add_message(writer.register_channel(topic, "json", 0), 0, data, 0)
        writer.finish()
    return path


START = "/drive", b'{"format":1,"boot":"0badcafe"}'
FRAME = b'{"frame":0,"t_s":0,"size_px":[64,64],"look":{"people":%s}}'


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "not a drive log"),
        ([("/imu", b"{}")], "not a drive log"),
        ([("/drive", b'{"format":2}')], "log format 2"),
        ([START, ("/measurements", FRAME % b"[]")], "before any models"),
        ([START, ("/measurements", FRAME % b'[{"id":1}]')], "damaged at 0.0 s.*box"),
    ],
)
def test_another_file_is_refused_as_what_it_is(tmp_path, messages, cause):
    with pytest.raises(PedcueError, match=f"other.mcap: .*{cause}"):
        list(LoggedDrive(write_topics(tmp_path / "other.mcap", *messages)).reports(Layers()))


def test_a_log_holds_every_constant_of_the_world(driven):
    with driven[0].open("rb") as file:
        _, _, heading = next(make_reader(file).iter_messages("/drive"))
    assert json.loads(heading.data)["parameters"] == msgspec.to_builtins(PARAMETERS)


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        (None, []),
        ("junk", []),
        (msgspec.to_builtins(PARAMETERS), []),
        ({"imm": {"riding_mps": -1, "retired_s": 2}, "risk": []}, ["imm.riding_mps"]),
    ],
)
def test_replay_names_the_constants_that_have_changed(tmp_path, caplog, parameters, named):
    heading = json.dumps(json.loads(START[1]) | {"parameters": parameters}).encode()
    path = write_topics(tmp_path / "older.mcap", ("/drive", heading))
    assert list(LoggedDrive(path).reports(Layers())) == []
    assert [message.rpartition(": ")[2] for message in caplog.messages] == named


def test_a_chunk_that_would_unpack_past_the_limit_is_not_unpacked(tmp_path):
    path = write_topics(tmp_path / "bomb.mcap", ("/drive", bytes(65 << 20)))
    tracemalloc.start()
    with pytest.raises(PedcueError, match="not a drive log"):
        LoggedDrive(path)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 1 << 20


@pytest.fixture(scope="module")
def short_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("short") / "short.mcap"
    sent, log = drive_by_hand(path, 12)
    log.close()
    return path, list(map(comparable, sent))


@given(st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_a_refusal_or_the_true_cues(short_log, changes):
    path, sent = short_log
    data = bytearray(path.read_bytes())
    for share, value in changes:
        data[int(share * len(data))] = value
    (damaged := path.with_name("damaged.mcap")).write_bytes(data)
    again, refused = [], True
    with contextlib.suppress(PedcueError):
        again.extend(LoggedDrive(damaged).reports(Layers()))
        refused = False
    before_any_gap = [each for seq, each in enumerate(again) if each.message.seq == seq]
    assert list(map(comparable, before_any_gap)) == sent[: len(before_any_gap)]
    assert refused or len(before_any_gap) == len(again)
