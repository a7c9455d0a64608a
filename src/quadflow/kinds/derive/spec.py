"""The spec of `kind: derive`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from quadflow.core.messages import listing
from quadflow.core.models import Model, OneOrMore
from quadflow.core.settings import ONTOLOGIES
from quadflow.specs.plan import Parameter, Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import DatasetName, Iri

PREFIX_LENGTHS = (2, 3, 4)
_STEPS = (Step("derive", "quadflow.kinds.derive.steps:derive", "Builds what is out of date, as one new version."),)
FULL = Parameter("full", False, "Build everything again, as a query that uses NOW() or RAND() may need.")


def is_file(query: str) -> bool:
    return bool(re.fullmatch(r"[^\n{]+\.(?:rq|sparql)", query, re.IGNORECASE))


def _without_names(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys(value if isinstance(value, list) else [value])


_Properties = Annotated[
    dict[Iri, Iri | None],
    Field(min_length=1),
    BeforeValidator(_without_names, json_schema_input_type=str | list[str] | dict[str, str | None]),
]


class Autocomplete(Model):
    """Triples with the first 2, 3 and 4 characters of values, in lower case, from which suggestions are made."""

    properties: _Properties
    """The properties. As keys, each names the start of its prefix properties, as in `dwc:genus: tp:genusPrefix`."""
    cls: Iri | None = Field(None, alias="class")
    """Only nodes of this class are indexed."""
    phrase: bool = False
    """Whether the properties are the successive words of one name, as genus and species are."""

    def prefix_property(self, iri: str, length: int) -> str:
        return f"{self.properties[iri] or f'urn:quadflow:prefix:{iri}'}{length}"


class DeriveSpec(SpecModel):
    """Makes a dataset from others, by SPARQL CONSTRUCT, by inference, or as an autocomplete index."""

    kind: Literal["derive"]
    datasets: Annotated[OneOrMore[DatasetName], Field(min_length=1)]
    """The datasets to read. The default graph is their union."""
    query: OneOrMore[str] = Field(default_factory=list)
    """CONSTRUCT queries, or `.rq` files that hold them."""
    infer: Literal["rdfs", "owl-rl"] | None = None
    """Adds the triples that follow from the datasets and `include/ontologies/` by these rules."""
    recursive: bool = False
    """Whether the queries also read their own results, and run until they give nothing new."""
    max_rounds: Annotated[int, Field(ge=1)] = 1000
    """Stops recursive queries that still compute new values after this many rounds."""
    autocomplete: Autocomplete | None = None
    """An index for /quadflow/suggest/NAME. A spec with nothing else is `@daily` by default."""
    graph: Iri | None = None
    """The named graph for the result."""

    @model_validator(mode="before")
    @classmethod
    def _indexes_daily(cls, keys: Any) -> Any:
        """An index is built whole, which is too much for each push."""
        is_index = isinstance(keys, dict) and "autocomplete" in keys and not keys.keys() & {"query", "infer", "on_push"}
        return {"schedule": "@daily", **keys} if is_index else keys

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.query or self.infer or self.autocomplete):
            raise ValueError("give a `query`, `infer` or `autocomplete`.")
        if self.recursive and not self.query:
            raise ValueError("`recursive` is about the spec's queries, so give a `query` or leave it out.")
        return self

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.datasets, ONTOLOGIES] if self.infer else self.datasets))

    def plan(self) -> Plan:
        result = "triples" if self.query or self.infer else "an autocomplete index"
        return Plan(
            summary=f"{'Infers' if self.infer else 'Derives'} {result} from {listing(self.datasets)}",
            steps=_STEPS,
            reads=self.reads,
            files=tuple(filter(is_file, self.query)),
            writes_dataset=True,
            parameters=(FULL,),
        )
