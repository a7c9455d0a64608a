"""What an import spec's URI lookups search for: the nodegroup, cut down to the paths between a node and its keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import DataError
from quadflow.mapping.model import Pattern, Search, Term
from quadflow.rdf.vocabulary import RDF
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.schema import Schema

EXACTLY = "!"


@dataclass(frozen=True)
class Key:
    """A value that helps to find a node. It may belong to another node."""

    holder: str
    role: Literal["iri", "class", "value"]
    predicate: str
    term: Term


def search_for(
    target: str, keys: Sequence[Key], nodegroup: Nodegroup, schema: Schema, datasets: Sequence[str]
) -> tuple[Search, tuple[Term, ...]]:
    """The search, and the keys in its order. Nodes that are looked up the same way get equal searches."""
    order = nodegroup.reachable(target)
    if strays := [key.holder for key in keys if key.holder not in order]:
        raise DataError(f"{nodegroup.name}: {target} is looked up by a value of {strays[0]}, but no links join them.")
    # Each node hangs on the link by which it is first reached.
    parents = {
        child: next(link for own in order for link in nodegroup.links_at(own) if link.other(own) == child != own)
        for child in order[1:]
    }
    terms: list[Term] = []

    def numbered(key: Key) -> int:
        terms.append(key.term)
        return len(terms) - 1

    def pattern(variable: str) -> Pattern | None:
        own = sorted((key for key in keys if key.holder == variable), key=lambda key: (key.role, key.predicate))
        numbers = [(key, numbered(key)) for key in own]
        below = [(link, child) for child, link in parents.items() if link.other(child) == variable]
        links = [
            (schema.subproperties(link.predicate), link.subject == child, found)
            for link, child in sorted(below, key=lambda pair: (pair[0].predicate, pair[0].subject == pair[1]))
            if (found := pattern(child))
        ]
        if not own and not links:
            return None
        classes = schema.subclasses(nodegroup.node(variable).cls)
        class_key = next((number for key, number in numbers if key.role == "class"), None)
        return Pattern(
            classes,
            tuple((number, schema.subproperties(key.predicate)) for key, number in numbers if key.role == "value"),
            next((number for key, number in numbers if key.role == "iri"), None),
            class_key,
            () if class_key is None else _class_names(classes, schema),
            tuple(links),
        )

    whole = pattern(target)
    assert whole
    search = Search(None, (f"{RDF}type", *_properties(whole)), ONTOLOGIES, whole, tuple(datasets))
    return search, tuple(terms)


def _class_names(classes: Sequence[str], schema: Schema) -> tuple[tuple[str, str], ...]:
    inclusive = [(own, cls) for cls in classes for own in schema.subclasses(cls)]
    return (*inclusive, *((cls, cls + EXACTLY) for cls in classes))


def _properties(pattern: Pattern) -> list[str]:
    own = [iri for _, iris in pattern.values for iri in iris]
    return own + [iri for iris, _, neighbour in pattern.links for iri in (*iris, *_properties(neighbour))]
