"""Copies an update from a stick into an unused slot. Only the last, atomic write puts it to use."""

import errno
import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.messages import UpdateOutcome
from pedcue.settings.fleet import read_fleet_settings
from pedcue.storage import durable
from pedcue.update import signatures
from pedcue.update.manifest import (
    MANIFEST,
    MAX_MANIFEST_BYTES,
    SETTINGS,
    SIGNATURE,
    Manifest,
    Refused,
    SignedFile,
    parse_manifest,
)
from pedcue.update.selftest import run_self_test
from pedcue.update.state import Slot
from pedcue.update.stick import Stick
from pedcue.update.store import Store

# Left free, so that the state can still be written when a trial ends.
_RESERVE_BYTES = 1 << 20


def install(
    stick: Stick,
    store: Store,
    key_files: str | Iterable[str],
    self_test: Callable[[Path], None] = run_self_test,
) -> tuple[Slot, bool]:
    """Puts the stick's update on trial, or raises Refused. Gives its slot, and if it is new."""
    slot = None
    try:
        try:
            _prepare(store)
            signed = _read_signed_manifest(stick, key_files)
            manifest = parse_manifest(signed)
            slot = Slot(manifest.version, hashlib.sha256(signed).hexdigest(), manifest.holds)
            with store.lock("install"):
                return _put_on_trial(stick, store, slot, manifest, signed, self_test)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Refused("disk_full", f"no room in {store.folder}") from None
            raise
    except Refused as refused:
        version = slot.version if slot else None
        store.post_refusal(UpdateOutcome("refused", version, refused.refusal, refused.detail))
        raise


def _prepare(store: Store) -> None:
    if why := durable.why_not_lasting(store.folder):
        raise Refused("volatile_state", f"{store.folder} is {why}; the update would not last")
    durable.make_folder(store.slots_folder)


def _read_signed_manifest(stick: Stick, key_files: str | Iterable[str]) -> bytes:
    keys = signatures.read_public_keys(key_files)
    stick.enter_update_folder()
    for name in (MANIFEST, SIGNATURE):
        if not stick.has(name):
            raise Refused("unsigned", f"the update has no {name}")
    signed = stick.read(MANIFEST, MAX_MANIFEST_BYTES)
    if len(signed) > MAX_MANIFEST_BYTES:
        raise Refused("too_large", f"{MANIFEST} may take {MAX_MANIFEST_BYTES >> 10} KB")
    signatures.verify(signed, stick.read(SIGNATURE, signatures.SIGNATURE_BYTES), keys)
    return signed


def _put_on_trial(
    stick: Stick,
    store: Store,
    slot: Slot,
    manifest: Manifest,
    signed: bytes,
    self_test: Callable[[Path], None],
) -> tuple[Slot, bool]:
    state = store.read()
    for held in (state.trial, state.current):
        if held and held.digest == slot.digest:
            store.post_refusal(None)
            return held, False
    state.check_installable(slot)
    store.remove_unused_slots()
    try:
        _copy(stick, manifest, signed, store.path_of(slot))
        try:
            store.check(slot)
        except PedcueError as error:
            raise Refused("altered", str(error)) from None
        if slot.source_of("settings"):
            _check_settings(store.path_of(slot))
        if slot.source_of("models"):
            self_test(store.path_of(slot))
        with store.edit() as state:
            slot = state.build_on_newest(slot)
            state.begin_trial(slot)
    finally:
        store.remove_unused_slots()
    return slot, True


def _check_settings(folder: Path) -> None:
    try:
        read_fleet_settings(folder / SETTINGS)
    except PedcueError as error:
        raise Refused("bad_settings", str(error).replace(f"{folder}/", "")) from None


def _copy(stick: Stick, manifest: Manifest, signed: bytes, folder: Path) -> None:
    needed_bytes = sum(entry.size for entry in manifest.files.values()) + _RESERVE_BYTES
    if shutil.disk_usage(folder.parent).free < needed_bytes:
        raise Refused("disk_full", f"{needed_bytes / 1e6:.1f} MB must be free in {folder.parent}")
    durable.make_folder(folder)
    for name, entry in manifest.files.items():
        data = stick.read(name, entry.size)
        if len(data) < entry.size:
            raise Refused("altered", f"{name} is cut short; was the stick pulled out early?")
        if SignedFile.of(data) != entry:
            raise Refused("altered", f"{name} is not the file that was signed")
        durable.write_synced(folder / name, data)
    durable.write_synced(folder / MANIFEST, signed)
    durable.sync_folder(folder)
