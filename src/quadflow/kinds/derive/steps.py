"""The one step of a derive run. Each query is a part, and so are the inferred triples and the autocomplete index.

A part whose predicates did not change is left alone. Others are worked out from the change where that is sound and
quicker, and are otherwise computed whole.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import polars as pl

from quadflow.core.messages import count
from quadflow.datasets.version import Quads
from quadflow.datasets.writer import FILE_ROWS, Part
from quadflow.kinds.derive.autocomplete import index_rows, indexed_predicates
from quadflow.kinds.derive.construct import construct, record_of, revise, subject_variables
from quadflow.kinds.derive.derivation import Derivation, Record
from quadflow.kinds.derive.inferring import Inference, Inferrer
from quadflow.kinds.derive.queries import part_name, query_text
from quadflow.kinds.derive.spec import Autocomplete, DeriveSpec
from quadflow.runtime.changes import change_between, trying_the_change
from quadflow.runtime.context import Context
from quadflow.sparql.algebra import Query
from quadflow.sparql.change import LargeChangeError, RecomputeError
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.parser import parse
from quadflow.specs.plan import Outcome

_AUTOCOMPLETE = "autocomplete"


@room_to_recurse()
def derive(context: Context[DeriveSpec]) -> Outcome:
    spec, derivation = context.spec.model, Derivation(context)
    texts = {
        part_name(query, position): query_text(query, context.settings.project)
        for position, query in enumerate(spec.query)
    }
    queries = {name: parse(text, spec.all_prefixes) for name, text in texts.items()}
    prefixes, names = sorted(spec.prefixes.items()), set(texts)
    with ExitStack() as stack:
        inference = Inference()
        if spec.infer or spec.recursive:
            definition = [spec.graph, spec.infer, prefixes, list(texts.items()) if spec.recursive else None]
            inferrer = Inferrer(derivation, queries if spec.recursive else {}, definition)
            inference = inferrer.run(stack)
            names.update(inferrer.parts)
        for name, query in queries.items() if not spec.recursive else ():
            _Reader.of(derivation, inference, name, [texts[name], prefixes], query.predicates).query(query)
        if index := spec.autocomplete:
            indexed = [index.properties, index.cls]
            _Reader.of(derivation, inference, _AUTOCOMPLETE, indexed, indexed_predicates(index)).index(index)
            names.add(_AUTOCOMPLETE)
    staged = derivation.output.finish(derivation.parts)
    return context.build.finish(staged, sorted(derivation.fingerprints.keys() - names))


@dataclass(frozen=True)
class _Reader:
    """A part that reads the datasets and what is inferred from them."""

    derivation: Derivation
    inference: Inference
    part: str
    definition: object
    predicates: frozenset[str] | None
    fingerprint: str

    @classmethod
    def of(
        cls, derivation: Derivation, inference: Inference, part: str, text: object, read: frozenset[str] | None
    ) -> "_Reader":
        definition = [text, derivation.context.spec.model.graph, inference.definition]
        predicates = None if read is None or inference.predicates is None else read | inference.predicates
        fingerprint = derivation.inputs.fingerprint(definition, predicates)
        return cls(derivation, inference, part, definition, predicates, fingerprint)

    def query(self, query: Query) -> None:
        derivation, context = self.derivation, self.derivation.context
        if derivation.is_fresh(self.part, self.fingerprint):
            return
        try:
            with trying_the_change():
                failures, size = self._from_the_change(query)
        except RecomputeError as reason:
            derivation.note_recomputing([self.part], reason)
            result = construct(query, self._sources, f"{context.spec.name}/{self.part}")
            self._rewrite(result.frame, reason)
            failures, size = result.failures, result.frame.height
        record = record_of(derivation, self.part, query, failures, self._sources, lambda: not size)
        if not size and not record.absent_predicates:
            context.progress.note(f"{self.part} makes no triples.")
        derivation.parts.append(Part(self.part, self.fingerprint, record, [record.failures] if record.failures else []))

    def index(self, index: Autocomplete) -> None:
        derivation = self.derivation
        if derivation.is_fresh(self.part, self.fingerprint):
            return
        try:
            self._before()
            raise RecomputeError("an index is built whole")
        except RecomputeError as reason:
            derivation.note_recomputing([self.part], reason)
            self._rewrite(pl.concat(index_rows(index, self._sources, derivation.context.progress)), reason)
        derivation.parts.append(Part(self.part, self.fingerprint, Record()))

    @property
    def _sources(self) -> Sequence[Source]:
        return [*self.derivation.inputs.now, *([self.inference.source] if self.inference.source else [])]

    def _before(self) -> list[Quads]:
        if self.inference.recomputed:
            raise type(self.inference.recomputed)("it reads what was inferred again")
        return self.derivation.before(self.part, self.definition, self.predicates)

    def _from_the_change(self, query: Query) -> tuple[pl.DataFrame, int]:
        """Returns the part's failures and size."""
        derivation, before = self.derivation, self._before()
        subject_variables(query)  # It may spare finding the change.
        change = change_between(before, derivation.inputs.now, query.predicates)
        revision = revise(query, self.inference.including(change))
        failures = revision.all_failures(derivation, self.part)
        size = derivation.output.replace_about(self.part, revision.subjects, revision.triples)
        subjects = count(len(revision.subjects), "subject")
        derivation.context.progress.note(f"Derived {self.part} from the change, for {subjects}.")
        return failures, size

    def _rewrite(self, triples: pl.DataFrame, reason: RecomputeError) -> None:
        rows, compare = triples.with_columns(part=pl.lit(self.part)), not isinstance(reason, LargeChangeError)
        self.derivation.output.rewrite([self.part], lambda: rows.iter_slices(FILE_ROWS), compare=compare)
