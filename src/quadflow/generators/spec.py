"""How a spec names a generator, and says what becomes of its table."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.core.redaction import redacted
from quadflow.mapping.readers.native.mappings import TransformationSpec
from quadflow.specs.values import Address


def _function(text: str) -> str:
    if not re.fullmatch(r"(?:.+\.py|[\w.]+):\w+", text):
        raise ValueError(f"{text!r} is neither an http address nor a function, as in include/generators/geo.py:locate.")
    return text


class GeneratorSpec(Model):
    """A service or a function that turns tables into a table."""

    url: Address | None = None
    """The service's address. With a `connection`, it may be a path below that one's address."""
    python: Annotated[str, AfterValidator(_function)] | None = None
    """A function from pandas frames to a frame, as `path/file.py:name` or `module:name`. It runs in the task."""
    connection: str | None = None
    """The `http` connection with the service's address and login."""
    timeout: float = Field(60, gt=0, le=86_400)
    """Seconds that one call may take."""
    retries: int = Field(3, ge=0, le=20)
    """How often a call is repeated after a timeout, a broken answer, or a status such as 429 or 500."""
    returns: OneOrMore[Scalar] | None = None
    """The columns that every answer must have. By default those that its ingestion uses."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("url", "python")
        if self.python and self.connection:
            raise ValueError("a `connection` belongs to a `url`.")
        is_path = self.connection and "://" not in (self.url or "")
        if self.url and not is_path and not re.match(r"https?://[^/]", self.url):
            raise ValueError(f"{self.url!r} is not an http address. Write it in full, or name a `connection`.")
        return self

    @property
    def label(self) -> str:
        return self.python or redacted((self.url or "").partition("?")[0])

    @property
    def file(self) -> str | None:
        """The project's file with the function, if it is in one."""
        module = (self.python or "").rpartition(":")[0]
        return module if module.endswith(".py") else None


def generator_at(text: str) -> dict[str, Any]:
    return {"url" if "://" in text else "python": text}


class IngestSpec(Model):
    """One way of turning a generator's table into statements."""

    nodegroup: str | None = None
    """A nodegroup with an import spec: an id, known to the generator or the store, or the path of a `.json` file."""
    transformations: list[TransformationSpec] | None = Field(None, min_length=1)
    """Nodes and edges to make from each row, as in a mapping of `kind: map`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1,234 that the rest of the answer does not settle."""
    dates: Literal["day-first", "month-first", "serial"] | None = None
    """The order in dates such as 03/04/2024, where the answer does not settle it; or `serial` for Excel's numbers."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("nodegroup", "transformations")
        if any(transformation.graph or transformation.on_conflict for transformation in self.transformations or ()):
            raise ValueError("`graph` and `on_conflict` have no place here: all is added to one graph.")
        if any(transformation.functions for transformation in self.transformations or ()):
            raise ValueError("`python` has no place in `apply` here. Compute that column in a Python generator.")
        return self

    @property
    def datasets(self) -> list[str]:
        """The datasets that its lookups name."""
        return [name for transformation in self.transformations or () for name in transformation.datasets]


GeneratorAddress = Annotated[GeneratorSpec, shorthand(generator_at, GeneratorSpec)]
Ingest = Annotated[IngestSpec, shorthand(lambda text: {"nodegroup": text}, IngestSpec)]
