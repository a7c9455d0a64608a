"""The spec of `kind: publish`."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import listing
from quadflow.core.models import Model, OneOrMore, Scalar
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.text import suffix_of
from quadflow.rdf.formats import GRAPH_SYNTAXES, LINE_SYNTAXES, SYNTAXES, Syntax
from quadflow.specs.plan import ALLOW_SHRINK, Parameter, Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import Address, DatasetName, Iri

_STEPS = "quadflow.kinds.publish.steps"
_CHECK = Step("check", f"{_STEPS}:check", "Fixes the versions to publish, and passes them through the gates.")
_APPROVE = Step(
    "approve",
    f"{_STEPS}:approve",
    "Shows the difference, and waits for a person to approve it.",
    operator="quadflow.airflow.approval:ApprovalStepOperator",
)
_SEND = Step("send", f"{_STEPS}:send", "Brings one target up to date, and verifies it.", fan_out=True)
_REPORT = Step("report", f"{_STEPS}:report", "Sums up, and fails if a target did.", after_failure=True)
RESEND = Parameter("resend", False, "Send everything, even to targets that seem to be up to date.")
DROP_LEFT_BEHIND = Parameter("drop_left_behind", False, "Remove what the spec wrote to targets it no longer names.")
KEEP_LEFT_BEHIND = Parameter("keep_left_behind", False, "Let that stay instead, and report it no more.")
CHECKSUM_ENDING, DESCRIPTION_ENDING = ".sha256", ".void.ttl"


def file_address(root: Path, file: str) -> str:
    """A target's `file` as an absolute path or an s3:// address."""
    if file.startswith("s3://"):
        return file
    path = root / file
    return str(path.parent.resolve() / path.name)


def _file(file: str) -> str:
    if suffix_of(file) not in SYNTAXES:
        endings = listing(f".{ending}" for ending in SYNTAXES)
        raise ValueError(f"{file!r} must end in {endings}, with or without .gz, which tells its format.")
    if "://" in file and not file.startswith("s3://"):
        raise ValueError(f"{file!r} is neither a path nor an s3:// address.")
    return file


def _percentage(value: Any) -> float:
    """The sign is required, because 0.5 could mean a half or half a percent."""
    text = str(value).strip()
    number = text.removesuffix("%").strip().replace(",", ".")
    if not (text.endswith("%") or text == "0") or not number.replace(".", "", 1).isdecimal() or float(number) > 100:
        raise ValueError(f"{text!r} is not a percentage from 0% to 100%. Write it with its sign, as in 10%.")
    return float(number)


class Description(Model):
    """What a catalogue needs to know about a published file."""

    iri: Iri
    """The IRI of the published dataset."""
    title: Scalar
    """Its title."""
    description: Scalar | None = None
    """What it holds. By default the spec's `description`."""
    license: Iri | None = None
    """The IRI of its licence."""
    publisher: Iri | None = None
    """The IRI of its publisher."""
    download: Iri | None = None
    """The address at which the file is served."""
    endpoint: Iri | None = None
    """The address of a SPARQL endpoint with the same data."""


