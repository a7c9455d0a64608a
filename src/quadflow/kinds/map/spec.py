"""The spec of `kind: map`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from quadflow.core.messages import count, listing
from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import UsageError
from quadflow.kinds.map.uploads import UPLOADS
from quadflow.mapping.functions.spec import Python
from quadflow.mapping.model import OnConflict, OnError
from quadflow.mapping.readers.native.mappings import MappingSpec
from quadflow.records.options import ReadOptions
from quadflow.records.rest_pages import PagesSpec
from quadflow.records.rest_requests import Place, RequestSpec
from quadflow.specs.document import Location
from quadflow.specs.plan import Parameter, Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import Address, DatasetName, FullIri, Iri

_STEPS = (
    Step("read", "quadflow.kinds.map.steps:read", "Finds the imports that are new, changed or gone."),
    Step("map", "quadflow.kinds.map.steps:map_shard", "Maps some imports into staged quads.", fan_out=True),
    Step("commit", "quadflow.kinds.map.steps:commit", "Settles conflicts and makes one new version."),
)
FORGET = Parameter("forget", "", "The name of an archived import to drop, with its quads.")
FULL = Parameter("full", False, "Fetch incremental sources afresh, and drop the records that they no longer have.")


class IncrementalSpec(Model):
    """Fetches only the newest records, and keeps a copy of the others."""

    key: str
    """A column or field that rises when a record is added or changed."""
    parameter: str | None = None
    """For a `url`: the parameter that asks for records from a value of the key on, or its path in the body."""
    place: Place | None = Field(None, alias="in")
    """Where the parameter goes. By default into the body, if the source has one."""
    id: OneOrMore[str] = Field(default_factory=list)
    """The fields that identify a record. With `on_conflict: replace`, by default those in its node's template."""
    look_back: int | None = Field(None, ge=0)
    """How far before the greatest key a fetch starts: in seconds for times (3600), else in steps of the key (1000)."""
    verify: bool = True
    """For `sql`: whether the database checksums all rows, so that a change before the look-back is found too."""


class FileOptions(ReadOptions):
    base: FullIri | None = None
    """The base of relative IRIs in an RDF file."""


class SourceSpec(RequestSpec, FileOptions):
    """Where records come from. Usually written as a path, pattern or address alone."""

    file: Address | None = None
    """A path or pattern in the project, or an `s3://` one. `(uploads)/PATTERN` names uploads alone."""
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
        if not self.url and (strays := [key for key in RequestSpec.model_fields if getattr(self, key)]):
            raise ValueError(f"`{strays[0]}` belongs to a `url`.")
        if self.pages and self.pages.has_parameter:
            self.check_place(self.pages.place, "pages")
        if self.url and self.incremental:
            self.check_place(self.incremental.place, "incremental")
        if self.file and (strays := self.given("incremental", "name")):
            raise ValueError(f"`{strays[0]}` belongs to a `url` or `sql` source.")
        if self.incremental and bool(self.url) != bool(self.incremental.parameter):
            raise ValueError("`incremental` needs a `parameter` for a `url`, and takes none for `sql`.")
        return self

    @property
    def place(self) -> str:
        return self.file or (self.url or "").partition("?")[0] or f"a query on {self.connection}"

    @property
    def is_local(self) -> bool:
        return bool(self.file and "://" not in self.file and not self.is_for_uploads)

    @property
    def is_for_uploads(self) -> bool:
        return bool(self.file and self.file.startswith(f"{UPLOADS}/"))

    @property
    def gives_records(self) -> bool:
        """Whether it is fetched record by record, and not as a file."""
        if self.pages and self.pages.style == "none" and not self.incremental:
            return bool(self.records) and self.format in (None, "json")
        return bool(self.sql or self.pages or self.incremental)


def source_at(address: str) -> dict[str, str]:
    return {"url" if address.startswith(("http://", "https://")) else "file": address}


Source = Annotated[SourceSpec, shorthand(source_at, SourceSpec)]


