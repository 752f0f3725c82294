"""What is installed from a stick, and what is refused with the running model untouched."""

import contextlib
import errno
import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from pedcue import default_bundle
from pedcue.bundle import MODEL_FILES
from pedcue.errors import PedcueError
from pedcue.storage import durable
from pedcue.update import manifest
from pedcue.update.manifest import UPDATE_FOLDER, Refused, SignedFile
from pedcue.update.selftest import run_self_test
from pedcue_trainer.cli import group as trainer
from support.rig import pedcue

MODEL = f"{UPDATE_FOLDER}/crossing.json"
MANIFEST = f"{UPDATE_FOLDER}/manifest.json"
SIGNATURE = f"{UPDATE_FOLDER}/manifest.sig"


def train(*arguments):
    return CliRunner().invoke(trainer, list(map(str, arguments)))


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    """The default models on a stick, made as a user makes one."""
    folder = tmp_path_factory.mktemp("signed")
    assert train("keygen", folder).exit_code == 0
    key = ["--key", folder / "signing.key"]
    assert (
        train("bundle", default_bundle(), *key, "--version", 3, "--out", folder / "stick").exit_code
        == 0
    )
    return folder


def test_a_stick_is_installed_once_under_any_of_the_keys(unit, signed):
    keys = f"update.public_key=['{unit.key_file}', 'gone.pub', '{signed}/signing.pub']"
    first, again = (
        pedcue("update", signed / "stick", *unit.options, "--set", keys) for _ in range(2)
    )
    assert (first.returncode, first.stdout) == (0, "version 3 is on trial\n")
    assert (again.returncode, again.stdout) == (0, "version 3 is installed already\n")
    assert "trial 3, current default" in pedcue("status", *unit.options).stdout


def test_keys_are_private_never_replaced_and_not_mixed_up(signed, tmp_path):
    assert (signed / "signing.key").stat().st_mode & 0o077 == 0
    assert "exists already" in train("keygen", signed).output
    arguments = ["--version", 1, "--out", tmp_path / "stick"]
    assert (
        "private key"
        in train("bundle", default_bundle(), "--key", signed / "signing.pub", *arguments).output
    )
    (tmp_path / "head.crpf").write_text("not a model")
    assert (
        "head.crpf" in train("bundle", tmp_path, "--key", signed / "signing.key", *arguments).output
    )
    assert not (tmp_path / "stick").exists()


def test_signing_names_the_files_that_it_leaves_out(signed, tmp_path):
    shutil.copy(default_bundle() / "crossing.json", tmp_path / "Crossing.JSON")
    for name in ("pedcue.toml", "yolo.tflite", ".DS_Store"):
        (tmp_path / name).write_text("mine")
    key = ["--key", signed / "signing.key"]
    result = train("bundle", tmp_path, *key, "--version", 1, "--out", tmp_path / "stick")
    assert "with crossing.json" in result.stdout
    assert result.stderr.endswith("left out: pedcue.toml, yolo.tflite\n")


def test_a_trip_through_fat_with_its_letter_case_and_litter_does_no_harm(unit, signed, tmp_path):
    if not shutil.which("mformat"):
        pytest.skip("needs mtools")
    image, copy = ["-i", tmp_path / "stick.img"], tmp_path / "mounted"
    copy.mkdir()
    subprocess.run(["mformat", "-C", "-T", "131072", "-F", *image, "::"], check=True)
    subprocess.run(
        ["mmd", *image, "::PEDCUE-UPDATE", "::System Volume Information", "::.Trashes"], check=True
    )
    for path in (signed / "stick" / UPDATE_FOLDER).iterdir():
        for name in (path.name.upper(), f"._{path.name}"):
            subprocess.run(["mcopy", *image, path, f"::PEDCUE-UPDATE/{name}"], check=True)
    subprocess.run(["mcopy", "-s", *image, "::*", copy], check=True)
    assert (copy / "PEDCUE-UPDATE" / "MANIFEST.JSON").exists()
    unit.key_file = signed / "signing.pub"
    installed = unit.store.path_of(unit.install(copy))
    assert {path.name for path in installed.iterdir()} == {*MODEL_FILES, "manifest.json"}


def edited(name, change):
    def make(unit):
        stick = unit.stick(6)
        (stick / name).write_bytes(change((stick / name).read_bytes()))
        return stick

    return make


def replaced(name, by=lambda path, moved: None):
    def make(unit):
        stick = unit.stick(6)
        by(stick / name, (stick / name).rename(stick / "moved"))
        return stick

    return make


def keyless(unit):
    unit.key_file.unlink()
    return unit.stick(6)


