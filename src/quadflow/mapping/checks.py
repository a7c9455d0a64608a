"""The problems of a spec's `mappings` that show only beside the ontologies and the engine."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path

from quadflow.errors import Problem
from quadflow.mapping import model
from quadflow.mapping.functions.python import in_project, python_problems
from quadflow.mapping.functions.registry import call_problem
from quadflow.mapping.functions.text import regex_problem
from quadflow.mapping.ontology import Ontology, Role
from quadflow.mapping.readers.native.mappings import MappingSpec, TransformationSpec
from quadflow.specs.document import Document, Location
from quadflow.specs.values import expand

_MOST_SPELLED = 10_000


def mapping_problems(
    mappings: Sequence[MappingSpec], document: Document, prefixes: dict[str, str], ontology: Ontology, project: Path
) -> list[Problem]:
    problems = []
    names = [mapping.name for mapping in mappings]
    rules: dict[Location, model.Rule] = {}
    for number, mapping in enumerate(mappings):
        if names.index(mapping.name) < number:
            problems.append(document.problem(("mappings", number, "name"), f"{mapping.name!r} names two mappings."))
        if not mapping.enabled:
            continue  # A draft may use terms that the ontology lacks; they are pointed out when it is enabled.
        for position, transformation in enumerate(mapping.transformations):
            place: Location = ("mappings", number, "transformations", position)
            rules[place] = transformation.compile("fail", None)
            located = in_project(model.Mapping(mapping.name, (rules[place],)), project)
            problems += [document.problem(place, message) for message in python_problems([located])]
            written = document.value["mappings"][number]["transformations"][position].get("properties") or {}
            problems += [
                document.problem((*place, *inner), message)
                for inner, message in transformation_problems(transformation, list(written), prefixes, ontology)
            ]
    return problems + [document.problem(place, message) for place, message in _blind_lookups(rules)]


def transformation_problems(
    transformation: TransformationSpec, keys: list[str], prefixes: dict[str, str], ontology: Ontology
) -> Iterator[tuple[Location, str]]:
    """Each problem with its place in the transformation. `keys` are those of its `properties`, as written."""
    rule = transformation.compile("fail", None)
    places: dict[str, Location] = dict.fromkeys(transformation.classes, ("class",))
    for key in keys:
        if (iri := expand(key, prefixes)) in places and places[iri][0] == "properties":
            yield ("properties", key), f"the same property as {places[iri][1]}. Give it a list of values."
        places[iri] = ("properties", key)
    for iri, role in terms_of(rule):
        if message := ontology.problem(iri, role):
            yield places.get(iri, ()), message
    for node in model.walk(rule):
        if isinstance(node, model.Call) and (message := call_problem(node)):
            yield (), message
    for pattern in (test.operands[0] for test in model.find(model.Comparison, rule) if test.operator == "matches"):
        if message := regex_problem(pattern):
            yield (), f"{pattern!r} is not a regular expression that can be used: {message}."


def undefined_terms(rules: Sequence[model.Rule], ontology: Ontology) -> Iterator[Problem]:
    """What the ontologies rule out in statements that know where they are written."""
    for statement in (statement for rule in rules for statement in rule.statements):
        for iri, role in _stated_terms(statement):
            if statement.origin and (message := ontology.problem(iri, role)):
                yield Problem(*statement.origin, "", message)


def terms_of(rule: model.Rule) -> Iterator[tuple[str, Role]]:
    """The classes and properties that a rule states or searches, as far as the mapping spells them out."""
    for statement in rule.statements:
        yield from _stated_terms(statement, *statement.annotations)
    for index in model.find(model.Index, rule):
        yield from _searched_terms(index)


def _stated_terms(*statements: model.Statement) -> Iterator[tuple[str, Role]]:
    for statement in statements:
        if statement.predicate == model.TYPE:
            yield from ((iri, "class") for iri in _spelled_iris(statement.object))
        yield from ((iri, "property") for iri in _spelled_iris(statement.predicate))


def _spelled_iris(term: model.Term | None) -> list[str]:
    if isinstance(term, model.When):
        return [*_spelled_iris(term.then), *_spelled_iris(term.otherwise)]
    return _spelled_texts(model.Template(term.text)) if isinstance(term, model.Iri) else []


def _spelled_texts(expression: model.Expression | None) -> list[str]:
    """Those of an expression's values that the mapping itself holds, such as the results of a `table`."""
    match expression:
        case str():
            return [expression]
        case model.Template(pieces):
            return list(islice(map("".join, product(*map(_spelled_texts, pieces))), _MOST_SPELLED))
        case model.Several(parts) | model.First(parts) | model.Call("default", parts):
            return [text for part in parts for text in _spelled_texts(part)]
        case model.If(_, then, otherwise):
            return [*_spelled_texts(then), *_spelled_texts(otherwise)]
        case model.Required(inner):
            return _spelled_texts(inner)
        case model.Call("table", (_, *entries)):
            return [result for result in entries[1::2] if result and isinstance(result, str)]
    return []


def _searched_terms(index: model.Index) -> Iterator[tuple[str, Role]]:
    for iri in index.properties:
        yield iri, "property"
    if index.cls:
        yield index.cls, "class"


def _blind_lookups(rules: dict[Location, model.Rule]) -> Iterator[tuple[Location, str]]:
    """Indexes are made before anything is looked up, so an optional lookup would miss such statements in silence."""
    looked_up: set[tuple[str, Role]] = set()
    for rule in rules.values():
        for statement in rule.statements:
            is_late = model.uses_index((rule.subject, statement.object))
            late = [each for each in (statement, *statement.annotations) if is_late or model.uses_index(each.object)]
            looked_up.update(_stated_terms(*late))
    for place, rule in rules.items():
        for lookup in model.find(model.Lookup, rule):
            hidden = sorted(iri for iri, _ in looked_up.intersection(_searched_terms(lookup.index)))
            if hidden and lookup.index.dataset is None and (lookup.optional or lookup.many):
                yield (
                    place,
                    f"its lookup searches <{hidden[0]}>, which this spec states by way of a lookup, so it would "
                    "miss those statements. Move it to a second spec, and name this one as its `dataset`.",
                )
