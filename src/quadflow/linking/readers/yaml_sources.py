"""The sides and redirected sources of a YAML spec, read into the model."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from quadflow.core.text import suffix_of
from quadflow.errors import SpecError
from quadflow.linking.model import DatasetSource, EndpointSource, LinkSide, RdfSource, Source, TableSource
from quadflow.linking.readers.paths import iri
from quadflow.linking.readers.restrictions import check_restriction, of_classes
from quadflow.linking.readers.source_specs import LinkSourceSpec, SideSpec
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.options import RECORD_FORMATS, ReadOptions
from quadflow.specs.document import Document
from quadflow.specs.values import expand


def read_redirects(
    places: Mapping[str, LinkSourceSpec], document: Document, root: Path, prefixes: dict[str, str]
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


def read_side(spec: SideSpec, root: Path, prefixes: dict[str, str]) -> LinkSide:
    restriction = f"{of_classes(spec.class_)}\n{spec.where or ''}".strip()
    side = LinkSide(str(spec), _source(spec, root, prefixes), "entity", restriction)
    if side.restriction and isinstance(side.source, TableSource):
        raise ValueError("`class` and `where` are for RDF. To link some rows of a table, map it to a dataset first.")
    check_restriction(replace(side, restriction=spec.where or ""), prefixes)
    return side


def is_table(spec: LinkSourceSpec) -> bool:
    return _format(spec) in RECORD_FORMATS


def _format(spec: LinkSourceSpec) -> str:
    return spec.format or suffix_of(spec.file or "")


def _source(spec: LinkSourceSpec, root: Path, prefixes: dict[str, str]) -> Source:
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
