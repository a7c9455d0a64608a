"""The spec of `kind: map`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from quadflow.core.messages import count, listing
from quadflow.core.models import OneOrMore, Scalar
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import Problem
from quadflow.kinds.map.sources import Source
from quadflow.mapping.model import OnConflict, OnError
from quadflow.mapping.readers.native.mappings import MappingSpec
from quadflow.records.options import ReadOptions
from quadflow.semtk.nodegroups.reading import file_of
from quadflow.specs.document import Document
from quadflow.specs.plan import Parameter, Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import DatasetName, FullIri

_STEPS = (
    Step("read", "quadflow.kinds.map.steps:read", "Finds the imports that are new, changed or gone."),
    Step("map", "quadflow.kinds.map.steps:map_shard", "Maps some imports into staged quads.", fan_out=True),
    Step("commit", "quadflow.kinds.map.steps:commit", "Settles conflicts and makes one new version."),
)
_ALLOW_SHRINK = Parameter("allow_shrink", False, "Accept a remote source that returns under half of what it did.")
_FORGET = Parameter("forget", "", "The name of an archived import to drop, with its quads.")


class MapSpec(ReadOptions, SpecModel):
    """Turns records and RDF files into a dataset. Keys for reading files apply to every source that lacks its own."""

    kind: Literal["map"]
    sources: OneOrMore[Source] = Field(default_factory=list)
    """Files, patterns, addresses and queries. Their order is the order of imports."""
    mappings: list[MappingSpec] | None = None
    """How records become triples. RDF files need none."""
    rml: str | None = None
    """An RML mapping, which names its own sources."""
    deeplynx: str | None = None
    """A DeepLynx export of type mappings, or of a container."""
    nodegroup: str | None = None
    """A SemTK nodegroup with an import spec: the path of its `.json` file, or its id in `include/nodegroups/`."""
    lookup_in: OneOrMore[DatasetName] = Field(default_factory=list)
    """The datasets that the nodegroup's URI lookups search, beside the ontologies."""
    data_source: Scalar | None = None
    """The one data source of a DeepLynx container whose mappings are read. By default all."""
    base: FullIri | None = None
    """The base of relative IRIs in RDF and RML, and the namespace of DeepLynx's nodes and of drafts."""
    missing: Literal["fail", "remove", "keep"] = "fail"
    """What a vanished file does: stop the run, take its quads away, or nothing, as in an inbox."""
    on_error: OnError | None = None
    """What a bad value does. By default it fails the run; what is skipped is listed by `quadflow rejects`."""
    on_conflict: OnConflict | None = None
    """What happens when two imports give a node's property different values. By default the run stops."""
    stop_nodes: list[Scalar] = Field(default_factory=list)
    """Keys or paths that are no part of a record's shape."""
    value_nodes: list[Scalar] = Field(default_factory=list)
    """Keys or paths whose value is part of a record's shape."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.rml and (self.sources or self.mappings or self.deeplynx):
            raise ValueError("an `rml` mapping names its own sources; drop `sources`, `mappings` and `deeplynx`.")
        if not self.rml and not self.sources:
            raise ValueError("give `sources`, or an `rml` mapping.")
        if self.deeplynx and not self.base:
            raise ValueError("DeepLynx has no IRIs, so give a `base` for them, such as http://example.org/.")
        if self.nodegroup and (self.rml or self.mappings or self.deeplynx):
            raise ValueError("a `nodegroup` is the whole mapping; drop `rml`, `mappings` and `deeplynx`.")
        if self.nodegroup and (strays := self.given("on_conflict", "dates", "decimal")):
            raise ValueError(f"`{strays[0]}` has no say over a `nodegroup`, which reads and adds values as SemTK does.")
        if self.nodegroup and self.on_error == "skip-value":
            raise ValueError("a `nodegroup` takes a row whole or not at all. Use `on_error: skip-record`.")
        if self.lookup_in and not self.nodegroup:
            raise ValueError("`lookup_in` belongs to a `nodegroup`. A mapping's `lookup` names its own `dataset`.")
        if self.data_source and not self.deeplynx:
            raise ValueError("`data_source` belongs to a `deeplynx` export.")
        return self

    def plan(self) -> Plan:
        steps = (step for mapping in self.mappings or () for step in mapping.transformations)
        datasets = (name for step in steps for name in step.datasets)
        searched = [*self.lookup_in, ONTOLOGIES] if self.nodegroup else []
        places = [source.place for source in self.sources]
        is_remote = any(not source.file or "://" in source.file for source in self.sources) or bool(self.rml)
        return Plan(
            summary=f"Maps {listing(places, 3) or f'the sources of {self.rml}'}"
            + (f" by {count(len(self.mappings), 'mapping')}" if self.mappings else ""),
            steps=_STEPS,
            reads=tuple(dict.fromkeys([*datasets, *searched])),
            files=tuple(filter(None, [self.rml, self.deeplynx, self.nodegroup and file_of(self.nodegroup)])),
            writes_dataset=True,
            parameters=(_ALLOW_SHRINK,) * is_remote + (_FORGET,) * (self.missing == "keep"),
        )

    def check(self, document: Document, root: Path) -> list[Problem]:
        from quadflow.kinds.map.checks import check  # Imports Polars, which DAG parsing must not.

        return check(self, document, root)
