"""A file of exported type mappings, or a container export that holds some."""

import json
from dataclasses import dataclass
from typing import Any

import polars as pl

from quadflow.core.messages import suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, SpecError
from quadflow.mapping import model
from quadflow.mapping.fingerprints import mapping_fingerprint
from quadflow.mapping.ontology import Ontology
from quadflow.mapping.readers.deeplynx.hashing import shape_hash
from quadflow.mapping.readers.deeplynx.transformations import Json, Translator
from quadflow.mapping.shapes.matching import ANY, type_of
from quadflow.records.batch import ShapeOptions
from quadflow.records.trees import Tree


@dataclass(frozen=True)
class Export:
    mappings: list[model.Mapping]
    shape_options: ShapeOptions


@dataclass(frozen=True)
class ExportOptions:
    base: str
    ontology: Ontology
    shape_options: ShapeOptions
    data_source: str | None = None
    on_error: model.OnError | None = None
    on_conflict: model.OnConflict | None = None


def read_export(file: InputFile, options: ExportOptions) -> Export:
    """Raises `SpecError` for a file that is no export, or that quadflow cannot express."""
    try:
        return _read(file.name, json.loads(file.text()), options)
    except json.JSONDecodeError as error:
        raise SpecError([Problem(file.name, error.lineno, "", f"not valid JSON: {error.msg}.")]) from error
    except (DataError, ValueError) as error:
        raise SpecError([Problem(file.name, None, "", str(error))]) from error
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        message = f"not a DeepLynx export of type mappings or of a container ({type(error).__name__}: {error})."
        raise SpecError([Problem(file.name, None, "", message)]) from error


def _read(file: str, export: Any, options: ExportOptions) -> Export:
    if isinstance(export, dict):  # A container.
        entries = _container_mappings(export)
        sources = [str(entry.get("data_source_id") or "") for entry in entries]
        records = [entry["DataSourceRecord"] for entry in export.get("data_sources") or ()]
    else:
        entries, sources, records = export, [""] * len(export), []
    names = _source_names(sources, records, options.data_source)
    configs = [record.get("config") or {} for record in records if str(record["id"]) in names]
    shape_options = ShapeOptions(
        _gathered(options.shape_options.stop_nodes, configs, "stop_nodes"),
        _gathered(options.shape_options.value_nodes, configs, "value_nodes"),
    )
    mappings, problems = [], []
    owners: dict[model.RecordShape, str] = {}
    for number, (source, entry) in enumerate(zip(sources, entries, strict=True)):
        if source not in names:
            continue
        translator = Translator(options.base, options.ontology, source, names, options.on_error, options.on_conflict)
        rules = []
        for position, transformation in enumerate(entry.get("transformations") or ()):
            if transformation.get("archived"):
                continue
            try:
                rules.append(translator.rule(_with_indexes(transformation, entry["sample_payload"])))
            except ValueError as error:
                problems.append(Problem(file, None, f"[{number}].transformations[{position}]", f"{error}."))
        shape = _shape(file, entry, shape_options)
        if owners.setdefault(shape, source) != source:
            raise ValueError("two data sources map the same shape. Choose one with `data_source`.")
        mapping = model.Mapping(
            shape_hash(entry["sample_payload"], shape_options.stop_nodes, shape_options.value_nodes),
            tuple(rules),
            shape,
            enabled=bool(rules and entry.get("active", True)),
            fingerprint=_fingerprint(entry, translator, rules, shape_options),
        )
        mappings.append(mapping)
    if problems:
        raise SpecError(problems)
    return Export(mappings, shape_options)


def _container_mappings(container: Json) -> list[Json]:
    """Some releases name a key by its database id alone. It is then found in the container's own ontology."""
    if not container.get("type_mappings") and container.keys() & {"metatypes", "data_sources", "type_mappings"}:
        raise ValueError("this container has no type mappings. Export it again with them, or remove `deeplynx`.")
    targets = {
        field: {str(key.get("old_id") or key.get("id")): key for key in container.get(listed) or ()}
        for field, listed in [("metatype_key", "metatype_keys"), ("metatype_relationship_key", "relationship_keys")]
    }
    entries: list[Json] = container["type_mappings"]
    transformations = [each for entry in entries for each in entry.get("transformations") or ()]
    for key in (key for transformation in transformations for key in transformation.get("keys") or ()):
        for field, by_id in targets.items():
            if not key.get(field) and key.get(f"{field}_id"):
                key[field] = by_id.get(str(key[f"{field}_id"]))
    return entries


def _source_names(sources: list[str], records: list[Json], chosen: str | None) -> dict[str, str]:
    """The names, by id, of the data sources whose mappings are read."""
    known = {str(record["id"]): record["name"] for record in records}
    names = {source: known.get(source, source) for source in sources}
    if not chosen:
        return names
    if chosen not in names.values():
        hint = suggest(chosen, filter(None, names.values()))
        raise ValueError(f"no data source {chosen!r} has mappings here.{hint}")
    return {source: name for source, name in names.items() if name == chosen}


def _gathered(stated: tuple[str, ...], configs: list[Json], key: str) -> tuple[str, ...]:
    """The nodes that the spec states, and those under a key of the data sources' settings."""
    return tuple(dict.fromkeys([*stated, *(node for config in configs for node in config.get(key) or ())]))


def _fingerprint(entry: Json, translator: Translator, rules: list[model.Rule], options: ShapeOptions) -> str:
    # The terms that names were matched to stand for the ontology, so that other edits to it rebuild nothing.
    terms = [model.constant_of(iri.text) for iri in model.find(model.Iri, rules)]
    searched = [[index.cls, *index.properties] for index in model.find(model.Index, rules)]
    written = [entry.get(key) for key in ("transformations", "sample_payload", "active")]
    sources = [translator.data_source, translator.data_sources]
    settings = [translator.base, translator.on_error, translator.on_conflict, options.stop_nodes, options.value_nodes]
    return mapping_fingerprint("deeplynx", written, sources, settings, terms, searched)


def _with_indexes(value: Any, sample: Any, key: str = "") -> Any:
    """A transformation whose paths tell a list's index from a key made of digits, as the sample does."""
    if isinstance(value, dict):
        return {name: _with_indexes(member, sample, name) for name, member in value.items()}
    if isinstance(value, list):
        return [_with_indexes(item, sample) for item in value]
    if not isinstance(value, str) or not key.endswith(("key", "root_array")):
        return value
    path, found = "", [sample]
    for step in value.split("."):
        lists = [item for item in found if isinstance(item, list)]
        is_index = step.isdecimal() and not any(isinstance(item, dict) for item in found)
        path += f"[{step}]" if is_index else f".{step}"
        members = [item.get(step) for item in found if isinstance(item, dict)]
        found = [item for items in lists for item in items] if is_index or step == "[]" else members
    return path.removeprefix(".")


def _shape(file: str, entry: Json, options: ShapeOptions) -> model.RecordShape:
    """The record shape of a mapping's sample, which says nothing about what its nulls and empty lists may hold."""
    sample = Tree(file, [json.dumps(entry["sample_payload"]).encode()], pl.Series([1]))
    types: dict[str, set[str]] = {}
    for leaf in sample.shapes(options)[1][0]:
        types.setdefault(leaf.path, set()).add(ANY if leaf.type == "null" else type_of(leaf))
    return model.RecordShape(tuple(model.ShapeKey(path, tuple(sorted(types[path]))) for path in sorted(types)))
