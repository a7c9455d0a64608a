"""The spec of `kind: merge`."""

from typing import Annotated, Any, Literal, cast, get_args

from pydantic import BeforeValidator, Field, ValidationInfo

from quadflow.core.messages import excerpt, listing, suggest
from quadflow.core.models import Model, OneOrMore
from quadflow.rdf.vocabulary import OWL
from quadflow.specs.plan import Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import DatasetName, Iri

_STEPS = (Step("merge", "quadflow.kinds.merge.steps:merge", "Finds the clusters and merges them, as one new version."),)

Way = Literal["all", "first", "longest", "commonest", "least", "greatest"]


class Latest(Model):
    """Keeps the values of the record that is the latest by another of its properties."""

    latest: Iri
    """The property with the record's date, time or version number."""


Choice = Way | Latest


def _choice(value: Any, info: ValidationInfo) -> Choice:
    """Left to itself, pydantic would report how the value fails each of the two forms."""
    if isinstance(value, dict):
        return Latest.model_validate(value, context=info.context)
    if value == "latest":
        raise ValueError("say by which property, as in `{latest: dcterms:modified}`.")
    if value not in get_args(Way):
        raise ValueError(f"{excerpt(value)} is not a way to choose.{suggest(str(value), [*get_args(Way), 'latest'])}")
    return cast(Way, value)


class MergeSpec(SpecModel):
    """Unites datasets, and makes one node of each cluster of entities that links join."""

    kind: Literal["merge"]
    datasets: Annotated[OneOrMore[DatasetName], Field(min_length=1)]
    """The datasets to unite, the most trusted first. A node takes the IRI of its member from the earliest."""
    links: OneOrMore[DatasetName]
    """The datasets that say which entities are the same, such as those of link specs."""
    predicate: Annotated[OneOrMore[Iri], Field(min_length=1)] = Field(default_factory=lambda: [f"{OWL}sameAs"])
    """The predicates of those links. By default owl:sameAs."""
    choose: dict[Iri, Annotated[Choice, BeforeValidator(_choice)]] = Field(default_factory=dict)
    """For each property, which of a node's values to keep. Without an entry, all are kept."""
    max_cluster_size: Annotated[int, Field(ge=2)] = 50
    """A cluster with more members is taken for a fault of the links, and stays apart."""
    graph: Iri | None = None
    """The named graph for the result. Without it, each statement stays in its graph."""

    @property
    def choices(self) -> dict[str, Choice]:
        """By the term of each property of which not all values are kept."""
        return {f"<{iri}>": choice for iri, choice in self.choose.items() if choice != "all"}

    @property
    def link_terms(self) -> list[str]:
        return [f"<{iri}>" for iri in self.predicate]

    def plan(self) -> Plan:
        by_links = f" by {listing(self.links)}" if self.links else ""
        return Plan(
            summary=f"Merges {listing(self.datasets)}{by_links}",
            steps=_STEPS,
            reads=tuple(dict.fromkeys([*self.datasets, *self.links])),
            writes_dataset=True,
        )
