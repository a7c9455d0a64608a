"""A map spec compiled in full: its sources, each with its mappings, whichever dialect stated them."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from quadflow.core.text import InputFile
from quadflow.datasets.ontologies import Ontologies
from quadflow.kinds.map.sources import SourceSpec, source_at
from quadflow.kinds.map.spec import MapSpec
from quadflow.mapping.model import Index, Mapping, Rule, find
from quadflow.mapping.ontology import Ontology
from quadflow.records.batch import ShapeOptions
from quadflow.records.options import ReadOptions
from quadflow.runtime.build import fingerprint
from quadflow.semtk.nodegroups.reading import NodegroupStore
from quadflow.semtk.nodegroups.schema import Schema

# Raise it when the same input and mapping start to give other quads, so that stored parts are rebuilt.
_ENGINE = 1


@dataclass(frozen=True)
class Source:
    spec: SourceSpec  # With the map spec's defaults filled in.
    mappings: Sequence[Mapping]
    fragment: str = ""  # Tells apart the imports of one file that is read in several ways.

    def mappings_for(self, file: str) -> list[Mapping]:
        return [mapping for mapping in self.mappings if mapping.is_for(file) or mapping.is_for(file + self.fragment)]


@dataclass(frozen=True)
class Recipe:
    spec: MapSpec
    sources: Sequence[Source]
    shape_options: ShapeOptions
    checks_fields: bool = True  # Whether a field that no record has is an error, rather than a remark.

    @cached_property
    def rules(self) -> list[Rule]:
        mappings = {id(mapping): mapping for source in self.sources for mapping in source.mappings}
        return [rule for mapping in mappings.values() if mapping.enabled for rule in mapping.rules]

    @cached_property
    def indexes(self) -> list[Index]:
        return list(dict.fromkeys(find(Index, self.rules)))

    @property
    def is_coupled(self) -> bool:
        """Whether one import's quads depend on the others, so that all are rebuilt together."""
        looks_inward = any(index.dataset is None for index in self.indexes)
        return looks_inward or any(rule.on_conflict in ("replace", "keep") for rule in self.rules)

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.spec.missing, [(own.spec, self.digest_for(own, own.mappings)) for own in self.sources])

    def digest_for(self, source: Source, mappings: Sequence[Mapping]) -> str:
        """Covers all that decides what becomes of a file, other than its content."""
        options = source.spec.model_dump(include={*ReadOptions.model_fields, "base"}, exclude_defaults=True)
        prefixes = sorted(self.spec.prefixes.items())
        return fingerprint(_ENGINE, options, mappings, self.shape_options, prefixes, bool(self.spec.rml))

    def with_enabled(self, names: Sequence[str]) -> "Recipe":
        def enabled(mappings: Sequence[Mapping]) -> list[Mapping]:
            return [replace(mapping, enabled=mapping.enabled or mapping.name in names) for mapping in mappings]

        return replace(self, sources=[replace(source, mappings=enabled(source.mappings)) for source in self.sources])


def compile_recipe(spec: MapSpec, root: Path) -> Recipe:
    """Raises `SpecError` for faults in the foreign file that the spec names."""
    shape_options = ShapeOptions(tuple(spec.stop_nodes), tuple(spec.value_nodes))
    if spec.rml:
        return _rml_recipe(spec, spec.rml, root, shape_options)
    mappings = [mapping.compile(spec.on_error or "fail", spec.on_conflict) for mapping in spec.mappings or ()]
    if spec.deeplynx:
        from quadflow.mapping.readers.deeplynx.exports import ExportOptions, read_export

        options = ExportOptions(
            spec.base or "", Ontology.of(root), shape_options, spec.data_source, spec.on_error, spec.on_conflict
        )
        export = read_export(InputFile(spec.deeplynx, root / spec.deeplynx), options)
        mappings, shape_options = [*export.mappings, *mappings], export.shape_options
    if spec.nodegroup:
        mappings = [_import_spec(spec, spec.nodegroup, root)]
    sources = [_source(spec, own, mappings, own.sheet or own.records) for own in spec.sources]
    return Recipe(spec, sources, shape_options)


def _source(spec: MapSpec, source: SourceSpec, mappings: Sequence[Mapping], fragment: str | None) -> Source:
    inherited = {*ReadOptions.model_fields, "base"} - source.model_fields_set
    filled = source.model_copy(update={key: getattr(spec, key) for key in inherited})
    return Source(filled, mappings, f"#{fragment}" if fragment else "")


def _import_spec(spec: MapSpec, reference: str, root: Path) -> Mapping:
    from quadflow.semtk.nodegroups.import_specs import ImportOptions, read_import_spec

    options = ImportOptions(spec.lookup_in, spec.on_error or "fail")
    return read_import_spec(NodegroupStore(root).get(reference), Schema([Ontologies(root)]), options)


def _rml_recipe(spec: MapSpec, file: str, root: Path, shape_options: ShapeOptions) -> Recipe:
    from quadflow.mapping.readers.rml import read_rml

    rml = read_rml(InputFile(file, root / file), spec.base, spec.on_error)
    sources: list[Source] = []
    for logical, mapping in rml.mappings.items():
        folder = "" if logical.in_project else os.path.dirname(file)  # noqa: PTH120
        address = logical.path if "://" in logical.path else glob.escape(os.path.normpath(Path(folder, logical.path)))
        stated: dict[str, Any] = {
            "format": logical.format,
            "records": logical.iterator,
            "null_values": list(logical.null_values),
            "encoding": logical.encoding,
        }
        source = SourceSpec.model_construct(**source_at(address), **{k: v for k, v in stated.items() if v})  # type: ignore[arg-type]
        is_taken = any((own.spec.file or own.spec.url) == address for own in sources)
        rules = [replace(rule, on_conflict=spec.on_conflict or "add") for rule in mapping.rules]
        fragment = f"{logical.iterator or ''} {len(sources) + 1}".strip() if is_taken else None
        sources.append(_source(spec, source, [replace(mapping, rules=tuple(rules))], fragment))
    return Recipe(spec, sources, shape_options, checks_fields=not rml.is_current)
