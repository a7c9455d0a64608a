"""The spec of `kind: publish`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from quadflow.errors import listing
from quadflow.models import Model, OneOrMore
from quadflow.specs.plan import Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import DatasetName, Iri


class TargetSpec(Model):
    """Where a publication goes."""

    file: str | None = None
    """The path of an N-Triples file."""
    store: str | None = None
    """The Airflow connection whose address is a store's Graph Store endpoint."""
    graph: Iri | None = None
    """The graph in the store that is replaced."""
    adopt: bool = False
    """Replace a graph that holds something that this spec did not write."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("file", "store")
        if bool(self.store) != bool(self.graph):
            raise ValueError("`store` and `graph` go together.")
        if self.file and not self.file.lower().endswith(".nt"):
            raise ValueError("a published file holds N-Triples, so its name must end in .nt.")
        return self

    def __str__(self) -> str:
        return self.file or f"<{self.graph}> in {self.store}"


class PublishSpec(SpecModel):
    """Sends the triples of some datasets, sorted and each once, to files and stores."""

    kind: Literal["publish"]
    datasets: Annotated[OneOrMore[DatasetName], Field(min_length=1)]
    """The datasets to publish."""
    to: Annotated[OneOrMore[TargetSpec], Field(min_length=1)]
    """The targets."""

    def plan(self) -> Plan:
        return Plan(
            summary=f"Publishes {listing(self.datasets)} to {listing(map(str, self.to), 3)}",
            steps=(Step("publish", "quadflow.kinds.publish.steps:publish", "Replaces each target that is behind."),),
            reads=tuple(dict.fromkeys(self.datasets)),
            writes_remote=any(target.store for target in self.to),
        )
