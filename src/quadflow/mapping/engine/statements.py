"""Applying rules to a batch of records, column by column."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import polars as pl

from quadflow.core.columns import repeated
from quadflow.mapping.engine import terms
from quadflow.mapping.engine.conditions import narrow
from quadflow.mapping.engine.pairing import unpaired
from quadflow.mapping.engine.scalar_terms import Singles
from quadflow.mapping.engine.scope import Import, Scope, reason
from quadflow.mapping.engine.terms import Indexes, pair
from quadflow.mapping.model import Blank, Field, Iri, Lookup, Rule, Single, Statement, Term, constant_of, find, searches
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA
from quadflow.rdf.vocabulary import RDF
from quadflow.records.batch import Batch
from quadflow.records.paths import FACTS, FieldPath

REJECT_SCHEMA = {
    "number": pl.Int64,
    "field": pl.String,
    "value": pl.String,
    "reason": pl.String,
    "action": pl.String,  # The rule's `on_error`.
}


@dataclass(frozen=True)
class Mapped:
    quads: pl.DataFrame
    rejects: pl.DataFrame


@dataclass(frozen=True)
class Assignment:
    """A rule, with the records of the batch that its mapping covers."""

    rule: Rule
    label: str  # Unique to the rule, and fit for a blank node's label.
    covered: pl.Series | None = None


def map_batch(
    source: Import, batch: Batch, offset: int, assignments: Iterable[Assignment], indexes: Indexes | None
) -> Mapped:
    """Without `indexes`, it makes what they are built from: hidden statements too, and nothing that is looked up."""
    made: list[tuple[Scope, pl.DataFrame]] = []
    rejects = [pl.DataFrame(schema={"record": pl.UInt32, **REJECT_SCHEMA})]
    emitters: list[_Emitter] = []
    for assignment in assignments:
        rule = assignment.rule
        if indexes is None and (searches(rule.subject) or searches(rule.checks)):
            continue
        scope = Scope(source, batch, offset, rule.each or _implied_each(rule, batch))
        if assignment.covered is not None:
            scope.chosen = assignment.covered.gather(scope.records)
        if rule.when:
            narrow(scope, rule.when)
        if scope.size:
            emitters.append(_Emitter(assignment, scope, indexes))
            made += [(scope, quads) for quads in emitters[-1].quads()]
        rejects += [_as_rejects(faults, scope, rule) for faults in scope.faults]
    rejects += [_nameless(batch, emitters)] if emitters else []
    rejected = pl.concat(rejects).unique(maintain_order=True).sort("record", maintain_order=True)
    dropped = rejected.filter(pl.col("action") == "skip-record")["record"]
    kept = (
        quads.filter(~scope.records.gather(quads["item"]).is_in(dropped.implode())) if len(dropped) else quads
        for scope, quads in made
    )
    everything = pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *(quads.select(QUAD_COLUMNS) for quads in kept)])
    return Mapped(everything, rejected.drop("record"))


def _implied_each(rule: Rule, batch: Batch) -> FieldPath | None:
    subject, everything = (
        [own.path for own in find(Field, part) if own.path.text not in FACTS] for part in (rule.subject, rule)
    )
    return batch.scope_for(subject, everything) if rule.needs_subject else None


def _nameless(batch: Batch, emitters: list["_Emitter"]) -> pl.DataFrame:
    """RML passes over a record without a subject. It is counted all the same, unless another rule has a use for it."""
    records = reduce(lambda one, other: one.filter(one.is_in(other.implode())), (own.nameless for own in emitters))
    return pl.DataFrame({"record": records, "number": batch.numbers.gather(records)}).with_columns(
        field=pl.lit(""),
        value=pl.lit(None, pl.String),
        reason=pl.lit("has no value for its subject"),
        action=pl.lit("skip-value"),
    )


def _as_rejects(faults: pl.DataFrame, scope: Scope, rule: Rule) -> pl.DataFrame:
    records = scope.records.gather(faults["item"])
    numbers = scope.batch.numbers.gather(records)
    return faults.select(
        pl.lit(records).alias("record"),
        pl.lit(numbers).alias("number"),
        pl.exclude("item", "stops"),
        action=pl.when("stops").then(pl.lit("fail")).otherwise(pl.lit(rule.on_error)),
    )


class _Emitter:
    def __init__(self, assignment: Assignment, scope: Scope, indexes: Indexes | None) -> None:
        self._rule = assignment.rule
        self._label = assignment.label
        self._scope = scope
        self._indexes = indexes
        self._built: dict[Term, pl.DataFrame] = {}
        self._spoiled: list[pl.Series] = []
        self.nameless = scope.records.clear()
        # A cycle would keep the batch in memory until the garbage collector, which does not know its size, came by.
        emitter = weakref.proxy(self)
        self._singles = Singles(scope, indexes or {}, lambda term: emitter._term(term, assignment.label))

    def quads(self) -> list[pl.DataFrame]:
        for check in self._rule.checks:
            self._singles.check(check)
        subjects = self._subjects()
        made: list[pl.DataFrame] = []
        for number, statement in enumerate(self._rule.statements):
            is_wanted = not statement.hidden if self._indexes is not None else not searches(statement.object)
            if is_wanted:
                own = self._term(statement.subject, "").rename({"term": "s"}) if statement.subject else subjects
                rows = self._rows(own, statement, f"{self._label}s{number}")
                self._refuse_mixing(rows, statement)
                made += self._in_graphs(rows, statement)
                if statement.annotations:
                    made += self._annotations(rows, statement, f"{self._label}e{number}")
        if not self._spoiled:
            return made
        return [quads.filter(~pl.col("item").is_in(pl.concat(self._spoiled).implode())) for quads in made]

    def _objects(self, statement: Statement, label: str) -> pl.DataFrame:
        objects = self._term(statement.object, label).rename({"term": "o"})
        if statement.vital:
            self._spoiled.append(objects["item"].filter(objects["o"].is_null()))
        return objects

    def _term(self, term: Term, label: str) -> pl.DataFrame:
        if isinstance(term, Single):
            return self._singles.frame(term)
        if term not in self._built or term == Blank(None):
            self._built[term] = terms.build(term, self._scope, self._indexes or {}, label)
        return self._built[term]

    def _subjects(self) -> pl.DataFrame:
        scope, rule = self._scope, self._rule
        known = len(scope.faults)
        subjects = self._term(rule.subject, self._label).rename({"term": "s"})
        if subjects["s"].has_nulls() and (rule.needs_subject or isinstance(rule.subject, Iri | Blank)):
            explained = [faults["item"] for faults in scope.faults[known:]]
            is_bare = subjects.select(pl.col("s").is_null().all().over("item")).to_series()
            if explained:
                is_bare &= ~subjects["item"].is_in(pl.concat(explained).implode())
            name = terms.name_of(tuple(find(Field, rule.subject)))
            if rule.needs_subject:
                scope.reject(subjects["item"], name, None, reason(is_bare, "has no value, but identifies the node"))
            else:
                self.nameless = scope.records.gather(subjects["item"].filter(is_bare)).unique()
        return subjects

    def _rows(self, subjects: pl.DataFrame, statement: Statement, label: str) -> pl.DataFrame:
        scope = self._scope
        objects = self._objects(statement, label)
        rows = pair(scope, subjects, objects)
        if predicate := constant_of(statement.predicate.text):
            return rows.with_columns(p=pl.lit(f"<{predicate}>"))
        return pair(scope, rows, self._term(statement.predicate, label).rename({"term": "p"}))

    def _refuse_mixing(self, rows: pl.DataFrame, statement: Statement) -> None:
        """Several nodes and several values from one list would give every node all of the values."""
        scope = self._scope
        may_mix = rows.height > scope.size or statement.annotations or statement.graphs != (None,)
        if not (may_mix and self._rule.needs_subject):
            return
        for name, items in unpaired(scope, self._rule.subject, statement, rows["item"]):
            fault = "has several values that belong in pairs. Name their list under `each`, so that they stay so"
            scope.reject(items, name, None, repeated(fault, len(items)))
            self._spoiled.append(items)

    def _in_graphs(self, rows: pl.DataFrame, statement: Statement) -> Iterator[pl.DataFrame]:
        for graph in statement.graphs:
            if graph is None:
                yield _complete(rows).with_columns(g=pl.lit(None, pl.String))
            else:
                yield _complete(rows.join(self._graphs(graph), on="item", maintain_order="left_right"))

    def _graphs(self, graph: Term) -> pl.DataFrame:
        known = len(self._scope.faults)
        graphs = self._term(graph, f"{self._label}g").rename({"term": "g"})
        if self._rule.needs_subject and len(self._scope.faults) == known:
            name = terms.name_of(tuple(find(Field, graph)))
            self._scope.reject(
                graphs["item"], name, None, reason(graphs["g"].is_null(), "has no value, but names the graph")
            )
        return graphs

    def _annotations(self, rows: pl.DataFrame, statement: Statement, label: str) -> Iterator[pl.DataFrame]:
        scope, rows = self._scope, _complete(rows)
        if statement.reifier:
            nodes = self._term(statement.reifier, label).rename({"term": "node"})
            name = terms.name_of(tuple(find(Field, statement.reifier)))
            rows = rows.join(nodes, on="item", maintain_order="left_right")
            scope.reject(
                rows["item"], name, None, reason(rows["node"].is_null(), "has no value, but identifies the edge")
            )
        else:
            records = scope.records.gather(rows["item"])
            ordinals = pl.int_range(rows.height, eager=True) - records.search_sorted(records)
            rows = rows.with_columns(node=terms.anonymous(scope, rows["item"], ordinals, label))
        about = {
            "type": pl.lit(f"<{RDF}Statement>"),
            "subject": pl.col("s"),
            "predicate": pl.col("p"),
            "object": pl.col("o"),
        }
        for name, value in about.items():
            yield from self._in_graphs(rows.select("item", s="node", p=pl.lit(f"<{RDF}{name}>"), o=value), statement)
        for annotation in statement.annotations:
            if self._indexes is not None or not isinstance(annotation.object, Lookup):
                values = self._objects(annotation, label)
                predicate = pl.lit(f"<{constant_of(annotation.predicate.text)}>")
                nodes = rows.select("item", s="node", p=predicate)
                yield from self._in_graphs(nodes.join(values, on="item", maintain_order="left_right"), statement)


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls() if any(column.has_nulls() for column in rows) else rows
