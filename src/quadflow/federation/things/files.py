"""Descriptions of things, in any of their forms, as triples."""

import json
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path, PurePosixPath

from pyoxigraph import RdfFormat, parse, serialize

from quadflow.core.files import nearby
from quadflow.core.patterns import local_files
from quadflow.core.text import InputFile, suffix_of
from quadflow.core.xml import parse_xml, xml_bytes
from quadflow.errors import DataError
from quadflow.federation.planner.graph import Triple
from quadflow.federation.things.json_ld import Node, listed, segment
from quadflow.federation.things.library import Library
from quadflow.federation.things.registrations import registered_thing, registrations_in
from quadflow.federation.things.thing_descriptions import described_thing, is_thing_description
from quadflow.federation.things.vocabulary import HAS_ACCESS, MAP, MAPPING_PROPERTIES, PROVIDES, THING_CLASSES
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.trees import repeated_key

MOST_FILE_BYTES = 64 << 20


class DescriptionError(DataError):
    """A description cannot be read. The message may name any thing, so only the project's authors may see it."""


def open_library(project: Path, patterns: list[str]) -> Library:
    """The descriptions in the files that match. A process reads them again only after an edit."""
    names = sorted({name for pattern in patterns for name in matching_files(project, pattern)})
    statuses = ((project / name).stat() for name in names)
    return _library(
        project, tuple(names), tuple((status.st_ino, status.st_ctime_ns, status.st_size) for status in statuses)
    )


def matching_files(project: Path, pattern: str) -> list[str]:
    if not (names := local_files(project, pattern)):
        raise DescriptionError(f"no file matches {pattern}.{nearby(project / pattern)}")
    return names


@lru_cache(maxsize=4)
def _library(project: Path, names: tuple[str, ...], edits: object) -> Library:
    try:
        ids: dict[str, str] = {}
        return Library([triple for name in names for triple in read_descriptions(InputFile(name, project / name), ids)])
    except DataError as error:
        raise DescriptionError(str(error)) from None


def read_descriptions(file: InputFile, ids: dict[str, str]) -> list[Triple]:
    """One file's triples. `ids` gathers the file of each thing that JSON describes, to refuse a second description."""
    suffix = suffix_of(file.name)
    if suffix not in RDF_FORMATS and suffix not in ("json", "json-ld"):
        raise DataError(f"{file.name} is not a description. Its name must end in json, {', '.join(RDF_FORMATS)}.")
    if file.path.stat().st_size > MOST_FILE_BYTES:
        raise DataError(f"{file.name} is larger than {MOST_FILE_BYTES >> 20} MB, the limit for descriptions.")
    syntax = RDF_FORMATS.get(suffix, RdfFormat.JSON_LD)
    content = xml_bytes(parse_xml(file)) if syntax == RdfFormat.RDF_XML else file.text()
    try:
        triples = read_rdf(_as_json_ld(content, file.name, ids) if syntax == RdfFormat.JSON_LD else content, syntax)
    except json.JSONDecodeError as error:
        raise DataError(f"{file.name}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise DataError(f"{file.name} is nested too deeply.") from None
    except (DataError, ValueError) as error:
        raise DataError(f"{file.name}: {error}") from None
    for name in sorted({p[len(MAP) + 1 : -1] for _, p, _ in triples if p.startswith(f"<{MAP}")}):
        if name not in MAPPING_PROPERTIES and (meant := get_close_matches(name, MAPPING_PROPERTIES, 1, 0.85)):
            raise DataError(f"{file.name}: map:{name} maps nothing. Did you mean map:{meant[0]}?")
    if not any(p in (HAS_ACCESS, PROVIDES) or o in THING_CLASSES for _, p, o in triples):
        raise DataError(f"{file.name} describes no thing: it has no wot:Thing and no map:hasAccessMapping.")
    return triples


def read_rdf(content: str | bytes, syntax: RdfFormat, base: str | None = None) -> list[Triple]:
    """Blank nodes get labels that no other document has. A remote JSON-LD context is an error."""
    try:
        quads = parse(content, syntax, base_iri=base, rename_blank_nodes=True)
        document = serialize((quad.triple for quad in quads), format=RdfFormat.N_TRIPLES) or b""
    except SyntaxError as error:
        raise DataError(f"not valid {syntax.name}: {error.msg}.") from None
    return [(s, p, o) for s, p, o in (line[:-2].split(" ", 2) for line in document.decode().split("\n") if line)]


def _as_json_ld(content: str | bytes, name: str, ids: dict[str, str]) -> str:
    value = json.loads(content)
    if (key := repeated_key(content)) is not None:
        raise DataError(f"an object has {key!r} twice.")
    items = listed(registrations_in(value))
    stem = segment(PurePosixPath(name).name.removesuffix(PurePosixPath(name).suffix).removesuffix(".td"))
    nodes: list[Node] = []
    for number, item in enumerate(items, 1):
        if is_thing_description(item):
            default_name = f"{stem}:{number}" if len(items) > 1 else stem
            thing = described_thing(item, f"urn:quadflow:thing:{default_name}")
        elif isinstance(item, dict) and item.keys() & {"@context", "@id", "@graph"}:
            nodes.append(item)
            continue
        else:
            thing = registered_thing(item)
        if (iri := thing[0]["@id"]) in ids:
            raise DataError(f"{iri} is described twice. It is in {ids[iri]} already.")
        ids[iri] = name
        nodes += thing
    return json.dumps(nodes)
