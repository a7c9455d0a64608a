"""The triples and rejects of a CONSTRUCT query: all of them, or those about the subjects that a change can reach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.inference.rules import is_blank
from quadflow.kinds.derive.derivation import Derivation, Record
from quadflow.rdf.canonical import relabelled
from quadflow.rdf.files import blank_prefix
from quadflow.sparql.algebra import Query, Variable
from quadflow.sparql.change import NO_TRIPLES, Change, RecomputeError
from quadflow.sparql.engine.answers import NO_FAILURES, Triples, answer
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.keys import distinct
from quadflow.sparql.reach import Reach, refuse_unrepeatable, union_of


@dataclass(frozen=True)
class Revision:
    """All that a query now makes about some subjects. What it makes about others is as it was."""

    subjects: pl.Series
    triples: pl.DataFrame
    failures: pl.DataFrame

    def all_failures(self, derivation: Derivation, part: str) -> pl.DataFrame:
        name = derivation.records[part].failures
        earlier = derivation.attachment(name) if name else NO_FAILURES
        is_revised = pl.col("subject").is_in(self.subjects.implode()).fill_null(False)
        return pl.concat([earlier.filter(~is_revised), self.failures])


def construct(query: Query, sources: Sequence[Source], scope: str) -> Triples:
    """`scope` sets the labels of new blank nodes apart from those of other parts."""
    result = answer(query, sources, notes_failures=True)
    assert isinstance(result, Triples)
    return Triples(relabelled(result.frame, result.blank_prefix, blank_prefix(scope)), failures=result.failures)


def subject_variables(query: Query) -> list[str]:
    """Raises `RecomputeError` unless the query can be answered subject by subject."""
    refuse_unrepeatable(query.pattern)
    if _makes_blank_nodes(query):
        raise RecomputeError("it makes blank nodes")
    if not all(isinstance(triple.subject, Variable) for triple in query.template):
        raise RecomputeError("its template has a fixed subject")
    return _subjects(query)


def revise(query: Query, change: Change) -> Revision:
    names, reach = subject_variables(query), Reach(change.touched, change.either, change.most)
    subjects = union_of(reach.values(query.pattern, name) for name in names)
    triples, failures = [NO_TRIPLES], [NO_FAILURES]
    for name in names if len(subjects) else ():
        result = answer(query, change.after, notes_failures=True, among={name: subjects})
        assert isinstance(result, Triples)
        triples.append(result.frame.filter(pl.col("s").is_in(subjects.implode())))
        failures.append(result.failures.filter(pl.col("subject").is_in(subjects.implode())))
    return Revision(subjects, distinct(pl.concat(triples)), pl.concat(failures))


def record_of(
    derivation: Derivation,
    part: str,
    query: Query,
    failures: pl.DataFrame,
    sources: Sequence[Source],
    is_empty: Callable[[], bool],
) -> Record:
    """What a query left out, which also goes to the log."""
    if all(isinstance(triple.subject, Variable) for triple in query.template) and not _makes_blank_nodes(query):
        # How often the engine meets an error depends on its plan. And without a subject, no triple was lost.
        has_lost = pl.col("subject").is_not_null() | pl.col("variable").is_in(_subjects(query))
        failures = failures.filter(has_lost).unique()
    absent = (query.predicates or frozenset()).difference(*(source.predicates for source in sources))
    record = Record.of(failures, absent if absent and is_empty() else (), derivation.show)
    record.failures = derivation.attach(failures) if failures.height else None
    for notice in record.notices(part):
        derivation.context.progress.note(notice.text)
    return record


def _subjects(query: Query) -> list[str]:
    return list(dict.fromkeys(triple.subject.name for triple in query.template if isinstance(triple.subject, Variable)))


def _makes_blank_nodes(query: Query) -> bool:
    return any(is_blank(end) for triple in query.template for end in (triple.subject, triple.object))
