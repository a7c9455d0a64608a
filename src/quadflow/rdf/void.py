"""Descriptions of published files and of linksets, in VoID and DCAT."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

import msgspec
import polars as pl
from pyoxigraph import Literal, NamedNode

from quadflow.rdf.files import split_lines
from quadflow.rdf.formats import Syntax
from quadflow.rdf.vocabulary import PREFIXES, RDF_TYPE, XSD, lengthen
from quadflow.rdf.writing import turtle

_PREFIXES = {prefix: PREFIXES[prefix] for prefix in ("dcat", "dcterms", "prov", "rdf", "void", "xsd")} | {
    "spdx": "http://spdx.org/rdf/terms#"
}
_IANA = "https://www.iana.org/assignments/media-types/"
_MEDIA_TYPES = {
    "ntriples": "application/n-triples",
    "nquads": "application/n-quads",
    "turtle": "text/turtle",
    "trig": "application/trig",
    "jsonld": "application/ld+json",
}
_W3C_FORMATS = {"ntriples": "N-Triples", "nquads": "N-Quads", "turtle": "Turtle", "trig": "TriG", "jsonld": "JSON-LD"}
_NOT_IN_IRI = re.compile(r'[\x00-\x20\x7f<>"{}|^`\\]')


class Statistics(msgspec.Struct, frozen=True):
    """The figures that VoID gives about a dataset. They add up over pieces that share no subject."""

    subjects: int = 0
    properties: dict[str, int] = {}
    classes: dict[str, int] = {}

    @classmethod
    def of(cls, quads: pl.DataFrame) -> "Statistics":
        """Of rows that are sorted by s, p and o."""
        terms = pl.col("s", "p", "o")
        triples = quads.filter(pl.any_horizontal(terms.ne_missing(terms.shift())))  # One may be in several graphs.
        classes = triples.filter(pl.col("o").str.starts_with("<"), p=RDF_TYPE)["o"]
        return cls(
            int(triples["s"].ne_missing(triples["s"].shift()).sum()),
            dict(triples["p"].value_counts().iter_rows()),
            dict(classes.value_counts().iter_rows()),
        )

    def __add__(self, other: "Statistics") -> "Statistics":
        properties = Counter(self.properties) + Counter(other.properties)
        return Statistics(self.subjects + other.subjects, properties, Counter(self.classes) + Counter(other.classes))

    def __sub__(self, other: "Statistics") -> "Statistics":
        properties = Counter(self.properties) - Counter(other.properties)
        return Statistics(self.subjects - other.subjects, properties, Counter(self.classes) - Counter(other.classes))


@dataclass(frozen=True)
class Dump:
    """A file that holds a whole dataset."""

    syntax: Syntax
    is_gzipped: bool
    size: int
    sha256: str
    modified: datetime
    statistics: Statistics


@dataclass(frozen=True)
class LinkedDataset:
    """One of the two datasets that a linkset joins."""

    name: str
    endpoint: str | None = None

    @property
    def fragment(self) -> str:
        """The name as it can stand after `#` or a prefix."""
        return re.sub(r"[^A-Za-z0-9_-]|^-|^$", "_", self.name)


@dataclass(frozen=True)
class Linkset:
    source: LinkedDataset
    target: LinkedDataset
    predicate: str  # An IRI, without angle brackets.
    triples: int

    @property
    def fragment(self) -> str:
        return f"{self.source.fragment}2{self.target.fragment}"


def describe_dump(
    dump: Dump,
    *,
    iri: str,
    title: str,
    description: str | None = None,
    license: str | None = None,
    publisher: str | None = None,
    download: str | None = None,
    endpoint: str | None = None,
) -> str:
    """Turtle about the dataset `iri`, with its file as a DCAT distribution."""
    document, dataset, statistics = _Document(), f"<{iri}>", dump.statistics
    document.state(dataset, {"rdf:type": _name("void:Dataset")})
    document.state(
        dataset,
        {
            "rdf:type": _name("dcat:Dataset"),
            "dcterms:title": _literal(title),
            "dcterms:description": _literal(description),
            "dcterms:license": _iri(license),
            "dcterms:publisher": _iri(publisher),
            "dcterms:modified": _literal(f"{dump.modified:%Y-%m-%dT%H:%M:%SZ}", "dateTime"),
            "void:dataDump": _iri(download),
            "void:sparqlEndpoint": _iri(endpoint),
            "void:feature": _feature(dump.syntax),
            "void:triples": _literal(sum(statistics.properties.values()), "integer"),
            "void:distinctSubjects": _literal(statistics.subjects, "integer"),
            "void:properties": _literal(len(statistics.properties), "integer"),
            "void:classes": _literal(len(statistics.classes), "integer"),
            "dcat:distribution": "_:file",
        },
    )
    document.state(
        "_:file",
        {
            "rdf:type": _name("dcat:Distribution"),
            "dcat:downloadURL": _iri(download),
            "dcat:accessURL": _iri(download),
            "dcat:mediaType": _iri(_IANA + _MEDIA_TYPES[dump.syntax]),
            "dcat:compressFormat": _iri(f"{_IANA}application/gzip") if dump.is_gzipped else None,
            "dcat:byteSize": _literal(dump.size, "nonNegativeInteger"),
            "dcterms:license": _iri(license),
            "spdx:checksum": "_:sha256",
        },
    )
    document.state(
        "_:sha256",
        {
            "rdf:type": _name("spdx:Checksum"),
            "spdx:algorithm": _name("spdx:checksumAlgorithm_sha256"),
            "spdx:checksumValue": _literal(dump.sha256, "hexBinary"),
        },
    )
    document.state_partitions(dataset, "property", "void:triples", statistics.properties)
    document.state_partitions(dataset, "class", "void:entities", statistics.classes)
    return document.turtle()


def describe_linksets(
    linksets: Sequence[Linkset],
    *,
    title: str | None = None,
    creator: str | None = None,
    created: str | None = None,
    derived_from: str | None = None,
    dump: str | None = None,
) -> str:
    """Turtle about linksets and the datasets that they join, named relative to the document.

    `created` is an xsd:dateTime. `derived_from` is the address of their spec, and `dump` that of their N-Triples.
    """
    document = _Document()
    for number, linkset in enumerate(linksets, 1):
        for dataset in (linkset.source, linkset.target):
            document.state(
                f"<#{dataset.fragment}>",
                {"rdf:type": _name("void:Dataset"), "void:sparqlEndpoint": _iri(dataset.endpoint)},
            )
        document.state(
            f"<#{linkset.fragment}-{number}>" if len(linksets) > 1 else f"<#{linkset.fragment}>",
            {
                "rdf:type": _name("void:Linkset"),
                "dcterms:title": _literal(title),
                "dcterms:creator": _literal(creator),
                "dcterms:created": _literal(created, "dateTime"),
                "prov:wasDerivedFrom": _iri(derived_from),
                "void:subjectsTarget": f"<#{linkset.source.fragment}>",
                "void:objectsTarget": f"<#{linkset.target.fragment}>",
                "void:linkPredicate": _iri(linkset.predicate),
                "void:triples": _literal(linkset.triples, "integer"),
                "void:feature": _feature("ntriples"),
                "void:dataDump": _iri(dump),
            },
        )
    return document.turtle()


class _Document:
    """Statements in the order in which they were made. Subjects and values are terms in N-Triples spelling."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def state(self, subject: str, properties: dict[str, str | None]) -> None:
        """A property whose value is None is left out."""
        self._lines += (f"{subject} {_name(name)} {value} ." for name, value in properties.items() if value)

    def state_partitions(self, dataset: str, kind: str, unit: str, counts: dict[str, int]) -> None:
        for number, (term, total) in enumerate(sorted(counts.items())):
            self.state(dataset, {f"void:{kind}Partition": f"_:{kind}{number}"})
            self.state(f"_:{kind}{number}", {f"void:{kind}": term, unit: _literal(total, "integer")})

    def turtle(self) -> str:
        lines = pl.Series(self._lines, dtype=pl.String).unique(maintain_order=True)
        return b"".join(turtle([split_lines(lines)], _PREFIXES)).decode()


def _feature(syntax: Syntax) -> str:
    return f"<http://www.w3.org/ns/formats/{_W3C_FORMATS[syntax]}>"


def _name(prefixed: str) -> str:
    return f"<{lengthen(prefixed, _PREFIXES)}>"


def _iri(iri: str | None) -> str | None:
    """Addresses come from users' configuration, so what would end the term is percent-encoded."""
    return f"<{_NOT_IN_IRI.sub(lambda match: quote(match[0]), iri)}>" if iri else None


def _literal(value: str | int | None, datatype: str = "string") -> str | None:
    return None if value is None else str(Literal(str(value), datatype=NamedNode(XSD + datatype)))
