"""Answering a query, or finding the solutions of a pattern, over the union of some sources."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from quadflow.core.columns import positions, repeated
from quadflow.sparql.algebra import Graphs, Pattern, Query, Term, Triple, Variable
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.engine.cache import Cache
from quadflow.sparql.engine.demand import Demand
from quadflow.sparql.engine.evaluator import Evaluator
from quadflow.sparql.engine.solutions import (
    UNIT,
    as_terms,
    collect,
    column_of,
    failure_column,
    is_among,
    select,
    stack,
    table,
)
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.engine.statements import Statements
from quadflow.sparql.engine.trace import Trace
from quadflow.sparql.functions.column import first_of
from quadflow.sparql.keys import distinct, has_ids
from quadflow.sparql.limits import Memory

_NO_TRIPLES = pl.DataFrame(schema=dict.fromkeys("spo", pl.String))
NO_FAILURES = pl.DataFrame(schema=dict.fromkeys(["subject", "variable", "call"], pl.String))
_TERM_BYTES = 80


@dataclass(frozen=True)
class Rows:
    """The answer to a SELECT: a column of terms for each variable, with null where it is unbound."""

    frame: pl.DataFrame


@dataclass(frozen=True)
class Triples:
    """The answer to a CONSTRUCT or DESCRIBE: distinct rows of s, p and o."""

    frame: pl.DataFrame
    blank_prefix: str = "_:q"  # The labels of the blank nodes that the query made start with this, and are random.
    # If asked for, a row for each solution and variable that an error left without a triple. The call is the function
    # and its arguments, with tabs between them. The subject is that of the missing triple, if it has one.
    failures: pl.DataFrame = field(default_factory=NO_FAILURES.clone)


Answer = Rows | Triples | bool


@room_to_recurse()
def answer(
    query: Query,
    sources: Sequence[Source],
    *,
    cache: Cache | None = None,
    megabytes: int | None = None,
    trace: Trace | None = None,
    notes_failures: bool = False,
    among: Mapping[str, pl.Series] | None = None,
) -> Answer:
    """Raises `LimitError` if the process would outgrow `megabytes`, or by default most of the free memory.

    With `among`, a CONSTRUCT takes only the solutions that bind these variables of its template to some such terms.
    """
    memory = Memory(megabytes)
    statements = Statements(sources, query.graphs, cache, memory)
    evaluator = Evaluator(statements, memory, trace or Trace(), notes_failures=notes_failures)
    match query.form:
        case "ASK":
            return evaluator.solve(query.pattern, Demand(frozenset(), limit=1, ignores_repeats=True)).height > 0
        case "SELECT":
            frame = evaluator.solve(query.pattern, Demand(frozenset(query.pattern.variables)))
            return Rows(_spelled(select(frame, query.pattern.variables), memory))
        case "CONSTRUCT":
            return _construct(query, evaluator, memory, notes_failures, among or {})
    return Triples(_describe(query, evaluator, statements, memory), evaluator.blank_prefix)


@room_to_recurse()
def solutions(
    pattern: Pattern, sources: Sequence[Source], *, seed: pl.DataFrame = UNIT, graphs: Graphs | None = None
) -> pl.DataFrame:
    """A column of terms for each variable of the seed and the pattern.

    The seed has a column of terms for some variables, and no nulls. The pattern is evaluated as if once for each
    distinct row, with those terms put in place of the variables.
    """
    memory = Memory()
    names = list(dict.fromkeys([*seed.columns, *pattern.variables]))
    evaluator = Evaluator(Statements(sources, graphs, None, memory), memory, Trace())
    frame = evaluator.solve(pattern, Demand(frozenset(names), seed=distinct(seed))) if seed.height else seed
    return _spelled(select(frame, names), memory)


def _spelled(frame: pl.DataFrame, memory: Memory) -> pl.DataFrame:
    memory.reserve(frame.height * _TERM_BYTES * sum(map(has_ids, frame)), "the answer")
    return table(map(as_terms, frame), frame.height)


def _construct(
    query: Query, evaluator: Evaluator, memory: Memory, notes_failures: bool, among: Mapping[str, pl.Series]
) -> Triples:
    needed = frozenset[str]().union(*(triple.mentioned for triple in query.template))
    has_blank_nodes = any(_is_blank(term) for triple in query.template for term in _terms(triple))
    frame = evaluator.solve(query.pattern, Demand(needed, known=among, ignores_repeats=not has_blank_nodes))
    for name, terms in among.items():
        frame = frame.filter(is_among(frame[name], terms)) if name in frame.columns else frame.head(0)
    labels: dict[Term, str] = {}
    failures = [NO_FAILURES]

    def filled(term: Term | Variable, rows: pl.DataFrame) -> pl.Series:
        if isinstance(term, Variable):
            return column_of(rows, term.name)
        if _is_blank(term):
            return labels.setdefault(term, evaluator.new_label()) + positions(rows.height).cast(pl.String)
        return repeated(term, rows.height)

    def instances(triple: Triple) -> pl.DataFrame:
        rows = select(frame, sorted(triple.mentioned))
        rows = _spelled(rows if any(map(_is_blank, _terms(triple))) else distinct(rows), memory)
        found = pl.DataFrame({name: filled(term, rows) for name, term in zip("spo", _terms(triple), strict=True)})
        found = found.drop_nulls()
        is_valid = ~found["s"].str.starts_with('"') & found["p"].str.starts_with("<")
        if notes_failures and not is_valid.all():
            misplaced = pl.when(pl.col("s").str.starts_with('"')).then("subject\t" + pl.col("s"))
            call = misplaced.otherwise("predicate\t" + pl.col("p"))
            failures.append(found.filter(~is_valid).select(subject="s", variable=pl.lit(None, pl.String), call=call))
        return found.filter(is_valid)

    triples = stack([_NO_TRIPLES, collect(map(instances, query.template), memory, "the answer")])
    predicates = [triple.predicate for triple in query.template]
    may_repeat = len(predicates) > 1 and len({term for term in predicates if isinstance(term, str)}) < len(predicates)
    for name in sorted(needed):
        if failure_column(name) in frame.columns:
            holders = dict.fromkeys(triple.subject for triple in query.template if name in triple.mentioned)
            named = [as_terms(filled(subject, frame)) for subject in holders if not _is_blank(subject)]
            subjects = first_of([repeated(None, frame.height), *named])
            rows = pl.DataFrame({"subject": subjects, "variable": name, "call": frame[failure_column(name)]})
            failures.append(rows.filter(column_of(frame, name).is_null()).drop_nulls("call"))
    return Triples(distinct(triples) if may_repeat else triples, evaluator.blank_prefix, pl.concat(failures))


def _terms(triple: Triple) -> tuple[Term | Variable, ...]:
    return triple.subject, triple.predicate, triple.object


def _is_blank(term: Term | Variable) -> bool:
    return isinstance(term, str) and term.startswith("_:")


def _describe(query: Query, evaluator: Evaluator, statements: Statements, memory: Memory) -> pl.DataFrame:
    """The statements about some resources, and about the blank nodes that those lead to."""
    names = frozenset(term.name for term in query.described if isinstance(term, Variable))
    found = select(evaluator.solve(query.pattern, Demand(names, ignores_repeats=True)), sorted(names))
    constants = pl.Series([term for term in query.described if isinstance(term, str)], dtype=pl.String)
    subjects = pl.concat([constants, *map(as_terms, found)]).drop_nulls().unique()

    def levels() -> Iterator[pl.DataFrame]:
        seen = frontier = subjects
        yield _NO_TRIPLES
        while len(frontier):
            yield (rows := _spelled(stack(list(statements.matching({"s": frontier}))), memory))
            blank_nodes = rows["o"].filter(rows["o"].str.starts_with("_:")).unique()
            frontier = blank_nodes.filter(~is_among(blank_nodes, seen))
            seen = pl.concat([seen, frontier])

    return collect(levels(), memory, "the answer")