class TargetSpec(Model):
    """Where a publication goes."""

    file: Annotated[Address, AfterValidator(_file)] | None = None
    """A path or s3:// address that ends in .nt, .nq, .ttl, .trig or .jsonld, with or without .gz."""
    connection: str | None = None
    """The Airflow connection, of type `aws`, for an s3:// address."""
    describe: Description | None = None
    """Writes a VoID and DCAT description beside the file."""
    store: str | None = None
    """The Airflow connection of a triple store."""
    graph: Iri | None = None
    """The store's graph that gets all triples; with `graphs: keep`, those that have no graph of their own."""
    graphs: Literal["merge", "keep"] | None = None
    """Whether a store gets one merged graph, which is the default, or the datasets' named graphs."""
    adopt: bool = False
    """Replace graphs or a file that hold something that this spec did not write, within `max_shrink`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("file", "store")
        strays = self.given("graph", "graphs") if self.file else self.given("connection", "describe")
        if strays:
            raise ValueError(f"`{strays[0]}` belongs to a `{'store' if self.file else 'file'}` target.")
        if not self.file and not self.graph and self.graphs != "keep":
            raise ValueError("give the `graph` that the store gets, or `graphs: keep`.")
        if self.file and self.connection and not self.file.startswith("s3://"):
            raise ValueError("`connection` belongs to an s3:// address.")
        return self

    @property
    def syntax(self) -> Syntax:
        return SYNTAXES[suffix_of(self.file or "")]

    @property
    def is_gzipped(self) -> bool:
        return (self.file or "").lower().endswith(".gz")

    @property
    def keeps_graphs(self) -> bool:
        return self.syntax in GRAPH_SYNTAXES if self.file else self.graphs == "keep"

    @property
    def key(self) -> str:
        """What tells this target from others, whatever its options. Its record is stored under it."""
        if self.file:
            return fingerprint("file", str(PurePosixPath(self.file)), self.connection)
        return fingerprint("store", self.store, None if self.keeps_graphs else self.graph)

    @property
    def written_files(self) -> list[str]:
        """The file, and then those beside it."""
        if not self.file:
            return []
        files = [self.file, self.file + CHECKSUM_ENDING]
        if self.describe:
            files.append(self.file + DESCRIPTION_ENDING)
        return files

    def __str__(self) -> str:
        return self.file or f"{'the graphs' if self.keeps_graphs else f'<{self.graph}>'} in {self.store}"


class ExcludeSpec(Model):
    """What a publication leaves out."""

    classes: OneOrMore[Iri] = Field(default_factory=list)
    """Their instances, and those of their subclasses, are named in no published statement."""
    properties: OneOrMore[Iri] = Field(default_factory=list)
    """Their statements, and those of their subproperties, are not published."""
    optional: OneOrMore[Iri] = Field(default_factory=list)
    """Those of the classes and properties that the data need not have. Any other that matches nothing stops the run."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.classes or self.properties):
            raise ValueError("give the `classes` or `properties` to leave out.")
        for name in self.optional:
            if name not in [*self.classes, *self.properties]:
                raise ValueError(f"<{name}> is under `optional`, but not under `classes` or `properties`.")
        return self


class PublishSpec(SpecModel):
    """Sends the triples of some datasets, sorted and each once, to files and stores."""

    kind: Literal["publish"]
    datasets: Annotated[OneOrMore[DatasetName], Field(min_length=1)]
    """The datasets to publish."""
    to: Annotated[OneOrMore[TargetSpec], Field(min_length=1)]
    """The targets."""
    exclude: ExcludeSpec | None = None
    """Classes and properties that no target gets."""
    shapes: OneOrMore[str] = Field(default_factory=list)
    """RDF files with SHACL shapes. A violation stops the publication."""
    max_shrink: Annotated[float, BeforeValidator(_percentage, json_schema_input_type=str)] = Field(
        default="10%", validate_default=True
    )
    """By how much the number of triples may fall from one publication to the next. 100% turns the guard off."""
    approval: bool = False
    """Whether a person has to approve each change before it goes out."""

    @field_validator("to")
    @classmethod
    def _each_once(cls, targets: list[TargetSpec]) -> list[TargetSpec]:
        keys = [target.key for target in targets]
        for target in targets:
            if keys.count(target.key) > 1:
                raise ValueError(f"{target} is named twice.")
        return targets

    @property
    def writes_prefixes(self) -> bool:
        return any(target.file and target.syntax not in LINE_SYNTAXES for target in self.to)

    def file_addresses(self, root: Path) -> set[str]:
        return {file_address(root, target.file) for target in self.to if target.file}

    def plan(self) -> Plan:
        return Plan(
            summary=f"Publishes {listing(self.datasets)} to {listing(map(str, self.to), 3)}",
            steps=(_CHECK, _APPROVE, _SEND, _REPORT) if self.approval else (_CHECK, _SEND, _REPORT),
            reads=tuple(dict.fromkeys([*self.datasets, ONTOLOGIES] if self.exclude else self.datasets)),
            files=tuple(self.shapes),
            writes_remote=any(not target.file or target.file.startswith("s3://") for target in self.to),
            parameters=(ALLOW_SHRINK, RESEND, DROP_LEFT_BEHIND, KEEP_LEFT_BEHIND),
            sources=tuple(map(str, self.to)),
        )
