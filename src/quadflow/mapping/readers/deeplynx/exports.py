"""A file of exported type mappings, or a container export that holds some."""

import json
from dataclasses import dataclass
from typing import Any

import polars as pl

from quadflow.core.messages import suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, SpecError
from quadflow.mapping import model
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
    is_container = isinstance(export, dict)
    records = [entry["DataSourceRecord"] for entry in export.get("data_sources") or ()] if is_container else []
    entries = [
        (str(entry.get("data_source_id") or "") if is_container else "", entry)
        for entry in (export["type_mappings"] if is_container else export)
    ]
    known = {str(record["id"]): record["name"] for record in records}
    names = {source: known.get(source, source) for source, _ in entries}
    if options.data_source:
        if options.data_source not in names.values():
            hint = suggest(options.data_source, filter(None, names.values()))
            raise ValueError(f"no data source {options.data_source!r} has mappings here.{hint}")
        names = {source: name for source, name in names.items() if name == options.data_source}
    configs = [record.get("config") or {} for record in records if str(record["id"]) in names]
    stops, valued = (
        tuple(
            dict.fromkeys([*getattr(options.shape_options, key), *(n for own in configs for n in own.get(key) or ())])
        )
        for key in ("stop_nodes", "value_nodes")
    )
    shape_options = ShapeOptions(stops, valued)
    mappings, problems = [], []
    owners: dict[model.Shape, str] = {}
    for number, (source, entry) in enumerate(entries):
        if source not in names:
            continue
        translator = Translator(options.base, options.ontology, source, names, options.on_error, options.on_conflict)
        rules = []
        for position, transformation in enumerate(entry.get("transformations") or ()):
            try:
                rules += (
                    []
                    if transformation.get("archived")
                    else [translator.rule(_with_indexes(transformation, entry["sample_payload"]))]
                )
            except ValueError as error:
                problems.append(Problem(file, None, f"[{number}].transformations[{position}]", f"{error}."))
        shape = _shape(file, entry, shape_options)
        if owners.setdefault(shape, source) != source:
            raise ValueError("two data sources map the same shape. Choose one with `data_source`.")
        name = shape_hash(entry["sample_payload"], stops, valued)
        mappings.append(model.Mapping(name, tuple(rules), shape, enabled=bool(rules and entry.get("active", True))))
    if problems:
        raise SpecError(problems)
    return Export(mappings, shape_options)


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
        lists = [own for own in found if isinstance(own, list)]
        is_index = step.isdecimal() and not any(isinstance(own, dict) for own in found)
        path += f"[{step}]" if is_index else f".{step}"
        members = [own.get(step) for own in found if isinstance(own, dict)]
        found = [item for own in lists for item in own] if is_index or step == "[]" else members
    return path.removeprefix(".")


def _shape(file: str, entry: Json, options: ShapeOptions) -> model.Shape:
    """The sample says nothing about what its nulls and empty lists may hold."""
    sample = Tree(file, [json.dumps(entry["sample_payload"]).encode()], pl.Series([1]))
    types: dict[str, set[str]] = {}
    for leaf in sample.shapes(options)[1][0]:
        types.setdefault(leaf.path, set()).add(ANY if leaf.type == "null" else type_of(leaf))
    return model.Shape(tuple((path, tuple(sorted(types[path]))) for path in sorted(types)))
