"""The making of a dataset's next version: one base version, staged parts, and one commit."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import msgspec

from quadflow.core import hashing
from quadflow.core.messages import count
from quadflow.core.storage import Storage
from quadflow.datasets.commit import commit, merged_parts, without_damaged
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.version import Version, details_in
from quadflow.datasets.writer import PartWriter, Staged
from quadflow.runtime.guard import GUARDED_QUADS, Guard
from quadflow.runtime.held import note_held
from quadflow.runtime.kind import Kind
from quadflow.runtime.start import RunStart, still_staged
from quadflow.runtime.state import as_seen_by
from quadflow.specs.plan import Outcome, Status

T = TypeVar("T")
_MOST_HELD_SHOWN = 50


@dataclass
class Build:
    """Steps get it as `context.build`."""

    kind: Kind
    start: RunStart
    run_id: str
    storage: Storage
    dataset: Dataset
    stored: Version  # The version that the run started from.
    staging: Storage
    guard: Guard
    counts: Counter[str]

    @cached_property
    def base(self) -> Version:
        """The version that the run started from, as the kind sees it."""
        return as_seen_by(self.kind, self.stored)

    def fingerprint(self, *inputs: object) -> str:
        """A fingerprint for deciding what to build again.

        Beside the inputs, it changes with the kind's engine, the spec's name and each repair of damaged files.
        So it is no key for state that has to outlast those.
        """
        repairs = self.stored.repairs + self.start.is_repair
        return hashing.fingerprint(self.kind.name, self.kind.engine, self.dataset.name, repairs, *inputs)

    def fingerprints(self) -> dict[str, str | None]:
        """The fingerprint of each part that the dataset has."""
        return dict(self.base.parts.select("part", "fingerprint").iter_rows())

    def details(self, details_type: type[T]) -> dict[str, T]:
        """What the kind recorded about each part that the dataset has."""
        return details_in(self.base.parts, details_type)

    def writer(self) -> PartWriter:
        return PartWriter(self.dataset.storage)

    def staged(self, names: Iterable[str]) -> Staged:
        """The parts that earlier steps saved to staging under these names."""
        with still_staged():
            return Staged.combine(Staged.load(self.staging, name) for name in names)

    def finish(
        self,
        staged: Staged | None = None,
        removed: Collection[str] = (),
        state: msgspec.Struct | None = None,
        *,
        meant_to_go: int = 0,
        wakes_readers: bool = False,
    ) -> Outcome:
        """Commit the staged parts in place of their old selves, unless the dataset would shrink too much.

        Without `state`, the base's is kept. `meant_to_go` is the number of quads that a person asked to remove.
        With `wakes_readers`, the version counts as changed even if its quads are not, for state that other kinds read.
        """
        staged = staged or Staged.nothing()
        base = without_damaged(self.base) if self.start.is_repair else self.base
        parts = merged_parts(base, staged, removed)
        before, after = self.stored.size, int(parts["quads"].sum())
        self.guard.check(
            f"The dataset {self.dataset.name!r}",
            before - meant_to_go,
            after,
            "quads",
            guarded_from=GUARDED_QUADS,
            made_from=self.start.inputs,
        )
        is_loss_meant = 0 < before - after <= meant_to_go
        written = sum(file.rows for file in staged.files.values())
        built = staged.parts["held"].null_count()
        self.counts.update({"parts built": built, "parts removed": len(removed), "quads written": written})
        version = commit(
            self.dataset,
            replace(base, data_id="") if wakes_readers else base,
            self._run,
            staged,
            removed,
            None if state is None else msgspec.json.decode(msgspec.json.encode(state)),
            {name: read.number for name, read in self.start.inputs.items()},
            is_confirmed=self.guard.is_allowed or bool(self.guard.confirmed_inputs) or is_loss_meant,
        )
        return self._close(version)

    def settled(self) -> Outcome | None:
        """The outcome, if there is nothing left to commit: the dataset is restored, or this run's commit has landed."""
        if self.stored.restored is not None:
            release = f"quadflow restore {self.dataset.name} --release"
            return self._outcome(self.stored, f"stays at restored version {self.stored.restored} until `{release}`")
        landed = self.dataset.committed_by(self._run, self.stored.number)
        return self._close(landed) if landed else None

    @property
    def _run(self) -> str:
        return f"{self.run_id} {self.start.id}"

    def _close(self, version: Version) -> Outcome:
        self.staging.clear()
        note_held(self.storage, self.dataset.name, self.start.spec_digest if version.held else None)
        if version.number != self.stored.number:
            self.dataset.drop_displaced()
        size = f"{count(version.size, 'quad')} in {count(version.parts.height, 'part')}"
        return self._outcome(version, f"version {version.number}, {size}")

    def _outcome(self, version: Version, summary: str) -> Outcome:
        changed = Status.UNCHANGED if version.data_id == self.stored.data_id else Status.COMMITTED
        return Outcome(
            status=Status.HELD if version.held else changed,
            summary=summary,
            version=version.number,
            data_id=version.data_id,
            held=_held_lines(version.held),
        )


def _held_lines(held: dict[str, str]) -> list[str]:
    lines = [f"{part}: {reason}" for part, reason in held.items()]
    return lines if len(lines) <= _MOST_HELD_SHOWN else [*lines[:_MOST_HELD_SHOWN], f"... {len(lines):,} in all"]
