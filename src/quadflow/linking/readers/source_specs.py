"""The keys with which a YAML spec names entities and known links. DAG parsing imports this, so it has only models."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from quadflow.core.models import OneOrMore, shorthand
from quadflow.core.redaction import redacted
from quadflow.records.options import ReadOptions
from quadflow.specs.values import Address, DatasetName, Iri

_PLACES = ("dataset", "file", "endpoint", "connection")


class LinkSourceSpec(ReadOptions):
    """Where entities come from."""

    dataset: DatasetName | None = None
    """A dataset of this project."""
    file: str | None = None
    """An RDF file, or a table such as a CSV file."""
    endpoint: Address | None = None
    """The address of a SPARQL endpoint that needs no login."""
    connection: str | None = None
    """The Airflow connection of a SPARQL endpoint."""
    graph: Iri | None = None
    """The one named graph to read. By default all, or an endpoint's default graph."""
    base: Iri | None = None
    """For an RDF file: what its relative IRIs are relative to."""
    node: str | None = None
    """For a table: the IRI of each row, such as `ex:product/{id}`."""
    lookup: bool | None = None
    """Ask the endpoint only for the other side's keys. By default if it is large and the rule allows it."""
    page_size: int = Field(10_000, ge=1)
    """The rows that one query asks an endpoint for."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.has_place or isinstance(self, SideSpec) or not self.model_fields_set:
            self.require_one(*_PLACES)
        if self.lookup is not None and (self.dataset or self.file):
            raise ValueError("`lookup` belongs to an endpoint.")
        if self.endpoint and not self.endpoint.lower().startswith(("http://", "https://")):
            raise ValueError("`endpoint` must start with http:// or https://.")
        return self

    @property
    def has_place(self) -> bool:
        """Without one, the other keys change how a Silk file's own source is read."""
        return bool(self.given(*_PLACES))

    def __str__(self) -> str:
        return self.dataset or self.file or self.connection or redacted(self.endpoint or "").partition("?")[0]


class SideSpec(LinkSourceSpec):
    """The entities on one side. By default, every subject."""

    class_: OneOrMore[Iri] = Field(default_factory=list, alias="class")
    """Only entities of one of these classes."""
    where: str | None = None
    """Only entities that this SPARQL pattern binds to `?entity`."""


Redirect = Annotated[LinkSourceSpec, shorthand(lambda name: {"dataset": name}, LinkSourceSpec)]
SideOrDataset = Annotated[SideSpec, shorthand(lambda name: {"dataset": name}, SideSpec)]


class ReferenceSpec(ReadOptions):
    """A file of known links."""

    file: str
    """An Alignment or RDF file, or a table with the columns `source` and `target`."""


Reference = Annotated[ReferenceSpec, shorthand(lambda name: {"file": name}, ReferenceSpec)]
