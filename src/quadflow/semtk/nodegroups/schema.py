"""What nodegroups need to know of an ontology: hierarchies, domains, ranges, enumerations and datatypes."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from quadflow.datasets.version import Quads
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import OWL, RDF, RDFS, XSD

_FACETS = [
    "length",
    "minLength",
    "maxLength",
    "pattern",
    "minInclusive",
    "minExclusive",
    "maxInclusive",
    "maxExclusive",
]
_PREDICATES = [
    *(RDFS + name for name in ["subClassOf", "subPropertyOf", "domain", "range"]),
    *(OWL + name for name in ["equivalentClass", "oneOf", "unionOf", "onDatatype", "withRestrictions"]),
    *(RDF + name for name in ["first", "rest"]),
    *(XSD + name for name in _FACETS),
]


class Schema:
    """IRIs go in and come out without angle brackets."""

    def __init__(self, sources: Iterable[Quads]) -> None:
        self._objects: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
        is_schema = pl.col("p").is_in([f"<{iri}>" for iri in _PREDICATES])
        for quads in (quads for source in sources for quads in source.frames(["s", "p", "o"])):
            for s, p, o in quads.filter(is_schema).select(pl.all().str.replace(r"\A<(.*)>\z", "${1}")).iter_rows():
                self._objects[s, p].append(o)
                self._subjects[p, o].append(s)

    def subclasses(self, cls: str) -> tuple[str, ...]:
        """The class itself, and then all below it."""
        return self._below(cls, f"{RDFS}subClassOf")

    def subproperties(self, predicate: str) -> tuple[str, ...]:
        """The property itself, and then all below it."""
        return self._below(predicate, f"{RDFS}subPropertyOf")

    def domain(self, predicate: str) -> list[str]:
        """The classes of which a subject has one. Empty where the ontology does not say."""
        return [own for cls in self._inherited(predicate, f"{RDFS}domain") for own in self._alternatives(cls)]

    def range(self, predicate: str) -> list[str]:
        """The classes or datatypes of which a value has one. Empty where the ontology does not say."""
        return [own for cls in self._inherited(predicate, f"{RDFS}range") for own in self._alternatives(cls)]

    def properties(self) -> list[str]:
        """All that have a domain or a range."""
        return sorted({s for s, p in self._objects if p in (f"{RDFS}domain", f"{RDFS}range")})

    def members(self, cls: str) -> list[str]:
        """The members of an enumerated class; none for any other."""
        return [own for node in self._definitions(cls) for own in self._list(node, f"{OWL}oneOf") if own[0] != '"']

    def value_types(self, predicate: str) -> list[str]:
        """The XML Schema types of a property's values, by their local names, or "uri"."""
        return list(dict.fromkeys(name for own in self.range(predicate) for name in self._base_types(own, ())))

    def facets(self, predicate: str) -> list[tuple[str, str]]:
        """The limits of the one named datatype that is a property's range."""
        ranges = self.range(predicate)
        found = []
        for node in self._definitions(ranges[0]) if len(ranges) == 1 else ():
            for limit in self._list(node, f"{OWL}withRestrictions"):
                found += [(name, text_of(value)) for name in _FACETS for value in self._get(limit, XSD + name)]
            if values := [text_of(own) for own in self._list(node, f"{OWL}oneOf") if own[0] == '"']:
                found.append(("enumeration", json.dumps(values)))
        return found

    def _base_types(self, datatype: str, within: tuple[str, ...]) -> Iterator[str]:
        if datatype.startswith(XSD) or datatype in (f"{RDFS}Literal", f"{RDF}langString", f"{RDF}PlainLiteral"):
            yield datatype.removeprefix(XSD) if datatype.startswith(XSD) else "string"
            return
        bases = []
        for node in self._definitions(datatype) if datatype not in within else ():
            bases += [*self._get(node, f"{OWL}onDatatype"), *self._list(node, f"{OWL}unionOf")]
            bases += [node] if node.startswith(XSD) else []
            literals = [own for own in self._list(node, f"{OWL}oneOf") if own[0] == '"']
            bases += [
                own.rpartition('"')[2].removeprefix("^^<").removesuffix(">") or f"{XSD}string" for own in literals
            ]
        for base in bases:
            yield from self._base_types(base, (*within, datatype))
        if not bases:
            yield "uri"

    def _get(self, subject: str, predicate: str) -> list[str]:
        return list(dict.fromkeys(self._objects.get((subject, predicate), ())))

    def _definitions(self, node: str) -> list[str]:
        return [node, *self._get(node, f"{OWL}equivalentClass")]

    def _alternatives(self, cls: str) -> list[str]:
        return (self._list(cls, f"{OWL}unionOf") if cls.startswith("_:") else []) or [cls]

    def _list(self, subject: str, predicate: str) -> list[str]:
        cells, seen = self._get(subject, predicate)[:1], set()
        for cell in cells:
            seen.add(cell)
            cells += [rest for rest in self._get(cell, f"{RDF}rest")[:1] if rest not in seen]
        return [member for cell in cells for member in self._get(cell, f"{RDF}first")]

    def _below(self, top: str, predicate: str) -> tuple[str, ...]:
        found, queue = {top}, [top]
        for own in queue:
            new = set(self._subjects.get((predicate, own), ())) - found
            found |= new
            queue += new
        return (top, *sorted(own for own in found - {top} if not own.startswith("_:")))

    def _inherited(self, predicate: str, side: str) -> list[str]:
        chain = [predicate]
        for own in chain:
            if stated := self._get(own, side):
                return stated
            chain += [parent for parent in self._get(own, f"{RDFS}subPropertyOf") if parent not in chain]
        return []
