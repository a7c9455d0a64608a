"""Bringing inferred statements up to date with a change, by deleting and rederiving (DRed), a stratum at a time.

First every inferred statement is dropped that may have rested on something that went. Then the rules put back those
that still follow, and add what follows from the new statements. The axioms must be the same before and after.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from quadflow.inference.compiler import Program, compile_axioms
from quadflow.inference.ontology import RELATIONS, Ontology
from quadflow.inference.reasoner import HIDDEN, Profile, is_trivial
from quadflow.inference.rules import (
    ANY,
    NEW,
    Constraint,
    Reading,
    Relation,
    Rule,
    Statement,
    is_blank,
    reads_of,
    variants_of,
)
from quadflow.inference.schema import SCHEMA_CLASSES
from quadflow.inference.strata import recursive_reads, strata
from quadflow.inference.vocabulary import FIRST, REST
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import Graph, Pattern, Query, Triple, Variable, predicates_of, walk
from quadflow.sparql.change import (
    NO_TRIPLES,
    Change,
    LargeChangeError,
    RecomputeError,
    among,
    limit,
    narrowed,
    without,
)
from quadflow.sparql.engine.answers import Triples, answer
from quadflow.sparql.engine.sources import FrameSource, Source, read
from quadflow.sparql.reach import Reach, refuse_unrepeatable

_COLUMNS = ["s", "p", "o", "part"]
NO_ROWS = pl.DataFrame(schema=dict.fromkeys(_COLUMNS, pl.String))
_AXIOM_RELATIONS = frozenset([*RELATIONS, *(Relation(RDF_TYPE, cls) for cls in SCHEMA_CLASSES)])
_MOST_ROUNDS = 30  # Each reads from files what a full inference has at hand.
_ROWS_PER_CHANGE = 5  # One stated triple has several consequences.
_STEPS_PER_PAIR, _FEW_STEPS = 10, 100_000


@dataclass(frozen=True)
class Amended:
    """Inferred triples by part, with some rows dropped and some added, as a source. They are in no named graph."""

    stored: Mapping[str, Source]
    dropped: pl.DataFrame
    added: pl.DataFrame

    @cached_property
    def predicates(self) -> Mapping[str, int]:
        counts = Counter(dict(self.added["p"].value_counts().iter_rows()))
        for source in self.stored.values():
            counts.update(source.predicates)
        return counts - Counter(dict(self.dropped["p"].value_counts().iter_rows()))

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        is_wanted = pl.lit(True) if predicates is None else pl.col("p").is_in(list(predicates))
        scans = [self.added.filter(is_wanted).lazy()]
        for part, source in self.stored.items():
            if predicates is None or any(name in source.predicates for name in predicates):
                rows = source.scan(predicates).select("s", "p", "o", part=pl.lit(part))
                if (dropped := self.dropped.filter(is_wanted, part=part)).height:
                    rows = rows.join(dropped.lazy(), on=["s", "p", "o"], how="anti")
                scans.append(rows)
        return pl.concat(scans).with_columns(g=pl.lit(None, pl.String))

    def visible(self) -> "Amended":
        """Without the triples that are only steps towards others."""
        is_visible = pl.col("part") != HIDDEN
        stored = {part: source for part, source in self.stored.items() if part != HIDDEN}
        return Amended(stored, self.dropped.filter(is_visible), self.added.filter(is_visible))


def amend(
    stored: Mapping[str, Source],
    change: Change,
    profile: Profile | None,
    axioms: Collection[Statement],
    queries: Sequence[Rule],
    others: str,
) -> Amended:
    """What `infer` would give after the change, from what it gave before. Raises `RecomputeError` where it cannot.

    `stored` has the parts of `Inferred.frames(others)`, and `HIDDEN`. `axioms` are those of `Inferred.axioms`.
    """
    program = compile_axioms(Ontology(axioms), with_owl=profile == "owl-rl") if profile else Program([], [])
    maintenance = _Maintenance(stored, change, axioms if profile else None, queries, others)
    applied: list[Rule] = []
    for stratum in strata([*program.rules, *queries]):
        applied += stratum
        maintenance.settle(stratum, applied)
    maintenance.check(program.constraints)
    dropped, added = maintenance.facts.dropped, maintenance.facts.added
    return Amended(stored, dropped.join(added, on=_COLUMNS, how="anti"), added.join(dropped, on=_COLUMNS, how="anti"))


class _Maintenance:
    def __init__(
        self,
        stored: Mapping[str, Source],
        change: Change,
        axioms: Collection[Statement] | None,
        queries: Sequence[Rule],
        others: str,
    ) -> None:
        self.facts = self._old = Amended(stored, NO_ROWS, NO_ROWS)
        self._change, self._others, self._has_profile = change, others, axioms is not None
        self._axiom_terms = list({term for axiom in axioms or () for term in (axiom.subject, axiom.object)})
        self._asked_for = [relation for rule in queries for relation in rule.writes]
        self._relations: set[Relation] = set()  # Those in which anything has come or gone.
        self._note(change.touched)
        if self._has_profile and any(is_blank(relation.cls or "") for relation in self._relations):
            raise RecomputeError("an axiom has changed")
        self._drop(_found_in(self.facts, change.added, _COLUMNS))  # What is stated now is inferred no longer.

    def settle(self, stratum: Sequence[Rule], applied: Sequence[Rule]) -> None:
        """`applied` has the rules of this stratum and the earlier ones."""
        writes = frozenset[Relation]().union(*(rule.writes for rule in stratum))
        if not (_overlap(writes, self._relations) or _readers(stratum, self._relations)):
            return
        for rule in stratum:
            if rule.computes_terms and recursive_reads(rule, stratum):  # It may never end, which a full run finds.
                raise RecomputeError(f"{rule.name} computes values from its own results")
        lost, gained = self._lost(), self._gained()
        self._drop_unsure(stratum, lost, gained)
        missing = _rows_in(self._lost(), writes)
        writers = [rule for rule in applied if _overlap(rule.writes, writes)] if missing.height else []
        found = [triples for rule in writers for triples in self._rederived(rule, missing)]
        for _ in range(_MOST_ROUNDS):
            for rule in _readers(stratum, _by_relation(pl.concat([gained, lost]))):
                found += self._conclusions(rule, gained, lost)
            gained, lost, found = self._add(pl.concat([NO_ROWS, *found])), NO_TRIPLES, []
            if gained.is_empty():
                return
        raise LargeChangeError("the change takes many rounds to settle")

    def check(self, constraints: Sequence[Constraint]) -> None:
        """There was no inconsistency before, so one now involves a new statement."""
        gained = self._gained()
        relations = _by_relation(gained)
        for constraint in [constraint for constraint in constraints if _overlap(constraint.reads, relations)]:
            body = constraint.body
            cases = _for_rows(body, gained, self._now) if _is_joined(body) else [(body, self._now)]
            if any(answer(Query("ASK", pattern), sources) for pattern, sources in cases):
                raise RecomputeError("the change makes the data inconsistent")

    @property
    def _now(self) -> list[Source]:
        return [*self._change.after, self.facts]

    def _lost(self) -> pl.DataFrame:
        dropped = without(without(self.facts.dropped, self.facts.added), self._change.added)
        return pl.concat([self._change.removed, dropped.drop("part")])

    def _gained(self) -> pl.DataFrame:
        return pl.concat([self._change.added, without(self.facts.added, self.facts.dropped).drop("part")])

    def _drop_unsure(self, stratum: Sequence[Rule], lost: pl.DataFrame, gained: pl.DataFrame) -> None:
        for _ in range(_MOST_ROUNDS):
            concluded, unsure = [NO_ROWS], [NO_ROWS]
            for rule in _readers(stratum, _by_relation(pl.concat([lost, gained]))):
                if _is_joined(rule.body):
                    for body, sources in _for_rows(rule.body, lost, [*self._change.before, self._old]):
                        concluded.append(self._construct(rule, rule.head, body, sources))
                else:
                    touched = lost if _is_monotone(rule) else pl.concat([lost, gained])
                    unsure += [self._stored_within(*region) for region in self._regions(rule, touched)]
            unsure.append(_found_in(self._old, pl.concat(concluded), _COLUMNS))
            lost, gained = self._drop(pl.concat(unsure)), NO_TRIPLES
            if lost.is_empty():
                return
        raise LargeChangeError("the change takes many rounds to settle")

    def _rederived(self, rule: Rule, missing: pl.DataFrame) -> Iterator[pl.DataFrame]:
        for head in rule.head:
            if (rows := _rows_in(missing, [Relation.of(head)])).height:
                ends = [(head.subject, rows["s"]), (head.object, rows["o"])]
                yield self._within(rule, head, {end.name: terms for end, terms in ends if isinstance(end, Variable)})

    def _conclusions(self, rule: Rule, gained: pl.DataFrame, lost: pl.DataFrame) -> Iterator[pl.DataFrame]:
        if _is_joined(rule.body):
            for body, sources in _for_rows(rule.body, gained, self._now):
                yield self._construct(rule, rule.head, body, sources)
        else:
            for head, values in self._regions(rule, gained if _is_monotone(rule) else pl.concat([gained, lost])):
                yield self._within(rule, head, values)

    def _regions(self, rule: Rule, touched: pl.DataFrame) -> Iterator[tuple[Triple, dict[str, pl.Series]]]:
        """For each triple of the head, the values that its ends can have in the solutions that came or went."""
        either = [*self._change.either, self._old, FrameSource(self.facts.added)]
        reach = Reach(touched, either, self._change.most)
        for head in rule.head if touched.height else ():
            if not isinstance(head.subject, Variable):
                raise RecomputeError(f"{rule.name} has a fixed subject")
            values = {head.subject.name: reach.values(rule.body, head.subject.name)}
            if values[head.subject.name].is_empty():
                continue
            if isinstance(head.object, Variable):
                with suppress(RecomputeError):  # The subject is enough.
                    values[head.object.name] = reach.values(rule.body, head.object.name)
            yield head, values

    def _stored_within(self, head: Triple, values: Mapping[str, pl.Series]) -> pl.DataFrame:
        rows = self._old.scan([head.predicate] if isinstance(head.predicate, str) else None)
        for column, end in [("s", head.subject), ("o", head.object)]:
            if isinstance(end, str):
                rows = rows.filter(pl.col(column) == end)
            elif end.name in values:
                rows = narrowed(rows, column, values[end.name])
        return read(rows.select(_COLUMNS))

    def _within(self, rule: Rule, head: Triple, values: Mapping[str, pl.Series]) -> pl.DataFrame:
        if rule.is_closure:
            # The search runs over pairs that are closed already, which in a long chain are the square of its links.
            pairs = sum(source.predicates.get(str(head.predicate), 0) for source in self._now)
            sizes = [terms.n_unique() for terms in values.values()]
            reached = min(pairs, max(sizes) ** 2) if len(sizes) == 2 else pairs
            limit(min(sizes) * reached, _FEW_STEPS + _STEPS_PER_PAIR * pairs)
        return self._construct(rule, (head,), rule.body, self._now, values)

    def _construct(
        self,
        rule: Rule,
        head: tuple[Triple, ...],
        body: Pattern,
        sources: Sequence[Source],
        values: Mapping[str, pl.Series] | None = None,
    ) -> pl.DataFrame:
        if rule.is_query:
            refuse_unrepeatable(rule.body)
        if not rule.is_repeatable:
            raise RecomputeError(f"{rule.name} makes blank nodes")
        result = answer(replace(rule, head=head).query(body), sources, among=values)
        assert isinstance(result, Triples)
        limit(result.frame.height, self._change.most * _ROWS_PER_CHANGE)
        self._refuse_doubtful(result.frame)
        return result.frame.with_columns(part=pl.lit(rule.name if rule.is_query else self._others))

    def _drop(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the triples that were not dropped before."""
        rows = without(rows.unique(maintain_order=True), self.facts.dropped)
        self._refuse_doubtful(rows)
        self.facts = replace(self.facts, dropped=pl.concat([self.facts.dropped, rows]))
        return self._note(rows)

    def _add(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the triples that were not there."""
        rows = without(rows.unique(["s", "p", "o"], keep="first", maintain_order=True), self._change.added)
        for source in self._now:
            rows = without(rows, _found_in(source, rows, ["s", "p", "o"]))
        pieces = [self.facts.added]
        for relation, piece in _by_relation(rows).items():
            is_hidden = (pl.col("part") == self._others) & is_trivial(relation)
            pieces.append(piece.with_columns(part=pl.when(is_hidden).then(pl.lit(HIDDEN)).otherwise("part")))
        self.facts = replace(self.facts, added=pl.concat(pieces))
        return self._note(rows)

    def _note(self, rows: pl.DataFrame) -> pl.DataFrame:
        limit(self.facts.dropped.height + self.facts.added.height, self._change.most * _ROWS_PER_CHANGE)
        relations = _by_relation(rows).keys()
        self._relations |= relations
        is_in_a_list = pl.col("p").is_in([FIRST, REST]) & pl.col("s").is_in(self._axiom_terms)
        if self._has_profile and (relations & _AXIOM_RELATIONS or rows.filter(is_in_a_list).height):
            raise RecomputeError("an axiom has changed")
        return rows.select("s", "p", "o")

    def _refuse_doubtful(self, rows: pl.DataFrame) -> None:
        """A trivial triple is in the result only if a query finds it before the ontology's rules do."""
        if self._has_profile and self._asked_for:
            for relation, piece in _by_relation(rows).items():
                if _overlap(self._asked_for, [relation]) and piece.filter(is_trivial(relation)).height:
                    raise RecomputeError("a query may conclude a triple that holds of anything")


def _is_joined(body: Pattern) -> bool:
    """Whether its solutions come and go only with the statements that they match."""
    return predicates_of(body) is not None and all(reading == Reading.JOINED for reading in reads_of(body).values())


def _is_monotone(rule: Rule) -> bool:
    """Whether more statements never take a solution away."""
    return Reading.COMPLETE not in rule.reads.values() and not any(isinstance(node, Graph) for node in walk(rule.body))


def _for_rows(body: Pattern, rows: pl.DataFrame, sources: list[Source]) -> Iterator[tuple[Pattern, list[Source]]]:
    """Patterns, each with its sources, that together have the solutions which match one of the rows."""
    for variant in variants_of(body):
        if (chosen := _rows_in(rows, [variant.relation])).height:
            yield variant.pattern, [*sources, FrameSource(chosen.with_columns(p=pl.lit(NEW)))]


def _readers(rules: Iterable[Rule], relations: Collection[Relation]) -> list[Rule]:
    return [rule for rule in rules if _overlap([ANY] if predicates_of(rule.body) is None else rule.reads, relations)]


def _overlap(some: Iterable[Relation], others: Collection[Relation]) -> bool:
    return any(relation.overlaps(other) for relation in some for other in others)


def _by_relation(rows: pl.DataFrame) -> dict[Relation, pl.DataFrame]:
    if rows.is_empty():
        return {}
    classes = rows.with_columns(cls=pl.when(pl.col("p") == RDF_TYPE).then("o"))
    return {Relation(*key): piece.drop("cls") for key, piece in classes.partition_by("p", "cls", as_dict=True).items()}


def _rows_in(rows: pl.DataFrame, relations: Iterable[Relation]) -> pl.DataFrame:
    def is_in(relation: Relation) -> pl.Expr:
        terms = [("p", relation.predicate), ("o", relation.cls)]
        return pl.all_horizontal(True, *(pl.col(column) == term for column, term in terms if term))

    return rows.filter(pl.any_horizontal(False, *map(is_in, relations))) if rows.height else rows


def _found_in(source: Source, triples: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """A source's rows of some triples. Each predicate is looked up apart, so that a scan can skip the most."""
    found = [NO_ROWS.select(columns)]
    for (predicate,), wanted in triples.group_by("p", maintain_order=True):
        if predicate in source.predicates:
            found.append(read(among(source.scan([predicate]).select(columns), wanted)))
    return pl.concat(found)
