"""The spec of `kind: federation`."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from quadflow.core.messages import count
from quadflow.core.models import Scalar
from quadflow.errors import Problem
from quadflow.federation.spec import LiveSourcesSpec
from quadflow.specs.document import Document
from quadflow.specs.plan import Parameter, Plan, Step

_MAKES_TRIPLES = re.compile(r"(?:\s|#.*\n|(?:PREFIX|BASE)[^<]*<[^>]*>)*(?:CONSTRUCT|DESCRIBE)", re.IGNORECASE)
_ASK = Step("ask", "quadflow.kinds.federation.steps:ask", "Calls the sources that the query needs, and answers it.")
_ALLOW_SHRINK = Parameter("allow_shrink", False, "Accept an answer of under half the size of the last.")
_CHECK = Step("check", "quadflow.kinds.federation.steps:check", "Reads the descriptions, and calls nothing.")


def answer_file(name: str) -> str:
    """Where in storage a DAG keeps the answer to a SELECT or an ASK."""
    return f"answers/{name}.json"


class FederationSpec(LiveSourcesSpec):
    """Live sources, which are called only when a query needs them."""

    kind: Literal["federation"]
    query: str | None = None
    """The SPARQL query that the DAG asks."""
    user: Scalar | None = Field(None, alias="as")
    """The user as whom the DAG asks. Without one, it sees no things and keeps no answer."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.user and not self.query:
            raise ValueError("`as` belongs to a `query`.")
        if self.query and re.fullmatch(r"\S+\.(?:rq|sparql)", self.query):
            raise ValueError("write the `query` here and not in a file: its form decides what the DAG writes.")
        if self.query and self.datasets is None:
            raise ValueError("a `query` needs `datasets`, so that its DAG knows what it reads. Write [] for none.")
        return self

    def plan(self) -> Plan:
        sources = [count(len(self.classes), "generator")] if self.classes else []
        sources += self.fdc
        if self.has_things:
            sources.append("things")
        writes_dataset = bool(self.user and _MAKES_TRIPLES.match(self.query or ""))
        return Plan(
            summary=f"Answers {'its query' if self.query else 'queries'} from {' and '.join(sources)}",
            steps=(_ASK if self.query else _CHECK,),
            reads=tuple(self.datasets or ()) if self.query else (),
            files=tuple(self.fdc),
            writes_dataset=writes_dataset,
            parameters=(_ALLOW_SHRINK,) if writes_dataset else (),
        )

    def check(self, document: Document, root: Path) -> list[Problem]:
        from quadflow.kinds.federation.checks import check  # Imports Polars, which DAG parsing must not.

        return check(self, document, root)
