"""Looking at a map spec's input without committing anything: shapes, a preview, and what was skipped."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from quadflow.core.messages import suggest
from quadflow.core.text import InputFile
from quadflow.datasets.version import Version
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map.imports import ChangedMeanwhile, Import, opened
from quadflow.kinds.map.inventory import known_imports, take_inventory
from quadflow.kinds.map.loading import Loader
from quadflow.kinds.map.recipe import Recipe, compile_recipe
from quadflow.kinds.map.spec import MapSpec
from quadflow.mapping.model import TYPE, Iri, Mapping, constant_of
from quadflow.mapping.ontology import Ontology
from quadflow.mapping.readers.deeplynx.hashing import shape_hash
from quadflow.mapping.run import MemorySink, Report, unknown_shapes
from quadflow.mapping.shapes import matching as shapes
from quadflow.mapping.shapes.drafts import Drafter
from quadflow.mapping.shapes.unknown import UnknownShape, merge
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.vocabulary import shorten
from quadflow.runtime.build import Build
from quadflow.runtime.context import Context


@dataclass(frozen=True)
class ShapeReport:
    shape: UnknownShape
    deeplynx_hash: str | None
    remarks: list[str]
    draft: dict[str, Any] | None  # None if a mapping for it exists.
    mappings: list[str]  # The names of those.


def survey_shapes(context: Context[MapSpec], *, known_too: bool = False) -> list[ShapeReport]:
    recipe = compile_recipe(context.spec.model, context.settings.project)
    found: list[UnknownShape] = []
    with _imports(recipe, context) as (loader, imports):
        records = [item for item in imports if item.format not in RDF_FORMATS]
        with context.progress.bar("Reading", sum(item.size for item in records)) as advance:
            for item in records:
                with opened(item, recipe, loader.build) as path:
                    job = loader.job(item, InputFile(item.file, path, item.read_as(recipe).encoding, advance))
                    disabled = [replace(mapping, enabled=False) for mapping in job.mappings]
                    found += unknown_shapes(replace(job, mappings=disabled) if known_too else job)
    return describe_shapes(merge(found), recipe, context)


def waiting_shapes(version: Version) -> list[UnknownShape]:
    """The shapes that hold imports back, as the last run found them."""
    held = version.parts.filter(pl.col("held").is_not_null())["details"]
    return merge(UnknownShape.from_json(shape) for details in held for shape in json.loads(details).get("shapes", ()))


def describe_shapes(found: Sequence[UnknownShape], recipe: Recipe, context: Context[MapSpec]) -> list[ShapeReport]:
    spec, options = recipe.spec, recipe.shape_options
    ontology = Ontology.of(context.settings.project)
    own = [iri for iri in spec.prefixes.values() if iri not in ontology.namespaces]
    drafter = Drafter(ontology, spec.all_prefixes, spec.base or next(iter(own), "http://example.org/"))
    taken = [mapping.name for mapping in recipe.sources[0].mappings]
    reports = []
    for shape in found:
        mappings = recipe.sources[0].mappings_for(shape.imports[0])
        fitting = shapes.covering(shape.leaves, mappings, shape.has_header)
        is_mapped = bool(fitting) and not shapes.is_tie(fitting)
        draft = None if is_mapped else drafter.draft(shape, taken)
        taken += [draft["name"]] if draft else []
        names = [mapping.name for mapping in fitting] if is_mapped else []
        has_hash = shape.samples and shape.format != "xml"
        digest = shape_hash(shape.records[0], options.stop_nodes, options.value_nodes) if has_hash else None
        reports.append(ShapeReport(shape, digest, _remarks(shape, fitting, mappings), draft, names))
    return reports


def _remarks(shape: UnknownShape, fitting: list[Mapping], mappings: list[Mapping]) -> list[str]:
    names = " and ".join(repr(mapping.name) for mapping in fitting)
    if shapes.is_tie(fitting):
        return [f"It fits {names} equally well. Tell them apart with `required`, or give it its own mapping."]
    if fitting:
        return [f"Covered by {names}" + ("." if all(own.enabled for own in fitting) else ", which is not enabled.")]
    compared = [(shapes.compare(shape.leaves, own.shape, shape.has_header), own) for own in mappings if own.shape]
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
) -> Iterator[tuple[str, list[pl.DataFrame], Report]]:
    """For each of the first imports, the quads of its first records."""
    recipe = compile_recipe(context.spec.model, context.settings.project)
    names = [mapping.name for source in recipe.sources for mapping in source.mappings]
    for name in enable:
        if name not in names:
            raise UsageError(f"There is no mapping {name!r}.{suggest(name, names)}")
    with _imports(recipe.with_enabled(enable), context) as (loader, imports):
        indexes = loader.indexes(imports)
        for item in imports[:most_imports]:
            sink = MemorySink()
            report = loader.load(item, sink, indexes, most_records=records)
            yield item.part, sink.frames, report


def rejects(version: Version) -> Iterator[pl.DataFrame]:
    for part, text in version.parts["part", "details"].iter_rows():
        if name := json.loads(text).get("rejects"):
            rows = version.storage.get_frame(name)
            place = pl.format("{} {}", "unit", "number")
            yield rows.select(pl.lit(part).alias("import"), place.alias("place"), "field", "value", "reason", "action")


@contextmanager
def _imports(recipe: Recipe, context: Context[MapSpec]) -> Iterator[tuple[Loader, list[Import]]]:
    build = Build.begin(replace(context, dry_run=True))
    imports: list[Import] = []
    try:
        imports = take_inventory(recipe, build).imports
        yield Loader(recipe, build), imports
    except ChangedMeanwhile:
        raise DataError("A file changed while it was being read. Try again.") from None
    finally:
        build.staging.clear("")
        committed = {item.stored for item in known_imports(build).values()}
        build.dataset.storage.delete(
            item.stored for item in imports if item.stored and item.is_archived and item.stored not in committed
        )


def sources_with_mappings(recipe: Recipe, version: Version) -> list[dict[str, Any]]:
    """For each source: its place, how many imports it gave and how many of them wait, and its mappings."""
    numbers = version.parts["details"].str.json_path_match("$.import.source").cast(pl.Int64)
    waiting = numbers.filter(version.parts["held"].is_not_null())
    return [
        {
            "place": source.spec.place + source.fragment,
            "imports": (numbers == number).sum(),
            "waiting": (waiting == number).sum(),
            "mappings": [_summary(mapping, recipe.spec.all_prefixes) for mapping in source.mappings],
        }
        for number, source in enumerate(recipe.sources)
    ]


def _summary(mapping: Mapping, prefixes: dict[str, str]) -> dict[str, Any]:
    types = (own.object for rule in mapping.rules for own in rule.statements if own.predicate == TYPE)
    classes = (constant_of(term.text) for term in types if isinstance(term, Iri))
    return {
        "name": mapping.name,
        "enabled": mapping.enabled,
        "files": mapping.files,
        "keys": [path for path, _ in mapping.shape.types] if mapping.shape else None,
        "transformations": len(mapping.rules),
        "classes": sorted({shorten(iri, prefixes) for iri in classes if iri}),
    }
