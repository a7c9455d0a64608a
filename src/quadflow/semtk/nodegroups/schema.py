"""What nodegroups need to know of an ontology: hierarchies, domains, ranges, enumerations and datatypes."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from quadflow.datasets.version import Quads
from quadflow.mapping.model import Facet
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import OWL, RDF, RDFS, XSD
from quadflow.sparql.engine.sources import read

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
# The predicates of all statements that a `Schema` reads.
SCHEMA_PREDICATES = [
    *(RDFS + name for name in ["subClassOf", "subPropertyOf", "domain", "range"]),
    *(OWL + name for name in ["equivalentClass", "oneOf", "unionOf", "onDatatype", "withRestrictions"]),
    *(RDF + name for name in ["first", "rest"]),
    *(XSD + name for name in _FACETS),
]


class Schema:
    """The schema statements of some datasets. IRIs go in and come out without angle brackets."""

    def __init__(self, sources: Iterable[Quads]) -> None:
        self._objects: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
        for source in sources:
            statements = source.scan([f"<{iri}>" for iri in SCHEMA_PREDICATES]).select("s", "p", "o")
            for s, p, o in read(statements.select(pl.all().str.replace(r"\A<(.*)>\z", "${1}"))).iter_rows():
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
        return [cls for stated in self._inherited(predicate, f"{RDFS}domain") for cls in self._alternatives(stated)]

    def range(self, predicate: str) -> list[str]:
        """The classes or datatypes of which a value has one. Empty where the ontology does not say."""
        return [cls for stated in self._inherited(predicate, f"{RDFS}range") for cls in self._alternatives(stated)]

    def properties(self) -> list[str]:
        """The properties that have a domain or a range."""
        return sorted({s for s, p in self._objects if p in (f"{RDFS}domain", f"{RDFS}range")})

    def members(self, cls: str) -> list[str]:
        """The members of an enumerated class; none for any other."""
        listed = [member for node in self._definitions(cls) for member in self._list(node, f"{OWL}oneOf")]
        return [member for member in listed if not member.startswith('"')]

    def value_types(self, predicate: str) -> list[str]:
        """The XML Schema types of a property's values, by their local names, or "uri"."""
        return list(dict.fromkeys(name for iri in self.range(predicate) for name in self._base_types(iri, ())))

    def facets(self, predicate: str) -> list[Facet]:
        """The limits of the one named datatype that is a property's range."""
        ranges = self.range(predicate)
        if len(ranges) != 1:
            return []
        found = []
        for node in self._definitions(ranges[0]):
            for limit in self._list(node, f"{OWL}withRestrictions"):
                found += [Facet(name, text_of(value)) for name in _FACETS for value in self._get(limit, XSD + name)]
            if values := list(map(text_of, self._listed_literals(node))):
                found.append(Facet("enumeration", json.dumps(values)))
        return found

    def _base_types(self, datatype: str, within: tuple[str, ...]) -> Iterator[str]:
        if datatype.startswith(XSD) or datatype in (f"{RDFS}Literal", f"{RDF}langString", f"{RDF}PlainLiteral"):
            yield datatype.removeprefix(XSD) if datatype.startswith(XSD) else "string"
            return
        is_circular = datatype in within
        bases = [] if is_circular else self._bases(datatype)
        for base in bases:
            yield from self._base_types(base, (*within, datatype))
        if not bases:
            yield "uri"

    def _bases(self, datatype: str) -> list[str]:
        """The datatypes that a named one restricts, unites or lists values of."""
        bases = []
        for node in self._definitions(datatype):
            bases += [*self._get(node, f"{OWL}onDatatype"), *self._list(node, f"{OWL}unionOf")]
            if node.startswith(XSD):
                bases.append(node)
            for literal in self._listed_literals(node):
                bases.append(literal.rpartition('"')[2].removeprefix("^^<").removesuffix(">") or f"{XSD}string")
        return bases

    def _listed_literals(self, node: str) -> list[str]:
        return [member for member in self._list(node, f"{OWL}oneOf") if member.startswith('"')]

    def _get(self, subject: str, predicate: str) -> list[str]:
        return list(dict.fromkeys(self._objects.get((subject, predicate), ())))

    def _definitions(self, node: str) -> list[str]:
        return [node, *self._get(node, f"{OWL}equivalentClass")]

    def _alternatives(self, cls: str) -> list[str]:
        """The members of an unnamed union, or else the class itself."""
        members = self._list(cls, f"{OWL}unionOf")
        return members if members and cls.startswith("_:") else [cls]

    def _list(self, subject: str, predicate: str) -> list[str]:
        """The members of the RDF list that is a subject's value of a predicate."""
        cells, seen = self._get(subject, predicate)[:1], set()
        for cell in cells:
            seen.add(cell)
            cells += [rest for rest in self._get(cell, f"{RDF}rest")[:1] if rest not in seen]
        return [member for cell in cells for member in self._get(cell, f"{RDF}first")]

    def _below(self, top: str, predicate: str) -> tuple[str, ...]:
        found, queue = {top}, [top]
        for iri in queue:
            new = set(self._subjects.get((predicate, iri), ())) - found
            found |= new
            queue += new
        return (top, *sorted(iri for iri in found - {top} if not iri.startswith("_:")))

    def _inherited(self, predicate: str, side: str) -> list[str]:
        """A property's domain or range, or else that of its nearest super-property that has one."""
        chain = [predicate]
        for iri in chain:
            if stated := self._get(iri, side):
                return stated
            chain += [parent for parent in self._get(iri, f"{RDFS}subPropertyOf") if parent not in chain]
        return []
