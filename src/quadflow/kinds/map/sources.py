"""How a spec names its sources."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from quadflow.core.models import Model, Scalar, shorthand
from quadflow.records.options import ReadOptions
from quadflow.specs.values import Address, FullIri


class PagesSpec(Model):
    """How a REST API splits its records into pages."""

    style: Literal["link", "cursor", "offset", "page", "none"]
    """By the `Link` header, by a cursor in each answer, by a count of records, by page number, or not at all."""
    parameter: str | None = None
    """The query parameter that carries the cursor, offset or page. By default it is named like the style."""
    next: str | None = None
    """For `cursor`: the path to the next cursor in an answer, or to the next page's address."""
    start: int | None = None
    """The first offset (by default 0) or page (by default 1)."""
    total: str | None = None
    """The path to the number of all records in an answer. Any other number arriving fails the run."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.style == "cursor") != bool(self.next):
            raise ValueError("`style: cursor` and `next` go together.")
        return self


class IncrementalSpec(Model):
    """Fetches only what is new. Each fetch is an import of its own, and is archived."""

    key: str
    """A column or field that never falls as records are added or changed."""
    parameter: str | None = None
    """For a `url`: the query parameter that asks for records from a value of the key on."""


class SourceSpec(ReadOptions):
    """Where records come from. Usually written as a path, pattern or address alone."""

    file: Address | None = None
    """A path or pattern in the project, or an `s3://` one."""
    url: Address | None = None
    """An HTTP address, or a path below the `connection`'s."""
    sql: str | None = None
    """A query for the `connection`'s database."""
    connection: str | None = None
    """The Airflow connection for S3, HTTP or SQL."""
    name: Scalar | None = None
    """Names the imports of a `url` or `sql` source, in messages and for a mapping's `files`."""
    query: dict[str, Scalar] = Field(default_factory=dict)
    """Query parameters for a `url`."""
    pages: Annotated[PagesSpec, shorthand(lambda style: {"style": style}, PagesSpec)] | None = None
    """For a `url` that answers in pages of JSON."""
    incremental: Annotated[IncrementalSpec, shorthand(lambda key: {"key": key}, IncrementalSpec)] | None = None
    """For a `url` or `sql` source."""
    base: FullIri | None = None
    """The base of relative IRIs in an RDF file."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("file", "url", "sql")
        if not self.connection and (self.sql or (self.url and not self.url.startswith(("http://", "https://")))):
            raise ValueError("this source needs a `connection`.")
        if self.connection and self.url and "://" in self.url.partition("?")[0]:
            raise ValueError("with a `connection`, give `url` as a path below the connection's address.")
        if self.file and "://" in self.file and not self.file.startswith("s3://"):
            raise ValueError("a `file` is a path in the project or an s3:// address.")
        if not self.url and (self.pages or self.query):
            raise ValueError("`pages` and `query` belong to a `url`.")
        if self.file and (strays := self.given("incremental", "name")):
            raise ValueError(f"`{strays[0]}` belongs to a `url` or `sql` source.")
        if self.incremental and bool(self.url) != bool(self.incremental.parameter):
            raise ValueError("`incremental` needs a `parameter` for a `url`, and takes none for `sql`.")
        return self

    @property
    def place(self) -> str:
        return self.file or (self.url or "").partition("?")[0] or f"a query on {self.connection}"


def source_at(address: str) -> dict[str, str]:
    return {"url" if address.startswith(("http://", "https://")) else "file": address}


Source = Annotated[SourceSpec, shorthand(source_at, SourceSpec)]
