"""Descriptions of things, in any of their forms, as triples."""

import json
import secrets
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path, PurePosixPath

from pyoxigraph import RdfFormat, parse, serialize

from quadflow.core.files import nearby
from quadflow.core.patterns import local_files
from quadflow.core.text import InputFile, suffix_of, unpacked_name
from quadflow.errors import DataError
from quadflow.federation.planner.graph import Statement
from quadflow.federation.spec import LiveSourcesSpec
from quadflow.federation.things.json_ld import Node, listed, segment
from quadflow.federation.things.library import Library
from quadflow.federation.things.registrations import registered_thing, registrations_in
from quadflow.federation.things.thing_descriptions import described_thing, is_thing_description
from quadflow.federation.vocabulary import CONTEXT, HAS_ACCESS, MAP, MAPPING_PROPERTIES, PROVIDES, THING_CLASSES
from quadflow.rdf.contexts import Contexts
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.records.trees import repeated_key

MOST_FILE_BYTES = 64 << 20


class DescriptionError(DataError):
    """A description cannot be read. The message may name any thing, so only the project's authors may see it."""


@dataclass(frozen=True)
class _DescriptionFiles:
    """All that a library is made from. `edits` changes whenever one of the files does."""

    project: Path
    names: tuple[str, ...]
    base: str | None
    contexts: tuple[tuple[str, str], ...]
    edits: tuple[object, ...]


def open_library(spec: LiveSourcesSpec, project: Path) -> Library:
    """The descriptions in the spec's `things`. A process reads them again only after an edit."""
    names = sorted({name for pattern in spec.things for name in matching_files(project, pattern)})
    paths = [project / name for name in [*names, *spec.contexts.values()]]
    statuses = [path.stat() for path in paths if path.is_file()]
    edits = tuple((status.st_ino, status.st_ctime_ns, status.st_size) for status in statuses)
    return _library(_DescriptionFiles(project, tuple(names), spec.base, tuple(spec.contexts.items()), edits))


def matching_files(project: Path, pattern: str) -> list[str]:
    if not (names := local_files(project, pattern)):
        raise DescriptionError(f"no file matches {pattern}.{nearby(project / pattern)}")
    return names


@lru_cache(maxsize=4)  # The web server's workers answer many queries, and get nothing but plain data with each.
def _library(files: _DescriptionFiles) -> Library:
    contexts = Contexts(files.project, dict(files.contexts))
    ids: dict[str, str] = {}
    triples: list[Statement] = []
    try:
        for name in files.names:
            triples += read_descriptions(InputFile(name, files.project / name), files.base, contexts, ids)
        return Library(triples)
    except DataError as error:
        raise DescriptionError(str(error)) from None


def read_descriptions(file: InputFile, base: str | None, contexts: Contexts, ids: dict[str, str]) -> list[Statement]:
    """One file's triples. `ids` gathers the file of each thing that JSON describes, to refuse a second description."""
    suffix = suffix_of(file.name)
    is_json = suffix in ("json", "json-ld", "jsonld")
    if suffix not in RDF_FORMATS and not is_json:
        raise DataError(f"{file.name} is not a description. Its name must end in json, {', '.join(RDF_FORMATS)}.")
    if file.path.stat().st_size > MOST_FILE_BYTES:
        raise DataError(f"{file.name} is larger than {MOST_FILE_BYTES >> 20} MB, the limit for descriptions.")
    triples = _read_json(file, base, contexts, ids) if is_json else read_rdf(RdfFile(file, None, base, contexts))
    for name in sorted({p[len(MAP) + 1 : -1] for _, p, _ in triples if p.startswith(f"<{MAP}")}):
        if name not in MAPPING_PROPERTIES and (meant := get_close_matches(name, MAPPING_PROPERTIES, 1, 0.85)):
            raise DataError(f"{file.name}: map:{name} maps nothing. Did you mean map:{meant[0]}?")
    if not any(p in (HAS_ACCESS, PROVIDES) or o in THING_CLASSES for _, p, o in triples):
        raise DataError(f"{file.name} describes no thing: it has no wot:Thing and no map:hasAccessMapping.")
    return triples


def read_rdf(source: RdfFile) -> list[Statement]:
    """A document's triples, from all its graphs. Its blank nodes get labels that no other document has."""
    [text] = source.read(lambda quads: [serialize((quad.triple for quad in quads), format=RdfFormat.N_TRIPLES) or b""])
    source.refuse_triple_terms(text)
    return _statements(text)


def _statements(ntriples: bytes) -> list[Statement]:
    prefix = f"_:d{secrets.token_hex(8)}"

    def scoped(term: str) -> str:
        return prefix + term[2:] if term.startswith("_:") else term

    terms = (line.removesuffix(" .").split(" ", 2) for line in ntriples.decode().split("\n") if line)
    return [(scoped(s), p, scoped(o)) for s, p, o in terms]


def _read_json(file: InputFile, base: str | None, contexts: Contexts, ids: dict[str, str]) -> list[Statement]:
    """Thing Descriptions, registrations and JSON-LD, in any mix."""
    content = file.text()
    try:
        value = json.loads(content)
        if (key := repeated_key(content)) is not None:
            raise DataError(f"an object has {key!r} twice.")
        things, written = _nodes(value, file.name, ids)
        # quadflow has made these nodes and checked their IRIs, so they are spared the slow checks of users' JSON-LD.
        quads = parse(json.dumps({"@context": CONTEXT, "@graph": things}), RdfFormat.JSON_LD)
        triples = _statements(serialize((quad.triple for quad in quads), format=RdfFormat.N_TRIPLES) or b"")
        if things:  # Otherwise the file is read as it is, so that messages count its real lines.
            file = InputFile.in_memory(unpacked_name(file.name), json.dumps(written).encode())
    except json.JSONDecodeError as error:
        raise DataError(f"{file.name}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise DataError(f"{file.name} is nested too deeply.") from None
    except (DataError, ValueError, SyntaxError) as error:
        raise DataError(f"{file.name}: {error}") from None
    return triples + read_rdf(RdfFile(file, "jsonld", base, contexts)) if written else triples


def _nodes(value: object, name: str, ids: dict[str, str]) -> tuple[list[Node], list[Node]]:
    """The JSON-LD nodes that are made of a file's things, and the JSON-LD that its author wrote."""
    items = listed(registrations_in(value))
    stem = segment(PurePosixPath(name).name.removesuffix(PurePosixPath(name).suffix).removesuffix(".td"))
    things: list[Node] = []
    written: list[Node] = []
    for number, item in enumerate(items, 1):
        if is_thing_description(item):
            default_name = f"{stem}:{number}" if len(items) > 1 else stem
            thing, annotations = described_thing(item, f"urn:quadflow:thing:{default_name}")
            written.append(annotations)
        elif isinstance(item, dict) and item.keys() & {"@context", "@id", "@graph"}:
            written.append(item)
            continue
        else:
            thing = registered_thing(item)
        if (iri := thing["@id"]) in ids:
            raise DataError(f"{iri} is described twice. It is in {ids[iri]} already.")
        ids[iri] = name
        things.append(thing)
    return things, written
