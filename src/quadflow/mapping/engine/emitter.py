"""The statements that one rule makes of one batch, built column by column."""

import weakref
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any, cast

import polars as pl

from quadflow.core.columns import repeated
from quadflow.mapping.engine import terms
from quadflow.mapping.engine.expressions import meeting_items, separate_fields
from quadflow.mapping.engine.indexes import Indexes
from quadflow.mapping.engine.scalar_terms import ScalarTerms
from quadflow.mapping.engine.scope import UNPAIRED, RuleScope, pair
from quadflow.mapping.model import (
    Blank,
    Call,
    Collection,
    Computation,
    Field,
    Iri,
    Literal,
    Lookup,
    Rule,
    ScalarTerm,
    Statement,
    Term,
    When,
    constant_of,
    field_names,
    find,
    uses_index,
    walk,
)
from quadflow.rdf.literals.conventions import reason_where
from quadflow.rdf.vocabulary import RDF
from quadflow.records.paths import FACTS


class Emitter:
    """Applies a rule to the chosen items of its scope, and notes their bad values there.

    Without `indexes` it makes what those are built from: hidden statements too, and nothing that is looked up.
    """

    def __init__(self, rule: Rule, label: str, scope: RuleScope, indexes: Indexes | None) -> None:
        self.rule = rule
        self.scope = scope
        self.without_subject = scope.records.clear()  # The records that the rule passes over for lack of one.
        self.keys_found: dict[Lookup, pl.DataFrame] = {}  # For each lookup: `item`, and the `key` in its table.
        self._label = label
        self._indexes = indexes
        self._built: dict[Term, pl.DataFrame] = {}
        self._dropped = scope.unpaired  # Items that get no statement at all.
        self._list_cells: list[pl.DataFrame] = []  # The triples of the RDF lists in the statement that is being made.
        # A cycle would keep the batch in memory until the garbage collector, which does not know its size, came by.
        emitter = weakref.proxy(self)
        self._scalars = ScalarTerms(scope, indexes or {}, lambda term: emitter._term(term, label))

    def quads(self) -> list[pl.DataFrame]:
        """Frames with the columns `item`, `g`, `s`, `p` and `o`."""
        for check in self.rule.checks:
            self._scalars.check(check)
        rule_subjects = self._subjects()
        made: list[pl.DataFrame] = []
        for number, statement in enumerate(self.rule.statements):
            if not self._is_wanted(statement):
                continue
            subjects = self._term(statement.subject, "").rename({"term": "s"}) if statement.subject else rule_subjects
            rows = self._triples(subjects, statement, f"{self._label}s{number}")
            self._reject_unpaired(rows, statement)
            made += self._in_graphs(rows, statement)
            if statement.annotations:
                made += self._annotations(rows, statement, f"{self._label}e{number}")
            while self._list_cells:
                is_linked = pl.col("item").is_in(_complete(rows)["item"].implode())
                made += self._in_graphs(self._list_cells.pop().filter(is_linked), statement)
        if not self._dropped:
            return made
        return [quads.filter(~pl.col("item").is_in(pl.concat(self._dropped).implode())) for quads in made]

    def _is_wanted(self, statement: Statement) -> bool:
        if self._indexes is not None:
            return not statement.hidden
        return (statement.hidden or self.rule.affects_indexes) and not uses_index(statement.object)

    def _term(self, term: Term, label: str) -> pl.DataFrame:
        if isinstance(term, ScalarTerm):
            return self._scalars.frame(term)
        if isinstance(term, When | Collection) or term == Blank(None):
            return self._new_term(term, label)
        if term not in self._built:
            self._built[term] = self._new_term(term, label)
        return self._built[term]

    def _new_term(self, term: Term, label: str) -> pl.DataFrame:
        """The term for the items that are chosen now, which within a `When` are not all of the rule's."""
        assert not isinstance(term, ScalarTerm)
        if isinstance(term, When):
            return self._either(term, label)
        if isinstance(term, Collection):
            return self._collection(term, label)
        built = terms.build(term, self.scope, self._indexes or {}, label)
        if isinstance(term, Lookup):
            earlier = [self.keys_found[term]] if term in self.keys_found else []
            self.keys_found[term] = pl.concat([*earlier, built.select("item", "key")])
        return built.select("item", "term")

    def _either(self, term: When, label: str) -> pl.DataFrame:
        scope = self.scope
        if self.rule.needs_subject:
            scope.reject_undecided(scope.chosen.arg_true(), term.condition, _separate_fields(term))
        holds = meeting_items(scope, term.condition)
        pieces = []
        for branch, chosen, mark in ((term.then, holds, "y"), (term.otherwise, scope.chosen & ~holds, "n")):
            if branch is not None and chosen.any():
                with scope.choosing(chosen):
                    pieces.append(self._new_term(branch, label + mark))
            else:
                pieces.append(pl.DataFrame({"item": chosen.arg_true(), "term": repeated(None, int(chosen.sum()))}))
        return pl.concat(pieces).sort("item", maintain_order=True)

    def _collection(self, term: Collection, label: str) -> pl.DataFrame:
        """The first node of each item's list."""
        scope = self.scope
        members = [self._new_term(member, f"{label}m{number}") for number, member in enumerate(term.members)]
        cells = pl.concat([pl.DataFrame(schema={"item": pl.UInt32, "term": pl.String}), *members]).drop_nulls()
        cells = cells.sort("item", maintain_order=True)
        cells = cells.with_columns(s=self._new_blanks(cells, f"{label}l"))
        item = pl.col("item")
        rest = pl.when(item == item.shift(-1)).then(pl.col("s").shift(-1)).otherwise(pl.lit(f"<{RDF}nil>"))
        self._list_cells += [
            cells.select("item", "s", o="term").with_columns(p=pl.lit(f"<{RDF}first>")),
            cells.select("item", "s", o=rest).with_columns(p=pl.lit(f"<{RDF}rest>")),
        ]
        heads = cells.filter(item.is_first_distinct()).select("item", term="s")
        return scope.chosen.arg_true().to_frame("item").join(heads, on="item", how="left", maintain_order="left")

    def _new_blanks(self, rows: pl.DataFrame, label: str) -> pl.Series:
        """A blank node for each row."""
        records = self.scope.records.gather(rows["item"])
        ordinals = pl.int_range(rows.height, eager=True) - records.search_sorted(records)
        return terms.new_blanks(self.scope, rows["item"], ordinals, label)

    def _subjects(self) -> pl.DataFrame:
        scope, rule = self.scope, self.rule
        known = len(scope.rejected)
        subjects = self._term(rule.subject, self._label).rename({"term": "s"})
        if subjects["s"].has_nulls() and (rule.needs_subject or isinstance(rule.subject, Iri | Blank)):
            has_none = subjects.select(pl.col("s").is_null().all().over("item")).to_series()
            has_none &= ~scope.is_rejected(subjects["item"], since=known)
            if rule.needs_subject:
                reasons = reason_where(has_none, "has no value, but identifies the node")
                scope.reject(subjects["item"], field_names(rule.subject), None, reasons)
            else:
                self.without_subject = scope.records.gather(subjects["item"].filter(has_none)).unique()
        return subjects

    def _objects(self, statement: Statement, label: str) -> pl.DataFrame:
        objects = self._term(statement.object, label).rename({"term": "o"})
        if statement.vital:
            self._dropped.append(objects["item"].filter(objects["o"].is_null()))
        return objects

    def _triples(self, subjects: pl.DataFrame, statement: Statement, label: str) -> pl.DataFrame:
        if self._may_repeat_itself(statement):
            rows = self._joined_once(subjects, cast(Lookup, statement.object), label)
        else:
            rows = pair(self.scope, subjects, self._objects(statement, label))
        if predicate := constant_of(statement.predicate.text):
            return rows.with_columns(p=pl.lit(f"<{predicate}>"))
        return pair(self.scope, rows, self._term(statement.predicate, label).rename({"term": "p"}))

    def _may_repeat_itself(self, statement: Statement) -> bool:
        """Whether it is an RML join whose quads depend on subject and key alone, with keys that parents share."""
        join = statement.object
        if not isinstance(join, Lookup) or self.rule.needs_subject or self.rule.on_error == "skip-record":
            return False
        varying = find(cast(Any, Field | Blank), (statement.predicate, statement.graphs))
        if any(varying) or statement.annotations or not (join.many and join.optional):
            return False
        return bool((self._indexes or {})[join.index]["is_shared"].any())

    def _joined_once(self, subjects: pl.DataFrame, join: Lookup, label: str) -> pl.DataFrame:
        """Joins only the first item with each subject and key, or n rows of one node would each meet n parents."""
        scope = self.scope
        keys = pair(scope, subjects, terms.lookup_keys(join, scope))
        firsts = keys["item"].filter(keys.select(pl.struct(pl.exclude("item")).is_first_distinct()).to_series())
        chosen = scope.among(firsts)
        with scope.choosing(chosen):
            objects = self._new_term(join, label).rename({"term": "o"})
            return pair(scope, subjects.filter(chosen.gather(subjects["item"])), objects)

    def _reject_unpaired(self, rows: pl.DataFrame, statement: Statement) -> None:
        """Several nodes and several values from one list would give every node all of the values."""
        scope = self.scope
        may_mix = rows.height > scope.size or statement.annotations or statement.graphs != (None,)
        if not (may_mix and self.rule.needs_subject):
            return
        for first, second, are_split in self._combined_fields(statement):
            if first.path == second.path and are_split:
                items: pl.Series | None = rows["item"].filter(rows["item"].is_duplicated()).unique()
            else:
                items = scope.batch.unpaired(scope.each, first.path, second.path)
            if items is not None and len(items := items.filter(scope.chosen.gather(items))):
                scope.reject(items, field_names((first, second)), None, repeated(UNPAIRED, len(items)))
                self._dropped.append(items)

    def _combined_fields(self, statement: Statement) -> list[tuple[Field, Field, bool]]:
        """The pairs of fields that are evaluated apart, so that each value of one meets each value of the other.

        With each comes whether both fields are split.
        """
        apart: list[object] = [self.rule.subject, statement.predicate, statement.graphs, statement.reifier]
        for term in (each.object for each in (statement, *statement.annotations)):
            apart += [term.text, term.language, term.datatype] if isinstance(term, Literal) else [term]
        groups = []
        for within in apart:
            split = _split_fields(within)
            groups.append([(field, field in split) for field in _separate_fields(within)])
        if not self.scope.batch.pairs_fields:
            groups = [[field] for group in groups for field in dict.fromkeys(group)]
        pairs = (pair for one, other in combinations(groups, 2) for pair in product(one, other))
        return list(dict.fromkeys((one, other, is_split and also) for (one, is_split), (other, also) in pairs))

    def _in_graphs(self, rows: pl.DataFrame, statement: Statement) -> Iterator[pl.DataFrame]:
        for graph in statement.graphs:
            if graph is None:
                yield _complete(rows).with_columns(g=pl.lit(None, pl.String))
            else:
                yield _complete(rows.join(self._graphs(graph), on="item", maintain_order="left_right"))

    def _graphs(self, graph: Term) -> pl.DataFrame:
        scope = self.scope
        known = len(scope.rejected)
        graphs = self._term(graph, f"{self._label}g").rename({"term": "g"})
        if self.rule.needs_subject and graphs["g"].has_nulls():
            name = field_names(graph)
            has_none = graphs["g"].is_null() & ~scope.is_rejected(graphs["item"], since=known)
            scope.reject(graphs["item"], name, None, reason_where(has_none, "has no value, but names the graph"))
        return graphs

    def _annotations(self, rows: pl.DataFrame, statement: Statement, label: str) -> Iterator[pl.DataFrame]:
        rows = self._with_reifiers(_complete(rows), statement, label)
        about = {
            "type": pl.lit(f"<{RDF}Statement>"),
            "subject": pl.col("s"),
            "predicate": pl.col("p"),
            "object": pl.col("o"),
        }
        for name, value in about.items():
            yield from self._in_graphs(rows.select("item", s="node", p=pl.lit(f"<{RDF}{name}>"), o=value), statement)
        for number, annotation in enumerate(statement.annotations):
            if not self._is_wanted(annotation):
                continue
            values = self._objects(annotation, f"{label}a{number}")
            nodes = rows.select("item", s="node", p=pl.lit(f"<{constant_of(annotation.predicate.text)}>"))
            yield from self._in_graphs(nodes.join(values, on="item", maintain_order="left_right"), statement)

    def _with_reifiers(self, rows: pl.DataFrame, statement: Statement, label: str) -> pl.DataFrame:
        """The triples, each with the `node` that stands for it."""
        scope = self.scope
        if not statement.reifier:
            return rows.with_columns(node=self._new_blanks(rows, label))
        known = len(scope.rejected)
        nodes = self._term(statement.reifier, label).rename({"term": "node"})
        rows = rows.join(nodes, on="item", maintain_order="left_right")
        has_none = rows["node"].is_null() & ~scope.is_rejected(rows["item"], since=known)
        reasons = reason_where(has_none, "has no value, but identifies the edge")
        scope.reject(rows["item"], field_names(statement.reifier), None, reasons)
        return rows


def _separate_fields(within: object) -> list[Field]:
    """The fields in some terms whose values each give a term of their own."""
    match within:
        case Collection():
            return []
        case When(_, then, otherwise):
            return _separate_fields((then, otherwise))
        case tuple():
            return [field for member in within for field in _separate_fields(member)]
    expressions: Iterator[Field | Computation] = find(cast(Any, Field | Computation), within)
    fields = (field for expression in expressions for field in separate_fields(expression))
    return [field for field in fields if field.path.text not in FACTS]


def _split_fields(within: object) -> set[Field]:
    return set(find(Field, [node for node in walk(within) if isinstance(node, Call) and node.function == "split"]))


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls() if any(column.has_nulls() for column in rows) else rows
