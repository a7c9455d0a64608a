"""The sides and redirected sources of a YAML spec, read into the model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from quadflow.errors import SpecError
from quadflow.linking.model import DatasetSource, EndpointSource, LinkSide, LocalFileSource, Source, SourceChanges
from quadflow.linking.readers.paths import NodeTemplate
from quadflow.linking.readers.restrictions import check_restriction, of_classes
from quadflow.linking.readers.source_specs import LinkSourceSpec, SideSpec
from quadflow.records.options import RECORD_FORMATS, ReadOptions
from quadflow.records.reading import format_of
from quadflow.specs.document import Document
from quadflow.specs.values import expand


def read_redirects(
    places: Mapping[str, LinkSourceSpec], document: Document, root: Path, prefixes: dict[str, str]
) -> dict[str, Source | SourceChanges]:
    found: dict[str, Source | SourceChanges] = {}
    problems = []
    for key, place in places.items():
        try:
            found[key] = _source(place, root, prefixes) if place.has_place else _changes(place, prefixes)
        except ValueError as error:
            problems.append(document.problem(("sources", key), str(error)))
    if problems:
        raise SpecError(problems)
    return found


def read_side(spec: SideSpec, root: Path, prefixes: dict[str, str]) -> LinkSide:
    """Raises `ValueError` with the problem."""
    restriction = f"{of_classes(spec.class_)}\n{spec.where or ''}".strip()
    side = LinkSide(str(spec), _source(spec, root, prefixes), "entity", restriction, tuple(spec.class_))
    if side.restriction and side.node:
        raise ValueError("`class` and `where` are for RDF. To link some rows of a table, map it to a dataset first.")
    check_restriction(replace(side, restriction=spec.where or ""), prefixes)
    return side


def is_table(spec: LinkSourceSpec) -> bool:
    format = format_of(spec.file, spec) if spec.file else None
    return bool(spec.node) if format == "zip" else format in RECORD_FORMATS


def _source(spec: LinkSourceSpec, root: Path, prefixes: dict[str, str]) -> Source:
    options = _options(spec)
    if spec.file and not format_of(spec.file, options):
        raise ValueError(f"the format of {spec.file} is not known. State it with `format`.")
    if spec.node and not is_table(spec):
        raise ValueError("`node` names the rows of a table. Entities in RDF have their IRIs already.")
    if spec.dataset:
        return DatasetSource(spec.dataset, spec.graph, options)
    if not spec.file:
        return EndpointSource(
            spec.endpoint, spec.connection, spec.graph, page_size=spec.page_size, lookup=spec.lookup, options=options
        )
    if not is_table(spec):
        return LocalFileSource(spec.file, root / spec.file, options, spec.graph, spec.base)
    return LocalFileSource(spec.file, root / spec.file, options, node=_node(spec, prefixes))


def _changes(spec: LinkSourceSpec, prefixes: dict[str, str]) -> SourceChanges:
    page_size = spec.page_size if "page_size" in spec.model_fields_set else None
    node = _node(spec, prefixes) if spec.node else None
    return SourceChanges(_options(spec), spec.graph, spec.lookup, page_size, spec.base, node)


def _node(spec: LinkSourceSpec, prefixes: dict[str, str]) -> str:
    if not spec.node or "{" not in spec.node:
        raise ValueError('say which IRI each row has, as in `node: "ex:product/{id}"`.')
    node = expand(spec.node, prefixes)
    NodeTemplate.parse(node)
    return node


def _options(spec: LinkSourceSpec) -> ReadOptions:
    stated = spec.model_fields_set & ReadOptions.model_fields.keys()
    return ReadOptions.model_validate({key: getattr(spec, key) for key in stated})
