"""A link spec, in YAML or Silk-LSL, as linkages."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from quadflow.core.files import missing_file
from quadflow.core.messages import suggest
from quadflow.core.text import InputFile, suffix_of
from quadflow.core.xml import parse_xml
from quadflow.errors import DataError, Problem, SpecError
from quadflow.kinds.link.spec import LinkSpec, SideSpec, SourceSpec
from quadflow.linking.model import (
    DatasetSource,
    EndpointSource,
    Linkage,
    Output,
    RdfSource,
    Selection,
    Side,
    Source,
    TableSource,
)
from quadflow.linking.readers.native import NativeReader
from quadflow.linking.readers.paths import iri
from quadflow.linking.readers.restrictions import check_restriction, of_classes
from quadflow.linking.readers.silk import data_sources, read_silk
from quadflow.linking.readers.silk_sources import endpoint_address
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.options import RECORD_FORMATS, ReadOptions
from quadflow.specs.document import Document
from quadflow.specs.folder import MOST_SPEC_BYTES
from quadflow.specs.values import expand


def linkages(spec: LinkSpec, document: Document, root: Path) -> list[Linkage]:
    """Raises `SpecError` with every fault."""
    problems: list[Problem] = []
    if spec.reference and (fault := missing_file(root, spec.reference)):
        problems.append(document.problem(("reference",), fault))
    try:
        found = _silk(spec, spec.silk, document, root) if spec.silk else [_native(spec, document, root)]
    except SpecError as error:
        raise SpecError([*problems, *error.problems]) from None
    if problems:
        raise SpecError(problems)
    return [_with_options(linkage, spec) for linkage in found]


def redirects(
    places: Mapping[str, SourceSpec], document: Document, root: Path, prefixes: dict[str, str]
) -> dict[str, Source]:
    found, problems = {}, []
    for key, place in places.items():
        try:
            found[key] = _source(place, root, prefixes)
        except ValueError as error:
            problems.append(document.problem(("sources", key), str(error)))
    if problems:
        raise SpecError(problems)
    return found


def _silk(spec: LinkSpec, file: str, document: Document, root: Path) -> list[Linkage]:
    path = root / file
    if fault := missing_file(root, file):
        raise SpecError([document.problem(("silk",), fault)])
    if path.stat().st_size > MOST_SPEC_BYTES:
        raise SpecError([Problem(file, None, "", f"larger than {MOST_SPEC_BYTES >> 20} MB, the limit for a spec.")])
    try:
        xml = parse_xml(InputFile(file, path))
    except DataError as error:
        line, message = re.split(r", line ([0-9]+): ", str(error), maxsplit=1)[1:]
        raise SpecError([Problem(file, int(line), "", message)]) from None
    declared = data_sources(xml)
    used = (side.get("dataSource", "") for side in xml.iter("SourceDataset", "TargetDataset"))
    known = [*declared, *used, *filter(None, map(endpoint_address, declared.values()))]
    if unknown := [key for key in spec.sources if key not in known]:
        raise SpecError(
            document.problem(("sources", key), f"{file} has no such data source.{suggest(key, [*declared])}")
            for key in unknown
        )
    return read_silk(xml, file, path.parent, redirects(spec.sources, document, root, spec.all_prefixes))


def _native(spec: LinkSpec, document: Document, root: Path) -> Linkage:
    sides, problems = [], []
    for key in spec.given("source", "target"):
        try:
            sides.append(_side(getattr(spec, key), root, spec.all_prefixes))
        except ValueError as error:
            problems.append(document.problem((key,), str(error)))
    places = filter(None, [spec.source, spec.target or spec.source])
    reader = NativeReader(spec.threshold, [_format(p) in RECORD_FORMATS for p in places], spec.all_prefixes)
    rule = reader.rule(spec.rule) if spec.rule else None
    if problems or reader.faults:
        raise SpecError([*problems, *(document.problem(*fault) for fault in reader.faults)])
    within = sides[0] == sides[-1]
    selection = Selection(no_self_links=True, within=within, one_to_one=not (rule or within or spec.limit))
    return Linkage("links", (sides[0], sides[-1]), rule, selection, spec.all_prefixes)


def _with_options(linkage: Linkage, spec: LinkSpec) -> Linkage:
    changes: dict[str, Any] = {key: getattr(spec, key) for key in spec.given("predicate", "accept", "limit")}
    if spec.match:
        changes["one_to_one"] = spec.match == "one-to-one"
    selection = msgspec.structs.replace(linkage.selection, **changes)
    bounds = {"accepted": (selection.accept, None), "verify": (None, selection.accept or -1.0)}
    outputs = [
        Output(
            output.file, "ntriples" if suffix_of(output.file) in ("nt", "ttl") else "alignment", *bounds[output.band]
        )
        for output in spec.outputs
    ]
    return replace(linkage, selection=selection, outputs=(*linkage.outputs, *outputs))


def _side(spec: SideSpec, root: Path, prefixes: dict[str, str]) -> Side:
    restriction = f"{of_classes(spec.class_)}\n{spec.where or ''}".strip()
    side = Side(str(spec), _source(spec, root, prefixes), "entity", restriction)
    if side.restriction and isinstance(side.source, TableSource):
        raise ValueError("`class` and `where` are for RDF. To link some rows of a table, map it to a dataset first.")
    check_restriction(replace(side, restriction=spec.where or ""), prefixes)
    return side


def _format(spec: SourceSpec) -> str:
    return spec.format or suffix_of(spec.file or "")


def _source(spec: SourceSpec, root: Path, prefixes: dict[str, str]) -> Source:
    format = _format(spec)
    if spec.node and format not in RECORD_FORMATS:
        raise ValueError("`node` names the rows of a table. Entities in RDF have their IRIs already.")
    if spec.dataset:
        return DatasetSource(spec.dataset, spec.graph)
    if not spec.file:
        return EndpointSource(spec.endpoint, spec.connection, spec.graph, page_size=spec.page_size, lookup=spec.lookup)
    if format in RDF_FORMATS:
        return RdfSource(spec.file, root / spec.file, format, spec.graph, spec.encoding)
    if format not in RECORD_FORMATS:
        raise ValueError(f"the format of {spec.file} is not known. State it with `format`.")
    if not spec.node or "{" not in spec.node:
        raise ValueError('say which IRI each row has, as in `node: "ex:product/{id}"`.')
    node = expand(spec.node, prefixes)
    iri(f"<{re.sub(r'{[^{}]+}', 'x', node)}>", {})
    options = ReadOptions.model_construct(**{key: getattr(spec, key) for key in ReadOptions.model_fields})
    return TableSource(spec.file, root / spec.file, RECORD_FORMATS[format], node, options)
