"""VICINITY's vocabularies and those of W3C's Web of Things. Terms are in N-Triples spelling."""

from quadflow.rdf.vocabulary import RDF, RDFS, XSD

CORE = "http://iot.linkeddata.es/def/core#"
WOT = "http://iot.linkeddata.es/def/wot#"
MAP = "http://iot.linkeddata.es/def/wot-mappings#"
ADAPTERS = "http://iot.linkeddata.es/def/adapters#"
TD = "https://www.w3.org/2019/wot/td#"
WOTSEC = "https://www.w3.org/2019/wot/security#"
HTV = "http://www.w3.org/2011/http#"
KEY = "urn:quadflow:key:"  # The members of a reply for which its description names no predicate.
THINGS = "http://vicinity.eu/data/things/"
DESCRIPTIONS = "http://vicinity.eu/data/descriptions/"

PREFIXES = {"core": CORE, "wot": WOT, "map": MAP, "adp": ADAPTERS, "td": TD, "key": KEY}
# For the JSON-LD that descriptions in other forms are turned into.
CONTEXT = PREFIXES | {
    "key": {"@id": KEY, "@prefix": True},
    "adapters": ADAPTERS,
    "wotsec": WOTSEC,
    "htv": HTV,
    "hctl": "https://www.w3.org/2019/wot/hypermedia#",
    "sosa": "http://www.w3.org/ns/sosa/",
    "schema": "http://schema.org/",  # As the context of Thing Descriptions has it.
    "rdf": RDF,
    "rdfs": RDFS,
    "xsd": XSD,
}

THING_CLASSES = {f"<{WOT}Thing>", f"<{TD}Thing>", f"<{CORE}Device>", f"<{CORE}Service>"}
ECOSYSTEM_CLASSES = {f"<{CORE}ThingEcosystemDescription>", f"<{CORE}Ecosystem>"}
HAS_COMPONENT = f"<{CORE}hasComponent>"
PROVIDES = f"<{WOT}providesInteractionPattern>"
IDENTIFIER = "<http://purl.org/dc/terms/identifier>"
NAME = f"<{WOT}interactionName>"
DESCRIBES = (f"<{CORE}describes>", f"<{WOT}describes>")
DESCRIBED_BY = (f"<{CORE}isDescribedBy>", f"<{CORE}describedBy>")
HAS_ACCESS = f"<{MAP}hasAccessMapping>"
FROM = f"<{MAP}mapsResourcesFrom>"
HAS_MAPPING = f"<{MAP}hasMapping>"
TRANSFORMED_BY = f"<{MAP}valuesTransformedBy>"
MAPPING_PROPERTIES = (
    *("hasAccessMapping", "mapsResourcesFrom", "hasMapping", "valuesTransformedBy"),
    *("predicate", "jsonPath", "key", "targetDatatype", "targetClass"),
)
HREF = f"<{WOT}href>"
SECURITY = f"<{TD}hasSecurityConfiguration>"
# What these lead to is a part of the thing, and as private as the thing is.
PARTS = {
    PROVIDES,
    *DESCRIBED_BY,
    HAS_ACCESS,
    FROM,
    HAS_MAPPING,
    TRANSFORMED_BY,
    SECURITY,
    f"<{MAP}exposes>",
    f"<{CORE}hasValue>",
    *(f"<{WOT}{name}>" for name in ("isAccessibleThrough", "isReadableThrough", "isWritableThrough")),
    *(f"<{WOT}{name}>" for name in ("hasInputData", "hasOutputData")),
    *(f"<{TD}has{name}Affordance>" for name in ("Property", "Action", "Event")),
}
