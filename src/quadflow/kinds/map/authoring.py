"""Help with writing a mapping: record shapes and their drafts, previews, and what was skipped. Nothing is committed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from quadflow.core.messages import suggest
from quadflow.core.overlay import overlay_on
from quadflow.datasets.version import Version, details_in
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map.compile import CompiledSpec, compile_spec
from quadflow.kinds.map.importer import Importer, Reports
from quadflow.kinds.map.inputs import ChangedMeanwhile, source_of_upload
from quadflow.kinds.map.inventory import take_inventory
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.state import Import, PartDetails
from quadflow.mapping.model import TYPE, Iri, Mapping, constant_of
from quadflow.mapping.ontology import Ontology
from quadflow.mapping.readers.deeplynx.hashing import shape_hash
from quadflow.mapping.run import MemorySink, unknown_shapes
from quadflow.mapping.shapes import matching as shapes
from quadflow.mapping.shapes.drafts import Drafter
from quadflow.mapping.shapes.unknown import UnknownShape, merge
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.vocabulary import shorten
from quadflow.runtime.context import Context


@dataclass(frozen=True)
class ShapeReport:
    shape: UnknownShape
    deeplynx_hash: str | None
    remarks: list[str]
    draft: dict[str, Any] | None  # None if a mapping for it exists.
    mappings: list[str]  # The names of the mappings that cover it.


@dataclass(frozen=True)
class ImportPreview:
    part: str
    quads: list[pl.DataFrame]
    reports: Reports


def survey_shapes(context: Context[MapSpec], *, known_too: bool = False) -> list[ShapeReport]:
    compiled = compile_spec(context.spec.model, context.settings.project)
    found: list[UnknownShape] = []
    with _dry_inventory(compiled, context) as (importer, imports):
        imports = [item for item in imports if item.format not in RDF_FORMATS]
        with context.progress.bar("Reading", sum(item.size for item in imports)) as advance:
            for item in imports:
                with importer.contents(item, advance) as files:
                    for job in (importer.job(item, file) for file in files if file.format not in RDF_FORMATS):
                        disabled = [replace(mapping, enabled=False) for mapping in job.mappings]
                        found += unknown_shapes(replace(job, mappings=disabled) if known_too else job)
    return describe_shapes(merge(found), compiled, Ontology.of(context.settings.project))


def held_shapes(version: Version) -> list[UnknownShape]:
    """The record shapes for which imports are held, as the last run found them."""
    held = details_in(version.parts.drop_nulls("held"), PartDetails)
    return merge(UnknownShape.from_json(shape) for details in held.values() for shape in details.shapes)


def describe_shapes(found: Sequence[UnknownShape], compiled: CompiledSpec, ontology: Ontology) -> list[ShapeReport]:
    spec, options = compiled.spec, compiled.shape_options
    declared = [*spec.prefixes.values(), *spec.shared_prefixes.values()]
    free_namespaces = (iri for iri in declared if iri not in ontology.namespaces)
    drafter = Drafter(ontology, spec.all_prefixes, spec.base or next(free_namespaces, "http://example.org/"))
    taken = [mapping.name for mapping in compiled.sources[0].mappings]
    reports = []
    for shape in found:
        mappings = compiled.sources[0].mappings_for(shape.imports[0])
        fitting = shapes.covering(shape.leaves, mappings, shape.has_header)
        if fitting and not shapes.is_tie(fitting):
            draft, names = None, [mapping.name for mapping in fitting]
        else:
            draft, names = drafter.draft(shape, taken), []
            taken.append(draft["name"])
        has_hash = shape.samples and shape.format != "xml"
        digest = shape_hash(shape.records[0], options.stop_nodes, options.value_nodes) if has_hash else None
        reports.append(ShapeReport(shape, digest, _remarks(shape, fitting, mappings), draft, names))
    return reports


def _remarks(shape: UnknownShape, fitting: list[Mapping], mappings: list[Mapping]) -> list[str]:
    names = " and ".join(repr(mapping.name) for mapping in fitting)
    if shapes.is_tie(fitting):
        return [f"It fits {names} equally well. Tell them apart with `required`, or give it its own mapping."]
    if fitting:
        is_enabled = all(mapping.enabled for mapping in fitting)
        return [f"Covered by {names}." if is_enabled else f"Covered by {names}, which is not enabled."]
    compared = [
        (shapes.compare(shape.leaves, mapping.shape, shape.has_header), mapping)
        for mapping in mappings
        if mapping.shape
    ]
    if not compared:
        return []
    nearest, mapping = min(
        compared, key=lambda pair: 2 * len([*pair[0].new, *pair[0].changed, *pair[0].missing]) + len(pair[0].absent)
    )
    return [
        f"Nearest known shape: {mapping.name!r}",
        *(f"  + {leaf.path}: {shapes.type_of(leaf)}" for leaf in nearest.new),
        *(f"  ~ {leaf.path}: {shapes.type_of(leaf)}, not {' or '.join(types)}" for leaf, types in nearest.changed),
        *(f"  - {path} (required)" for path in nearest.missing),
        *(f"  - {path}" for path in nearest.absent),
    ]


def preview(
    context: Context[MapSpec], records: int, enable: Sequence[str] = (), most_imports: int = 10
) -> Iterator[ImportPreview]:
    """For each of the first imports, the quads of its first records."""
    compiled = compile_spec(context.spec.model, context.settings.project)
    names = [mapping.name for mapping in compiled.mappings]
    for name in enable:
        if name not in names:
            raise UsageError(f"There is no mapping {name!r}.{suggest(name, names)}")
    with _dry_inventory(compiled.with_enabled(enable), context) as (importer, imports):
        indexes = importer.indexes(imports)
        for item in imports[:most_imports]:
            sink = MemorySink()
            reports = importer.load(item, sink, indexes, most_records=records)
            yield ImportPreview(item.part, sink.frames, reports)


@contextmanager
def _dry_inventory(compiled: CompiledSpec, context: Context[MapSpec]) -> Iterator[tuple[Importer, list[Import]]]:
    """The imports that a run would have. What is fetched or archived for that is thrown away afterwards."""
    with overlay_on(context.storage) as overlay:
        context = replace(context, overlay=overlay)
        try:
            yield Importer(compiled, context), take_inventory(compiled, context).imports
        except ChangedMeanwhile as changed:
            raise DataError(f"{changed} Try again.") from None


def rejects(version: Version) -> Iterator[pl.DataFrame]:
    for part, details in details_in(version.parts, PartDetails).items():
        if details.rejects:
            rows = version.storage.get_frame(details.rejects)
            place = pl.format("{} {}", "unit", "number")
            yield rows.select(pl.lit(part).alias("import"), place.alias("place"), "field", "value", "reason", "action")


def sources_with_mappings(
    compiled: CompiledSpec, parts: dict[str, PartDetails], held: Iterable[str]
) -> list[dict[str, Any]]:
    """For each source: its place, how many imports it gave and how many of them are held, and its mappings."""

    def source_number(item: Import) -> int:
        if item.upload and compiled.spec.takes_uploads:
            return source_of_upload(compiled, item.upload).number
        return (compiled.source_of(item) or compiled.sources[0]).number

    numbers = {part: source_number(details.input) for part, details in parts.items()}
    imports, waiting = Counter(numbers.values()), Counter(numbers[part] for part in held)
    return [
        {
            "place": source.spec.place + source.fragment,
            "imports": imports[source.number],
            "waiting": waiting[source.number],
            "mappings": [_summary(mapping, compiled.spec.all_prefixes) for mapping in source.mappings],
        }
        for source in compiled.sources
    ]


def _summary(mapping: Mapping, prefixes: dict[str, str]) -> dict[str, Any]:
    statements = (statement for rule in mapping.rules for statement in rule.statements)
    types = (statement.object for statement in statements if statement.predicate == TYPE)
    classes = (constant_of(term.text) for term in types if isinstance(term, Iri))
    return {
        "name": mapping.name,
        "enabled": mapping.enabled,
        "files": mapping.files,
        "keys": [path for path, _ in mapping.shape.types] if mapping.shape else None,
        "transformations": len(mapping.rules),
        "classes": sorted({shorten(iri, prefixes) for iri in classes if iri}),
    }
