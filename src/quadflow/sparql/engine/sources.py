"""Where quads come from."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Protocol

import polars as pl

from quadflow.errors import DamagedError, TransientError


class Source(Protocol):
    """Quads in N-Triples spelling, such as a version of a dataset."""

    @property
    def predicates(self) -> Mapping[str, int]:
        """How many rows each predicate has."""

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        """The rows with these predicates, as g, s, p and o. The default graph is null, and rows may repeat."""


def read(scan: pl.LazyFrame) -> pl.DataFrame:
    """The rows of a source's scan. Only now do its files turn out to be unreadable."""
    try:
        return scan.collect()
    except OSError as error:
        raise TransientError(f"A data file cannot be read: {error}") from error
    except pl.exceptions.ComputeError as error:
        raise DamagedError(f"A data file is damaged: {error}") from error


class FrameSource:
    """Quads in memory. A frame without the column g is all in the default graph."""

    def __init__(self, quads: pl.DataFrame) -> None:
        graph = pl.col("g") if "g" in quads.columns else pl.lit(None).alias("g")
        self._quads = quads.with_columns(graph).select(pl.col("g", "s", "p", "o").cast(pl.String))

    @cached_property
    def predicates(self) -> Mapping[str, int]:
        return dict(self._quads["p"].value_counts().iter_rows())

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        quads = self._quads.lazy()
        return quads if predicates is None else quads.filter(pl.col("p").is_in(list(predicates)))
