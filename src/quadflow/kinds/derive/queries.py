"""Reading and checking the queries of a spec."""

from collections.abc import Iterator
from pathlib import Path

from quadflow.core.files import missing_file
from quadflow.core.messages import suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, UsageError
from quadflow.inference.rules import Rule
from quadflow.inference.strata import CycleError, strata
from quadflow.kinds.derive.spec import DeriveSpec, is_file
from quadflow.mapping.ontology import Ontology
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import Query, Variable
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.parser import parse
from quadflow.specs.document import Document


def part_name(query: str, position: int) -> str:
    return query if is_file(query) else f"query {position + 1}"


def rule_of(part: str, query: Query) -> Rule:
    if query.graphs:
        raise UsageError("A recursive query cannot have FROM, which would hide its own results. Use GRAPH.")
    return Rule(part, query.template, query.pattern, is_query=True)


def query_text(query: str, root: Path) -> str:
    if not is_file(query):
        return query
    if problem := missing_file(root, query):
        raise DataError(problem)
    return InputFile(query, root / query).text()


@room_to_recurse()
def check(spec: DeriveSpec, document: Document, root: Path) -> list[Problem]:
    problems = []
    places: dict[Rule, tuple[str | int, ...]] = {}
    try:
        ontology = Ontology.of(root) if spec.query else Ontology()
    except DataError as error:
        return [document.problem((), str(error))]
    for number, query in enumerate(spec.query):
        place = ("query", number) if isinstance(document.value["query"], list) else ("query",)
        try:
            parsed = parse(query_text(query, root), spec.all_prefixes)
            _check_template(parsed)
            problems += [document.problem(place, text) for text in _undefined_terms(parsed, ontology)]
            if spec.recursive:
                places[rule_of(part_name(query, number), parsed)] = place
        except (DataError, UsageError) as error:
            problems.append(document.problem(place, f"{query}: {error}" if is_file(query) else str(error)))
    try:
        strata(places)
    except CycleError as error:
        problems.append(document.problem(places[error.rule], str(error)))
    return problems


def _undefined_terms(query: Query, ontology: Ontology) -> Iterator[str]:
    """The template's classes and properties that the project's ontologies rule out, as they do in mappings."""
    for triple in query.template:
        is_class = triple.predicate == RDF_TYPE
        term = triple.object if is_class else triple.predicate
        is_iri = isinstance(term, str) and term.startswith("<")
        if is_iri and (problem := ontology.problem(str(term)[1:-1], "class" if is_class else "property")):
            yield problem


def _check_template(query: Query) -> None:
    """A variable that nothing binds is valid SPARQL, and would leave out its triples without a word."""
    if not query.makes_triples:
        raise UsageError("Only a CONSTRUCT query makes triples.")
    bound = [name for name in query.pattern.variables if not Variable(name).is_hidden]
    if unbound := sorted({name for triple in query.template for name in triple.variables}.difference(bound)):
        raise UsageError(f"Nothing binds ?{unbound[0]} of the template.{suggest(unbound[0], bound)}")
