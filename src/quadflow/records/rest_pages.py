"""How a spec describes the pages of a REST API."""

from typing import Literal, Self

from pydantic import Field, model_validator

from quadflow.core.models import Model
from quadflow.records.rest_requests import Place


class PagesSpec(Model):
    """How a REST API splits its records into pages."""

    style: Literal["link", "cursor", "offset", "page", "none"]
    """By a link with `rel="next"`, by a cursor in each answer, by a count of records, by page number, or not at all."""
    parameter: str | None = None
    """The parameter that carries the cursor, offset or page, or its path in the body. By default the style's name."""
    place: Place | None = Field(None, alias="in")
    """Where the parameter goes. By default into the body, if the source has one."""
    next: str | None = None
    """For `cursor`: the path to the next cursor in an answer, or to the next page's address."""
    start: int | None = None
    """The first offset (by default 0) or page (by default 1)."""
    total: str | None = None
    """The path to the number of all records in an answer: any other number fails the run. `none` trusts no total."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.style == "cursor") != bool(self.next):
            raise ValueError("`style: cursor` and `next` go together.")
        return self

    @property
    def has_parameter(self) -> bool:
        return self.style not in ("link", "none")
