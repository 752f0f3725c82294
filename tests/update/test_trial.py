"""A new model runs on trial, and is kept or given up."""

import signal
import threading

import pytest

from pedcue.errors import PedcueError
from pedcue.pipeline import Pipeline
from pedcue.service import session
from pedcue.settings.layers import load_settings
from pedcue.update.manifest import Refused
from pedcue.update.model_manager import ModelManager
from support.rig import pedcue, report, wait_for


def boot(unit, *assignments):
    """A start of the service, as far as its models go. Gives the manager and the version loaded."""
    manager = ModelManager(load_settings([], [*unit.assignments, *assignments]), None, None)
    manager.load_now()
    return manager, manager.take().version


def drive(unit, frames=0, *, orderly=True, **message):
    manager, version = boot(unit, "update.trial_frames=10")
    for _ in range(frames):
        manager.observe(report(**message).message)
    manager.close(orderly=orderly)
    return version


def test_a_running_service_switches_between_two_frames_and_tells_every_output(
    unit, clip, tracks, start, broker, cable
):
    listener = broker.start().subscribe()
    outputs = ["--mqtt", broker.url, "--serial", cable.path, "--set", "update.trial_frames=45"]
    running = start(clip, "--boxes", tracks, "--loop", "--realtime", *unit.options, *outputs)
    running.next_with(model=0)

    def told(state, version, refusal=None):
        wanted = {"state": state, "version": version, "refusal": refusal}
        wait_for(
            lambda: any(
                wanted.items() <= (s["update"] or {}).items() for s in listener.heard("status")
            )
        )
        wait_for(
            lambda: (
                [state, str(version), refusal or ""] in [f[1:] for f in cable.sentences("PCUEU")]
            )
        )

    unit.install(unit.stick(2))
    told("trial", 2)
    running.next_with(model=2)
    told("committed", 2)
    assert pedcue("update", unit.stick(1), *unit.options).returncode == 1
    told("refused", 1, "older")
    running.next_with(model=2)
    assert pedcue("rollback", *unit.options).returncode == 0
    told("rolled_back", 2)
    running.next_with(model=0)
    assert running.stop() == 0
    assert [message["frame"] for message in running.messages()] == list(
        range(len(running.messages()))
    )


def test_a_model_that_kills_the_process_is_given_up_after_its_starts(
    unit, clip, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, pedcue.bundle as b\n"
        "load = b.Bundle.load\n"
        "die = lambda: os.kill(os.getpid(), 9)\n"
        "b.Bundle.load = lambda *a, **k: die() if k['version'] == 2 else load(*a, **k)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    unit.keep(unit.stick(1))
    unit.install(stick := unit.stick(2))
    options = [*unit.options, "--set", "update.trial_starts=2", "--jsonl", "-"]
    runs = [pedcue("run", clip, *options) for _ in range(3)]
    assert [run.returncode for run in runs] == [-signal.SIGKILL, -signal.SIGKILL, 0]
    assert '"model":1' in runs[2].stdout
    with pytest.raises(Refused, match="failed_before"):
        unit.install(stick)


def test_short_trips_and_faults_neither_prove_nor_condemn_a_model(unit):
    slot = unit.install(unit.stick(2))
    assert [drive(unit, 3) for _ in range(6)] == [2] * 6
    assert [drive(unit, orderly=False) for _ in range(3)] == [2] * 3
    drive(unit, 20, status="fault")
    assert (unit.store.read().trial, unit.store.read().floor) == (slot, 0)
    drive(unit, 10)
    assert (unit.store.read().current, unit.store.read().floor) == (slot, 2)


@pytest.mark.parametrize("reasons", [("slow",), ("hot", "slow"), ("dark", "slow")])
def test_a_model_that_is_too_slow_is_given_up_whatever_else_is_wrong(unit, reasons):
    unit.install(unit.stick(2))
    drive(unit, 10, latency_ms=400, status="degraded", reason=reasons[0], reasons=reasons)
    assert drive(unit) == 0
    assert "too slow" in unit.store.outcome().detail


@pytest.mark.parametrize(("stage", "threads"), [("step", 1), ("detect", 2)])
def test_a_model_that_raises_is_given_up_at_once(unit, clip, monkeypatch, stage, threads):
    settings = load_settings([], [*unit.assignments, f"runtime.threads={threads}"])
    unit.install(unit.stick(2))
    monkeypatch.setattr(Pipeline, stage, lambda *_, **__: 1 / 0)
    with pytest.raises(PedcueError, match="model 2 is rolled back"):
        session.run(session.RunConfig([str(clip)], settings), threading.Event())
    assert drive(unit) == 0


def test_a_kept_model_that_rots_on_the_card_gives_way_and_can_be_installed_again(unit):
    unit.keep(unit.stick(1))
    slot = unit.keep(stick := unit.stick(2))
    (unit.store.path_of(slot) / "crossing.json").write_text("{}")
    assert drive(unit) == 1
    assert "damaged on the disk" in unit.store.outcome().detail
    unit.install(stick)
    assert drive(unit) == 2


def test_a_damaged_state_file_stops_neither_cues_nor_updates(unit):
    unit.keep(unit.stick(1))
    (unit.store.folder / "state.json").write_bytes(b"\0\xff")
    assert drive(unit) == 0
    unit.install(unit.stick(2))
    assert drive(unit) == 2


def test_a_second_run_beside_the_service_takes_no_part_in_the_trial(unit):
    unit.keep(unit.stick(1))
    unit.install(unit.stick(2))
    service, version = boot(unit)
    assert (version, drive(unit, 50, orderly=False), unit.store.read().trial_starts) == (2, 1, 1)
    service.close(orderly=True)
