"""SemTK's cache specs, in OWL or SADL, as steps."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from quadflow.core.messages import suggest
from quadflow.core.redaction import redacted
from quadflow.errors import DataError
from quadflow.kinds.cache.parts import StepGenerator, StepSpec
from quadflow.rdf.sadl import SEMTK
from quadflow.semtk.descriptions import Resource, instances


def read_specs(root: Path, file: str, generators: Mapping[str, StepGenerator]) -> dict[str, list[StepSpec]]:
    """The steps of each spec by its id, in the order of the file. `generators` stand in for its addresses."""
    specs: dict[str, list[StepSpec]] = {}
    addresses = set()
    for spec in instances(root, file, f"{SEMTK}fdcCacheSpec#FdcCacheSpec"):
        steps = {step.number("sequence"): step for step in spec.children("step")}
        if not steps or len(steps) < len(spec.children("step")):
            raise DataError(f"{spec.place}: it needs steps, each with a sequence of its own.")
        if spec.text("id") in specs:
            raise DataError(f"{file}: two specs have the id {spec.text('id')!r}.")
        retrievals = [steps[number].child("retrieval") for number in sorted(steps)]
        specs[spec.text("id")] = [_step(retrieval, generators) for retrieval in retrievals]
        addresses |= {retrieval.text("serviceURL") for retrieval in retrievals}
    if not specs:
        raise DataError(f"{file} has no FdcCacheSpec. If it is an ontology, move it to include/ontologies/.")
    for address in generators.keys() - addresses:
        raise DataError(redacted(f"{file} has no serviceURL {address}.{suggest(address, addresses)}"))
    return specs


def _step(retrieval: Resource, generators: Mapping[str, StepGenerator]) -> StepSpec:
    address, ingest = retrieval.text("serviceURL"), retrieval.texts("ingestNodeGroupId")
    if not ingest:
        raise DataError(f"{retrieval.place}: it needs an ingestNodeGroupId, with a capital G.")
    try:
        generator = generators.get(address) or StepGenerator.model_validate({"url": address})
    except ValidationError as error:
        raise DataError(f"{retrieval.place}: its serviceURL: {error.errors()[0]['ctx']['error']}") from None
    return StepSpec.model_validate(
        {"nodegroup": retrieval.optional("inputNodegroupId"), "generator": generator, "ingest": ingest}
    )
