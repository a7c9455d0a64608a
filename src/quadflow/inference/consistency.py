"""Finding inconsistencies, and tracing each back to the stated statements behind it."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.core.messages import count, cut
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.inference.facts import STEP
from quadflow.inference.fixpoint import Fixpoint
from quadflow.inference.ontology import Ontology
from quadflow.inference.rules import Constraint, Relation, Rule, Statement, is_blank, required
from quadflow.sparql.algebra import (
    InversePath,
    Node,
    PathPattern,
    Pattern,
    RepeatedPath,
    Slice,
    Term,
    Triple,
    Variable,
    predicates_of,
    walk,
)
from quadflow.sparql.engine.answers import solutions
from quadflow.sparql.engine.sources import read
from quadflow.sparql.notation import Notation

_MOST_AXIOMS_SHOWN = 3
_MOST_COUNTED = 10_000
_MOST_STATEMENTS_SHOWN = 25
_LONGEST_LINE = 400


class InconsistencyError(DataError):
    """Statements that cannot all be true."""


@dataclass(frozen=True)
class _Origin:
    step: int  # 0 for a stated statement.
    rule: Rule | None


class Checker:
    def __init__(self, fixpoint: Fixpoint, ontology: Ontology, stated: Sequence[Quads], show: Notation) -> None:
        self._facts, self._ontology, self._stated, self._show = fixpoint.facts, ontology, stated, show
        self._rules = {record.number: rule for rule, record in fixpoint.records.items()}

    def check(self, constraints: Sequence[Constraint]) -> None:
        self._facts.load_classes(relation for constraint in constraints for relation in constraint.reads)
        broken = [(constraint, cases) for constraint in constraints if (cases := self._cases(constraint)).height]
        if not broken:
            return
        reports = [self._report(constraint, cases) for constraint, cases in broken[:_MOST_AXIOMS_SHOWN]]
        if others := len(broken) - len(reports):
            reports.append(f"The data also breaks {count(others, 'other axiom')}.")
        raise InconsistencyError("\n".join([*reports, "Mend one of these statements, in its source or its ontology."]))

    def _cases(self, constraint: Constraint) -> pl.DataFrame:
        if not all(map(self._facts.size, required(constraint.body))):
            return pl.DataFrame()
        sources = self._facts.sources(constraint.body, constraint.reads)
        return solutions(Slice(constraint.body, limit=_MOST_COUNTED), sources)

    def _report(self, constraint: Constraint, cases: pl.DataFrame) -> str:
        case = _first(cases)
        terms = [case[term.name] if isinstance(term, Variable) else term for term in constraint.terms]
        written = (cut(self._ontology.written_term(term, self._show), _LONGEST_LINE) for term in terms)
        sentence = constraint.sentence.format(*written)
        lines = [f"Inconsistent: {sentence} ({constraint.name}). That follows from:"]
        premises = [*constraint.axioms, *self._premises(constraint.body, case, self._facts.step + 1)]
        for number, line in enumerate(self._stated_behind(premises)):
            if number == _MOST_STATEMENTS_SHOWN:
                lines.append("  and more")
                break
            lines.append(f"  {line}")
        focus = constraint.terms[0]
        if isinstance(focus, Variable) and (others := cases[focus.name].n_unique() - 1):
            least = "at least " if cases.height == _MOST_COUNTED else ""
            lines.append(f"  The same goes for {least}{count(others, 'other node')}.")
        return "\n".join(lines)

    def _stated_behind(self, statements: Sequence[Statement]) -> Iterator[str]:
        """A line for each stated statement and each query that these statements rest on."""
        pending, seen, queries = deque(statements), set(), set()
        while pending:
            if (statement := pending.popleft()) in seen:
                continue
            seen.add(statement)
            origin = self._origin(statement)
            if origin and origin.rule:
                if origin.rule.is_query and origin.rule not in queries:
                    queries.add(origin.rule)
                    yield f"the rule of {origin.rule.name}"
                pending += [*origin.rule.axioms, *self._derivation(statement, origin.rule, origin.step)]
            elif origin:
                yield f"{cut(self._ontology.written(statement, self._show), _LONGEST_LINE)}  ({self._place(statement)})"

    def _origin(self, statement: Statement) -> _Origin | None:
        """None if the statement does not hold."""
        rows = read(self._facts.rows(Relation.of(statement)).filter(s=statement.subject, o=statement.object).head(1))
        return _Origin(rows["step"][0], self._rules.get(rows["maker"][0])) if rows.height else None

    def _derivation(self, statement: Statement, rule: Rule, step: int) -> list[Statement]:
        """Premises from which the rule made the statement. They are older than it, so no trace runs in a circle."""
        sources = self._facts.sources(rule.body, rule.reads, STEP.lt(step))
        for triple in rule.head:
            pairs = list(zip((triple.subject, triple.predicate, triple.object), statement, strict=True))
            values = {place.name: term for place, term in pairs if isinstance(place, Variable)}
            expected = [values[place.name] if isinstance(place, Variable) else place for place, _ in pairs]
            if all(a == b or (rule.is_query and is_blank(a)) for a, b in zip(expected, statement, strict=True)):
                seed = pl.DataFrame([values]) if values else pl.DataFrame(height=1)
                if (cases := solutions(rule.body, sources, seed=seed)).height:
                    return self._premises(rule.body, _first(cases), step)
        return []

    def _premises(self, body: Pattern, case: Mapping[str, Term], before: int) -> list[Statement]:
        """The statements that a solution of the body matched."""

        def value(term: Term | Variable) -> Term | None:
            return case.get(term.name) if isinstance(term, Variable) else term

        found = []
        for node in walk(body):
            if (
                isinstance(node, Triple | PathPattern)
                and (start := value(node.subject))
                and (end := value(node.object))
            ):
                if isinstance(node, PathPattern):
                    found += self._route(node, start, end, before)
                elif predicate := value(node.predicate):
                    statement = Statement(start, predicate, end)
                    if (origin := self._origin(statement)) and origin.step < before:
                        found.append(statement)
        return found

    def _route(self, pattern: PathPattern, start: Term, end: Term, before: int) -> list[Statement]:
        """A shortest chain of statements between two nodes, along the predicates of a path."""
        predicates = predicates_of(PathPattern(start, pattern.path, end))
        if not predicates or (start == end and not _is_one_or_more(pattern)):
            return []
        edges = self._edges(predicates, before, both_ways=_has_inverse(pattern))
        levels: list[pl.DataFrame] = []
        frontier, reached = pl.Series([start]), pl.Series(dtype=pl.String)
        while not reached.eq(end).any():
            is_next = pl.col("from").is_in(frontier.implode()) & ~pl.col("to").is_in(reached.implode())
            levels.append(edges.filter(is_next).unique("to", keep="first", maintain_order=True))
            if (frontier := levels[-1]["to"]).is_empty():
                return []
            reached = pl.concat([reached, frontier])
        route = []
        for level in reversed(levels):
            edge = level.filter(to=end).row(0, named=True)
            route.append(Statement(edge["s"], edge["p"], edge["o"]))
            end = edge["from"]
        return route[::-1]

    def _edges(self, predicates: Collection[Term], before: int, *, both_ways: bool) -> pl.DataFrame:
        found = []
        for predicate in sorted(predicates):
            pattern = Triple(Variable("s"), predicate, Variable("o"))
            rows = solutions(pattern, self._facts.sources(pattern, [Relation(predicate)], STEP.lt(before)))
            rows = rows.with_columns(p=pl.lit(predicate))
            found.append(rows.with_columns(pl.col("s").alias("from"), to="o"))
            if both_ways:
                found.append(rows.with_columns(pl.col("o").alias("from"), to="s"))
        return pl.concat(found)

    def _place(self, statement: Statement) -> str:
        for source in self._stated:
            rows = source.scan([statement.predicate]).filter(s=statement.subject, o=statement.object)
            if (parts := read(rows.select("part"))).height:
                return f"{source.name}: {parts.to_series().sort()[0]}"
        raise AssertionError(statement)


def _first(cases: pl.DataFrame) -> dict[str, Term]:
    """The same solution in every run."""
    return cases.sort(cases.columns, nulls_last=True).row(0, named=True) if cases.width else {}


def _is_one_or_more(pattern: PathPattern) -> bool:
    return isinstance(pattern.path, RepeatedPath) and pattern.path.modifier == "+"


def _has_inverse(node: Node) -> bool:
    return any(isinstance(part, InversePath) for part in walk(node))
