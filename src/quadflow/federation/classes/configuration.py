"""Generator-backed classes, from the spec's YAML and from SemTK's `FdcConfig`s."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.federation.spec import InputSpec, LiveSourcesSpec
from quadflow.generators.spec import GeneratorSpec, IngestSpec
from quadflow.semtk.descriptions import Resource, instances

FDC_CONFIG = "http://research.ge.com/semtk/fdcServices#FdcConfig"
FDC_DATA = "http://research.ge.com/semtk/federatedDataConnection#FDCData"


@dataclass(frozen=True)
class InputColumn:
    """A column of a generator's table."""

    name: str
    properties: tuple[str, ...]  # From its node to the value. Without any, the value is the node's IRI.
    cls: str | None = None  # The class of its node, which by default is the one at the end of the link.


@dataclass(frozen=True)
class GeneratorInput:
    """A table that a generator takes, and the link from a member to the nodes that its rows describe."""

    number: int
    predicate: str
    is_outward: bool  # Whether the member of the class is the link's subject.
    cls: str | None
    columns: tuple[InputColumn, ...]


@dataclass(frozen=True, eq=False)
class LiveClass:
    """A generator-backed class. Its IRIs have no angle brackets."""

    iri: str
    generator: GeneratorSpec
    inputs: tuple[GeneratorInput, ...]
    ingest: tuple[IngestSpec, ...]


def live_classes(spec: LiveSourcesSpec, project: Path) -> list[LiveClass]:
    """The spec's classes, and those in its `fdc` files. Raises `DataError`."""
    found = [
        LiveClass(iri, cls.generator, tuple(_input(*pair) for pair in enumerate(cls.inputs, 1)), tuple(cls.ingest))
        for iri, cls in spec.classes.items()
    ]
    urls = []
    for file in spec.fdc:
        if not (configurations := instances(project, file, FDC_CONFIG)):
            raise DataError(f"{file} has no FdcConfig.")
        found += [_configured(stated, spec) for stated in configurations]
        urls += [stated.text("serviceURL") for stated in configurations]
    iris = [cls.iri for cls in found]
    if twice := [iri for iri in iris if iris.count(iri) > 1]:
        raise DataError(f"the class {twice[0]} is configured twice.")
    if unused := [url for url in spec.generators if url not in urls]:
        raise DataError(f"no FdcConfig has the serviceURL {unused[0]!r}.{suggest(unused[0], urls)}")
    return found


def _input(number: int, spec: InputSpec) -> GeneratorInput:
    columns = [InputColumn(spec.node, ())] if spec.node else []
    columns += [InputColumn(name, tuple(properties)) for name, properties in spec.columns.items()]
    return GeneratorInput(number, spec.link or spec.linked_by or "", bool(spec.link), spec.node_class, tuple(columns))


def _configured(stated: Resource, spec: LiveSourcesSpec) -> LiveClass:
    iri, url = stated.text("fdcClass"), stated.text("serviceURL")
    try:
        generator = spec.generators.get(url) or GeneratorSpec.model_validate({"url": url})
    except ValidationError:
        raise DataError(f"{stated.place}: its serviceURL is not an http address, or holds a login.") from None
    inputs = sorted(
        (_configured_input(child, iri) for child in stated.children("input")), key=lambda wanted: wanted.number
    )
    if len({wanted.number for wanted in inputs}) < len(inputs):
        raise DataError(f"{stated.place}: two inputs have the same inputIndex.")
    ingest = IngestSpec.model_validate({"nodegroup": stated.text("ingestNodegroupId")})
    return LiveClass(iri, generator, tuple(inputs), (ingest,))


def _configured_input(stated: Resource, iri: str) -> GeneratorInput:
    link = stated.child("subgraphLink")
    subject, target = link.text("subjectClass"), link.text("objectClass")
    if iri not in (subject, target):
        raise DataError(f"{link.place}: neither its subjectClass nor its objectClass is {iri}.")
    columns = [
        InputColumn(
            param.text("columnName"), tuple(filter(None, [param.optional("propertyURI")])), param.text("classURI")
        )
        for param in stated.children("param")
    ]
    if not columns or len({column.name for column in columns}) < len(columns):
        raise DataError(f"{stated.place}: it needs params, each with a columnName of its own.")
    columns.sort(key=lambda column: column.name)
    head = target if subject == iri else subject
    return GeneratorInput(stated.number("inputIndex"), link.text("predicateProp"), subject == iri, head, tuple(columns))
