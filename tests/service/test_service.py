"""The live service as a process, with the fake camera and real outputs."""

import json
import os
import signal
import socket
import subprocess
import time

import numpy as np
import pytest

from pedcue.sources.video import read_video
from support.rig import PATIENCE_S, PEDCUE, pedcue, wait_for

SMALL = ["--set", "capture.width_px=320", "--set", "capture.fps=10", "--set", "runtime.min_fps=0.1"]
SMALL += ["--set", "runtime.threads=2"]
CALIBRATED = [*SMALL, "--set", "camera.profile=pi3", "--set", "camera.height_m=1.3"]


def test_every_camera_fault_reaches_every_output_and_service_resumes(camera, start, broker, cable):
    listener = broker.start().subscribe()
    camera.set(condition="absent")
    running = start("picamera", *CALIBRATED, "--mqtt", broker.url, "--serial", cable.path)
    faults = {"absent": "no_camera", "stalled": "stalled", "frozen": "frozen", "black": "black"}
    for condition, reason in (faults | {"frozen_with_clock": "frozen"}).items():
        camera.set(condition=condition)
        running.next_with(status="fault", reason=reason, cue="unknown", pedestrians=[])
        wait_for(
            lambda reason=reason: (
                listener.heard("frame") and listener.heard("frame")[-1]["reason"] == reason
            )
        )
        wait_for(lambda reason=reason: listener.heard("status")[-1]["reason"] == reason)
        wait_for(
            lambda reason=reason: cable.sentences("PCUEF")[-1][1:4] == ["fault", reason, "unknown"]
        )
        camera.set(condition="well")
        assert running.next_with(status="ok")["age_ms"] >= 20

    assert running.stop() == 0
    messages = running.messages()
    assert (messages[0]["reason"], messages[-1]["reason"]) == ("starting", "stopped")
    assert [message["seq"] for message in messages] == list(range(len(messages)))
    assert [message["t"] for message in messages] == sorted(message["t"] for message in messages)
    assert len(running.log().splitlines()) < 15


def test_at_full_stretch_no_buffer_runs_out_or_is_read_late_and_a_low_rate_is_said(camera, start):
    fast = ["--set", "capture.fps=120", "--set", "runtime.min_fps=120"]
    camera.set(module="imx219")
    running = start("picamera", *CALIBRATED, *fast)
    running.next_with(reason="slow")
    assert running.stop() == 0
    assert "black" not in {message["reason"] for message in running.messages()}


def test_a_camera_that_keeps_failing_to_open_ends_the_process_and_spares_the_trial(
    camera, start, unit
):
    slot = unit.install(unit.stick(2))
    (camera.folder / "dma_heap").unlink()
    running = start("picamera", *SMALL, *unit.options)
    running.next_with(reason="no_camera")
    camera.set(dma_heap="")  # too late: picamera2 has left the camera acquired
    assert running.process.wait(PATIENCE_S) == 1
    assert "Error: picamera: no picture in 20 tries" in running.log()
    assert (unit.store.read().trial, unit.store.read().trial_starts) == (slot, 0)
    start("picamera", *SMALL, *unit.options).next_with(model=2, reason="uncalibrated")


def test_a_start_that_is_killed_before_its_first_frame_does_not_count_against_a_trial(
    camera, start, unit
):
    unit.keep(unit.stick(1))
    unit.install(unit.stick(2))
    camera.set(condition="absent")
    running = start("picamera", *SMALL, *unit.options)
    wait_for(lambda: any(message["model"] for message in running.messages()))
    running.stop(signal.SIGKILL)
    assert unit.store.read().trial_starts == 0


def test_while_the_state_folder_does_not_answer_the_default_models_give_cues(camera, start, unit):
    unit.keep(unit.stick(2))
    state_file = unit.store.folder / "state.json"
    state = state_file.rename(unit.folder / "state.json")
    os.mkfifo(state_file)
    running = start("picamera", *SMALL, *unit.options)
    running.next_with(model=0, reason="uncalibrated")
    with state_file.open("wb") as answer:
        answer.write(state.read_bytes())
        state.replace(state_file)
    running.next_with(model=2, reason="uncalibrated")


