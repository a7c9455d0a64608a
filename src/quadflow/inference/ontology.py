"""The axioms among the facts, whichever dataset states them or rule concludes them."""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from quadflow.inference.facts import Facts
from quadflow.inference.rules import Relation, Statement, is_blank
from quadflow.inference.vocabulary import (
    AXIOM_CLASSES,
    CONSTRUCTORS,
    DETAILS,
    FIRST,
    NIL,
    OWL_AXIOMS,
    RDFS_AXIOMS,
    REST,
    WITH_LISTS,
    owl,
)
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import Join, PathPattern, RepeatedPath, Term, Triple, Variable
from quadflow.sparql.engine.answers import solutions
from quadflow.sparql.engine.sources import read
from quadflow.sparql.functions.values import value_of
from quadflow.sparql.notation import Notation

RELATIONS = (
    *map(Relation, (*RDFS_AXIOMS, *OWL_AXIOMS, *CONSTRUCTORS, *DETAILS)),
    *(Relation(RDF_TYPE, cls) for cls in AXIOM_CLASSES),
)
_DEEPEST_SHOWN = 4
_MOST_MEMBERS_SHOWN = 8


def read_axioms(facts: Facts, where: pl.Expr) -> set[Statement]:
    """The statements that axioms are made of. Of the lists, which data may be full of, only theirs are read."""
    facts.load_classes(RELATIONS)
    found = {
        Statement(subject, str(relation.predicate), value)
        for relation in filter(facts.size, RELATIONS)
        for subject, value in read(facts.rows(relation).filter(where).select("s", "o")).iter_rows()
    }
    if heads := [statement.object for statement in found if statement.predicate in WITH_LISTS]:
        head, cell, first, rest = map(Variable, ["head", "cell", "first", "rest"])
        cells = Join(
            (PathPattern(head, RepeatedPath(REST, "*"), cell), Triple(cell, FIRST, first), Triple(cell, REST, rest))
        )
        sources = facts.sources(cells, [Relation(FIRST), Relation(REST)])
        for row in solutions(cells, sources, seed=pl.DataFrame({"head": heads})).iter_rows(named=True):
            found |= {Statement(row["cell"], FIRST, row["first"]), Statement(row["cell"], REST, row["rest"])}
    return found


class Ontology:
    def __init__(self, statements: Iterable[Statement]) -> None:
        self.statements = sorted(statements)
        self._about: dict[Term, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            self._about[statement.subject].append(statement)

    def objects(self, subject: Term, *predicates: Term) -> list[Term]:
        return [statement.object for statement in self.about(subject, *predicates)]

    def about(self, subject: Term, *predicates: Term) -> list[Statement]:
        return [statement for statement in self._about.get(subject, []) if statement.predicate in predicates]

    def members(self, head: Term) -> list[Term]:
        """The members of a list. One that forks, loops or breaks off has none."""
        cells: dict[Term, Term] = {}
        while head != NIL:
            firsts, rests = self.objects(head, FIRST), self.objects(head, REST)
            if head in cells or len(firsts) != 1 or len(rests) != 1:
                return []
            cells[head], head = firsts[0], rests[0]
        return list(cells.values())

    def qualifiers(self, restriction: Statement) -> list[Term]:
        """The classes whose members a cardinality restriction counts."""
        if restriction.predicate == owl("maxCardinality"):
            return [owl("Thing")]
        return self.objects(restriction.subject, owl("onClass"), owl("onDataRange"))

    def written(self, statement: Statement, show: Notation) -> str:
        """A statement much as Turtle has it, with the blank nodes of axioms written out."""
        subject = self.written_term(statement.subject, show)
        if subject.startswith("[") and statement.predicate in (*CONSTRUCTORS, *DETAILS):
            return subject
        if subject.startswith("[") and statement.object in AXIOM_CLASSES:
            return subject
        return f"{subject} {self._written_rest(statement, show, _DEEPEST_SHOWN)}"

    def written_term(self, term: Term, show: Notation, depth: int = _DEEPEST_SHOWN) -> str:
        if not is_blank(term) or term not in self._about:
            return show(term)
        if not depth:
            return "[...]"
        if members := self.members(term):
            shown = [self.written_term(member, show, depth - 1) for member in members[:_MOST_MEMBERS_SHOWN]]
            return f"({' '.join(shown)}{' ...' if members[_MOST_MEMBERS_SHOWN:] else ''})"
        parts = self.about(term, RDF_TYPE, *DETAILS) + self.about(term, *CONSTRUCTORS, owl("inverseOf"))
        return f"[{'; '.join(self._written_rest(part, show, depth - 1) for part in parts)}]" if parts else show(term)

    def _written_rest(self, statement: Statement, show: Notation, depth: int) -> str:
        verb = "a" if statement.predicate == RDF_TYPE else show(statement.predicate)
        return f"{verb} {self.written_term(statement.object, show, depth)}"


def cardinality(restriction: Statement) -> int | None:
    value = value_of(restriction.object)
    return value if isinstance(value, int) else None
