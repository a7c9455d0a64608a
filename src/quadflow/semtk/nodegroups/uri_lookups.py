"""What an import spec's URI lookups search for: the nodegroup, cut down to the paths between a node and its keys."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import DataError
from quadflow.mapping.model import ClassName, NodePattern, PatternIndex, PatternLink, PatternValue, Term
from quadflow.rdf.vocabulary import RDF
from quadflow.semtk.nodegroups.model import Nodegroup, NodegroupLink
from quadflow.semtk.nodegroups.schema import Schema

EXACTLY = "!"  # After a class's name, it leaves out the subclasses.


@dataclass(frozen=True)
class LookupKey:
    """A value that helps to find a node. It may belong to another node, its `holder`."""

    holder: str
    role: Literal["iri", "class", "value"]
    predicate: str
    term: Term


def index_for(
    target: str, keys: Sequence[LookupKey], nodegroup: Nodegroup, schema: Schema, datasets: Sequence[str]
) -> tuple[PatternIndex, tuple[Term, ...]]:
    """The index to search, and the keys in its order. Nodes that are looked up the same way get equal indexes."""
    order = nodegroup.reachable(target)
    if strays := [key.holder for key in keys if key.holder not in order]:
        raise DataError(f"{nodegroup.name}: {target} is looked up by a value of {strays[0]}, but no links join them.")
    parents = {child: _first_link_to(child, order, nodegroup) for child in order[1:]}
    terms: list[Term] = []

    def pattern(variable: str) -> NodePattern | None:
        held = sorted((key for key in keys if key.holder == variable), key=lambda key: (key.role, key.predicate))
        numbered = list(enumerate(held, len(terms)))
        terms.extend(key.term for key in held)
        below = [(link, child) for child, link in parents.items() if link.other(child) == variable]
        links = [
            PatternLink(schema.subproperties(link.predicate), link.subject == child, neighbour)
            for link, child in sorted(below, key=lambda pair: (pair[0].predicate, pair[0].subject == pair[1]))
            if (neighbour := pattern(child))
        ]
        if not held and not links:
            return None
        classes = schema.subclasses(nodegroup.node(variable).cls)
        class_key = next((number for number, key in numbered if key.role == "class"), None)
        values = [
            PatternValue(number, schema.subproperties(key.predicate)) for number, key in numbered if key.role == "value"
        ]
        return NodePattern(
            classes,
            tuple(values),
            iri_key=next((number for number, key in numbered if key.role == "iri"), None),
            class_key=class_key,
            class_names=() if class_key is None else _class_names(classes, schema),
            links=tuple(links),
        )

    whole = pattern(target)
    assert whole
    return PatternIndex(None, (f"{RDF}type", *_properties(whole)), ONTOLOGIES, whole, tuple(datasets)), tuple(terms)


def lookup_name(cls: str, keys: Sequence[LookupKey], pattern: NodePattern) -> str:
    """A name that all nodes share that are looked up the same way.

    Minted URIs are made from it and users have stored them, so the text that is hashed here must never change.
    """
    roles = sorted((key.role, key.predicate) for key in keys)
    spelled_keys = ", ".join(f"({_quoted(role)}, {_quoted(predicate)})" for role, predicate in roles)
    return hashlib.sha256(f"({_quoted(cls)}, [{spelled_keys}], {_route(pattern)})".encode()).hexdigest()[:16]


def _route(pattern: NodePattern) -> str:
    """A pattern's links, without the subclasses and sub-properties that an edit to the ontology would change."""
    steps = []
    for link in pattern.links:
        predicate, cls = _quoted(link.properties[0]), _quoted(link.neighbour.classes[0])
        steps.append(f"({predicate}, {'True' if link.is_inward else 'False'}, {cls}, {_route(link.neighbour)})")
    return f"[{', '.join(steps)}]"


def _quoted(iri: str) -> str:
    return f'"{iri}"' if "'" in iri else f"'{iri}'"


def _first_link_to(child: str, order: Sequence[str], nodegroup: Nodegroup) -> NodegroupLink:
    """The link by which a node is reached when the nodegroup is walked in this order."""
    others = [variable for variable in order if variable != child]
    return next(link for variable in others for link in nodegroup.links_at(variable) if link.other(variable) == child)


def _class_names(classes: Sequence[str], schema: Schema) -> tuple[ClassName, ...]:
    inclusive = [ClassName(subclass, cls) for cls in classes for subclass in schema.subclasses(cls)]
    return (*inclusive, *(ClassName(cls, cls + EXACTLY) for cls in classes))


def _properties(pattern: NodePattern) -> list[str]:
    found = [iri for value in pattern.values for iri in value.properties]
    for link in pattern.links:
        found += [*link.properties, *_properties(link.neighbour)]
    return found