def test_a_service_with_a_stalled_camera_stops_when_asked(camera, start):
    camera.set(condition="stalled")
    running = start("picamera", *SMALL)
    wait_for((camera.folder / "started").exists)
    running.next_with(status="fault")
    assert running.stop() == 0


def test_a_killed_service_is_announced_by_its_will(camera, start, broker):
    listener = broker.start().subscribe()
    running = start("picamera", *SMALL, "--mqtt", broker.url)
    wait_for(lambda: [s for s in listener.heard("status") if "uncalibrated" in s["reasons"]])
    assert listener.heard("status")[-1]["online"]
    running.stop(signal.SIGKILL)
    wait_for(lambda: not listener.heard("status")[-1]["online"])


def test_a_hung_detector_goes_silent_on_every_output(camera, start, broker, cable, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time, pedcue.pipeline as p\n"
        "detect = p.Pipeline.detect\n"
        "def hanging(*args, **kwargs):\n"
        f"    if os.path.exists({str(tmp_path / 'hang')!r}):\n"
        f"        os.mkdir({str(tmp_path / 'hung')!r}); time.sleep(600)\n"
        "    return detect(*args, **kwargs)\n"
        "p.Pipeline.detect = hanging\n"
    )
    listener = broker.start().subscribe()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0pedcue-test-{os.getpid()}")
        env = {"NOTIFY_SOCKET": f"@pedcue-test-{os.getpid()}"}
        env["PYTHONPATH"] = f"{tmp_path}:{os.environ['PYTHONPATH']}"
        running = start("picamera", *SMALL, "--mqtt", broker.url, "--serial", cable.path, env=env)
        running.next_with(status="degraded")
        assert systemd.recv(999).startswith(b"READY=1\nWATCHDOG=1\n")
        (tmp_path / "hang").touch()
        wait_for((tmp_path / "hung").exists)
        time.sleep(1)
        systemd.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                systemd.recv(999)
        before = len(listener.heard("")), len(cable.received), len(running.messages())
        time.sleep(1)
        assert (len(listener.heard("")), len(cable.received), len(running.messages())) == before
        with pytest.raises(BlockingIOError):
            systemd.recv(999)


