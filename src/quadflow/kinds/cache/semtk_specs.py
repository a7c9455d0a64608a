"""SemTK's cache specs, in OWL or SADL."""

from dataclasses import dataclass
from pathlib import Path

from quadflow.errors import DataError
from quadflow.rdf.sadl.reading import SEMTK
from quadflow.semtk.descriptions import Resource, instances


@dataclass(frozen=True)
class Retrieval:
    """One step of a SemTK cache spec."""

    place: str  # Where in its file it stands, for messages.
    service_url: str
    input_nodegroup: str | None
    ingest_nodegroups: list[str]


def read_specs(root: Path, file: str) -> dict[str, list[Retrieval]]:
    """The steps of each spec by its id, in the order of the file. Raises `DataError`."""
    specs: dict[str, list[Retrieval]] = {}
    for spec in instances(root, file, f"{SEMTK}fdcCacheSpec#FdcCacheSpec"):
        steps = {step.number("sequence"): step for step in spec.children("step")}
        if not steps or len(steps) < len(spec.children("step")):
            raise DataError(f"{spec.place}: it needs steps, each with a sequence of its own.")
        if spec.text("id") in specs:
            raise DataError(f"{file}: two specs have the id {spec.text('id')!r}.")
        specs[spec.text("id")] = [_retrieval(steps[number].child("retrieval")) for number in sorted(steps)]
    if not specs:
        raise DataError(f"{file} has no FdcCacheSpec. If it is an ontology, move it to include/ontologies/.")
    return specs


def _retrieval(stated: Resource) -> Retrieval:
    address, ingest = stated.text("serviceURL"), stated.texts("ingestNodeGroupId")
    if not ingest:
        raise DataError(f"{stated.place}: it needs an ingestNodeGroupId, with a capital G.")
    return Retrieval(stated.place, address, stated.optional("inputNodegroupId"), ingest)
