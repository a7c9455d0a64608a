"""The parts that are inferred together: what the ontologies imply, and the results of recursive queries."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial

import msgspec
import polars as pl

from quadflow.core.messages import count
from quadflow.datasets.version import Version, stored_names
from quadflow.datasets.writer import Part
from quadflow.inference.maintenance import NO_ROWS, Amended, amend
from quadflow.inference.reasoner import HIDDEN, infer
from quadflow.inference.rules import Statement
from quadflow.kinds.derive.construct import construct, record_of, revise
from quadflow.kinds.derive.derivation import ATTACHMENTS, Derivation, InferenceRecord, Record
from quadflow.kinds.derive.output import Output
from quadflow.kinds.derive.queries import rule_of
from quadflow.runtime.changes import change_between, trying_the_change
from quadflow.sparql.algebra import Query
from quadflow.sparql.change import NO_TRIPLES, Change, LargeChangeError, RecomputeError
from quadflow.sparql.engine.sources import Source

INFERRED = "inferred"


@dataclass(frozen=True)
class Inference:
    """Its outcome, for the spec's other parts, which read it. The defaults are those of a spec that infers nothing."""

    definition: object = None
    predicates: frozenset[str] | None = frozenset()
    source: Source | None = None
    recomputed: RecomputeError | None = None  # Why, if it was, so that nothing is known of how it changed.

    def including(self, change: Change) -> Change:
        """The change of the datasets together with that of the inferred triples."""
        if not isinstance(self.source, Amended):
            return change
        return Change(
            [*change.before, Amended(self.source.stored, NO_ROWS, NO_ROWS)],
            [*change.after, self.source],
            pl.concat([change.added, self.source.added.drop("part")]),
            pl.concat([change.removed, self.source.dropped.drop("part")]),
            change.most,
        )


class Inferrer:
    def __init__(self, derivation: Derivation, queries: Mapping[str, Query], definition: object) -> None:
        self._derivation, self._queries, self._definition = derivation, queries, definition
        self._context, self._profile = derivation.context, derivation.context.spec.model.infer
        self._rules = [rule_of(name, query) for name, query in queries.items()]
        self.parts = [*([INFERRED] if self._profile else []), *queries]
        self._last = derivation.records.get(self.parts[0], Record()).inference

    def run(self, stack: ExitStack) -> Inference:
        """The result's source lasts as long as the stack."""
        derivation, last = self._derivation, self._last
        predicates = None if last is None or last.predicates is None else frozenset(last.predicates)
        if last:
            fingerprint = derivation.inputs.fingerprint(self._definition, predicates)
            if all(derivation.is_fresh(part, fingerprint) for part in self.parts):
                return Inference(self._definition, predicates, Amended(self._stored, NO_ROWS, NO_ROWS))
        try:
            with trying_the_change():
                return self._from_the_change(predicates)
        except RecomputeError as reason:
            derivation.note_recomputing(self.parts, reason)
            return self._whole(stack, reason)

    def _from_the_change(self, predicates: frozenset[str] | None) -> Inference:
        derivation, last = self._derivation, self._last
        before = derivation.before(self.parts[0], self._definition, predicates)
        if last is None or last.axioms is None:
            raise RecomputeError("its ontology is completed by its queries")
        if self._hidden.stored(HIDDEN).damaged_files:
            raise RecomputeError("a file that it would go on from is missing or damaged")
        change = change_between(before, derivation.inputs.now, predicates)
        axioms = [Statement(*row) for row in derivation.attachment(last.axioms).iter_rows()]
        stored = {**self._stored, HIDDEN: self._hidden.stored(HIDDEN)}
        amended = amend(stored, change, self._profile, axioms, self._rules, INFERRED)
        inference = Inference(self._definition, predicates, visible := amended.visible())
        whole = inference.including(change)
        failures = {part: revise(query, whole).all_failures(derivation, part) for part, query in self._queries.items()}
        for part in stored:
            output = self._hidden if part == HIDDEN else derivation.output
            output.patch(part, amended.dropped.filter(part=part), amended.added.filter(part=part))
        records = {INFERRED: msgspec.structs.replace(derivation.records[INFERRED])} if self._profile else {}
        for part, query in self._queries.items():
            is_empty = partial(_makes_nothing, query, whole)
            records[part] = record_of(derivation, part, query, failures[part], whole.after, is_empty)
        self._stage(records, predicates, last.axioms)
        self._context.progress.note(
            f"Inferred from the change: {count(visible.added.height, 'triple')} came, {visible.dropped.height:,} went."
        )
        return inference

    def _whole(self, stack: ExitStack, reason: RecomputeError) -> Inference:
        derivation, context = self._derivation, self._context
        inferred = stack.enter_context(
            infer(
                derivation.inputs.now,
                self._profile,
                self._rules,
                show=derivation.show,
                progress=context.progress,
                scope=context.spec.name,
                max_rounds=context.spec.model.max_rounds,
            )
        )
        source, records = inferred.source(), dict[str, Record]()
        for part, query in self._queries.items():
            sample, sources = inferred.sample_of(part), [*derivation.inputs.now, source]
            records[part] = record_of(derivation, part, query, sample.failures, sources, sample.frame.is_empty)
            if sample.frame.is_empty() and not records[part].absent_predicates:
                context.progress.note(f"{part} makes no triples.")
        if self._profile:
            for axiom in inferred.outside:
                context.progress.note(f"Outside `infer: {self._profile}`, so applied in part or not at all: {axiom}")
            records[INFERRED] = Record.of_axioms(self._profile, inferred.outside)
        compare = not isinstance(reason, LargeChangeError)
        derivation.output.rewrite(self.parts, partial(inferred.frames, INFERRED), compare=compare)
        self._hidden.rewrite([HIDDEN], inferred.hidden, compare=compare)
        axioms = None
        if inferred.axioms is not None:
            axioms = derivation.attach(pl.DataFrame(inferred.axioms, NO_TRIPLES.schema, orient="row"))
        self._stage(records, inferred.predicates, axioms)
        return Inference(self._definition, inferred.predicates, source, reason)

    def _stage(self, records: dict[str, Record], predicates: frozenset[str] | None, axioms: str | None) -> None:
        staged = self._hidden.finish([Part(HIDDEN)])
        known = self._hidden.stored(HIDDEN).files | staged.files
        hidden = {path: known[path] for path in staged.parts["files"][0]}
        records[self.parts[0]].inference = InferenceRecord(
            None if predicates is None else sorted(predicates), axioms, hidden
        )
        shared = [axioms, *(f"{ATTACHMENTS}/{name}" for name in stored_names(hidden))]
        fingerprint = self._derivation.inputs.fingerprint(self._definition, predicates)
        for part, record in records.items():
            attachments = filter(None, [record.failures, *(shared if record.inference else ())])
            self._derivation.parts.append(Part(part, fingerprint, record, sorted(attachments)))

    @cached_property
    def _stored(self) -> dict[str, Source]:
        return {part: self._derivation.output.stored(part) for part in self.parts}

    @cached_property
    def _hidden(self) -> Output:
        """Files like a dataset's, among the attachments."""
        files, base = self._last.hidden if self._last else {}, self._context.build.base
        return Output(Version(base.name, base.storage / ATTACHMENTS, files=files), {HIDDEN: list(files)}, None)


def _makes_nothing(query: Query, change: Change) -> bool:
    return construct(query, change.after, "").frame.is_empty()
