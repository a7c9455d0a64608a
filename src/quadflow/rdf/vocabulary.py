"""Namespaces that specs and queries can use without declaring them."""

from collections.abc import Mapping

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"
OWL = "http://www.w3.org/2002/07/owl#"
RDF_TYPE = f"<{RDF}type>"  # As a term.

PREFIXES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcat": "http://www.w3.org/ns/dcat#",
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "geo": "http://www.opengis.net/ont/geosparql#",
    "owl": OWL,
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": RDF,
    "rdfs": RDFS,
    "schema": "https://schema.org/",
    "sh": "http://www.w3.org/ns/shacl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "sosa": "http://www.w3.org/ns/sosa/",
    "void": "http://rdfs.org/ns/void#",
    "wgs84": "http://www.w3.org/2003/01/geo/wgs84_pos#",
    "xsd": XSD,
}


def shorten(iri: str, prefixes: dict[str, str] = PREFIXES) -> str:
    """The IRI with the longest matching namespace as a prefix, or unchanged."""
    matching = [(namespace, prefix) for prefix, namespace in prefixes.items() if iri.startswith(namespace)]
    if not matching:
        return iri
    namespace, prefix = max(matching)
    return f"{prefix}:{iri.removeprefix(namespace)}"


def expand_prefix(text: str, prefixes: Mapping[str, str]) -> str | None:
    """The IRI that a prefixed name stands for, or None if the text does not start with one of the prefixes."""
    prefix, colon, rest = text.partition(":")
    if colon and prefix in prefixes and not rest.startswith("//"):
        return prefixes[prefix] + rest
    return None


def lengthen(text: str, prefixes: Mapping[str, str]) -> str:
    """An IRI as someone typed it, in full. What has no known prefix only loses its angle brackets."""
    return expand_prefix(text, prefixes) or text.removeprefix("<").removesuffix(">")


def worth_declaring(prefixes: dict[str, str]) -> dict[str, str]:
    """The prefixes for the head of a Turtle document: the project's, and the few built-in ones that most data uses."""
    common = ("rdf", "rdfs", "xsd", "owl")
    return {prefix: iri for prefix, iri in prefixes.items() if prefix in common or PREFIXES.get(prefix) != iri}
