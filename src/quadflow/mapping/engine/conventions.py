"""Superseded by `quadflow.rdf.literals.conventions`, and here only until its last two users have moved."""

from typing import Any, NamedTuple

import polars as pl

from quadflow.rdf.literals.conventions import ConventionSurvey, TypedColumn
from quadflow.records.options import ReadOptions


class Typed(NamedTuple):
    values: pl.Series
    faults: pl.Series | None


class Conventions:
    def __init__(self, options: ReadOptions) -> None:
        self._reader: Any = ConventionSurvey(options.decimal, options.dates)

    def survey(self) -> None:
        pass

    def settle(self) -> None:
        self._reader = self._reader.conventions()

    def read(self, texts: Any, datatype: str = "", column: str = "", is_number: pl.Series | None = None) -> Any:
        if isinstance(texts, TypedColumn):
            return self._reader.read(texts)
        parsed = self._reader.read(TypedColumn(column, texts, datatype, is_number))
        return Typed(parsed.values, parsed.reasons)
