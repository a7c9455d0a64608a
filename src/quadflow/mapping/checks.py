"""The faults of a spec's `mappings` that show only beside the ontologies and the engine."""

from collections.abc import Iterator, Sequence

from quadflow.errors import Problem
from quadflow.mapping import model
from quadflow.mapping.functions import regex_fault
from quadflow.mapping.ontology import Ontology, Role
from quadflow.mapping.readers.native.mappings import MappingSpec, TransformationSpec
from quadflow.specs.document import Document, Location
from quadflow.specs.values import expand


def mapping_problems(
    mappings: Sequence[MappingSpec], document: Document, prefixes: dict[str, str], ontology: Ontology
) -> list[Problem]:
    problems = []
    names = [mapping.name for mapping in mappings]
    for number, mapping in enumerate(mappings):
        if names.index(mapping.name) < number:
            problems.append(document.problem(("mappings", number, "name"), f"{mapping.name!r} names two mappings."))
        # A draft may use terms that the ontology lacks; they are pointed out when it is enabled.
        for position, transformation in enumerate(mapping.transformations if mapping.enabled else ()):
            place: Location = ("mappings", number, "transformations", position)
            written = document.value["mappings"][number]["transformations"][position].get("properties") or {}
            problems += [
                document.problem((*place, *inner), fault)
                for inner, fault in transformation_faults(transformation, list(written), prefixes, ontology)
            ]
    return problems


def transformation_faults(
    transformation: TransformationSpec, keys: list[str], prefixes: dict[str, str], ontology: Ontology
) -> Iterator[tuple[Location, str]]:
    rule = transformation.compile("fail", None)
    places: dict[str, Location] = dict.fromkeys(transformation.classes, ("class",))
    for key in keys:
        if (iri := expand(key, prefixes)) in places and places[iri][0] == "properties":
            yield ("properties", key), f"the same property as {places[iri][1]}. Give it a list of values."
        places[iri] = ("properties", key)
    for iri, role in terms_of(rule):
        if fault := ontology.fault(iri, role):
            yield places.get(iri, ()), fault
    patterns = [function.arguments[0] for function in model.find(model.Function, rule) if function.name == "regex"]
    patterns += [test.operands[0] for test in model.find(model.Comparison, rule) if test.operator == "matches"]
    for pattern in patterns:
        if fault := regex_fault(pattern):
            yield (), f"{pattern!r} is not a regular expression that can be used: {fault}."


def terms_of(rule: model.Rule) -> Iterator[tuple[str, Role]]:
    for outer in rule.statements:
        for statement in (outer, *outer.annotations):
            is_class = statement.predicate == model.TYPE and isinstance(statement.object, model.Iri)
            term = statement.object if is_class else statement.predicate
            if isinstance(term, model.Iri) and (iri := model.constant_of(term.text)):
                yield iri, "class" if is_class else "property"
    for index in model.find(model.Index, rule):
        yield from ((iri, "property") for iri in index.properties)
        if index.cls:
            yield index.cls, "class"
