"""Which update runs, which is on trial and which to go back to: rules only, no files."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from pedcue.messages import UpdateOutcome
from pedcue.update.manifest import Refused

_FAILURES_KEPT = 64


Part = Literal["models", "settings"]


class Slot(Struct, frozen=True, omit_defaults=True):
    version: int
    digest: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    """SHA-256 of the manifest, and so of everything in the slot."""
    holds: Literal[Part, "both"] = "models"
    base: "Slot | None" = None
    """The earlier update from which it keeps the part that it does not hold."""

    def source_of(self, part: Part) -> "Slot | None":
        """The slot that has this part's files. None means the default models, or no settings."""
        return self if self.holds in (part, "both") else self.base


class State(Struct):
    """A slot of None stands for the models that came with the program."""

    format: Literal[1] = 1
    trial: Slot | None = None
    current: Slot | None = None
    previous: Slot | None = None
    trial_starts: int = 0
    """The starts on the trial slot that have not ended in an orderly stop."""
    floor: int = 0
    """The highest version that ever passed its trial. Lower ones are refused."""
    failed: tuple[str, ...] = ()
    """The digests of the updates that were rolled back and barred."""
    outcome: UpdateOutcome | None = None

    @property
    def slots(self) -> list[Slot]:
        """In the order in which they are tried."""
        return [slot for slot in (self.trial, self.current, self.previous) if slot]

    def build_on_newest(self, slot: Slot) -> Slot:
        """New settings keep the newest models, and new models the newest settings."""
        if slot.holds == "both" or not self.slots:
            return slot
        base = self.slots[0].source_of("models" if slot.holds == "settings" else "settings")
        return structs.replace(slot, base=base and structs.replace(base, base=None))

    def check_installable(self, slot: Slot) -> None:
        if slot.digest in self.failed:
            raise Refused("failed_before", f"version {slot.version} was rolled back here before")
        newest = max((held.version for held in (self.trial, self.current) if held), default=0)
        if slot.version <= newest or slot.version < self.floor:
            raise Refused(
                "older", f"version {slot.version} is not newer than {max(newest, self.floor)}"
            )

    def begin_trial(self, slot: Slot) -> None:
        self.check_installable(slot)
        self.trial, self.trial_starts = slot, 0
        self.outcome = UpdateOutcome("trial", slot.version)

    def commit(self, slot: Slot) -> None:
        if slot == self.trial:
            self.trial, self.current, self.previous = None, slot, self.current
            self.floor = max(self.floor, slot.version)
            self.outcome = UpdateOutcome("committed", slot.version)

    def roll_back(self, slot: Slot, why: str, *, bar: bool = True) -> None:
        """`bar` refuses this update from now on, or a stick left in would install it again."""
        if slot == self.trial:
            self.trial = None
        elif slot == self.current:
            self.current, self.previous = self.previous, None
        else:
            return
        if bar:
            self.failed = (*self.failed, slot.digest)[-_FAILURES_KEPT:]
        self.outcome = UpdateOutcome("rolled_back", slot.version, detail=why)