STICKS = {
    "no key": ("no_key", keyless),
    "no signature": ("unsigned", replaced(SIGNATURE)),
    "no manifest": ("unsigned", replaced(MANIFEST)),
    "another key": ("wrong_key", lambda unit: unit.stick(6, key=Ed25519PrivateKey.generate())),
    "version raised": (
        "altered",
        edited(MANIFEST, lambda data: data.replace(b'"version": 6', b'"version": 7')),
    ),
    "signature cut": ("altered", edited(SIGNATURE, lambda data: data[:50])),
    "model changed": ("altered", edited(MODEL, lambda data: data[::-1])),
    "model longer": ("altered", edited(MODEL, lambda data: data + b" ")),
    "model cut": ("altered", edited(MODEL, lambda data: data[:10])),
    "model gone": ("unreadable", replaced(MODEL)),
    "older": ("older", lambda unit: unit.stick(3)),
    "same number": ("older", lambda unit: unit.stick(5, {"head.crpf": b"other"})),
    "later format": ("incompatible", lambda unit: unit.stick(6, compatible="pedcue-models-2")),
    "no version": ("malformed", lambda unit: unit.stick(0)),
    "vast manifest": ("too_large", edited(MANIFEST, lambda data: data + b" " * 70_000)),
    "vast model": (
        "too_large",
        lambda unit: unit.stick(6, {"head.crpf": bytes(manifest.MAX_BUNDLE_BYTES + 1)}),
    ),
    "escaping path": ("unsafe_path", lambda unit: unit.stick(6, {"../state.json": b"{}"})),
    "code": ("unsafe_path", lambda unit: unit.stick(6, {"hook.py": b"pass"})),
    "linked model": ("unsafe_path", replaced(MODEL, lambda path, moved: path.symlink_to(moved))),
    "linked folder": (
        "unsafe_path",
        replaced(UPDATE_FOLDER, lambda path, moved: path.symlink_to(moved)),
    ),
    "named pipe": ("unsafe_path", replaced(MODEL, lambda path, moved: os.mkfifo(path))),
}


@contextlib.contextmanager
def refused(unit, refusal, detail=""):
    """With version 4 kept and 5 on trial, expects a refusal that changes neither."""
    unit.keep(unit.stick(4))
    unit.install(unit.stick(5))
    before = unit.store.read(), sorted(unit.store.slots_folder.iterdir())
    with pytest.raises(Refused, match=rf"\({refusal}\): .*{detail}"):
        yield
    assert (unit.store.read(), sorted(unit.store.slots_folder.iterdir())) == before
    for slot in unit.store.read().slots:
        unit.store.check(slot)
    assert unit.store.outcome().refusal == refusal


@pytest.mark.parametrize("name", STICKS)
def test_a_bad_stick_is_refused_with_the_reason(unit, name):
    refusal, make = STICKS[name]
    with refused(unit, refusal):
        unit.install(make(unit))


def test_a_stick_pulled_halfway_is_refused(unit, monkeypatch):
    with refused(unit, "unreadable", "pulled out"):
        stick, write = unit.stick(6, {"body.crpf": b"1", "head.crpf": b"2"}), durable.write_synced
        monkeypatch.setattr(
            durable, "write_synced", lambda *what: (write(*what), shutil.rmtree(stick))
        )
        unit.install(stick)


def test_a_disk_that_fills_during_the_copy_is_refused(unit, monkeypatch):
    def full(fd):
        raise OSError(errno.ENOSPC, "No space left on device")

    with refused(unit, "disk_full"):
        monkeypatch.setattr(os, "fsync", full)
        unit.install(unit.stick(6))


def test_a_really_full_disk_is_refused_and_the_refusal_is_still_recorded(unit, tmp_path):
    disk = tmp_path / "disk.img"
    unit.store.folder.mkdir()
    script = f"mkfs.ext4 -q -m 0 {disk} 8M && mount -o loop {disk} {unit.store.folder}"
    if subprocess.run(script, shell=True, capture_output=True).returncode:
        pytest.skip("needs root and a loop device")
    try:
        with refused(unit, "disk_full"):
            subprocess.run(
                f"cat /dev/zero > {unit.store.folder}/fill", shell=True, capture_output=True
            )
            unit.install(unit.stick(6))
    finally:
        subprocess.run(["umount", unit.store.folder], check=True)


