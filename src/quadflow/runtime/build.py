"""The frame around every run that writes a dataset: one base version, staging, and one commit."""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from quadflow.core.messages import count, listing
from quadflow.core.storage import Storage
from quadflow.datasets.commit import commit, merged_parts
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.version import Quads, Version, held_in, number_of
from quadflow.datasets.writer import PartWriter, Staged
from quadflow.runtime.context import Context
from quadflow.runtime.held import note_waiting
from quadflow.runtime.stops import spec_edited, still_staged
from quadflow.specs.plan import Outcome, Status
from quadflow.specs.spec import SpecModel

_MOST_HELD_SHOWN = 50


def fingerprint(*ingredients: object) -> str:
    """A digest of values whose `repr` says all about them."""
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32]


@dataclass
class Build:
    """The first step calls `begin` and returns `ticket` under "build"; later steps call `resume`."""

    context: Context[SpecModel]
    id: str
    stamp: str
    base_number: int
    inputs: dict[str, int | None]  # The version of each dataset read, fixed for the whole run.

    @classmethod
    def begin(cls, context: Context[SpecModel]) -> "Build":
        base = context.catalog.dataset(context.spec.name).current()
        inputs = {name: number_of(context.catalog.read(name)) for name in context.spec.plan.reads}
        # A cleared Airflow run keeps its run id but starts from a new base, so it needs staging of its own.
        build = cls(context, secrets.token_hex(6), context.spec.stamp(context.settings.project), base.number, inputs)
        build.base = base
        return build

    @classmethod
    def resume(cls, context: Context[SpecModel]) -> "Build":
        return cls(context, **context.results[context.spec.plan.steps[0].name]["build"])

    @property
    def ticket(self) -> dict[str, Any]:
        return {"id": self.id, "stamp": self.stamp, "base_number": self.base_number, "inputs": self.inputs}

    @cached_property
    def dataset(self) -> Dataset:
        return self.context.catalog.dataset(self.context.spec.name)

    @cached_property
    def base(self) -> Version:
        return self.dataset.at(self.base_number)

    @cached_property
    def staging(self) -> Storage:
        return self.context.staging / self.id

    def read(self, name: str) -> Quads:
        return self.context.catalog.read(name, self.inputs[name])

    def writer(self) -> PartWriter:
        return PartWriter(self.dataset.storage)

    def staged(self, names: Iterable[str]) -> Staged:
        with still_staged():
            return Staged.combine(Staged.load(self.staging, name) for name in names)

    def staged_json(self, name: str) -> Any:
        with still_staged():
            return json.loads(self.staging.get(name))

    def staged_frame(self, name: str) -> pl.DataFrame:
        with still_staged():
            return self.staging.get_frame(name)

    def refuse_if_edited(self) -> None:
        if self.context.spec.stamp(self.context.settings.project) != self.stamp:
            raise spec_edited()

    def settled(self) -> Outcome | None:
        """The outcome, if there is nothing left to commit: the dataset is restored, or this run's commit has landed."""
        if self.base.restored is not None:
            release = f"quadflow restore {self.dataset.name} --release"
            return self._outcome(self.base, f"held at restored version {self.base.restored} until `{release}`")
        landed = self.dataset.committed_by(self._run, self.base_number)
        return self._close(landed) if landed else None

    def finish(self, staged: Staged, removed: Collection[str] = (), state: dict[str, Any] | None = None) -> Outcome:
        if self.context.dry_run:
            return self._rehearse(staged, removed)
        return self._close(commit(self.dataset, self.base, self._run, staged, removed, state, self.inputs))

    @property
    def _run(self) -> str:
        return f"{self.context.run_id} {self.id}"

    def _close(self, version: Version) -> Outcome:
        self.context.staging.clear(self.id)
        note_waiting(self.context.storage, self.dataset.name, self.stamp if version.held else None)
        if version.number != self.base_number:
            self.dataset.drop_displaced()
        size = f"{count(version.size, 'quad')} in {count(version.parts.height, 'part')}"
        return self._outcome(version, f"version {version.number}, {size}")

    def _outcome(self, version: Version, summary: str) -> Outcome:
        changed = Status.UNCHANGED if version.data_id == self.base.data_id else Status.COMMITTED
        return Outcome(
            status=Status.HELD if version.held else changed,
            summary=summary,
            version=version.number,
            data_id=version.data_id,
            held=_held_lines(version.held),
        )

    def _rehearse(self, staged: Staged, removed: Collection[str]) -> Outcome:
        self.dataset.storage.delete(staged.files)
        self.context.staging.clear(self.id)
        parts = merged_parts(self.base, staged, removed)
        held = held_in(parts)
        built = [name for name in staged.parts["part"] if name not in held]
        actions = [f"{verb} {listing(names)}" for verb, names in [("build", built), ("remove", removed)] if names]
        after = f"{self.base.size:,} quads would become {parts['quads'].sum():,}"
        summary = f"dry run; would {' and '.join(actions)}; {after}" if actions else "dry run; nothing to do"
        return Outcome(status=Status.HELD if held else Status.UNCHANGED, summary=summary, held=_held_lines(held))


def _held_lines(held: dict[str, str]) -> list[str]:
    lines = [f"{part}: {reason}" for part, reason in held.items()]
    return lines if len(lines) <= _MOST_HELD_SHOWN else [*lines[:_MOST_HELD_SHOWN], f"... {len(lines):,} in all"]