class BadKey(UsageError):
    """A key of the spec that does not fit its mapping's files."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location


class MapSpec(ReadOptions, SpecModel):
    """Turns records and RDF files into a dataset. Keys for reading files apply to every source that lacks its own."""

    kind: Literal["map"]
    sources: OneOrMore[Source] = Field(default_factory=list)
    """Files, patterns, addresses and queries. Their order is the order of imports."""
    mappings: list[MappingSpec] | None = None
    """How records become triples. RDF files need none."""
    rml: OneOrMore[str] = Field(default_factory=list)
    """The files or patterns of an RML or R2RML mapping in Turtle, which names its own sources."""
    yarrrml: OneOrMore[str] = Field(default_factory=list)
    """The files or patterns of a YARRRML mapping, which names its own sources."""
    connection: str | dict[str, str] | None = None
    """The Airflow connection to the database that such a mapping reads; or one for each of its addresses."""
    redirect: dict[str, Source] = Field(default_factory=dict)
    """Where to read a file, a folder (ending in `/`) or a table that such a mapping names."""
    allow_hosts: OneOrMore[str] = Field(default_factory=list)
    """The hosts that such a mapping may fetch its sources from."""
    functions: dict[Iri, Python] = Field(default_factory=dict)
    """The project's Python for functions that such a mapping calls, by their IRIs."""
    external: dict[str, Scalar] = Field(default_factory=dict)
    """Values for YARRRML's `$(_name)`, in place of those under its own `external`."""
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
        if self.is_rml and (self.sources or self.mappings or self.deeplynx or self.nodegroup):
            raise ValueError(
                "an `rml` or `yarrrml` mapping names its own sources; drop `sources`, `mappings`, `deeplynx` and "
                "`nodegroup`. To read a source elsewhere, use `redirect`."
            )
        if not self.is_rml and not self.sources:
            raise ValueError("give `sources`, or an `rml` or `yarrrml` mapping.")
        strays = [key for key in ("connection", "redirect", "allow_hosts", "functions") if getattr(self, key)]
        if strays and not self.is_rml:
            raise ValueError(f"`{strays[0]}` at this level belongs to an `rml` or `yarrrml` mapping.")
        if self.external and not self.yarrrml:
            raise ValueError("`external` belongs to a `yarrrml` mapping.")
        if any(key.endswith("/") and source.sql for key, source in self.redirect.items()):
            raise ValueError("a folder under `redirect` needs a `file` or a `url`.")
        if self.deeplynx and not self.base:
            raise ValueError("DeepLynx has no IRIs, so give a `base` for them, such as http://example.org/.")
        if self.nodegroup and (self.mappings or self.deeplynx):
            raise ValueError("a `nodegroup` is the whole mapping; drop `mappings` and `deeplynx`.")
        if self.nodegroup and self.on_conflict:
            raise ValueError("`on_conflict` has no say over a `nodegroup`, which adds values as SemTK does.")
        if self.nodegroup and self.on_error == "skip-value":
            raise ValueError("a `nodegroup` takes a row whole or not at all. Use `on_error: skip-record`.")
        if self.lookup_in and not self.nodegroup:
            raise ValueError("`lookup_in` belongs to a `nodegroup`. A mapping's `lookup` names its own `dataset`.")
        if self.data_source and not self.deeplynx:
            raise ValueError("`data_source` belongs to a `deeplynx` export.")
        return self

    @property
    def is_rml(self) -> bool:
        """Whether its mapping is in RML, or in a dialect of it, and so names its own sources."""
        return bool(self.rml or self.yarrrml)

    @property
    def takes_uploads(self) -> bool:
        """An upload is read like one of the sources of files."""
        return any(source.file for source in self.sources)

    def plan(self) -> Plan:
        reads = [
            name
            for mapping in self.mappings or ()
            for transformation in mapping.transformations
            for name in transformation.datasets
        ]
        files = [file for options in [self, *self.sources] for file in options.contexts.values()]
        files += filter(None, [*self.rml, *self.yarrrml, self.deeplynx, *(own.file for own in self.functions.values())])
        files += [file for mapping in self.mappings or () for file in mapping.python_files]
        if self.nodegroup:
            from quadflow.semtk.nodegroups.reading import file_of  # Slow to import, and few specs get here.

            reads += [*self.lookup_in, ONTOLOGIES]
            files.append(file_of(self.nodegroup))
        parameters: list[Parameter[Any]] = []
        if self.missing == "keep":
            parameters.append(FORGET)
        sources = [*self.sources, *self.redirect.values()]
        if any(source.incremental for source in sources):
            parameters.append(FULL)
        summary = f"Maps {listing([source.place for source in self.sources], 3)}"
        if self.is_rml:
            summary = f"Maps the sources of {listing([*self.rml, *self.yarrrml], 3)}"
        if self.mappings:
            summary += f" by {count(len(self.mappings), 'mapping')}"
        return Plan(
            summary=summary,
            steps=_STEPS,
            reads=tuple(dict.fromkeys(reads)),
            files=tuple(dict.fromkeys(files)),
            sources=tuple(source.sql or source.place for source in sources if not source.is_for_uploads),
            writes_dataset=True,
            parameters=tuple(parameters),
        )