def test_blocked_and_failing_outputs_hold_up_nothing(camera, cable, broker, tmp_path):
    os.mkfifo(tmp_path / "unread")
    (tmp_path / "full.mp4").symlink_to("/dev/full")
    broker.start().signal(signal.SIGSTOP)
    outputs = [
        "--jsonl",
        tmp_path / "unread",
        "--video",
        tmp_path / "full.mp4",
        "--mqtt",
        broker.url,
    ]
    command = [*PEDCUE, "run", "picamera", *CALIBRATED, *outputs, "--serial", cable.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(
                lambda: process.poll() or [f[1] for f in cable.sentences("PCUEF")].count("ok") > 30
            )
        finally:
            process.terminate()
        log = process.communicate(timeout=PATIENCE_S)[1]
    assert "full.mp4: No space left on device; that output has ended" in log
    assert "Traceback" not in log


def test_status_and_doctor_see_the_running_service(camera, start, cable, tmp_path):
    config = tmp_path / "pedcue.toml"
    config.write_text(
        f"runtime.status_file = 'status.json'\nupdate.state_dir = 'state'\n"
        f"serial.port = '{cable.path}'"
    )
    assert "not running" in pedcue("status", "--config", config).stdout
    running = start("--config", config, *CALIBRATED)
    running.next_with(status="ok")
    wait_for(lambda: "service  ok, model 0" in pedcue("status", "--config", config).stdout)
    facts = json.loads(pedcue("status", "--json", "--config", config).stdout)
    assert facts["service"]["links"] == {f"serial port {cable.path}": "working"}
    assert f"{cable.path} is in use by the service" in pedcue("doctor", "--config", config).stdout
    running.stop()
    assert "not running" in pedcue("status", "--config", config).stdout


def test_doctor_passes_a_sound_unit_and_says_how_to_mend_a_broken_one(
    camera, broker, cable, tmp_path
):
    def doctor(throttled):
        (tmp_path / "vcgencmd").write_text(f"#!/bin/sh\necho throttled={throttled}\n")
        (tmp_path / "vcgencmd").chmod(0o755)
        settings = [
            f"mqtt.url={broker.url}",
            f"serial.port={cable.path}",
            f"update.state_dir={tmp_path}",
        ]
        settings += [f"runtime.status_file={tmp_path}/none", "runtime.hot_c=120"]
        arguments = [word for setting in settings for word in ("--set", setting)]
        return pedcue("doctor", *CALIBRATED, *arguments, env=os.environ | {"PATH": str(tmp_path)})

    broker.start()
    sound = doctor("0x0")
    assert sound.returncode == 0, sound.stdout
    assert "picamera, 320x180" in sound.stdout

    broker.stop()
    cable.unplug()
    camera.set(condition="absent")
    broken = doctor("0x50000")
    failed = [line.split()[1] for line in broken.stdout.splitlines() if line.startswith("FAIL")]
    assert (broken.returncode, failed) == (1, ["camera", "broker", "port", "throttling"])
    assert "under-voltage, throttling" in broken.stdout
    assert "reseat the cable" in broken.stdout


def test_doctor_names_a_compiled_module_that_is_missing(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules['pedcue.world.path'] = None"
    )
    result = pedcue("doctor", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "pedcue.world.path" in result.stderr and "Install pedcue again" in result.stderr


def test_doctor_fails_a_unit_with_no_source_and_no_output(tmp_path):
    result = pedcue("doctor", *CALIBRATED, "--set", f"capture.source={tmp_path}/video0")
    failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert (result.returncode, failed) == (1, ["camera", "outputs"])


def test_doctor_fails_a_camera_that_cannot_see_the_road(camera, start, tmp_path):
    scene = np.load(camera.folder / "scene.npy")
    scene[:, 110:210] = 35
    np.save(camera.folder / "scene.npy", scene)
    settings = *CALIBRATED, "--set", f"runtime.status_file={tmp_path}/status.json"
    alone = pedcue("doctor", *settings)
    assert alone.returncode == 1
    assert "the road cannot be seen: obstructed" in alone.stdout
    start(*settings).next_with(reason="obstructed")
    wait_for(lambda: "service reports: obstructed" in pedcue("doctor", *settings).stdout)


def test_doctor_fails_a_fitting_that_cannot_see_an_adult_at_the_bumper(camera, tmp_path):
    def coverage(*settings):
        settings = "camera.height_m=2.4", f"runtime.status_file={tmp_path}/none", *settings
        arguments = [word for setting in settings for word in ("--set", setting)]
        lines = pedcue("doctor", *CALIBRATED, *arguments).stdout.splitlines()
        return next(line for line in lines if "coverage" in line)

    assert coverage().startswith("FAIL") and "blind_zone" in coverage()
    assert not coverage("camera.pitch_deg=35").startswith("FAIL")


def test_record_saves_plain_footage_and_never_overwrites(camera, tmp_path):
    out = tmp_path / "drive.mp4"
    camera.set(condition="absent")
    assert "no Pi camera" in pedcue("record", out, *SMALL).stderr
    assert not out.exists()
    camera.set(condition="well")
    assert pedcue("record", out, "--seconds", 1, *SMALL).returncode == 0
    frames = list(read_video(out))
    assert frames[0].size_px == (320, 180)
    assert frames[0].image.std() > 30
    assert frames[-1].t_s < 1.1
    assert "never overwritten" in pedcue("record", out, *SMALL).stderr
