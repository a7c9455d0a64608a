"""The files in `include/ontologies/`, and the dataset that runs keep equal to them."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from quadflow.core.settings import ONTOLOGIES
from quadflow.core.text import InputFile, suffix_of
from quadflow.datasets.ontology_files import OTHER_OWL_SYNTAXES, SADL, fingerprint_of, ontology_files
from quadflow.datasets.version import ROW_SCHEMA, FileReaders
from quadflow.errors import DataError
from quadflow.rdf.files import quad_frames, sadl_quads
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.sadl.reading import SadlReader


class Readable(NamedTuple):
    """The quads of the files that can be read, why the others cannot, and what was passed over."""

    rows: pl.DataFrame
    errors: list[DataError]
    notes: list[str]


class Ontologies:
    """The files as they are now. All are read, so `owl:imports` among them holds without fetching anything."""

    name = ONTOLOGIES

    def __init__(self, project: Path) -> None:
        self.files = ontology_files(project)
        self._project = project

    @cached_property
    def data_id(self) -> str:
        return fingerprint_of(self.files)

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

    @property
    def rows(self) -> pl.DataFrame:
        """Raises `DataError` if a file cannot be read, since nothing tells what it would add."""
        if self.readable.errors:
            raise self.readable.errors[0]
        return self.readable.rows

    @cached_property
    def readable(self) -> Readable:
        pieces, errors, notes = [pl.DataFrame(schema=ROW_SCHEMA)], dict[str, DataError](), list[str]()
        sadl = SadlReader(self._project)
        for file in self.files:
            try:
                frames = list(self._read(file, sadl, notes))
            except DataError as error:
                errors[str(error)] = error  # A file that imports a broken one has the same.
            else:
                pieces += [quads.select(pl.lit(file.name).alias("part"), pl.all()) for quads in frames]
        return Readable(pl.concat(pieces), list(errors.values()), notes)

    def _read(self, file: InputFile, sadl: SadlReader, notes: list[str]) -> Iterator[pl.DataFrame]:
        suffix, scope = suffix_of(file.name), f"{self.name}/{file.name}"
        if suffix != SADL:
            syntax = "owl" if suffix in OTHER_OWL_SYNTAXES else None
            yield from quad_frames(RdfFile(file, syntax, base="urn:quadflow:ontologies"), scope)
        elif not any(other.path.name == f"{file.path.stem}.owl" for other in self.files):  # Generated from it.
            model = sadl.read(file)
            notes += model.notes
            yield sadl_quads(model.triples, scope)
