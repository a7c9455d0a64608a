"""The parts of a cache's spec: its bootstrap table and its steps."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.generators.spec import GeneratorSpec, Ingest, generator_at
from quadflow.records.options import ReadOptions

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def _seconds(text: Any) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,12}) ?([smhd]?)", str(text))):
        raise ValueError(f"{text!r} is not an age. Write seconds, or a whole number with s, m, h or d, as in 12h.")
    return int(found[1]) * _SECONDS[found[2]]


def _cell(value: Any) -> Any:
    """The trigger form's JSON has numbers and booleans."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


Age = Annotated[int, BeforeValidator(_seconds, json_schema_input_type=int | str)]
Cell = Annotated[Scalar | None, BeforeValidator(_cell)]


class BootstrapSpec(ReadOptions):
    """The table that the first generator is given. The keys for reading files apply to its `file`."""

    rows: list[dict[str, Cell]] | None = None
    """The rows, each with its cells by column."""
    values: dict[str, OneOrMore[Cell]] | None = Field(None, min_length=1, max_length=1)
    """One column's name, with a list of its values."""
    file: str | None = None
    """A CSV, Excel, Parquet or JSON file below `include/`."""
    query: str | None = None
    """A SELECT query on the spec's `datasets`."""
    nodegroup: str | None = None
    """A nodegroup to ask instead: an id in `include/nodegroups/`, or the path of a `.json` file."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("rows", "values", "file", "query", "nodegroup")
        if strays := self.model_fields_set & ({"dates", "decimal"} if self.file else {*ReadOptions.model_fields}):
            raise ValueError(f"`{min(strays)}` has no effect here.")
        return self


class RowWiseSpec(Model):
    """Declares that what a generator returns for some rows does not depend on the other rows that it is given."""

    key: OneOrMore[Scalar] = Field(min_length=1)
    """The input's columns that the generator returns unchanged, to say which input each of its rows answers."""
    batch: int = Field(100, ge=1)
    """Rows in one call. Rows with the same key stay together."""
    concurrency: int = Field(4, ge=1, le=64)
    """Calls at a time."""
    per_second: float | None = Field(None, gt=0)
    """The most calls to start in a second, retries included."""
    max_age: Age | None = None
    """How long the answer for a row is reused. By default the cache's maximum age."""


class StepGenerator(GeneratorSpec):
    """A service or a function that turns a step's table into another."""

    row_wise: Annotated[RowWiseSpec, shorthand(lambda key: {"key": key}, RowWiseSpec)] | None = None
    """Sends the rows in batches, and only those without a recent answer. Plain text stands for the `key`."""


class StepSpec(Model):
    """A query, a call to a generator with its rows, and the ingestion of the answer."""

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,100}$")] | None = None
    """Names the step's tasks. By default `step1`, `step2` and so on."""
    query: str | None = None
    """A SELECT query on the `datasets` and the cache so far. The first step needs none if there is a bootstrap."""
    nodegroup: str | None = None
    """A nodegroup to ask instead: an id, known to the generator or the store, or the path of a `.json` file."""
    generator: Annotated[StepGenerator, shorthand(generator_at, StepGenerator)]
    """What makes the next table. Plain text stands for its `url` or its `python`."""
    ingest: OneOrMore[Ingest] = Field(min_length=1)
    """How the answer becomes statements. Plain text stands for a `nodegroup`."""

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if self.query or self.nodegroup:
            self.require_one("query", "nodegroup")
        return self

    @property
    def nodegroups(self) -> list[str]:
        return list(filter(None, [self.nodegroup, *(own.nodegroup for own in self.ingest)]))
