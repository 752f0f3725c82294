"""Signed settings: what they may change, where they lie, and their trial."""

import re

import pytest
from click.testing import CliRunner
from msgspec import inspect

from pedcue import __version__, default_bundle
from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.fleet import may_be_signed, with_fleet
from pedcue.settings.layers import Layers
from pedcue.settings.toml import fields_of
from pedcue.update.manifest import Refused
from pedcue.update.model_manager import ModelManager
from pedcue.update.selftest import run_self_test
from pedcue_trainer.cli import group as trainer
from pedcue_trainer.export.signing import write_update
from support.rig import json_lines, pedcue, report, wait_for

# As 0.1.0 wrote it.
STATE_1 = (
    '{"format":1,"trial":null,"current":{"version":1,"digest":"%s"},"previous":null,'
    '"trial_starts":1,"floor":1,"failed":[],'
    '"outcome":{"state":"committed","version":1,"refusal":null,"detail":""}}'
)


def settings_stick(unit, version, text):
    return unit.stick(version, {"settings.toml": text.encode()})


def boot(unit, *assignments):
    """The models' version, the settings' version and warn_ttc_s that a start arrives at."""
    layers = Layers.read([], [*unit.assignments, *assignments])
    manager = ModelManager(layers.settings(), None, None, layers)
    manager.load_now()
    version = manager.take().version
    manager.close(orderly=True)
    return version, manager.settings_version, manager.settings.cues.warn_ttc_s


def test_the_fleet_s_settings_lie_over_the_unit_s_file_but_under_its_calibration(tmp_path):
    own, fleet = tmp_path / "own.toml", tmp_path / "fleet.toml"
    own.write_text(
        "camera = {profile = 'pi3', yaw_deg = 0.0}\nvehicle.profile = 'van'\n"
        "cues = {hold_s = 2, range_m = 30}"
    )
    fleet.write_text(
        "camera = {profile = 'pi3-wide', yaw_deg = 5, height_m = 2, to_bumper_m = 3}\n"
        "vehicle = {width_m = 3, keeps = 'left'}\ncues = {warn_ttc_s = 4, hold_s = 1, expect_s = 1}"
    )
    found = with_fleet(Layers.read([own], ["cues.expect_s=2"]), fleet)
    camera, cues = found.camera, found.cues
    assert (camera.hfov_deg, camera.distortion, camera.yaw_deg) == (66, (), 0)
    assert (camera.to_bumper_m, found.vehicle.width_m) == (1.2, 2.1)
    assert (camera.height_m, found.vehicle.keeps) == (2, "left")
    assert (cues.warn_ttc_s, cues.hold_s, cues.range_m, cues.expect_s) == (4, 1, 30, 2)
    by_angle = Layers.read([], ["camera.hfov_deg=70"])
    assert with_fleet(by_angle, fleet).camera.distortion == ()


def test_no_setting_that_is_free_text_can_be_signed():
    allowed = {name: kind for name, kind in fields_of(Settings).items() if may_be_signed(name)}
    assert "cues.warn_ttc_s" in allowed
    for name, kind in allowed.items():
        assert "." not in name or inspect.StrType.__name__ not in repr(kind), name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("update.public_key = 'mine.pub'", "cannot change update.public_key"),
        ("mqtt = {url = 'mqtt://127.0.0.1:1', password_file = 'p'}", "mqtt.url, mqtt.password"),
        ("runtime.status_file = 'x'", "cannot change runtime.status_file"),
        ("capture.source = 'x.mp4'", "cannot change capture.source"),
        ("can.obd2_requests = '11-bit'", "cannot change can.obd2_requests"),
        ("cues.warn_ttc = 4", "the nearest is 'cues.warn_ttc_s'"),
        ("cues = 4", "cues: Expected"),
        ("cues.warn_ttc_s = 0.35", "leaves no time to react"),
    ],
)
def test_what_belongs_to_a_unit_is_refused_in_the_vehicle(unit, text, cause):
    with pytest.raises(Refused, match=rf"bad_settings\): settings.toml: .*{re.escape(cause)}"):
        unit.install(settings_stick(unit, 1, text))
    assert unit.store.read().slots == []


def test_signing_takes_settings_alone_and_refuses_what_the_vehicle_would(unit, tmp_path):
    def bundle(*arguments):
        key = ["--key", tmp_path / "keys/signing.key", "--version", 4, "--out", tmp_path / "stick"]
        return CliRunner().invoke(trainer, ["bundle", *map(str, [*arguments, *key])]).output

    CliRunner().invoke(trainer, ["keygen", str(tmp_path / "keys")])
    (fleet := tmp_path / "fleet.toml").write_text("update.state_dir = 'x'")
    assert "Name a folder of MODELS, or --settings" in bundle()
    assert "fleet.toml: an update cannot change update.state_dir" in bundle("--settings", fleet)
    assert not (tmp_path / "stick").exists()
    for warn_ttc_s in (5, 4):
        fleet.write_text(f"[cues]\r\nwarn_ttc_s = {warn_ttc_s}\r\n", encoding="utf-8-sig")
        assert "version 4, with settings.toml" in bundle("--settings", fleet)
    unit.key_file = tmp_path / "keys/signing.pub"
    assert unit.install(tmp_path / "stick") == unit.install(tmp_path / "stick")
    assert boot(unit) == (0, 4, 4)


