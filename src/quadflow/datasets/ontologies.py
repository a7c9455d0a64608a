"""The files in `include/ontologies/`, readable as one dataset."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from quadflow.core.files import digest_of
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.text import InputFile, suffix_of
from quadflow.datasets.version import ROW_SCHEMA
from quadflow.rdf.files import blank_prefix, read_quads, split_lines
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.sadl import read_sadl


class Ontologies:
    """All files are read, so `owl:imports` among them holds without fetching anything."""

    name = ONTOLOGIES

    def __init__(self, project: Path) -> None:
        self._files = [
            InputFile(path.relative_to(project).as_posix(), path)
            for path in sorted((project / "include" / ONTOLOGIES).rglob("*"))
            if path.is_file() and suffix_of(path.name) in [*RDF_FORMATS, "sadl"] and not path.name.startswith(".")
        ]
        self._project = project

    @cached_property
    def data_id(self) -> str:
        digests = [(file.name, digest_of(file.path)) for file in self._files]
        return hashlib.sha256(repr(digests).encode()).hexdigest()

    @property
    def size(self) -> int:
        return self.rows.height

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        yield self.rows.select(columns or pl.all())

    @cached_property
    def rows(self) -> pl.DataFrame:
        pieces = (
            quads.select(pl.lit(file.name).alias("part"), pl.all())
            for file in self._files
            for quads in self._read(file, f"{self.name}/{file.name}")
        )
        return pl.concat([pl.DataFrame(schema=ROW_SCHEMA), *pieces])

    def _read(self, file: InputFile, scope: str) -> Iterator[pl.DataFrame]:
        if suffix_of(file.name) != "sadl":
            yield from read_quads(file, scope, base="urn:quadflow:ontologies")
        elif not any(other.path.name == f"{file.path.stem}.owl" for other in self._files):  # Generated from it.
            quads = split_lines(pl.Series([f"{triple} ." for triple in read_sadl(file, self._project)]))
            yield quads.with_columns(pl.col("s", "o").str.replace(r"\A_:", blank_prefix(scope)))
