"""Compiling a map spec into its sources, each with its mappings, whichever dialect stated them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from quadflow.core.files import missing_file
from quadflow.core.patterns import fits
from quadflow.core.text import InputFile
from quadflow.datasets.ontologies import Ontologies
from quadflow.errors import DataError, Problem, SpecError
from quadflow.kinds.map.format1 import name_suffix
from quadflow.kinds.map.spec import BadKey, FileOptions, MapSpec, SourceSpec
from quadflow.kinds.map.state import Import
from quadflow.mapping.checks import mapping_problems, undefined_terms
from quadflow.mapping.conflicts import conflict_rules, contradictions
from quadflow.mapping.functions.python import in_project, python_problems
from quadflow.mapping.missing_fields import is_misspelled
from quadflow.mapping.model import Field, Index, Mapping, Rule, find
from quadflow.mapping.ontology import Ontology
from quadflow.mapping.record_ids import is_plain_key
from quadflow.records.batch import ShapeOptions
from quadflow.records.paths import KEY, field_path
from quadflow.specs.document import Document


@dataclass(frozen=True)
class CompiledSource:
    number: int
    spec: SourceSpec  # With the map spec's defaults filled in.
    mappings: Sequence[Mapping]
    fragment: str = ""  # Tells apart the imports of one file that is read in several ways.
    canonical: bool = False  # For `sql`: whether values are spelled and typed as R2RML has them.
    allowed_hosts: Sequence[str] | None = None  # For a `url` that a foreign mapping names. Otherwise any host is.

    @cached_property
    def name(self) -> str:
        """A pattern, or the name of what is fetched. That leaves the address's query out, which may hold a key."""
        spec = self.spec
        if name := spec.file or spec.name:
            return name
        if spec.sql:
            return f"{spec.connection} query {name_suffix(spec.sql)}"
        address = urlsplit(spec.url or "")
        name = urlunsplit((address.scheme, address.netloc, address.path, "", ""))
        if spec.connection:
            name = f"{spec.connection}/{name.lstrip('/')}"
        return f"{name}?{name_suffix(address.query, spec.query)}" if address.query or spec.query else name

    @cached_property
    def options(self) -> dict[str, Any]:
        """The `FileOptions` of its imports. Records that were fetched one by one are kept as a list in UTF-8."""
        keys = set(FileOptions.model_fields)
        if self.spec.gives_records:
            keys -= {"format", "records", "encoding"}
        return self.spec.model_dump(include=keys, exclude_defaults=True)

    def mappings_for(self, file: str) -> list[Mapping]:
        return [mapping for mapping in self.mappings if mapping.is_for(file) or mapping.is_for(file + self.fragment)]

    def asks_for(self, item: Import) -> bool:
        is_named = fits(item.file, self.name) if self.spec.file else item.file == self.name
        return is_named and item.fragment == self.fragment


@dataclass(frozen=True)
class CompiledSpec:
    spec: MapSpec
    sources: Sequence[CompiledSource]
    shape_options: ShapeOptions
    minds_typos: bool = False  # For RML; see `refuses_absent`.

    @cached_property
    def mappings(self) -> list[Mapping]:
        return list({id(mapping): mapping for source in self.sources for mapping in source.mappings}.values())

    @cached_property
    def rules(self) -> list[Rule]:
        return [rule for mapping in self.mappings if mapping.enabled for rule in mapping.rules]

    @cached_property
    def indexes(self) -> list[Index]:
        return list(dict.fromkeys(find(Index, self.rules)))

    @property
    def looks_inward(self) -> bool:
        """Whether a lookup searches the spec's own dataset."""
        return any(index.dataset is None for index in self.indexes)

    def refuses_absent(self, path: str, known: Collection[str]) -> bool:
        """Whether a field that no record has is an error, or only remarked on. RML cannot mark a field as optional."""
        return not self.spec.is_rml or (self.minds_typos and is_misspelled(path, known))

    def source_of(self, item: Import) -> CompiledSource | None:
        """The source that a stored import belongs to now. None if the spec no longer asks for it."""
        return next((source for source in self.sources if source.asks_for(item)), None)

    def with_enabled(self, names: Sequence[str]) -> "CompiledSpec":
        def enabled(mappings: Sequence[Mapping]) -> list[Mapping]:
            return [replace(mapping, enabled=mapping.enabled or mapping.name in names) for mapping in mappings]

        return replace(self, sources=[replace(source, mappings=enabled(source.mappings)) for source in self.sources])


def compile_spec(spec: MapSpec, root: Path) -> CompiledSpec:
    """Raises `SpecError` for problems in the foreign file that the spec names."""
    shape_options = ShapeOptions(tuple(spec.stop_nodes), tuple(spec.value_nodes))
    if spec.is_rml:
        return _compile_rml(spec, root, shape_options)
    mappings = [mapping.compile(spec.on_error or "fail", spec.on_conflict) for mapping in spec.mappings or ()]
    mappings = [in_project(mapping, root) for mapping in mappings]
    if spec.deeplynx:
        from quadflow.mapping.readers.deeplynx.exports import ExportOptions, read_export

        options = ExportOptions(
            spec.base or "", Ontology.of(root), shape_options, spec.data_source, spec.on_error, spec.on_conflict
        )
        export = read_export(InputFile(spec.deeplynx, root / spec.deeplynx), options)
        mappings, shape_options = [*export.mappings, *mappings], export.shape_options
    if spec.nodegroup:
        mappings = [_compile_import_spec(spec, spec.nodegroup, root)]
    sources = [
        _compile_source(spec, number, source, mappings, _fragment_of(source))
        for number, source in enumerate(spec.sources)
    ]
    return CompiledSpec(spec, sources, shape_options)


