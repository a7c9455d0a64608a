"""All that follows from some datasets, by a profile's rules and by queries that may read their own results."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import polars as pl

from quadflow.core.progress import Progress
from quadflow.core.scratch import scratch_folder
from quadflow.datasets.version import Quads
from quadflow.inference.compiler import compile_axioms, is_anonymous
from quadflow.inference.consistency import Checker
from quadflow.inference.facts import IS_INFERRED, MAKER, Facts, View
from quadflow.inference.fixpoint import Fixpoint, UnsettledError
from quadflow.inference.ontology import RELATIONS, Ontology, read_axioms
from quadflow.inference.profiles import outside_owl_rl, outside_rdfs
from quadflow.inference.rules import Constraint, Relation, Rule, Statement, is_blank
from quadflow.inference.schema import schema_rules
from quadflow.inference.vocabulary import (
    CONSTRUCTORS,
    EQUIVALENT_CLASS,
    EQUIVALENT_PROPERTY,
    FIRST,
    NOTHING,
    RDFS_AXIOMS,
    REST,
    SAME_AS,
    SUBCLASS,
    SUBPROPERTY,
    UNIVERSAL_CLASSES,
)
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import Join, Term, predicates_of
from quadflow.sparql.engine.answers import Triples
from quadflow.sparql.engine.sources import Source, read
from quadflow.sparql.notation import Notation

Profile = Literal["rdfs", "owl-rl"]
HIDDEN = "hidden"  # The part of the triples that are left out of the result, though others may follow from them.
_MOST_COMPILATIONS = 20
_AXIOM_PREDICATES = (FIRST, REST, *(str(relation.predicate) for relation in RELATIONS))
_REFLEXIVE = (SAME_AS, SUBCLASS, SUBPROPERTY, EQUIVALENT_CLASS, EQUIVALENT_PROPERTY)
_MAY_BE_TRIVIAL = (*_REFLEXIVE, *RDFS_AXIOMS)


@dataclass(frozen=True)
class Inferred:
    fixpoint: Fixpoint
    outside: list[str]  # The axioms that the profile's rules do not apply in full, written for people.
    predicates: frozenset[Term] | None  # Those whose stated triples can change the result, or None if any can.
    # All that the rules were compiled from. None if that may rest on what a query concluded under other rules.
    axioms: list[Statement] | None

    def frames(self, others: str) -> Iterator[pl.DataFrame]:
        """The new triples. Their column `part` has the name of the query that found each first, or `others`."""
        numbers = {record.number: name for name, record in self.fixpoint.queries.items()}
        part = MAKER.replace_strict(numbers, default=others, return_dtype=pl.String) if numbers else pl.lit(others)
        for relation in self.fixpoint.facts.inferred_relations():
            is_kept = self._is_kept(relation)
            for rows in self.fixpoint.facts.inferred(relation):
                yield rows.filter(is_kept).select("s", pl.lit(relation.predicate).alias("p"), "o", part=part)

    def hidden(self) -> Iterator[pl.DataFrame]:
        """The triples that `frames` leaves out, as the part `HIDDEN`."""
        facts = self.fixpoint.facts
        for relation in facts.inferred_relations():
            if is_anonymous(relation) or relation.cls in UNIVERSAL_CLASSES or relation.predicate in _MAY_BE_TRIVIAL:
                for rows in facts.inferred(relation):
                    rows = rows.filter(~self._is_kept(relation))
                    yield rows.select("s", "o").with_columns(p=pl.lit(relation.predicate), part=pl.lit(HIDDEN))

    def source(self) -> Source:
        """The triples of `frames`, for queries."""
        view, facts = View(), self.fixpoint.facts
        for relation in facts.inferred_relations():
            rows = facts.rows(relation).filter(IS_INFERRED, self._is_kept(relation))
            view.add(str(relation.predicate), rows, facts.size(relation))
        return view

    def sample_of(self, query: str) -> Triples:
        """One of the triples that a query gave, if it gave any, and all its failures."""
        sample = self.fixpoint.queries[query].sample
        assert sample
        return sample

    def _is_kept(self, relation: Relation) -> pl.Expr:
        asked_for = [record.number for record in self.fixpoint.queries.values()]
        return MAKER.is_in(asked_for) | ~is_trivial(relation)


@contextmanager
def infer(
    stated: Sequence[Quads],
    profile: Profile | None,
    queries: Sequence[Rule],
    *,
    show: Notation,
    progress: Progress,
    scope: str,
    max_rounds: int,
) -> Iterator[Inferred]:
    """Raises `InconsistencyError`, or `UnsettledError` if queries compute new terms for more than `max_rounds`.

    `scope` sets the labels of new blank nodes apart from those of other datasets.
    """
    concluded: set[Statement] = set()
    for compilation in range(_MOST_COMPILATIONS):
        with scratch_folder() as folder:
            fixpoint = Fixpoint(Facts(stated, folder), show, progress, scope, max_rounds)
            if profile is None:
                fixpoint.settle(queries)
                yield Inferred(fixpoint, [], _predicates(queries, []), [])
                return
            with_owl = profile == "owl-rl"
            axioms = read_axioms(fixpoint.facts, ~IS_INFERRED)
            schema = schema_rules(Ontology(axioms | concluded), with_owl=with_owl)
            fixpoint.settle(schema)
            concluded |= _concluded_axioms(fixpoint, 0)
            ontology, compiled_at = Ontology(axioms | concluded), fixpoint.facts.step
            program = compile_axioms(ontology, with_owl=with_owl)
            fixpoint.settle([*schema, *program.rules, *queries])
            # Data can give axioms, as when skos:broader is a subproperty of rdfs:subClassOf. All then starts again with
            # their rules, as a query may have relied on the absence of what they conclude.
            if later := _concluded_axioms(fixpoint, compiled_at) - axioms - concluded:
                concluded |= later
                continue
            Checker(fixpoint, ontology, stated, show).check(program.constraints)
            yield Inferred(
                fixpoint,
                _outside(Ontology(axioms), fixpoint.facts, show, with_owl),
                _predicates(list(fixpoint.records), program.constraints, _AXIOM_PREDICATES),
                None if compilation and queries else ontology.statements,
            )
            return
    raise UnsettledError(
        f"The rules do not settle. Their conclusions have changed the ontology {_MOST_COMPILATIONS} times, which is "
        f"the limit, most recently by: {' '.join(map(show, min(later)))}. State such axioms in the ontology instead."
    )


def _predicates(
    rules: Sequence[Rule], constraints: Sequence[Constraint], others: Collection[Term] = ()
) -> frozenset[Term] | None:
    """The heads count too, because a triple that is stated is not inferred."""
    patterns = [pattern for rule in rules for pattern in (rule.body, *rule.head)]
    found = predicates_of(Join((*patterns, *(constraint.body for constraint in constraints))))
    return None if found is None else found.union(others)


def _concluded_axioms(fixpoint: Fixpoint, since: int) -> set[Statement]:
    """The inferred axioms that call for rules of their own, or none if there are no more than at a step."""
    restating = [record.number for rule, record in fixpoint.records.items() if rule.restates]
    if not any(fixpoint.facts.has_news(relation, since, restating) for relation in RELATIONS):
        return set()
    return read_axioms(fixpoint.facts, IS_INFERRED & ~MAKER.is_in(restating))


def _outside(ontology: Ontology, facts: Facts, show: Notation, with_owl: bool) -> list[str]:
    expressions = [axiom.subject for axiom in ontology.statements if axiom.predicate in CONSTRUCTORS]
    anonymous = [Relation(RDF_TYPE, cls) for cls in dict.fromkeys(filter(is_blank, expressions))]
    facts.load_classes(anonymous)
    memberships = [
        Statement(member, RDF_TYPE, str(relation.cls))
        for relation in filter(facts.size, anonymous)
        for member in read(facts.rows(relation).filter(~IS_INFERRED).select(pl.col("s").min()))["s"].drop_nulls()
    ]
    axioms = outside_owl_rl(ontology, memberships) if with_owl else [*outside_rdfs(ontology), *memberships]
    return sorted({ontology.written(axiom, show) for axiom in axioms})


def is_trivial(relation: Relation) -> pl.Expr:
    """Whether a row holds of anything at all, or is about the blank nodes that axioms are written with."""
    subject, value = pl.col("s"), pl.col("o")
    holds = pl.lit(is_anonymous(relation) or relation.cls in UNIVERSAL_CLASSES)
    if relation.predicate in _REFLEXIVE:
        holds |= subject == value
    if relation.predicate in (*RDFS_AXIOMS, EQUIVALENT_CLASS, EQUIVALENT_PROPERTY):
        holds |= subject.str.starts_with("_:") | value.str.starts_with("_:")
        holds |= value.is_in(UNIVERSAL_CLASSES) | (subject == NOTHING)
    return holds
