"""The files in `include/ontologies/`, and the dataset that runs keep equal to them."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from quadflow.core.files import digest_of
from quadflow.core.hashing import fingerprint
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.text import InputFile, suffix_of
from quadflow.datasets.version import ROW_SCHEMA, FileReaders
from quadflow.rdf.files import blank_prefix, read_quads, split_lines
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.sadl import read_sadl

# Raise it with every mend that changes the quads that the files give.
_ENGINE = 1


class Ontologies:
    """The files as they are now. All are read, so `owl:imports` among them holds without fetching anything."""

    name = ONTOLOGIES

    def __init__(self, project: Path) -> None:
        self.files = [
            InputFile(path.relative_to(project).as_posix(), path)
            for path in sorted((project / "include" / ONTOLOGIES).rglob("*"))
            if path.is_file() and suffix_of(path.name) in [*RDF_FORMATS, "sadl"] and not path.name.startswith(".")
        ]
        self._project = project

    @cached_property
    def data_id(self) -> str:
        return fingerprint(_ENGINE, [(file.name, digest_of(file.path)) for file in self.files])

    @property
    def size(self) -> int:
        return self.rows.height

    @property
    def predicates(self) -> dict[str, int]:
        return dict(self.rows["p"].value_counts().iter_rows())

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        yield self.rows.select(columns or pl.all())

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        rows = self.rows.lazy()
        return rows if predicates is None else rows.filter(pl.col("p").is_in(list(predicates)))

    def readers(self) -> FileReaders:
        return {self.data_id: self.rows.select}

    @cached_property
    def rows(self) -> pl.DataFrame:
        pieces = (
            quads.select(pl.lit(file.name).alias("part"), pl.all())
            for file in self.files
            for quads in self._read(file, f"{self.name}/{file.name}")
        )
        return pl.concat([pl.DataFrame(schema=ROW_SCHEMA), *pieces])

    def _read(self, file: InputFile, scope: str) -> Iterator[pl.DataFrame]:
        if suffix_of(file.name) != "sadl":
            yield from read_quads(file, scope, base="urn:quadflow:ontologies")
        elif not any(other.path.name == f"{file.path.stem}.owl" for other in self.files):  # Generated from it.
            quads = split_lines(pl.Series([f"{triple} ." for triple in read_sadl(file, self._project)]))
            yield quads.with_columns(pl.col("s", "o").str.replace(r"\A_:", blank_prefix(scope)))
