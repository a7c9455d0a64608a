"""A published file's description in VoID and DCAT."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import polars as pl
from pyoxigraph import Literal, NamedNode

from quadflow.kinds.publish.spec import TargetSpec
from quadflow.rdf.files import split_lines
from quadflow.rdf.vocabulary import PREFIXES, RDF_TYPE, XSD
from quadflow.rdf.writing import spell

_PREFIXES = {prefix: PREFIXES[prefix] for prefix in ("dcat", "dcterms", "rdf", "void", "xsd")} | {
    "spdx": "http://spdx.org/rdf/terms#"
}
_MEDIA_TYPES = "https://www.iana.org/assignments/media-types/"
_FORMATS = {
    "ntriples": ("application/n-triples", "N-Triples"),
    "nquads": ("application/n-quads", "N-Quads"),
    "turtle": ("text/turtle", "Turtle"),
    "trig": ("application/trig", "TriG"),
}


class Statistics:
    """Counts distinct triples while their sorted lines pass by."""

    def __init__(self) -> None:
        self.subjects = 0
        self.properties: Counter[str] = Counter()
        self.classes: Counter[str] = Counter()
        self._last = pl.DataFrame({"s": [""], "p": [""], "o": [""]})

    def watch(self, chunks: Iterable[pl.Series]) -> Iterator[pl.Series]:
        for lines in chunks:
            rows = pl.concat([self._last, split_lines(lines).drop("g")])
            self._last = rows.tail(1)
            self.subjects += int((rows["s"] != rows["s"].shift()).sum())
            triples = rows.filter(pl.any_horizontal(pl.all() != pl.all().shift()))  # One may be in several graphs.
            classes = triples.filter(pl.col("o").str.starts_with("<"), p=RDF_TYPE)["o"]
            self.properties.update(dict(triples["p"].value_counts().iter_rows()))
            self.classes.update(dict(classes.value_counts().iter_rows()))
            yield lines


def describe(target: TargetSpec, about: str | None, statistics: Statistics, size: int, sha256: str) -> bytes:
    """Turtle. `about` stands in for a description that the target lacks."""
    stated = target.describe
    assert stated and target.file
    media_type, format_name = _FORMATS[target.syntax]
    is_gzip = target.file.lower().endswith(".gz")
    partitions = {
        "property": ("void:triples", statistics.properties),
        "class": ("void:entities", statistics.classes),
    }
    statements: list[tuple[str, str, str | None]] = []

    def state(subject: str, properties: dict[str, str | None]) -> None:
        statements.extend((subject, _name(name), value) for name, value in properties.items())

    dataset = f"<{stated.iri}>"
    state(dataset, {"rdf:type": _name("void:Dataset")})
    state(
        dataset,
        {
            "rdf:type": _name("dcat:Dataset"),
            "dcterms:title": _literal(stated.title),
            "dcterms:description": _literal(stated.description or about),
            "dcterms:license": _iri(stated.license),
            "dcterms:publisher": _iri(stated.publisher),
            "dcterms:modified": _literal(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "dateTime"),
            "void:dataDump": _iri(stated.download),
            "void:sparqlEndpoint": _iri(stated.endpoint),
            "void:feature": _iri(f"http://www.w3.org/ns/formats/{format_name}"),
            "void:triples": _literal(statistics.properties.total(), "integer"),
            "void:distinctSubjects": _literal(statistics.subjects, "integer"),
            "void:properties": _literal(len(statistics.properties), "integer"),
            "void:classes": _literal(len(statistics.classes), "integer"),
            "dcat:distribution": "_:file",
        },
    )
    state(
        "_:file",
        {
            "rdf:type": _name("dcat:Distribution"),
            "dcat:downloadURL": _iri(stated.download),
            "dcat:accessURL": _iri(stated.download),
            "dcat:mediaType": _iri(_MEDIA_TYPES + media_type),
            "dcat:compressFormat": _iri(f"{_MEDIA_TYPES}application/gzip" if is_gzip else None),
            "dcat:byteSize": _literal(size, "nonNegativeInteger"),
            "dcterms:license": _iri(stated.license),
            "spdx:checksum": "_:sha256",
        },
    )
    state(
        "_:sha256",
        {
            "rdf:type": _name("spdx:Checksum"),
            "spdx:algorithm": _name("spdx:checksumAlgorithm_sha256"),
            "spdx:checksumValue": _literal(sha256, "hexBinary"),
        },
    )
    for kind, (unit, counts) in partitions.items():
        for number, (term, total) in enumerate(sorted(counts.items())):
            state(dataset, {f"void:{kind}Partition": f"_:{kind}{number}"})
            state(f"_:{kind}{number}", {f"void:{kind}": term, unit: _literal(total, "integer")})
    lines = pl.Series([f"{s} {p} {o} ." for s, p, o in statements if o])
    return b"".join(spell([lines], "turtle", _PREFIXES))


def _name(prefixed: str) -> str:
    prefix, _, local = prefixed.partition(":")
    return f"<{_PREFIXES[prefix]}{local}>"


def _iri(iri: str | None) -> str | None:
    return iri and f"<{iri}>"


def _literal(value: str | int | None, datatype: str = "string") -> str | None:
    return None if value is None else str(Literal(str(value), datatype=NamedNode(XSD + datatype)))