@pytest.mark.parametrize(
    ("mounts", "cause"),
    [
        ("/dev/root / ext4 rw 0 0\ntmpfs /my\\040state tmpfs rw 0 0", "kept in memory"),
        ("/dev/root / ext4 ro,noatime 0 0", "read-only"),
        ("/dev/root / ext4 rw 0 0\n/dev/sda1 /my\\040state vfat rw 0 0", "power cut"),
        (
            "tmpfs-root /media/root-rw tmpfs rw 0 0\nx / overlay rw,upperdir=/media/root-rw/o 0 0",
            "overlay",
        ),
        (
            "overlayroot / overlay rw,upperdir=/rw/o 0 0\n/dev/mmcblk0p3 /my\\040state ext4 rw 0 0",
            None,
        ),
        ("overlay / overlay rw,upperdir=/var/lib/docker/1/diff 0 0", None),
    ],
)
def test_only_a_folder_that_outlives_a_restart_counts_as_lasting(
    tmp_path, monkeypatch, mounts, cause
):
    (tmp_path / "mounts").write_text(mounts)
    monkeypatch.setattr(durable, "MOUNT_TABLE", tmp_path / "mounts")
    why = durable.why_not_lasting(type(tmp_path)("/my state/pedcue"))
    assert cause in why if cause else why is None


def test_a_state_folder_in_memory_is_refused(unit, tmp_path, monkeypatch):
    with refused(unit, "volatile_state"):
        (tmp_path / "mounts").write_text("tmpfs / tmpfs rw 0 0")
        monkeypatch.setattr(durable, "MOUNT_TABLE", tmp_path / "mounts")
        unit.install(unit.stick(6))


def test_the_self_test_refuses_a_model_that_does_not_load(unit):
    with refused(unit, "self_test", "head.crpf"):
        unit.install(unit.stick(6, {"head.crpf": b"signed, but no model"}), run_self_test)


def test_the_self_test_refuses_other_answers_and_runs_no_code_from_the_stick(unit, monkeypatch):
    head = {"head.crpf": (default_bundle() / "head.crpf").read_bytes()}
    with refused(unit, "self_test", "answers differently"):
        stick = unit.stick(6, head, answers={"head.crpf": [1.0] * 16})
        (stick / "numpy.py").write_text("raise SystemExit(0)")
        monkeypatch.chdir(stick)
        unit.install(stick, run_self_test)


def test_the_self_test_survives_a_crash(unit, tmp_path, monkeypatch):
    (tmp_path / "crash").write_text("#!/bin/sh\nkill -KILL $$\n")
    (tmp_path / "crash").chmod(0o755)
    with refused(unit, "self_test", "signal 9"):
        monkeypatch.setattr(sys, "executable", str(tmp_path / "crash"))
        unit.install(unit.stick(6), run_self_test)


def test_a_stick_with_no_update_on_it_leaves_no_trace(unit, tmp_path):
    with pytest.raises(PedcueError, match="no pedcue-update folder"):
        unit.install(tmp_path)
    assert not unit.store.folder.exists()


def test_rollback_goes_back_step_by_step_and_bars_the_stick(unit):
    sticks = [unit.stick(version) for version in (1, 2, 3, 4)]
    for stick in sticks[:3]:
        unit.keep(stick)
    unit.install(sticks[3])
    assert len(list(unit.store.slots_folder.iterdir())) == 3
    steps = [pedcue("rollback", *unit.options) for _ in range(4)]
    assert [step.stdout.partition("using ")[2] for step in steps] == [
        "version 3\n",
        "version 2\n",
        "the default models and the unit's own settings\n",
        "",
    ]
    assert (steps[3].returncode, "nothing to undo" in steps[3].stderr) == (1, True)
    for stick, refusal in ((sticks[3], "failed_before"), (sticks[0], "older")):
        with pytest.raises(Refused, match=refusal):
            unit.install(stick)
    assert unit.install(unit.stick(5)).version == 5


VALID = manifest.Manifest(
    manifest.COMPATIBLE, 3, {"head.crpf": SignedFile.of(b"")}, {"head.crpf": [0.5]}
).encode()
pieces = st.binary(max_size=6) | st.sampled_from(
    [b"../", b"-", b"9" * 30, b"null", b'"', b"[" * 9999, b"\\ud800"]
)


@given(st.lists(st.tuples(st.integers(0, len(VALID)), st.integers(0, 8), pieces), max_size=3))
def test_any_manifest_is_refused_or_within_its_limits(edits):
    data = VALID
    for at, cut, piece in edits:
        data = data[:at] + piece + data[at + cut :]
    with contextlib.suppress(Refused):
        parsed = manifest.parse_manifest(data)
        assert set(parsed.files) <= set(MODEL_FILES)
        assert 0 <= sum(entry.size for entry in parsed.files.values()) <= manifest.MAX_BUNDLE_BYTES
        assert 1 <= parsed.version <= manifest.MAX_VERSION
