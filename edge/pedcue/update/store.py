"""The state folder: `state.json`, replaced whole, and one folder for each slot that it names."""

import contextlib
import fcntl
import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from pedcue.errors import PedcueError
from pedcue.messages import UpdateOutcome
from pedcue.storage.durable import replace_whole
from pedcue.update.manifest import MANIFEST, SETTINGS, SignedFile, parse_manifest
from pedcue.update.state import Slot, State

log = logging.getLogger(__name__)

_NOTICE_BYTES = 2048
_DETAIL_CHARACTERS = 300


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.slots_folder = self.folder / "slots"
        self._state_file = self.folder / "state.json"
        self._notice_file = self.folder / "refusal"
        self._warned = False

    def read(self) -> State:
        try:
            return msgspec.json.decode(self._state_file.read_bytes(), type=State)
        except FileNotFoundError:
            return State()
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            # A damaged file must not stop the cues, or later updates.
            if not self._warned:
                log.warning(
                    "%s cannot be read (%s); using the default models", self._state_file, error
                )
                self._warned = True
            return State()

    @contextmanager
    def edit(self) -> Iterator[State]:
        """What the block changes is written in one atomic step, unless it raises."""
        with self.lock("state"):
            state = self.read()
            before = msgspec.structs.replace(state)
            yield state
            if state != before:
                replace_whole(self._state_file, msgspec.json.encode(state))
            if state.outcome != before.outcome:
                self.post_refusal(None)

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[None]:
        fd = os.open(self.folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield
        finally:
            os.close(fd)

    def path_of(self, slot: Slot) -> Path:
        return self.slots_folder / f"{slot.version}-{slot.digest[:12]}"

    def models_of(self, slot: Slot | None) -> tuple[Path | None, int]:
        """The folder and version of a slot's models. None and 0 stand for the default ones."""
        source = slot and slot.source_of("models")
        return (self.path_of(source), source.version) if source else (None, 0)

    def settings_of(self, slot: Slot | None) -> tuple[Path | None, int]:
        """The file and version of a slot's signed settings. None and 0 if it has none."""
        source = slot and slot.source_of("settings")
        return (self.path_of(source) / SETTINGS, source.version) if source else (None, 0)

    def newest_settings(self) -> Path | None:
        """The signed settings that the service would start with."""
        return self.settings_of(next(iter(self.read().slots), None))[0]

    def check(self, slot: Slot) -> None:
        """Raises unless the slot and its base hold exactly the files that were signed."""
        if slot.base:
            self.check(slot.base)
        folder = self.path_of(slot)
        signed = (folder / MANIFEST).read_bytes()
        if hashlib.sha256(signed).hexdigest() != slot.digest:
            raise PedcueError(f"{folder / MANIFEST}: damaged on the disk")
        for name, entry in parse_manifest(signed).files.items():
            if SignedFile.of((folder / name).read_bytes()) != entry:
                raise PedcueError(f"{folder / name}: damaged on the disk")

    def remove_unused_slots(self) -> None:
        used = {
            self.path_of(each) for slot in self.read().slots for each in (slot, slot.base) if each
        }
        for folder in set(self.slots_folder.iterdir()) - used:
            shutil.rmtree(folder, ignore_errors=True)

    def post_refusal(self, outcome: UpdateOutcome | None) -> None:
        """Overwrites a file of fixed size in place, which works even on a full disk."""
        if outcome:
            outcome = msgspec.structs.replace(outcome, detail=outcome.detail[:_DETAIL_CHARACTERS])
        with contextlib.suppress(OSError, UnicodeEncodeError):
            self._notice_file.touch()
            with self._notice_file.open("r+b") as file:
                file.write(msgspec.json.encode(outcome).ljust(_NOTICE_BYTES))

    def outcome(self) -> UpdateOutcome | None:
        """What became of the latest update."""
        try:
            return msgspec.json.decode(self._notice_file.read_bytes(), type=UpdateOutcome)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return self.read().outcome

    def become_owner(self) -> None:
        """Under sudo, switches to the service's user, so that it can change the files later."""
        if os.geteuid() == 0 and self.folder.exists() and (owner := self.folder.stat()).st_uid:
            os.setgroups([])
            os.setgid(owner.st_gid)
            os.setuid(owner.st_uid)