def check(spec: MapSpec, document: Document, root: Path) -> list[Problem]:
    """The problems of a map spec that show only beside the project's other files."""
    if problems := _missing_files(spec, document, root):
        return problems
    try:
        ontology = Ontology.of(root)
        compiled = compile_spec(spec, root)
    except SpecError as error:
        return error.problems if document.lines else [_with_way_to_keys(problem, spec) for problem in error.problems]
    except BadKey as error:
        return [document.problem(error.location, str(error))]
    except DataError as error:
        return [document.problem((), str(error))]
    problems = [document.problem(("mappings",), text) for text in contradictions(conflict_rules(compiled.rules))]
    problems += mapping_problems(spec.mappings or (), document, spec.all_prefixes, ontology, root)
    if spec.is_rml:
        problems += undefined_terms(compiled.rules, ontology)
        problems += [document.problem(("functions",), text) for text in python_problems(compiled.mappings)]
    for number, source in enumerate(spec.sources):
        if source.incremental and not all(is_plain_key(field_path(name)) for name in source.incremental.id):
            place = ("sources", number, "incremental", "id")
            problems.append(document.problem(place, "an `id` is made of a record's own fields."))
        if _loses_keys(compiled.sources[number]):
            message = "with `pages` or `incremental`, records are saved without their keys, so there is no `$key`."
            problems.append(document.problem(("sources", number, "records"), message))
    return problems


def _loses_keys(source: CompiledSource) -> bool:
    """Whether a mapping wants the keys of an object's members, which an API's records are saved without."""
    if not (source.spec.url and source.spec.gives_records and (source.spec.records or "").endswith(".*")):
        return False
    return any(field.path.text == KEY for field in find(Field, source.mappings_for(source.name)))


def _with_way_to_keys(problem: Problem, spec: MapSpec) -> Problem:
    """A mapping that is a spec by itself has no place for the keys that its problems ask for."""
    if "the spec" not in problem.message:
        return problem
    example = f"{{kind: map, {'rml' if spec.rml else 'yarrrml'}: include/mappings/{Path(problem.file).name}}}"
    return replace(
        problem, message=f"{problem.message} For that, move this file, and put a spec in its place: {example}"
    )


def _missing_files(spec: MapSpec, document: Document, root: Path) -> list[Problem]:
    files: dict[tuple[str | int, ...], str] = {(key,): getattr(spec, key) for key in spec.given("deeplynx")}
    files |= {("contexts", address): file for address, file in spec.contexts.items()}
    for number, source in enumerate(spec.sources):
        files |= {("sources", number, "contexts", address): file for address, file in source.contexts.items()}
    return [document.problem(place, text) for place, file in files.items() if (text := missing_file(root, file))]


def _fragment_of(source: SourceSpec) -> str:
    return "/".join(filter(None, [source.member, source.sheet or source.records]))


def _compile_source(
    spec: MapSpec, number: int, source: SourceSpec, mappings: Sequence[Mapping], fragment: str
) -> CompiledSource:
    inherited = set(FileOptions.model_fields) - source.model_fields_set
    if source.gives_records:  # The encoding of the spec's files is not that of an API.
        inherited.discard("encoding")
    filled = source.model_copy(update={key: getattr(spec, key) for key in inherited})
    return CompiledSource(number, filled, mappings, f"#{fragment}" if fragment else "")


def _compile_import_spec(spec: MapSpec, reference: str, root: Path) -> Mapping:
    from quadflow.semtk.nodegroups.import_specs import ImportOptions, read_import_spec
    from quadflow.semtk.nodegroups.reading import NodegroupStore
    from quadflow.semtk.nodegroups.schema import Schema

    options = ImportOptions(spec.lookup_in, spec.on_error or "fail")
    return read_import_spec(NodegroupStore(root).get(reference), Schema([Ontologies(root)]), options)


def _compile_rml(spec: MapSpec, root: Path, shape_options: ShapeOptions) -> CompiledSpec:
    from quadflow.kinds.map.rml import read_rml

    rml = read_rml(spec, root)
    spec = spec.model_copy(update={"prefixes": spec.prefixes | rml.namespaces})
    sources: list[CompiledSource] = []
    for number, found in enumerate(rml.sources):
        source = _compile_source(spec, number, found.spec, [found.mapping], "")
        if any(other.name == source.name for other in sources):
            source = replace(source, fragment="#" + f"{source.spec.records or ''} {number + 1}".strip())
        hosts = tuple(spec.allow_hosts) if found.is_from_mapping else None
        sources.append(replace(source, canonical=True, allowed_hosts=hosts))
    return CompiledSpec(spec, sources, shape_options, minds_typos=not (rml.is_current or spec.on_error))
