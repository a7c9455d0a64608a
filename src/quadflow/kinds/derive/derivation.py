"""What the parts of one derive run share: its inputs, its output, and what the last run recorded."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import polars as pl

from quadflow.core.hashing import content_sum, fingerprint
from quadflow.core.messages import listing
from quadflow.datasets.version import DataFile, Quads
from quadflow.datasets.writer import Part
from quadflow.kinds.derive.omissions import Omissions
from quadflow.kinds.derive.output import Output
from quadflow.kinds.derive.spec import FULL, DeriveSpec
from quadflow.runtime.changes import Inputs, Predicates, refuse_if_large
from quadflow.runtime.context import Context
from quadflow.sparql.change import RecomputeError
from quadflow.sparql.notation import Notation

ATTACHMENTS = "_files"


class InferenceRecord(msgspec.Struct):
    """What an inference leaves for the next to go on from."""

    predicates: list[str] | None  # Those that it depends on. None stands for all.
    axioms: str | None  # The attachment with those that its rules were compiled from, unless they cannot be reused.
    hidden: dict[str, DataFile]  # The attachments with the triples that it inferred and left out.


class Record(Omissions, omit_defaults=True):
    """The details of a part."""

    failures: str | None = None  # The attachment with all the rejects.
    inference: InferenceRecord | None = None  # With the first of the parts that are inferred together.


@dataclass
class Derivation:
    context: Context[DeriveSpec]
    parts: list[Part] = field(default_factory=list)  # Those that this run has built.

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.context)

    @cached_property
    def output(self) -> Output:
        base, graph = self.context.build.base, self.context.spec.model.graph
        return Output(base, dict(base.parts.select("part", "files").iter_rows()), graph and f"<{graph}>")

    @cached_property
    def records(self) -> dict[str, Record]:
        return self.context.build.details(Record)

    @cached_property
    def fingerprints(self) -> dict[str, str | None]:
        return self.context.build.fingerprints()

    @cached_property
    def show(self) -> Notation:
        return Notation(self.context.spec.model.all_prefixes)

    def is_fresh(self, part: str, fingerprint: str) -> bool:
        return self.fingerprints.get(part) == fingerprint and not self.context.parameter(FULL)

    def before(self, part: str, definition: object, predicates: Predicates) -> list[Quads]:
        """The datasets that a part was built from, if it may be worth working from their change."""
        if self.context.parameter(FULL):
            raise RecomputeError(f"the run has `{FULL.name}`")
        if part not in self.fingerprints:
            raise RecomputeError("it is new")
        before = self.inputs.before(self.fingerprints[part], definition, predicates)
        refuse_if_large(before, self.inputs.now, predicates)
        return before

    def note_recomputing(self, parts: Iterable[str], reason: RecomputeError) -> None:
        if known := [part for part in parts if part in self.fingerprints]:
            self.context.progress.note(f"Computing all of {listing(known)} again, as {reason}.")

    def attach(self, rows: pl.DataFrame) -> str:
        """The name depends only on the rows, so that a run with the same result has nothing to commit."""
        name = f"{ATTACHMENTS}/{fingerprint(rows.columns, content_sum(rows))}.parquet"
        self.context.build.dataset.storage.put_frame(name, rows)
        return name

    def attachment(self, name: str) -> pl.DataFrame:
        return self.context.build.dataset.storage.get_frame(name)
