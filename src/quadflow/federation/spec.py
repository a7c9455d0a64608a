"""How a spec declares live sources."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.federation.vocabulary import PREFIXES
from quadflow.generators.spec import GeneratorAddress, Ingest
from quadflow.remote.hosts import AllowedHosts
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import Address, DatasetName, Iri

ALL_THINGS = "*"


def _host(text: str) -> str:
    if not re.fullmatch(r"(?:(?:\*\.)?[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?", text):
        raise ValueError(f"{text!r} is not a host. Write it as gw.example.org, gw.example.org:8181 or *.example.org.")
    AllowedHosts([text])
    return text


def _http(text: str) -> str:
    if not re.match(r"https?://[^/]", text):
        raise ValueError(f"{text!r} is not an http address.")
    return text


def _in_project(pattern: str) -> str:
    if not pattern or pattern.startswith("/"):
        raise ValueError(f"{pattern!r} must be a path from the project's folder, such as include/things/*.ttl.")
    return pattern


HttpAddress = Annotated[Address, AfterValidator(_http)]


class ServiceSpec(Model):
    """Where a service is. Plain text is an address, or else a connection's id."""

    url: HttpAddress | None = None
    """Its address. By default that of the connection."""
    connection: str | None = None
    """The `http` connection with its login."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.url or self.connection):
            raise ValueError("give a `url`, a `connection`, or both.")
        return self


ServiceAddress = Annotated[
    ServiceSpec, shorthand(lambda text: {"url" if "://" in text else "connection": text}, ServiceSpec)
]


class NeighbourhoodSpec(Model):
    """The things that one user may ask. A plain list stands for `things`."""

    things: OneOrMore[Scalar] | None = None
    """Their IRIs or oids, which must match exactly. `*` is all of them."""
    gateway: ServiceAddress | None = None
    """A gateway with this user's own login, which lists the things under `/objects` and through which they are read."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("things", "gateway")
        return self


def _things(value: Any) -> Any:
    return value if isinstance(value, dict) else {"things": value or []}


_Neighbours = Annotated[
    NeighbourhoodSpec, BeforeValidator(_things, json_schema_input_type=Scalar | list[Scalar] | NeighbourhoodSpec)
]


class InputSpec(Model):
    """One table for the generator. It has a row for each node that the query admits at the other end of the link."""

    link: Iri | None = None
    """The property that leads from a member of the class to the input's node."""
    linked_by: Iri | None = None
    """The property that leads from the input's node to a member of the class."""
    node: Scalar | None = None
    """The column for the node's IRI."""
    node_class: Iri | None = Field(None, alias="class")
    """The node's class. It finds the nodes where neither the query nor `columns` says anything of them."""
    columns: dict[Scalar, OneOrMore[Iri]] = Field(default_factory=dict)
    """For each further column, the node's property, or a chain of properties."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("link", "linked_by")
        if not (self.node or self.columns):
            raise ValueError("a table needs a `node` or `columns`.")
        if self.node in self.columns:
            raise ValueError(f"two columns are called {self.node!r}.")
        return self


class ClassSpec(Model):
    """A class whose members a generator makes for each query."""

    generator: GeneratorAddress
    """An address or a function."""
    inputs: list[InputSpec] = Field(default_factory=list)
    """The generator's tables, in order."""
    ingest: OneOrMore[Ingest] = Field(min_length=1)
    """How its answer becomes members of the class: nodegroups or transformations."""


class LiveSourcesSpec(SpecModel):
    """Live sources, which are called only when a query needs them."""

    datasets: OneOrMore[DatasetName] | None = None
    """The datasets that queries see beside the live sources. By default all that the caller may read."""
    classes: dict[Iri, ClassSpec] = Field(default_factory=dict)
    """Generator-backed classes."""
    fdc: OneOrMore[str] = Field(default_factory=list)
    """Files with SemTK's `FdcConfig`s, in OWL or SADL."""
    generators: dict[str, GeneratorAddress] = Field(default_factory=dict)
    """For a `serviceURL` in those files, the generator to call instead."""
    things: OneOrMore[Annotated[str, AfterValidator(_in_project)]] = Field(default_factory=list)
    """Files or patterns with descriptions: VICINITY's RDF or registrations, or W3C Thing Descriptions."""
    base: Iri | None = None
    """What relative IRIs in those files start from."""
    contexts: dict[str, str] = Field(default_factory=dict)
    """For JSON-LD in descriptions and replies: the project's file with each remote context, by its address."""
    discovery: ServiceAddress | None = None
    """A discovery service that describes the things, instead of `things`."""
    gateway: ServiceAddress | None = None
    """What relative addresses such as `/objects/t1/properties/temp` start from."""
    allow_hosts: OneOrMore[Annotated[str, AfterValidator(_host)]] = Field(default_factory=list)
    """The hosts at which things may be read, beside gateways. Without a port, it is 80 or 443."""
    addresses: dict[str, HttpAddress] = Field(default_factory=dict)
    """Beginnings of addresses in descriptions, each with what replaces it."""
    connections: OneOrMore[str] = Field(default_factory=list)
    """`http` connections with things' credentials. Each is sent only to its own address, and below it."""
    neighbourhoods: dict[Scalar, _Neighbours] = Field(default_factory=dict)
    """For each Airflow user, the things that they may ask. No entry means no things."""
    deadline: float = Field(30, gt=0, le=3600)
    """Seconds within which all sources of a query must have answered."""
    concurrency: int = Field(100, ge=1, le=1000)
    """The most calls to things at one time."""
    most_inputs: int = Field(1_000_000, ge=1)
    """The most combinations of input rows that a generator is asked for."""
    partial: bool = False
    """Whether a query is answered without the sources that fail, and lists them."""

    @model_validator(mode="after")
    def _has_sources(self) -> Self:
        if not (self.classes or self.fdc or self.things or self.discovery):
            raise ValueError("give `classes`, `fdc`, `things` or `discovery`.")
        if self.things and self.discovery:
            raise ValueError("things come either from `things` or from a `discovery` service.")
        return self

    @property
    def has_things(self) -> bool:
        return bool(self.things or self.discovery)

    @property
    def has_classes(self) -> bool:
        return bool(self.classes or self.fdc)

    def query_prefixes(self, others: dict[str, str]) -> dict[str, str]:
        """The prefixes that a query need not declare. `others` are those of the project's other specs."""
        return self.all_prefixes | PREFIXES | others | self.prefixes

    def connection_ids(self, user: str | None) -> set[str]:
        """The connections that this user's queries may need."""
        services = [self.gateway, self.discovery]
        if user in self.neighbourhoods:
            services.append(self.neighbourhoods[user].gateway)
        generators = [*self.generators.values(), *(cls.generator for cls in self.classes.values())]
        ids = [service.connection for service in services if service]
        ids += [generator.connection for generator in generators]
        return set(filter(None, [*ids, *self.connections]))
