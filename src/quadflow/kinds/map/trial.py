"""Trying a mapping on the sample records that were kept with a waiting import."""

import csv
import json
from dataclasses import replace
from typing import IO

import polars as pl

from quadflow.core.scratch import scratch_file
from quadflow.core.text import InputFile
from quadflow.datasets.catalog import Catalog
from quadflow.kinds.map.spec import MapSpec
from quadflow.mapping.engine.indexes import build_index
from quadflow.mapping.model import Index, find
from quadflow.mapping.run import Job, MemorySink, map_import
from quadflow.mapping.shapes.unknown import UnknownShape
from quadflow.rdf.files import blank_prefix
from quadflow.records.options import ReadOptions

_FORMATS = {"table": "csv", "tree": "json", "xml": "xml"}


def try_last_mapping(
    name: str, spec: MapSpec, shape: UnknownShape, catalog: Catalog
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """The quads of the samples, and their bad values. Lookups search the datasets as they are now."""
    assert spec.mappings
    compiled = spec.mappings[-1].compile("skip-value", None)
    rules = tuple(replace(rule, on_error="skip-value") for rule in compiled.rules)
    mapping = replace(compiled, rules=rules, shape=None, enabled=True)
    indexes = {
        index: build_index(index, catalog.read(index.dataset or name).frames()) for index in find(Index, mapping)
    }
    records = {"tree": "*", "xml": "/samples/*"}.get(shape.format)
    kept = spec.model_dump(include={"decimal", "dates", "null_values"})
    options = ReadOptions(**kept, separator=",", header_row=1, footer_rows=0, records=records)
    sink = MemorySink()
    with scratch_file() as path:
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_samples(shape, file)
        named = InputFile(shape.imports[0].removesuffix(".gz"), path)
        job = Job(named, _FORMATS[shape.format], options, [mapping], blank_prefix(name), prefixes=spec.prefixes)
        report = map_import(job, sink, indexes)
    return sink.frames, report.rejects


def _write_samples(shape: UnknownShape, file: IO[str]) -> None:
    if shape.format == "table":
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in shape.samples[:1] for key in row)))
        writer.writeheader()
        writer.writerows(row for row in shape.samples if row.keys() == shape.samples[0].keys())
    elif shape.format == "xml":
        file.write(f"<samples>{''.join(shape.samples)}</samples>")
    elif shape.key is not None and shape.samples:
        file.write(f"{{{json.dumps(shape.key)}: {shape.samples[0]}}}")
    else:
        file.write(f"[{','.join(shape.samples)}]")