def test_signing_over_a_higher_version_says_who_will_refuse_it(tmp_path, caplog):
    (fleet := tmp_path / "fleet.toml").write_text("cues.warn_ttc_s = 3")
    CliRunner().invoke(trainer, ["keygen", str(tmp_path)])
    for version in (7, 7, 3):
        write_update(None, tmp_path / "signing.key", version, tmp_path / "stick", fleet)
    assert caplog.messages == [f"{tmp_path}/stick held version 7: a vehicle that took it refuses 3"]


def test_calibrate_takes_the_lens_and_height_from_signed_settings(unit, clip):
    unit.keep(settings_stick(unit, 1, "camera = {hfov_deg = 88, height_m = 2.1}"))
    printed = pedcue("calibrate", clip, "--check", *unit.options).stdout
    assert "hfov_deg = 88" in printed and "height_m = 2.1" in printed


def test_settings_keep_the_models_and_models_keep_the_settings(unit):
    first = unit.keep(unit.stick(1))
    (unit.store.folder / "state.json").write_text(STATE_1 % first.digest)
    for version in (2, 3, 4):
        unit.keep(settings_stick(unit, version, f"cues.warn_ttc_s = {version + 1}"))
    assert boot(unit) == (1, 4, 5)
    unit.keep(unit.stick(5))
    assert boot(unit) == (5, 4, 5)
    last = unit.keep(settings_stick(unit, 6, ""))
    assert boot(unit) == (5, 6, 3)
    with unit.store.edit() as state:
        state.roll_back(last, "asked for")
    assert boot(unit) == (5, 4, 5)


def test_one_update_can_hold_both_and_passes_the_self_test(unit):
    files = {"crossing.json": (default_bundle() / "crossing.json").read_bytes()}
    unit.install(unit.stick(2, files | {"settings.toml": b"cues.warn_ttc_s = 4"}), run_self_test)
    assert boot(unit) == (2, 2, 4)


def test_damage_to_what_an_update_keeps_from_an_earlier_one_is_found(unit):
    first = unit.keep(settings_stick(unit, 1, "cues.warn_ttc_s = 4"))
    second = unit.keep(unit.stick(2))
    (unit.store.path_of(first) / "settings.toml").write_text("cues.warn_ttc_s = 1")
    with pytest.raises(PedcueError, match=r"settings\.toml: damaged"):
        unit.store.check(second)
    assert boot(unit) == (0, None, 3)


def test_a_running_service_takes_settings_on_trial_and_its_log_replays_them(
    unit, clip, tracks, start, broker, tmp_path
):
    listener, log = broker.start().subscribe(), tmp_path / "drive.mcap"
    options = ["--mqtt", broker.url, "--set", "update.trial_frames=5", "--log", log]
    running = start(clip, "--boxes", tracks, "--loop", "--realtime", *unit.options, *options)
    running.next_with(cue="caution")
    unit.install(settings_stick(unit, 2, "camera = {hfov_deg = 60, height_m = 1.3}"))
    running.next_with(calibrated=True, model=0)

    def committed():
        status = listener.heard("status")[-1]
        return status["fps"] and (status["update"] or {}).get("state") == "committed" and status

    status = wait_for(committed)
    assert (status["version"], status["settings"]) == (__version__, 2)
    assert status["speed_source"] == "camera"
    assert "temperature_c" in status
    assert running.stop() == 0

    def cues(messages):
        return [(m["reason"], m["calibrated"], m["pedestrians"]) for m in messages]

    assert [m["reason"] for m in running.messages() if m["frame"] is None] == ["starting"]
    replayed = json_lines(pedcue("replay", log, "--jsonl", "-").stdout)
    assert cues(replayed) == cues(running.messages())


def test_settings_under_which_the_unit_is_too_slow_are_rolled_back(unit):
    slot = unit.install(settings_stick(unit, 2, "runtime.min_fps = 100"))
    layers = Layers.read([], [*unit.assignments, "update.trial_frames=1"])
    manager = ModelManager(layers.settings(), None, None, layers)
    manager.load_now()
    manager.take()
    manager.observe(report(latency_ms=30, status="degraded", reasons=("slow",)).message)
    manager.close(orderly=True)
    assert unit.store.read().failed == (slot.digest,)
    assert "min_fps = 100" in unit.store.outcome().detail
    assert boot(unit) == (0, None, 3)
