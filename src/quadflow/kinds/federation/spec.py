"""The spec of `kind: federation`."""

import re
from contextlib import suppress
from typing import Literal, Self

from pydantic import Field, model_validator

from quadflow.core.messages import count
from quadflow.core.models import Scalar
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import UsageError
from quadflow.federation.spec import LiveSourcesSpec
from quadflow.sparql.parser import parse
from quadflow.specs.plan import ALLOW_SHRINK, Plan, Step

_ASK = Step("ask", "quadflow.kinds.federation.steps:ask", "Calls the sources that the query needs, and answers it.")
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
        summary = f"Answers {'its query' if self.query else 'queries'} from {' and '.join(sources)}"
        if not self.query:
            return Plan(summary, (_CHECK,), files=tuple(self.fdc), keeps_result=False)
        reads = list(self.datasets or ())
        if self.has_classes:  # The ontologies say which variables stand for their members.
            reads.append(ONTOLOGIES)
        return Plan(
            summary,
            (_ASK,),
            reads=tuple(dict.fromkeys(reads)),
            files=tuple(self.fdc),
            sources=(*self.things, *self.fdc, *self.classes),
            writes_dataset=bool(self.user) and self._makes_triples(),
            keeps_result=bool(self.user),
            parameters=(ALLOW_SHRINK,) if self.user else (),
        )

    def _makes_triples(self) -> bool:
        with suppress(UsageError):  # `check` reports a bad query, with its place in the spec.
            return parse(self.query or "", self.query_prefixes({})).makes_triples
        return False
