"""A linkset's VoID description, from the user's template or built in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

import pyoxigraph
from pyoxigraph import Literal, RdfFormat

from quadflow.linking.model import EndpointSource, Linkage, LinkSide
from quadflow.rdf.vocabulary import PREFIXES

_PLACEHOLDER = re.compile(r"\*\*(\w+)\*\*")
_TOKEN = re.compile(r'<[^<>\s]*>|"(?:[^"\\]|\\.)*"|\*\*\w+\*\*')
_HEAD = "".join(f"@prefix {name}: <{PREFIXES[name]}> .\n" for name in ("void", "dcterms", "prov", "xsd"))
_BUILT_IN = """
<#**source**> a void:Dataset .
<#**source**> void:sparqlEndpoint <**sparqlsource**> .
<#**target**> a void:Dataset .
<#**target**> void:sparqlEndpoint <**sparqltarget**> .

<#**linksetname**> a void:Linkset ;
    dcterms:title "**SilkSpecTitle**" ;
    dcterms:creator "**specauthor**" ;
    dcterms:created "**linksetcreatedtime**"^^xsd:dateTime ;
    prov:wasDerivedFrom <**specURL**> ;
    void:subjectsTarget <#**source**> ;
    void:objectsTarget <#**target**> ;
    void:linkPredicate **linktype** ;
    void:triples **triples** ;
    void:feature <http://www.w3.org/ns/formats/N-Triples> ;
    void:dataDump <**datadump**> ;
.
"""


@dataclass(frozen=True)
class Linkset:
    names: Sequence[str]
    endpoints: Sequence[str | None]
    predicate: str
    triples: int

    @classmethod
    def of(cls, linkage: Linkage, triples: int) -> "Linkset":
        names, endpoints = [side.name for side in linkage.sides], [endpoint_of(side) for side in linkage.sides]
        return cls(names, endpoints, linkage.selection.predicate, triples)

    def facts(self) -> dict[str, str | None]:
        source, target = (re.sub(r"[^A-Za-z0-9_-]|^-|^$", "_", name) for name in self.names)
        return {
            "source": source,
            "target": target,
            "linksetname": f"{source}2{target}",
            "sparqlsource": self.endpoints[0],
            "sparqltarget": self.endpoints[1],
            # In full, it is right whatever the template's own prefixes say.
            "linktype": self.predicate,
            "newprefix": "",
            "triples": str(self.triples),
        }


def built_in(linksets: Sequence[Linkset], facts: Mapping[str, str | None]) -> str:
    pieces = [_HEAD]
    for number, linkset in enumerate(linksets, 1):
        own = linkset.facts()
        if len(linksets) > 1:
            own["linksetname"] = f"{own['linksetname']}-{number}"
        pieces.append(fill(_BUILT_IN, {**facts, **own}))
    return "".join(pieces)


def fill(template: str, facts: Mapping[str, str | None]) -> str:
    """A line with a placeholder that has no value is dropped. A value is escaped for the place that it stands in."""

    def filled(token: re.Match[str]) -> str:
        spell = {"<": _in_iri, '"': lambda _, value: str(Literal(value))[1:-1], "*": _bare}[token[0][0]]
        return _PLACEHOLDER.sub(lambda name: spell(name[1], facts[name[1]] or ""), token[0])

    lines = template.splitlines(keepends=True)
    kept = (line for line in lines if all(facts.get(name) is not None for name in _PLACEHOLDER.findall(line)))
    return "".join(_TOKEN.sub(filled, line) for line in kept)


def turtle_fault(text: str, base: str) -> str | None:
    try:
        list(pyoxigraph.parse(text, RdfFormat.TURTLE, base_iri=base))
    except SyntaxError as error:
        return str(error)
    return None


def _in_iri(name: str, value: str) -> str:
    if name == "specauthor" and not re.match(r"https?://|mailto:", value):
        return ("mailto:" if re.fullmatch(r"[\w.+-]+@[\w.-]+", value) else "") + quote(value, safe="@")
    return quote(value, safe="%/:?#@!$&'()*+,;=~")


def _bare(name: str, value: str) -> str:
    return f"<{value}>" if name == "linktype" else re.sub(r"[^\w-]", "_", value)


def endpoint_of(side: LinkSide) -> str | None:
    """The address that a spec states, without secrets. That of a connection is not the spec's to publish."""
    if not isinstance(side.source, EndpointSource) or not side.source.url:
        return None
    from quadflow.remote.http import redact  # Slow to import, and only endpoints need it.

    return redact(side.source.url)
