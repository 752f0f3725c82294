"""Interrupts updates: by killing them, and by working out what a power cut would leave."""

import itertools
import os
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from pedcue.update.store import Store

_WRITING_CALLS = ("fsync", "replace", "mkdir", "unlink", "rmdir")


def version_that_would_run(folder):
    """Raises unless the state is readable and every slot that it names is whole."""
    store = Store(folder)
    slots = store.read().slots
    assert slots, "the state is lost"
    for slot in slots:
        store.check(slot)
    return slots[0].version


def kill_updates(unit, files, count, seed=0):
    """Kills `count` updates, each at a random moment of its copy, switch or commit."""
    stick, fresh = unit.stick(2, files), unit.folder / "fresh"
    unit.keep(unit.stick(1, files))
    shutil.copytree(unit.store.folder, fresh)

    def update(kill_after_s=None):
        shutil.rmtree(unit.store.folder)
        shutil.copytree(fresh, unit.store.folder)
        began_s = time.monotonic()
        if (child := os.fork()) == 0:
            try:
                unit.keep(stick)
                os._exit(0)
            finally:
                os._exit(1)
        if kill_after_s is not None:
            time.sleep(kill_after_s)
            os.kill(child, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return code != 0, time.monotonic() - began_s

    chance, outcomes = random.Random(seed), Counter()
    span_s = sorted(update()[1] for _ in range(3))[1]
    while outcomes.total() < count:
        if update(chance.uniform(0, 1.2 * span_s))[0]:
            version = version_that_would_run(unit.store.folder)
            begun = len(list(unit.store.slots_folder.iterdir())) > 1
            outcomes["new" if version == 2 else "old, copy begun" if begun else "old"] += 1
            unit.keep(stick)  # and the same stick, tried again, goes in
            assert version_that_would_run(unit.store.folder) == 2
    return outcomes


class Disk:
    """Follows what has been synced under `root`, and notes what a cut at each write could leave.

    A file keeps only what it held at its last fsync. A folder's list of names is either as at its
    last fsync or as it is now, since the kernel may write it early; every mixture is tried.
    """

    def __init__(self, root):
        self._root = root
        self._held = {}
        self._synced = self._scan()
        self.remains = []

    def close(self):
        for fd in self._held.values():
            os.close(fd)

    def record(self, action):
        """Runs `action`, and gives what a cut just after its end could leave."""
        with ExitStack() as patches:
            for name in _WRITING_CALLS:
                patches.enter_context(mock.patch.object(os, name, self._watched(name)))
            action()
            return self._cut()

    def _watched(self, name):
        call = getattr(os, name)

        def watched(*arguments, **options):
            self._cut()
            call(*arguments, **options)
            if name == "fsync":
                inode = os.fstat(arguments[0]).st_ino
                self._synced[inode] = self._scan()[inode]
            self._cut()

        return watched

    def _scan(self):
        """Every inode: a file's bytes, or a folder's names."""
        found = {}
        for path in [self._root, *self._root.rglob("*")]:
            if (inode := path.stat().st_ino) not in self._held:
                self._held[inode] = os.open(path, os.O_RDONLY)  # so that no number is used twice
            if path.is_dir():
                found[inode] = {e.name: (e.stat().st_ino, e.is_dir()) for e in path.iterdir()}
            else:
                found[inode] = path.read_bytes()
        return found

    def _cut(self):
        now = self._scan()
        unsynced = [
            i for i, held in now.items() if isinstance(held, dict) and held != self._synced.get(i)
        ]
        trees = []
        for early in itertools.product((False, True), repeat=len(unsynced)):
            disk = self._synced | {
                inode: now[inode] for inode in itertools.compress(unsynced, early)
            }
            trees.append(_tree(disk, self._root.stat().st_ino, is_folder=True))
        self.remains += [
            tree for n, tree in enumerate(trees) if tree not in self.remains + trees[:n]
        ]
        return trees


def _tree(disk, inode, is_folder):
    if not is_folder:
        return disk.get(inode, b"")
    return {name: _tree(disk, *entry) for name, entry in disk.get(inode, {}).items()}


def restore(tree, folder: Path):
    folder.mkdir()
    for name, content in tree.items():
        if isinstance(content, dict):
            restore(content, folder / name)
        else:
            (folder / name).write_bytes(content)
    return folder


def cut_every_write(unit):
    """Cuts an update, its commit and its rollback at every write. Counts what would then run."""
    files = {"body.crpf": b"body", "head.crpf": b"head"}
    for version in (1, 2, 3):  # so that there is also an old slot to remove
        unit.keep(unit.stick(version, files))
    stick, copy = unit.stick(4, files), unit.folder / "after-the-cut"

    def change(how):
        with unit.store.edit() as state:
            how(state, state.slots[0])

    def running(tree):
        shutil.rmtree(copy, ignore_errors=True)
        return version_that_would_run(restore(tree, copy))

    disk = Disk(unit.store.folder)
    for action, result in (
        (lambda: unit.install(stick), 4),
        (lambda: change(lambda state, slot: state.commit(slot)), 4),
        (lambda: change(lambda state, slot: state.roll_back(slot, "asked")), 3),
    ):
        assert set(map(running, disk.record(action))) == {result}, "reported done, but not yet safe"
    disk.close()
    return Counter(map(running, disk.remains))
